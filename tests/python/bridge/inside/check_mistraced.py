"""Compiled equals uncompiled, also where PyTorch's own tracing is wrong."""

import contextlib
import math
import random

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:samebits runs a graph", "ignore:Dynamo does not know")
X = torch.linspace(0.51, 1.49, 50)


def exactly(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, repr(value.tolist())  # which tells the zeros apart
    return [exactly(item) for item in value] if isinstance(value, list | tuple) else value


def assert_alike(program):
    """The program takes what wraps its functions."""
    torch._dynamo.reset()
    assert exactly(program(torch.compile)) == exactly(program(lambda function: function))


def separate(_memory):
    return torch.ones(4), torch.ones(4)


def overlapping(memory):
    return memory[:4], memory[2:6]


def shifted(memory):
    return memory[3:7], memory[2:6]


def through_numpy(memory):
    return torch.from_numpy(memory.numpy()[:4]), torch.from_numpy(memory.numpy()[1:5])


@pytest.mark.parametrize(
    "calls", [(separate, overlapping, through_numpy, separate), (overlapping, shifted, separate), (through_numpy,)]
)
def test_a_write_shows_in_an_input_that_overlaps(calls):
    def program(wrap):
        scale_then_add, memory = wrap(lambda a, b: a.mul_(3) + b), torch.arange(8.0)
        return [scale_then_add(*inputs(memory)) for inputs in calls], memory

    assert_alike(program)


@pytest.mark.parametrize("is_backward_inside", [False, True])
def test_float32_inside_autocast(is_backward_inside):
    def product(x, w):
        with torch.autocast("cpu", enabled=False):
            return x @ w

    def program(wrap):
        w = X[:6].reshape(3, 2).clone().requires_grad_()
        with torch.autocast("cpu"):
            y = wrap(product)(X[:12].reshape(4, 3), w)
        with torch.autocast("cpu") if is_backward_inside else contextlib.nullcontext():
            return y, torch.autograd.grad(y.square().sum(), w)

    assert_alike(program)


def shuffled(x, shuffle):
    order = list(range(9))
    shuffle(order)
    return x[order]


DRAWS = {
    "shuffle": lambda x, _: shuffled(x, random.shuffle),
    "sample": lambda x, _: x[random.sample(range(9), 3)],
    "own generator": lambda x, own: shuffled(x, own.shuffle) * own.random(),
    "new generator": lambda x, _: (x > 1) * random.Random(3).random(),
    "numbers": lambda x, _: (x > 1) * random.random() + x ** random.randint(2, 3),
    "numpy": lambda x, _: x * np.random.rand() + torch.from_numpy(np.cumsum(x.numpy())),
}


@pytest.mark.parametrize("name", DRAWS)
def test_pythons_and_numpys_generators_keep_their_draws(name):
    def program(wrap):
        random.seed(0)
        np.random.seed(0)
        function, own = wrap(DRAWS[name]), random.Random(1)
        return [function(X, own) for _ in range(3)], random.random(), own.random(), np.random.rand()

    assert_alike(program)


SCALARS = {
    "copy": (lambda x, s: (x * 2).copy_(s) + x, [3, 4, 0.1, True]),
    "zero": (lambda x, s: x * s, [0.0, -0.0, 0.3, 0.0]),
    "zero in a tuple": (lambda x, s: x * s[0], [(0.0,), (-0.0,)]),
    "zero's sign": (lambda x, s: x * math.copysign(1, s), [1.0, 0.0, -0.0]),
    "zero that fills": (lambda x, s: x * torch.full_like(x, s), [1.0, 0.0, -0.0]),
    "exponent": (lambda x, n: x**n, [2, 3, 4, 0, -2]),
    "float exponent": (lambda x, s: x**s, [0.3, 2.0, 0.5]),
    "base": (lambda x, n: n**x, [2, 3, 1]),
    "size as exponent": (lambda x, n: x[:n].pow(len(x[:n])), [5, 4, 3]),
    "arithmetic": (lambda x, n: x.double() * (n * 0.1 * 3 / 7 + n**-0.5 + math.sqrt(n)), [2, 3, 7, 2**24 + 1]),
}


@pytest.mark.parametrize("name", SCALARS)
def test_a_number_may_change_between_calls(name):
    function, numbers = SCALARS[name]

    def program(wrap):
        wrapped, x = wrap(function), X.clone().requires_grad_()
        return [(y := wrapped(x, number), torch.autograd.grad(y.sum(), x)) for number in numbers]

    assert_alike(program)


def test_running_uncompiled_is_said():
    with pytest.warns(UserWarning, match="uncompiled, since it takes a power with an integer that varies"):
        torch.compile(lambda x, n: x**n, dynamic=True)(X, 3)


@pytest.mark.filterwarnings("error:samebits runs a graph")
def test_a_modules_floats_and_buffers_leave_it_compiled():
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(5), torch.nn.LayerNorm(5), torch.nn.LeakyReLU(0.3))
    x = X.reshape(10, 5)
    assert torch.compile(model, dynamic=True)(x).equal(model(x))


def head_and_tail(x, w):
    first, second = (x * 2).sin().chunk(2)
    return first * 3, second.abs().sqrt() * w[:1], x.argmax()


def views_and_a_write(x, w):
    x.mul_(2)
    shared = x.sin() * w
    return shared[1:], shared[:1].t(), (x * 0).sqrt(), x[2:]


@pytest.mark.filterwarnings("error:samebits runs a graph")
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", [lambda x, w: (x * 2, x.sqrt() * w), head_and_tail, views_and_a_write])
def test_an_unused_result_gives_no_gradient(function, dynamic):
    def program(wrap):
        x, w = torch.tensor([0.5, 0.25, 0.0, 2.0], requires_grad=True), X[:4].clone().requires_grad_()
        results = wrap(function, **{"dynamic": dynamic} if wrap is torch.compile else {})(x.clone(), w)
        losses = [y.sum() for y in results if y.requires_grad]
        return [torch.autograd.grad(loss, [x, w], retain_graph=True, allow_unused=True) for loss in losses]

    assert_alike(program)


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize(("layer", "scales"), [("Dropout", [0.5, 0.25]), ("BatchNorm1d", [0.5, 0.5])])
def test_a_checkpoint_repeats_its_draws_and_its_writes(layer, scales, is_reentrant):
    """A float that varies has the second graph run uncompiled."""

    def program(wrap):
        torch.manual_seed(0)
        middle = torch.nn.Dropout() if layer == "Dropout" else torch.nn.BatchNorm1d(5)
        block = torch.nn.Sequential(torch.nn.Linear(5, 5), middle, torch.nn.Tanh())
        step = wrap(lambda x, scale: checkpoint(block, x, use_reentrant=is_reentrant) * (scale * 2 + 1))
        x = X.reshape(10, 5).clone().requires_grad_()
        for scale in scales:
            step(x, scale).sum().backward()
        return [x.grad, *block.buffers(), torch.rand(2)]

    assert_alike(program)


@pytest.mark.filterwarnings("error:samebits runs a graph")
def test_gradients_for_each_sample():
    assert_alike(lambda wrap: wrap(torch.vmap(torch.func.grad(lambda x: x.sin().sum())))(X.reshape(10, 5)))


@pytest.mark.parametrize(
    "loss",
    [
        torch.nn.HuberLoss(delta=0.3),
        torch.nn.SoftMarginLoss(),
        torch.nn.BCEWithLogitsLoss(),
        lambda x, wide: torch.nn.functional.binary_cross_entropy(x / 2, x.detach() / 3, wide),
    ],
)
def test_a_loss_has_one_dtype_beside_a_wider_operand(loss):
    def program(wrap):
        x = X.clone().requires_grad_()
        found = wrap(lambda x, wide: loss(x, wide) * 3)(x, X.double().flip(0))
        return found, torch.autograd.grad(found, x)

    assert_alike(program)


@pytest.mark.filterwarnings("error:samebits runs a graph")
def test_an_unused_draw_in_a_checkpoint_counts():
    def inner(x):
        return torch.rand(3), torch.dropout(x, 0.5, True).sin()

    def outer(x):
        return checkpoint(inner, x, use_reentrant=False)[1].cos()

    def program(wrap):
        torch.manual_seed(0)
        x = X.clone().requires_grad_()
        y = wrap(lambda x: checkpoint(outer, x, use_reentrant=False))(x)
        return y, torch.autograd.grad(y.sum(), x), torch.rand(2)

    assert_alike(program)


class Drawing(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        torch.rand(2).sin()
        return x * 2

    @staticmethod
    def backward(_context, gradient):
        return gradient * 2


def test_an_unused_draw_in_a_custom_function_counts():
    def program(wrap):
        torch.manual_seed(0)
        return wrap(lambda x: Drawing.apply(x) + torch.rand(50))(X.clone().requires_grad_())

    assert_alike(program)
