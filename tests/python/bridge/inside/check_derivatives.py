"""The bridge's own autograd functions have the right second derivatives."""

import pytest
import torch
from torch.autograd.functional import hvp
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
