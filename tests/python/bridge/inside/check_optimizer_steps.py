"""PyTorch's plain optimizers are fused, which shows in nothing but the number of kernels."""

import contextlib
import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import samebits
from samebits.torch import _optimizer_steps

CASES = [
    ("AdamW", {}),
    ("Adam", {"amsgrad": True, "maximize": True, "weight_decay": 0.1}),
    ("Adam", {"lr": torch.tensor(0.1), "betas": (0.25, 0.5)}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True, "momentum": 0.5}),
    ("Adagrad", {"lr_decay": 0.1}),
    ("Adadelta", {}),
    ("NAdam", {}),
    ("RAdam", {"betas": (0.9, 0.9)}),
]


class Watcher(TorchDispatchMode):
    """Under any mode each op is computed at once. This one notes what the square roots gave."""

    def __init__(self):
        super().__init__()
        self.roots = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if op is torch.ops.aten.sqrt.default and result.dtype == torch.float32:
            self.roots.append((result.numpy().copy(), args[0].numpy().copy()))
        return result


def awkward_parameters():
    """Plain ones, and others that share memory, are strided, or have another dtype or no more than one element."""
    shared = torch.randn(20)
    tensors = [torch.randn(5, 7), torch.randn(5, 7), shared[:12], shared[8:], torch.randn(9).double(), torch.randn(())]
    tensors += [torch.randn(4, 3).t(), torch.randn(6).bfloat16(), torch.randn(0), torch.randn(3)]
    return [x.requires_grad_() for x in tensors]


def trained(name, options, surroundings):
    torch.manual_seed(0)
    parameters = awkward_parameters()
    optimizer = getattr(torch.optim, name)(parameters, **options)
    for _ in range(7):  # RAdam changes its formula on the way
        for x in parameters:
            x.grad = torch.randn_like(x)
        parameters[1].grad = parameters[0].grad
        parameters[-1].grad[0] = -math.nan
        with surroundings():
            optimizer.step()
    state = [value for entry in optimizer.state.values() for value in entry.values()]
    tensors = [*parameters, *(x.grad for x in parameters), *state]
    return [(x._version, x.detach().flatten().view(torch.uint8).tolist()) for x in tensors]


@pytest.mark.parametrize(("name", "options"), CASES)
def test_a_fused_step_gives_the_bits_of_its_ops(name, options):
    assert trained(name, options, contextlib.nullcontext) == trained(name, options, Watcher)


def adamw_on(*shapes):
    parameters = [torch.randn(shape, requires_grad=True) for shape in shapes]
    for x in parameters:
        x.grad = torch.randn_like(x)
    optimizer = torch.optim.AdamW(parameters)
    optimizer.step()
    return optimizer


def test_adamw_is_one_pass_over_each_parameter_in_its_own_memory():
    optimizer = adamw_on((300, 400), (500, 300))
    samebits.reset_metrics()
    before = samebits.metrics()["live_bytes"]
    optimizer.step()
    assert samebits.metrics()["kernels"] == 2 + 2  # each count of steps has one too
    assert samebits.metrics()["peak_bytes"] - before < 300 * 400


def test_a_dispatch_mode_sees_each_result():
    optimizer = adamw_on((4,))
    with Watcher() as watcher:
        optimizer.step()
    ((root, square),) = watcher.roots
    assert (root * root).tolist() == pytest.approx(square.tolist(), rel=1e-6)


def test_what_came_before_a_failure_stays_done():
    def loop(x, y):
        x.mul_(2)
        y.copy_(x.sqrt()[1:])
        x.add_(1)
        raise KeyboardInterrupt

    x, y = torch.tensor([2.0, 8, 18]), torch.zeros(2)
    with pytest.raises(KeyboardInterrupt), torch.no_grad():
        _optimizer_steps._fusing(loop)(x, y)
    assert (x.tolist(), y.tolist()) == ([5, 17, 37], [4, 6])


def test_a_compiled_step_still_traces_whole():
    optimizer = adamw_on((4,))
    (parameter,) = optimizer.param_groups[0]["params"]
    expected = parameter.detach() * (1 - 1e-5) - 1e-3 * parameter.grad.sign()
    torch.compile(optimizer.step)()
    assert parameter.tolist() == pytest.approx(expected.tolist(), abs=1e-6)
