"""The bridge's own autograd functions have the right second derivatives."""

import pytest
import torch
from torch.autograd.functional import hvp, jacobian
from torch.nn import functional

attend = functional.scaled_dot_product_attention
ONE_ROW_HIDDEN = torch.ones(4, 4, dtype=torch.bool).tril(-1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: attend(x, x, x),
        lambda x: attend(x, x.sin(), x.detach().new_ones(4, 4).tril(), is_causal=True, scale=0.3),
        lambda x: attend(x, x, x, ONE_ROW_HIDDEN, dropout_p=0.4),
        lambda x: attend(x[0, 0], x[0, 1], x, x[0, 2], dropout_p=0.4),
        lambda x: attend(x, x[:, :2], x[:, 2:], dropout_p=0.4, enable_gqa=True),
        lambda x: functional.max_pool2d(x * x, 2, 1),
        lambda x: functional.max_pool1d(x[0] * x[0], 2),
    ],
)
def test_a_hessian_times_a_vector_is_the_change_in_the_gradient(function):
    def loss(x):
        torch.manual_seed(1)
        return function(x).square().sum() + x.sin().sum()

    def gradient(x, **options):
        return torch.autograd.grad(loss(x.requires_grad_()), x, **options)[0]

    torch.manual_seed(0)
    x, direction = torch.randn(2, 1, 4, 4, 4, dtype=torch.float64)
    change = (gradient(x + direction * 1e-6) - gradient(x - direction * 1e-6)) / 2e-6
    torch.testing.assert_close(hvp(loss, x, direction)[1], change, rtol=1e-6, atol=1e-6)
    torch.testing.assert_close(gradient(x.clone(), create_graph=True), gradient(x.clone()))


BATCHED = [
    lambda x: attend(x, x.sin(), x, is_causal=True),
    lambda x: attend(x, x, x, dropout_p=0.4),
    lambda x: functional.binary_cross_entropy_with_logits(x, x.sigmoid(), reduction="none"),
    lambda x: functional.max_pool2d(x * x, 2, 1),
    lambda x: x.exp().log10(),
]


@pytest.mark.filterwarnings("error:There is a performance drop")
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("function", BATCHED)
def test_a_batch_of_gradients_gives_what_each_gives_alone(function, order):
    torch.manual_seed(0)
    x = torch.randn(1, 2, 4, 4, dtype=torch.float64, requires_grad=True)
    y = function(x)
    if order == 2:
        (y,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
    seeds = torch.randn(2, 3, *y.shape, dtype=torch.float64)

    def pulled(seed, **options):
        return torch.autograd.grad(y, x, seed, retain_graph=True, **options)[0]

    expected = torch.stack([torch.stack([pulled(seed) for seed in row]) for row in seeds])
    torch.testing.assert_close(pulled(seeds[0], is_grads_batched=True), expected[0], rtol=1e-12, atol=1e-12)
    torch.testing.assert_close(torch.vmap(torch.vmap(pulled))(seeds), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("function", BATCHED[:1] + BATCHED[2:])
def test_a_vectorised_jacobian_has_a_gradient(function):
    x = torch.linspace(-1, 1, 18, dtype=torch.float64).sin().view(1, 2, 3, 3).requires_grad_()
    found = [jacobian(function, x, create_graph=True, vectorize=vectorize) for vectorize in (False, True)]
    torch.testing.assert_close(*(torch.autograd.grad(matrix.square().sum(), x) for matrix in found))


def test_attention_in_float64_takes_a_mask_of_float32():
    x, mask = torch.randn(1, 2, 40, 8, dtype=torch.float64, requires_grad=True), torch.randn(40, 40)
    found, expected = attend(x, x, x, mask), attend(x, x, x, mask.double())
    assert found.equal(expected)
    assert torch.autograd.grad(found.sum(), x)[0].equal(torch.autograd.grad(expected.sum(), x)[0])
