"""Complex and float8 tensors under the bridge."""

import numpy as np
import pytest
import torch

import samebits
import samebits.torch

RANDOM = np.random.default_rng(0)
A, B = (RANDOM.standard_normal((2, 6, 6)) + 1j * RANDOM.standard_normal((2, 6, 6))).astype(np.complex64)


def values(x):
    return x.resolve_conj().resolve_neg().numpy()


@pytest.mark.parametrize(
    "call",
    [
        torch.mm,
        torch.mul,
        lambda a, b: torch.dot(a[0], b[:, 0]),
        lambda a, b: torch.vdot(a[0], b[0]),
        lambda a, b: torch.bmm(a[None], b[None]),
        lambda a, b: torch.addmm(a, a, b),
        lambda a, b: torch.fft.fft(a) + b.imag,
    ],
)
def test_lazy_conjugates_and_negations_have_the_bits_of_resolved_ones(call):
    a, b = torch.from_numpy(A), torch.from_numpy(B)
    lazily = [lambda x: x, torch.conj, torch._neg_view, lambda x: torch._neg_view(x.conj())]
    for _ in range(2):  # the second round finds each call in the cache
        for first in lazily:
            for second in lazily:
                x, y = first(a), second(b)
                assert torch.equal(call(x, y), call(torch.from_numpy(values(x)), torch.from_numpy(values(y))))


def test_a_lazily_conjugated_tensor_can_be_written():
    a, b = torch.from_numpy(A), torch.from_numpy(B)
    out = torch.zeros_like(a).conj()
    torch.mm(a, b, out=out)
    assert torch.equal(out, a @ b)
    assert torch.equal(a.clone().conj().addmm_(a, b), torch.addmm(a.conj_physical(), a, b))
    assert torch.equal(a.clone().conj().mul_(b), a.conj_physical() * b)


def test_a_complex_number_is_part_of_a_cached_call():
    x = torch.ones(3)
    assert [(x * number)[0].item() for number in (1 + 2j, 1 + 3j, 2 + 3j, 1.0)] == [1 + 2j, 1 + 3j, 2 + 3j, 1]


@pytest.mark.parametrize("suffix", ["", "2", "n"])
@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms_have_the_native_bits(kind, suffix):
    for x in [A.real.copy()] + ([] if kind in ("rfft", "ihfft") else [A, B]):
        ours, native = (getattr(m.fft, kind + suffix)(m.from_numpy(x), norm="ortho") for m in (torch, samebits))
        assert values(ours).tolist() == native.tolist()


def test_compiled_code_has_the_eager_bits():
    def filtered(x, weights):
        bins = torch.fft.rfft2(x) * torch.view_as_complex(weights)
        columns = torch.fft.fft(x, dim=0).T.reshape(-1)
        return (
            torch.fft.irfft2(bins.conj() * 1j).sin().sum() + columns.abs().sum() + x.to(torch.float8_e5m2).float().sum()
        )

    found = []
    for function in (filtered, torch.compile(filtered)):
        x, weights = torch.from_numpy(A.real.copy()).requires_grad_(), torch.ones(6, 4, 2, requires_grad=True)
        loss = function(x, weights)
        found.append([loss.item(), *(g.tolist() for g in torch.autograd.grad(loss, [x, weights]))])
    assert found[0] == found[1]


def test_a_product_of_bytes_is_exact():
    a = torch.full((3, 70000), -128, dtype=torch.int8)
    assert torch._int_mm(a, a.T).tolist() == [[128 * 128 * 70000] * 3] * 3


def test_float8_saturates_in_every_version_and_has_no_arithmetic():
    for x in (torch.tensor([1e6, -0.3]), torch.tensor([1e6, -0.3]).bfloat16()):
        assert x.to(torch.float8_e4m3fn).float().tolist() == [448, -0.3125]
    with pytest.raises(samebits.torch.UnsupportedOpError, match="float8_e4m3fn"):
        x.to(torch.float8_e4m3fn) * 2
