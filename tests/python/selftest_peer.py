"""Runs the text of the self-test's C++ cases on PyTorch. Random numbers come from the Philox in philox_oracle."""

import functools
import math
import re
from unittest import mock

import numpy as np
import torch
from torch.nn import functional as F

import jobs
import philox_oracle as oracle
import samebits
from irregular_twins import twins_with_seed

SEED = 0xFEDCBA9876543210

# C++ passes these by position, after so many others.
KEYWORDS = {
    **dict.fromkeys(["add", "sub", "add_"], (2, "alpha")),
    **dict.fromkeys(["addcmul", "addcdiv"], (3, "value")),
    **dict.fromkeys(["zeros", "ones", "empty"], (1, "dtype")),
    **dict.fromkeys(["full", "eye"], (2, "dtype")),
    **dict.fromkeys(["arange", "linspace"], (3, "dtype")),
    **dict.fromkeys(["addmm", "addmv", "addr", "baddbmm"], (3, "beta", "alpha")),
    **dict.fromkeys(["fractional_max_pool2d", "fractional_max_pool3d"], (3, "_random_samples")),
    **dict.fromkeys(["scatter_reduce", "index_reduce"], (5, "include_self")),
    "linalg_cholesky_ex": (1, "upper"),
    "linalg_lstsq": (3, "driver"),
    "linalg_solve_ex": (2, "left"),
    "linalg_solve_triangular": (2, "upper"),
    "histogram": (2, "range", "weight", "density"),
    "histogramdd": (2, "range"),
    "segment_reduce": (2, "lengths"),
    "kaiser_window": (3, "dtype"),
    "aminmax": (1, "dim"),
    "embedding_bag": (3, "mode"),
    "logspace": (4, "dtype"),
    "cross_entropy": (2, "label_smoothing"),
    "div": (2, "rounding_mode"),
    "gelu": (1, "approximate"),
    "index_add": (4, "alpha"),
}


def as_python(text):
    text = re.sub(r"DType::(\w+)", lambda match: f"torch.{match[1].lower()}", text).replace("F::", "")
    text = re.sub(r"a\.clone\(\)\.(\w+)\(", r"\1(a, ", text)  # a draw, which has a twin
    text = re.sub(r"\b[A-Z]\w+::(\w+)", lambda match: repr(match[1].lower()), text)
    text = (
        text.replace("float8", "float8_")
        .replace("nn::init::", "")
        .replace("::", "_")
        .replace(".round(", ".round(decimals=")
    )
    text = text.replace("true", "True").replace("false", "False").replace("{}", "None")
    text = re.sub(
        r"\{(\.(?:[^{}]|\{[^{}]*\})*)\}", lambda match: "dict(" + re.sub(r"\.(\w+) =", r"\1=", match[1]) + ")", text
    )
    return text.replace("{", "[").replace("}", "]")


def called_as_in_cpp(name, function):
    def call(*arguments):
        positional = [argument for argument in arguments if not isinstance(argument, dict)]
        options = {key: value for each in arguments if isinstance(each, dict) for key, value in each.items()}
        count, *keywords = KEYWORDS.get(name, (len(positional),))
        return function(*positional[:count], **dict(zip(keywords, positional[count:], strict=False)), **options)

    return call


def converted(x, dtype):
    """PyTorch leaves undefined what the contract saturates."""
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([int(min(max(v, limits.min), limits.max)) for v in x.nan_to_num().tolist()], dtype=dtype)


def fmod(a, b):
    """PyTorch's is NaN where the quotient overflows, but it has the gradient."""
    with np.errstate(invalid="ignore"):
        return torch.fmod(a, b) if a.requires_grad else torch.from_numpy(np.fmod(a.numpy(), b.numpy()))


def uniform(shape, dtype, key=SEED):
    draw = oracle.uniform64 if dtype == torch.float64 else oracle.uniform32
    return torch.from_numpy(draw(key, 0, math.prod(shape))).reshape(shape)


def rand(shape, dtype, key=SEED, *, stored=None):
    values = uniform(shape, dtype, key)
    return values.where(values.to(stored or dtype) < 1, 0)


def uniform_between(x, low, high):
    values = uniform(x.shape, x.dtype) * (high - low) + low
    return values.where(values < high, low)


def gaussian(shape, dtype):
    count = math.prod(shape)
    if dtype == torch.float64:
        first, turn = oracle.uniform64(SEED, 0, 2 * count).reshape(-1, 2).T
        radial = 1 - first
    else:
        wide = oracle.double_words(SEED, 0, count)
        radial, turn = (((wide & oracle.LOW) + 1) / 2**32).astype(np.float32).astype(float), (wide >> 40) / 2**24
    return torch.from_numpy(np.sqrt(-2 * np.log(radial)) * np.cos(2 * np.pi * turn)).reshape(shape).to(dtype)


def chance(shape, p):
    return torch.from_numpy(oracle.chance(SEED, 0, p, math.prod(shape))).reshape(shape)


def randint(low, high, shape, dtype):
    return torch.tensor((oracle.double_words(SEED, 0, *shape) % 2**63 % (high - low) + low).tolist(), dtype=dtype)


def multinomial(weights, count, replacement=False):
    weights = weights.double()
    if not replacement:
        return (weights / -torch.log1p(-uniform(weights.shape, weights.dtype))).topk(count).indices
    totals = weights.cumsum(1)
    return torch.searchsorted(totals, uniform((len(weights), count), weights.dtype) * totals[:, -1:], right=True)


def initialiser(name):
    """PyTorch's own, with the oracle's draws."""

    def initialise(x, *arguments):
        def fill(twin):
            return lambda self, first, second, generator: self.copy_(TWINS[twin](self, first, second))

        with mock.patch.multiple(torch.Tensor, uniform_=fill("uniform_"), normal_=fill("normal_")):
            return getattr(torch.nn.init, name)(x, *arguments)

    return initialise


def truncated_normal(x):
    low, high = torch.special.ndtr(torch.tensor([-2.0, 2.0], dtype=torch.float64))
    return torch.special.ndtri(low + (high - low) * uniform(x.shape, torch.float64)).to(x.dtype)


def dropped(x, p, shape=None):
    return x * chance(shape or x.shape, 1 - p) / (1 - p)


def attention(query, key, value, dropout_p=0, **options):
    if dropout_p:
        return dropped((query @ key.mT / math.sqrt(key.shape[-1])).softmax(-1), dropout_p) @ value
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # the one with second derivatives
        return F.scaled_dot_product_attention(query, key, value, **options)


def stepped(kind, start, gradients, **options):
    parameter = start.clone().requires_grad_()
    optimizer = kind([parameter], **options)
    for row in gradients:
        parameter.grad = row.clone()
        optimizer.step()
    return parameter.detach()


def clipped_by_norm(first, second, norm_type):
    parameters = [torch.zeros_like(first), torch.zeros_like(second)]
    parameters[0].grad, parameters[1].grad = first.clone(), second.clone()
    total = torch.nn.utils.clip_grad_norm_(parameters, 7.0, norm_type)
    return parameters[0].grad, parameters[1].grad, total


def running_statistics(x, mean, variance):
    F.batch_norm(x, mean, variance, training=True, momentum=0.3)
    return mean, variance


def scheduled_rates():
    optimizer, kinds = torch.optim.SGD([torch.zeros(1)], lr=0.3), torch.optim.lr_scheduler
    parts = [kinds.LinearLR(optimizer, 0.1, 0.9, 7), kinds.CosineAnnealingLR(optimizer, 23, 0.01)]
    scheduler = kinds.SequentialLR(optimizer, [*parts, kinds.StepLR(optimizer, 3, 0.7)], [9, 31])
    rates = []
    for _ in range(41):
        rates += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    return torch.tensor(rates, dtype=torch.float64)


def train_job(runtime, model, inputs, targets):
    """The losses and the final state of a job from the benchmark, shrunk as the self-test shrinks it."""
    gpt = jobs.Spec("gpt", 2, 16, context=9, layers=2)
    spec = {"mlp": jobs.Spec("mlp", 4, 20), "cnn": jobs.Spec("cnn", 4, 4), "gpt": gpt}
    with mock.patch.multiple(jobs, IMAGE_SIDE=12, VOCABULARY=32):
        start = jobs.Job(samebits, spec[model]).model.state_dict()
        job = jobs.Job(runtime, spec[model])
    job.model.load_state_dict({name: runtime.from_numpy(value.numpy().copy()) for name, value in start.items()})
    losses = [job.step(batch) for batch in zip(inputs.numpy(), targets.numpy(), strict=True)]
    return [runtime.tensor(losses), *job.model.state_dict().values()]


def job_twins(runtime):
    return {
        "train_mlp": functools.partial(train_job, runtime, "mlp"),
        "train_cnn": functools.partial(train_job, runtime, "cnn"),
        "train_gpt": lambda text: train_job(runtime, "gpt", text[..., :-1], text[..., 1:].flatten(1)),
    }


def dominant(a):
    return a * 0.0625 + torch.eye(*a.shape[-2:], dtype=a.dtype) * torch.arange(2, a.shape[-1] + 2, dtype=a.dtype)


class OracleGenerator:
    def fork(self, path):
        return oracle.forked(SEED, *path)


# What PyTorch lacks, or spells otherwise.
TWINS = {
    "argsort": lambda x, dim, descending: torch.argsort(x, dim=dim, descending=descending, stable=True),
    "broadcast_tensors": lambda tensors: torch.broadcast_tensors(*tensors),
    "celu": lambda x, alpha: F.elu(x / alpha) * alpha,  # its gradient rounds alpha to float32
    "empty": torch.zeros,
    "empty_like": torch.zeros_like,
    "floor_divide": functools.partial(torch.div, rounding_mode="floor"),
    "fmod": fmod,
    "fma": lambda a, b, c: a * b + c,
    "index": lambda x, entries: x[tuple(entries)],
    "index_put_": lambda x, entries, values, accumulate: x.index_put_(tuple(entries), values, accumulate),
    "prod": lambda x, dims: x.prod(*dims),
    "slice": lambda x, dim, *bounds: x[(slice(None),) * dim + (slice(*bounds),)],
    "sort": functools.partial(torch.sort, stable=True),
    "stddev": torch.std,
    "to": converted,
    "topk": lambda x, count: [part[..., :count] for part in torch.sort(x, descending=True, stable=True)],
    "update_": lambda _, x, result: x.copy_(result),
    "scaled_dot_product_attention": attention,
    "default_generator": OracleGenerator,
    "rand": rand,
    "randn": gaussian,
    "randint": randint,
    "randperm": lambda n, dtype: torch.from_numpy(oracle.double_words(SEED, 0, n).view(np.int64).argsort()).to(dtype),
    "uniform_": uniform_between,
    "normal_": lambda x, mean, std: gaussian(x.shape, x.dtype) * std + mean,
    "normal": lambda mean, std: gaussian(mean.shape, mean.dtype) * std + mean,
    "exponential_": lambda x, rate: -torch.log1p(-uniform(x.shape, x.dtype)) / rate,
    "log_normal_": lambda x, mean, std: (gaussian(x.shape, x.dtype) * std + mean).exp(),
    "cauchy_": lambda x, median, sigma: ((uniform(x.shape, x.dtype) - 0.5) * math.pi).tan() * sigma + median,
    "geometric_": lambda x, p: (torch.log1p(-uniform(x.shape, torch.float64)) / math.log1p(-p)).ceil().to(x.dtype),
    "bernoulli_": lambda x, p: chance(x.shape, p).to(x.dtype),
    "bernoulli": lambda p: (uniform(p.shape, p.dtype) < p).to(p.dtype),
    "multinomial": multinomial,
    "dropout": dropped,
    "dropout2d": lambda x, p: dropped(x, p, (*x.shape[:2], 1, 1)),
    **{
        name: initialiser(name) for name in ("xavier_uniform_", "xavier_normal_", "kaiming_uniform_", "kaiming_normal_")
    },
    "trunc_normal_": truncated_normal,
    "dominant": dominant,
    "definite": lambda a: dominant(a) + dominant(a).mT,
    "regular": lambda a: dominant(a).roll(2, -2),
    "magnitudes": lambda tensors: [x.abs() for x in tensors],
    "sgd": functools.partial(stepped, torch.optim.SGD),
    "adam": functools.partial(stepped, torch.optim.Adam),
    "adamw": functools.partial(stepped, torch.optim.AdamW),
    "clipped_by_norm": clipped_by_norm,
    "running_statistics": running_statistics,
    "scheduled_rates": scheduled_rates,
    "gradient": lambda y, x: torch.autograd.grad((y.square() * (y + 1)).sum(), x, create_graph=True)[0],
    "tangent_of_gelu_product": lambda a, b: torch.func.jvp(lambda x: F.gelu(x @ b), (a,), (a.cos(),))[1],
    "noisy": lambda pictures, labels, noise: (pictures[labels] + noise) * 0.25,
    **job_twins(torch),
    **twins_with_seed(SEED),
}


def compute(text, inputs, dtype, **twins):
    """The results of a case's text, as a list."""
    code = as_python(text)
    scope = {"torch": torch, "dtype": dtype, "kVocabulary": 32, **dict(zip("abcde", inputs, strict=False))}
    for name in set(re.findall(r"(?<![.\w])(\w+)\(", code)) - {"dict"}:
        places = (
            twins,
            TWINS,
            vars(F),
            vars(torch),
            vars(torch._C._linalg),
            vars(torch._C._special),
            vars(torch._C._fft),
        )
        function = next((place[name] for place in places if name in place), None) or getattr(torch.Tensor, name)
        scope[name] = called_as_in_cpp(name, function)
    results = eval(code, scope)
    return [results] if isinstance(results, torch.Tensor) else list(results)
