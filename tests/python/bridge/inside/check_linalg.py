"""Linear algebra under the bridge: errors, layouts, transforms and compilation."""

import pytest
import torch
from torch import linalg

import samebits

CALLS = {
    "solve": lambda a: linalg.solve(a, a.cos()),
    "det": linalg.det,
    "slogdet": lambda a: linalg.slogdet(a).logabsdet,
    "inv": linalg.inv,
    "cholesky": lambda a: linalg.cholesky(a @ a.mT),
    "qr": lambda a: linalg.qr(a).Q,
    "lu": lambda a: linalg.lu(a).U,
    "eigh": lambda a: linalg.eigh(a + a.mT).eigenvectors,
    "svd": lambda a: linalg.svd(a).U,
    "pinv": linalg.pinv,
    "matrix_exp": linalg.matrix_exp,
}


def matrices(*batch, dtype=torch.float32):
    torch.manual_seed(1)
    return torch.randn(*batch, 4, 4, dtype=dtype) + 3 * torch.eye(4).roll(1, 0)


def digest_with_gradient(function, a):
    a = a.detach().requires_grad_()
    result = function(a)
    return samebits.digest([result.detach(), *torch.autograd.grad(result, a, result.detach().cos())])


@pytest.mark.parametrize("name", CALLS)
def test_the_layout_changes_no_bit_of_a_gradient(name):
    a = matrices(3)
    assert digest_with_gradient(CALLS[name], a) == digest_with_gradient(CALLS[name], a.mT.contiguous().mT)


@pytest.mark.parametrize("name", ["solve", "det", "slogdet"])
def test_derivatives_from_the_saved_factors_are_right_in_every_mode(name):
    a = matrices(2, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(CALLS[name], a, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(CALLS[name], a, fast_mode=True)
    each = torch.func.vmap(torch.func.grad(lambda x: CALLS[name](x).sum()))(a)
    torch.testing.assert_close(each, torch.autograd.grad(CALLS[name](a).sum(), a)[0])


def test_a_compiled_graph_has_the_same_bits():
    def function(a):
        return torch.cat([call(a).flatten() for call in CALLS.values()])

    compiled = torch.compile(function, backend="samebits", fullgraph=True)
    for a in (matrices(3), matrices(3) * 0.7):
        assert digest_with_gradient(compiled, a) == digest_with_gradient(function, a)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: linalg.cholesky(-torch.eye(2)),
        lambda: linalg.cholesky_ex(-torch.eye(2), check_errors=True),
        lambda: linalg.solve(torch.zeros(2, 2), torch.ones(2)),
        lambda: linalg.eigh(torch.full((3, 3), torch.nan)),
        lambda: torch.compile(lambda a: linalg.svdvals(a / 0), backend="samebits")(torch.eye(2)),
    ],
)
def test_a_bad_matrix_raises_pytorchs_own_class(attempt):
    with pytest.raises(linalg.LinAlgError):
        attempt()
