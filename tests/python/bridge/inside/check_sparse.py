"""Sparse tensors under the bridge, against the dense ops."""

import pytest
import torch
from torch.nn import functional as F

from samebits.torch import UnsupportedOpError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scattered(rows=7, columns=9, count=30, layout=torch.sparse_coo):
    """With repeats, in no order, and with an empty last row."""
    indices = torch.stack([torch.randint(rows - 1, [count]), torch.randint(columns, [count])])
    x = torch.sparse_coo_tensor(indices, torch.randn(count), (rows, columns))
    return x if layout is torch.sparse_coo else x.to_sparse(layout=layout)


def dense_of(x):
    """Without any sparse kernel, if it is in coordinate form."""
    x = x.detach().to_sparse()
    return torch.zeros(x.shape, dtype=x.dtype).index_put_(tuple(x._indices()), x._values(), accumulate=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, x: a @ x.T,
        lambda a, b, x: x.T @ a,
        lambda a, b, x: a @ x[0],
        lambda a, b, x: a @ b.t(),
        lambda a, b, x: torch.addmm(x[0, :7], a, x.T, beta=0.3, alpha=-2),
        lambda a, b, x: torch.addmm(x[:, :7] * torch.nan, a, x.T, beta=0),
        lambda a, b, x: torch.mm(a, x.T, out=torch.empty(0)),
        lambda a, b, x: torch.add(a, b, alpha=0.3),
        lambda a, b, x: torch.add(x, a, alpha=0.3),
        lambda a, b, x: x.clone().add_(a),
        lambda a, b, x: a.clone().add_(b),
        lambda a, b, x: a * 0.3,
        lambda a, b, x: a.sum(),
    ],
)
def test_arithmetic_in_each_layout(formula, layout):
    a, b, x = scattered(layout=layout), scattered(layout=layout), torch.randn(7, 9)
    close(formula(a, b, x).to_dense(), formula(dense_of(a), dense_of(b), x))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, x: a - b,
        lambda a, b, x: x - a,
        lambda a, b, x: a * b,
        lambda a, b, x: a * x,
        lambda a, b, x: a.clone().mul_(b),
        lambda a, b, x: a / 3,
        lambda a, b, x: a.sum(1),
        lambda a, b, x: a.norm(),
        lambda a, b, x: a.index_select(1, torch.tensor([3, 3, 0])),
        lambda a, b, x: torch.stack([a, b]).bmm(torch.stack([x.T, -x.T])),
    ],
)
def test_arithmetic_in_coordinates(formula):
    a, b, x = scattered(), scattered(), torch.randn(7, 9)
    close(formula(a, b, x).to_dense(), formula(dense_of(a), dense_of(b), x))


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("name", "asin asinh atan atanh deg2rad erf erfinv expm1 log1p sin sinh sqrt tan tanh".split())  # noqa: SIM905
def test_the_elementwise_kernels_that_are_left_to_pytorch_have_samebits_bits(name, layout):
    x = torch.rand(40, 50, dtype=torch.float64)
    expected = getattr(x, name)()
    assert torch.equal(dense_of(getattr(x.to_sparse(layout=layout), name)()), expected)
    assert torch.equal(dense_of(getattr(x.to_sparse(layout=layout), f"{name}_")()), expected)


def test_the_reductions_and_powers_that_are_left_to_pytorch_have_samebits_bits():
    x = torch.rand(300, 200)
    for formula in (torch.sum, torch.norm, lambda x: x**1.7, lambda x: x / 0.7):
        assert torch.equal(formula(x.to_sparse()).to_dense(), formula(x))
    assert torch.equal(x.to_sparse_csr().sum(), x.sum())
    close(x.to_sparse_csr().sum(0, keepdim=True).to_dense(), x.sum(0, keepdim=True))


def test_repeats_add_up_in_their_order_and_a_product_rounds_once():
    x = torch.sparse_coo_tensor([[0, 0, 0, 0], [1, 0, 1, 1]], [2.0**24, 5, 1, -(2.0**24)], (1, 2))
    assert x.coalesce().values().tolist() == [5, 0]
    assert (x @ torch.ones(2, 1)).item() == (x.long() @ torch.ones(2, 1, dtype=torch.int64)).item() == 6


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_both_gradients_of_a_product(layout):
    a, x, weights = (
        scattered(layout=layout).requires_grad_(),
        torch.randn(9, 300, requires_grad=True),
        torch.randn(7, 300),
    )
    of_a, of_x = torch.autograd.grad(torch.sparse.mm(a, x), (a, x), weights)
    close(of_x, dense_of(a).T @ weights)
    close(dense_of(of_a), (weights @ x.T) * (dense_of(a) != 0), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("mode", [None, "sum", "mean"])
def test_a_sparse_gradient_of_an_embedding_is_the_dense_one(mode):
    table, indices = torch.randn(20, 5, requires_grad=True), torch.randint(8, [6, 4])

    def gradient(sparse):
        options = {"sparse": sparse, "padding_idx": 2} | ({"mode": mode} if mode else {})
        return torch.autograd.grad(
            (F.embedding_bag if mode else F.embedding)(indices, table, **options).sin().sum(), table
        )

    assert gradient(True)[0].is_sparse
    close(dense_of(gradient(True)[0]), gradient(False)[0])


def test_an_entry_outside_the_matrix_is_an_error():
    for index in ([[2], [0]], [[0], [-1]]):
        with pytest.raises(IndexError, match="outside a sparse matrix of 2 by 3"):
            torch.sparse_coo_tensor(index, [1.0], (2, 3), check_invariants=False) @ torch.ones(3, 1)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        scattered() @ torch.ones(3, 1)


def test_a_kernel_that_rounds_by_itself_is_still_refused():
    with pytest.raises(UnsupportedOpError, match="_sparse_softmax"):
        torch.sparse.softmax(scattered(), 1)
