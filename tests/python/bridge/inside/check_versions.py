"""What has changed between PyTorch's versions is the same on all of them, in every form of the op."""

import pytest
import torch

import samebits

OWN = {
    "log10": lambda lib, x: x.log10(),
    "log10_": lambda lib, x: (x * 1).log10_(),
    "log_ndtr": lambda lib, x: lib.special.log_ndtr(x),
    "clamp": lambda lib, x: x.clamp(0.5, 2.0),
    "clamp_": lambda lib, x: (x * 1).clamp_(max=2.0),
    "clamp by a tensor": lambda lib, x: x.clamp(max=x.flip(0)),
    "fmin": lambda lib, x: lib.fmin(x, x.detach()[1:2]),
}
VALUES = [0.5, 0.7, 1.3, 2.0, 2.9]


def gradient(lib, function):
    x = lib.tensor(VALUES, requires_grad=True)
    (function(lib, x) * lib.tensor(VALUES)).sum().backward()
    return x.grad.tolist()


@pytest.mark.parametrize("name", OWN)
def test_the_gradient_is_the_native_one(name):
    assert gradient(torch, OWN[name]) == gradient(samebits, OWN[name])


@pytest.mark.filterwarnings("error:samebits runs a graph")
def test_so_it_is_when_compiled():
    def together(lib, x):
        return OWN["clamp_"](lib, OWN["log10"](lib, x) + 2) + OWN["fmin"](lib, x)

    compiled = torch.compile(lambda x: together(torch, x), fullgraph=True)
    assert gradient(torch, lambda _, x: compiled(x)) == gradient(torch, together)


@pytest.mark.parametrize("function", [torch.log10, torch.special.log_ndtr, lambda x: x.clamp(0.6, 2.5).square()])
def test_higher_and_forward_derivatives_work(function):
    x = torch.tensor(VALUES, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(function, [x], check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, [x])


@pytest.mark.parametrize(("dtype", "step"), [(torch.float16, 2**-10), (torch.bfloat16, 2**-7)])
def test_a_number_rounds_to_a_half_type_once(dtype, step):
    number, index = 1 + step / 2 + 2**-30, torch.tensor([0])
    assigned = torch.zeros(1, dtype=dtype)
    assigned[0] = number
    found = [
        assigned,
        torch.tensor([number], dtype=dtype),
        torch.zeros_like(assigned).index_fill(0, index, number),
        torch.where(assigned < 0, assigned, number),
        torch.compile(lambda x: torch.tensor(number, dtype=dtype) + x)(torch.zeros_like(assigned)),
    ]
    assert [x.item() for x in found] == [1 + step] * len(found)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_torchscript_still_knows_torch_tensor():
    def scripted(x):
        return x + torch.tensor([1.5])

    assert torch.jit.script(scripted)(torch.ones(1)).item() == 2.5
