"""Each optimizer has one result in all its forms, and it is the native one. So has gradient clipping."""

import contextlib
import copy
import math

import numpy as np
import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import samebits

NATIVE = [
    ("AdamW", {}),
    ("Adam", {"amsgrad": True, "maximize": True, "weight_decay": 0.1, "betas": (0.3, 0.7)}),
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "maximize": True}),
]
OTHERS = [
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True, "momentum": 0.5}),
    *((name, {"weight_decay": 0.1}) for name in ("Adadelta", "Adafactor", "Adamax", "ASGD", "NAdam")),
    ("RAdam", {"betas": (0.9, 0.9)}),
    ("Rprop", {}),
]
DTYPES = ["float32", "float32", "float64", "bfloat16", "float32"]
SHAPES = [(5, 7), (33,), (9,), (6, 2), ()]


def forms_of(name):
    fused = [{"fused": True}] if name in ("Adam", "AdamW", "SGD", "Adagrad") else []
    return [{"foreach": False}, {"foreach": True}, *fused]


def tensors(runtime, seed, dtypes=DTYPES):
    random = np.random.RandomState(seed)
    values = [np.array(random.randint(-9999, 9999, shape) / 3000, np.float32) for shape in SHAPES]
    return [runtime.tensor(x).to(getattr(runtime, dtype)) for x, dtype in zip(values, dtypes, strict=True)]


def exactly(values):
    return [(str(x.dtype).rpartition(".")[2], x.tolist()) for x in values]


def trained(runtime, name, options, wrap=lambda step: step):
    parameters = [x.requires_grad_() for x in tensors(runtime, 0)]
    optimizer = getattr(runtime.optim, name)(parameters, **options)
    step = wrap(optimizer.step)
    for count in range(1, 8):  # RAdam changes its formula on the way
        for x, gradient in zip(parameters, tensors(runtime, count), strict=True):
            x.grad = gradient
        if count == 1:
            parameters[1].grad = None  # so that its first step is the others' second
        step()
    return exactly(parameters)


@pytest.mark.parametrize(("name", "options"), NATIVE)
def test_every_form_has_the_native_bits(name, options):
    expected = trained(samebits, name, options)
    assert [form for form in forms_of(name) if trained(torch, name, options | form) != expected] == []


@pytest.mark.parametrize(("name", "options"), OTHERS)
def test_every_form_of_the_others_has_one_result(name, options):
    first, *others = (trained(torch, name, options | form) for form in forms_of(name))
    assert others == [first] * len(others)
    assert first != exactly(tensors(torch, 0))


@pytest.mark.parametrize(("name", "options"), [("AdamW", {}), ("NAdam", {"foreach": True})])
def test_a_compiled_step_has_the_same_bits(name, options):
    assert trained(torch, name, options, torch.compile) == trained(torch, name, options)


def test_many_parameters_and_parameters_at_other_steps():
    """Calls with one step count share a plan whose factors are a tensor, and the others have their own."""
    found = []
    for runtime in (torch, samebits):
        runtime.manual_seed(0)
        parameters = [runtime.nn.Parameter(runtime.randn(1 + i * i * 7)) for i in range(20)]
        optimizer = runtime.optim.AdamW(parameters, lr=0.1)
        for step in range(6):
            for i, x in enumerate(parameters):
                x.grad = None if (i, step) == (3, 3) else runtime.randn(x.shape)
            runtime.nn.utils.clip_grad_norm_(parameters, 1000.0 if step % 2 else 1.0)
            optimizer.param_groups[0]["lr"] *= 0.9
            optimizer.step()
        found.append(samebits.digest(parameters))
    assert found[0] == found[1]


def test_options_may_be_tensors():
    given = {"lr": torch.tensor([0.125]), "betas": (torch.tensor(0.25), torch.tensor(0.5))}
    assert trained(torch, "Adam", given) == trained(samebits, "Adam", {"lr": 0.125, "betas": (0.25, 0.5)})


def stepped(parameters, gradients, name="AdamW", **options):
    optimizer = getattr(torch.optim, name)(parameters, **options)
    for _ in range(2):
        for x, gradient in zip(parameters, gradients, strict=True):
            x.grad = gradient
        optimizer.step()
    return optimizer


@pytest.mark.parametrize(("name", "options"), [*NATIVE[1:4], OTHERS[0]])
def test_a_complex_parameter_is_a_pair_of_real_ones(name, options):
    real, gradient = torch.randn(2, 5, 2)
    pairs = torch.view_as_complex(real.clone())
    stepped([pairs], [torch.view_as_complex(gradient)], name, **options)
    stepped([real], [gradient.clone()], name, **options)
    assert torch.view_as_real(pairs).equal(real)


@pytest.mark.parametrize("form", forms_of("SGD"))
def test_parameters_that_overlap_are_updated_in_turn(form):
    memory, other = torch.zeros(3), torch.zeros(2, 2).t()
    stepped([memory[:2], other, memory[1:]], [torch.ones(2), torch.eye(2), torch.ones(2)], "SGD", lr=1, **form)
    assert (memory.tolist(), other.tolist()) == ([-2, -4, -2], [[-2, 0], [0, -2]])


def test_subclasses_and_gradients_of_another_dtype_have_one_result():
    class Tagged(torch.nn.Parameter):
        pass

    x, gradient = torch.randn(2, 40)
    results = []
    for form in forms_of("SGD"):
        narrow = x.bfloat16()
        narrow.grad_dtype = None
        parameters = [x.clone(), Tagged(x.clone()), TwoTensor(x.clone(), x.clone()), narrow]
        gradients = [gradient, gradient, TwoTensor(gradient, gradient), gradient]
        stepped(parameters, gradients, "SGD", lr=0.1, momentum=0.9, **form)
        assert parameters[1].equal(parameters[0])
        torch.testing.assert_close(parameters[2].a, x - 0.29 * gradient)
        torch.testing.assert_close(narrow.float(), x - 0.29 * gradient, atol=0.05, rtol=0)
        results.append(exactly([parameters[0], parameters[2].a, narrow]))
    assert results == results[:1] * 3


def test_a_differentiable_step_has_a_derivative():
    gradient = torch.tensor([3.0, -1.0], requires_grad=True)
    x = torch.zeros(2, requires_grad=True).clone()
    x.grad = gradient
    torch.optim.SGD([x], lr=0.5, differentiable=True).step()
    assert (x.tolist(), torch.autograd.grad(x.sum(), gradient)[0].tolist()) == ([-1.5, 0.5], [-0.5, -0.5])


@pytest.mark.parametrize(("name", "options"), [NATIVE[0], NATIVE[4]])
def test_a_scaler_gives_one_result(name, options):
    results = []
    for form in forms_of(name):
        x = tensors(torch, 0)[0].requires_grad_()
        optimizer = getattr(torch.optim, name)([x], **options, **form)
        scaler = torch.amp.GradScaler("cpu", init_scale=1234.0)
        for factor in (math.inf, 1, 3):  # the first step is skipped
            optimizer.zero_grad()
            scaler.scale(x.sin().sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
        results.append(x.tolist())
    assert results == results[:1] * 3
    assert x.isfinite().all() and not x.equal(tensors(torch, 0)[0])


def test_a_step_counts_as_a_change_in_place():
    x = torch.ones(2, requires_grad=True)
    loss = (x * x).sum()
    stepped([x], [torch.ones(2)])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_resumed_optimizer_goes_on_alike():
    x, gradient = torch.randn(2, 9)
    optimizer = stepped([x], [gradient], "SGD", momentum=0.9)
    twin = copy.deepcopy(optimizer)
    for each in (optimizer, twin):
        each.step()
    assert twin.param_groups[0]["params"][0].equal(x)


def test_adamw_is_one_pass_over_each_parameter_in_its_own_memory():
    shapes = (300, 400), (500, 300)
    optimizer = stepped([torch.randn(shape) for shape in shapes], [torch.randn(shape) for shape in shapes])
    samebits.reset_metrics()
    before = samebits.metrics()["live_bytes"]
    optimizer.step()
    assert samebits.metrics()["peak_bytes"] - before < 300 * 400


def clipped(runtime, clip, dtypes):
    parameters = [x.requires_grad_() for x in tensors(runtime, 0, dtypes)]
    for x, gradient in zip(parameters, tensors(runtime, 1, dtypes), strict=True):
        x.grad = gradient
    return exactly([clip(parameters), *(x.grad for x in parameters)])


@pytest.mark.parametrize("order", [2, 1, 3.5, math.inf])
@pytest.mark.parametrize("dtypes", [DTYPES, ["float32"] * 5, ["bfloat16"] * 5])
def test_clipping_has_the_native_bits(order, dtypes):
    utils = torch.nn.utils

    def in_two_steps(parameters):
        norm = utils.get_total_norm([x.grad for x in parameters], order)
        utils.clip_grads_with_norm_(parameters, 0.7, norm)
        return norm

    ways = [
        lambda parameters: utils.clip_grad_norm_(parameters, 0.7, order, foreach=False),
        lambda parameters: utils.clip_grad_norm_(reversed(parameters), 0.7, order, True, foreach=True),
    ]
    if "float32" in dtypes:  # a norm of halves is rounded between the steps
        ways.append(in_two_steps)
    expected = clipped(samebits, lambda parameters: samebits.nn.utils.clip_grad_norm_(parameters, 0.7, order), dtypes)
    assert [clipped(torch, way, dtypes) for way in ways] == [expected] * len(ways)


@pytest.mark.parametrize(("name", "options"), [NATIVE[0], NATIVE[3], OTHERS[0]])
def test_a_step_skips_the_dispatcher_only_where_nothing_could_tell(name, options):
    seen = []

    class Dispatched(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(str(op))
            return op(*args, **kwargs or {})

    class Called(torch.overrides.TorchFunctionMode):
        __torch_function__ = Dispatched.__torch_dispatch__

    def result(watcher, as_gradient=torch.clone):
        parameters = tensors(torch, 0, ["float32"] * 5)
        optimizer = stepped(parameters, tensors(torch, 1, ["float32"] * 5), name, **options)
        for x in parameters:
            x.grad = as_gradient(x.grad)
        with watcher:
            norm = torch.nn.utils.clip_grad_norm_(parameters, 0.7)
            optimizer.step()
        return exactly([norm, *parameters])

    expected = result(contextlib.nullcontext())
    assert result(contextlib.nullcontext(), lambda x: torch._neg_view(-x)) == expected  # a kernel would ignore the bit
    for watcher in (Dispatched(), Called(), profile := torch.profiler.profile()):
        seen.clear()
        assert result(watcher) == expected
        names = " ".join(seen or [event.name for event in profile.events()])
        assert "total_norm" in names and f"_fused_{name.lower()}_" in names


def test_clipping_compiles_whole():
    def clip(parameters):
        return torch.nn.utils.clip_grad_norm_(parameters, 0.7)

    assert clipped(torch, torch.compile(clip, fullgraph=True), DTYPES) == clipped(torch, clip, DTYPES)


def test_clipping_keeps_pytorchs_edge_cases():
    x = torch.zeros(2, requires_grad=True)
    assert torch.nn.utils.clip_grad_norm_(x, 1.0) == 0
    with pytest.warns(UserWarning, match="empty generator"):
        torch.nn.utils.clip_grad_norm_((y for y in ()), 1.0)
    x.grad = torch.tensor([3.0, -2.0])
    assert torch.nn.utils.clip_grad_norm_(x, 9.0, -math.inf) == 2
    x.grad[0] = math.nan
    with pytest.raises(RuntimeError, match="non-finite"):
        torch.nn.utils.clip_grad_norm_(x, 1.0, error_if_nonfinite=True)
