"""Hard inputs whose right answers are known exactly, or better than PyTorch knows them."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import samebits
import samebits.nn.functional as F
from philox_oracle import uniform32

WIDE = [samebits.float32, samebits.float64]
HALVES = [samebits.float16, samebits.bfloat16]


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("value", [1234.567, -0.1, 3e37, 1e-42])
@pytest.mark.parametrize("length", [3, 2352, 70_001])
def test_a_constant_has_no_deviation(dtype, value, length):
    x = samebits.full((2, 4, length), value, dtype=dtype)
    results = [F.layer_norm(x, (length,)), F.group_norm(x, 2), x.var(-1), x.std(-1)]
    results += [F.batch_norm(batch, None, None, training=True) for batch in (x, x[0].t())]
    assert [int(result.count_nonzero()) for result in results] == [0] * 6


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(samebits.float32, 2.0**power) for power in (-140, -83, 62, 125)]
    + [(samebits.float64, 2.0**power) for power in (-1060, -600, -500, 500, 600, 1021)],
)
def test_variance_is_right_wherever_it_fits(dtype, scale):
    x = (samebits.tensor([-1, 3, 7], dtype=dtype) * scale).requires_grad_()
    assert x.std().item() == 4 * scale
    assert x.var().item() == samebits.tensor(16 * scale * scale, dtype=dtype).item()
    assert samebits.autograd.grad(x.std(), x)[0].tolist() == [-0.5, 0, 0.5]
    assert samebits.autograd.grad(x.var(), x)[0].tolist() == [-4 * scale, 0, 4 * scale]


@pytest.mark.parametrize("scale", [2.0**-140, 2.0**-83, 2.0**70, 2.0**125])
def test_a_norm_is_right_wherever_it_fits(scale):
    assert (samebits.tensor([3.0, -4.0]) * scale).norm().item() == 5 * scale


def test_a_long_cumsum_rounds_once():
    count, term = 20_000_000, np.float32(0.1)
    exact = np.arange(1, count + 1)[::997] * np.float64(term)
    np.testing.assert_array_equal(samebits.full((count,), 0.1).cumsum(0)[::997].numpy(), exact.astype(np.float32))


@pytest.mark.parametrize(("dtype", "gap", "tolerance"), [(samebits.float32, 17, 1e-5), (samebits.float64, 38, 1e-12)])
def test_the_gradient_behind_a_dominant_key(dtype, gap, tolerance):
    """The first key's share is p, so the gradient of its score is p (1 - p) times the difference of the values."""
    others = 4095
    query = samebits.ones(1, 1, dtype=dtype, requires_grad=True)
    keys = samebits.tensor([[gap]] + [[0]] * others, dtype=dtype)
    values = samebits.tensor([[3]] + [[1]] * others, dtype=dtype)
    F.scaled_dot_product_attention(query, keys, values).sum().backward()
    rest = others * Fraction(math.exp(-gap))
    assert query.grad.item() == pytest.approx(float(gap * 2 * rest / (1 + rest) ** 2), rel=tolerance, abs=0)


@pytest.mark.parametrize("dtype", WIDE + HALVES)
def test_no_draw_reaches_an_excluded_bound(dtype):
    count, generator = 200_000, samebits.Generator()
    step = samebits.finfo(dtype).eps
    for low, high in ((0, 1), (1, 1 + 4 * step), (-1 - 4 * step, -1), (0.1, 0.3)):
        draws = samebits.empty(count, dtype=dtype).uniform_(low, high, generator=generator)
        assert (draws >= low).all() and (draws < high).all()
    assert samebits.rand(count, dtype=dtype, generator=generator).max().item() < 1
    for rate in (1, 1e6, 1e38, math.inf):
        assert samebits.empty(count, dtype=dtype).exponential_(rate, generator=generator).min().item() > 0


def test_only_the_draws_on_the_bound_are_replaced():
    count = 200_000
    plain = uniform32(5, 0, count) + np.float32(1000)
    draws = samebits.empty(count).uniform_(1000, 1001, generator=samebits.Generator().manual_seed(5))
    assert (plain == 1001).any()
    np.testing.assert_array_equal(draws.numpy(), np.where(plain == 1001, 1000, plain))


@pytest.mark.parametrize("dtype", HALVES)
def test_half_draws_are_float32s_rounded_unless_that_gives_one(dtype):
    count = 200_000
    plain = samebits.from_numpy(uniform32(5, 0, count)).to(dtype)
    draws = samebits.rand(count, dtype=dtype, generator=samebits.Generator().manual_seed(5))
    assert (plain == 1).any()
    assert samebits.equal(draws, samebits.where(plain == 1, 0, plain))


def test_a_uniform_of_zero_gives_a_small_exponential():
    seed, place = 20524, 1552
    assert uniform32(seed, 0, place + 1)[place] == 0
    draws = samebits.empty(place + 1).exponential_(generator=samebits.Generator().manual_seed(seed))
    assert draws[place].item() == 2**-25


def test_clamps_gradients_are_pytorchs_on_every_tie():
    torch = pytest.importorskip("torch")
    columns = np.array(list(itertools.product([0, 1, 2, math.nan], repeat=3)), np.float32).T

    def gradients(namespace):
        inputs = [namespace.tensor(column, requires_grad=True) for column in columns]
        return [each.tolist() for each in namespace.autograd.grad(namespace.clamp(*inputs).sum(), inputs)]

    assert gradients(samebits) == gradients(torch)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_half_tensor_meets_a_number_as_in_pytorch(dtype):
    torch = pytest.importorskip("torch")
    # The last two lie just above a tie, onto which float32 would round them.
    numbers = [0.1, -0.3, 2049, 257, 1e-10, 60000.5, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40]

    def results(namespace):
        x = namespace.tensor([*numbers[:-2], 1, 2048, math.inf]).to(getattr(namespace, dtype)).requires_grad_()
        found = [
            x == 1e10,
            x == namespace.tensor(0.1),
            x <= namespace.full(x.shape, 2049),
            x[0] == namespace.tensor(0.1),
        ]
        for number in numbers:
            found += [x == number, x != number, x < number, x <= number, x > number, x >= number]
            found += [namespace.full_like(x, number), x.masked_fill(x > 0, number)]
            for bounded in (x.clamp(min=number), x.clamp(max=number)):
                found += [bounded, *namespace.autograd.grad(bounded.sum(), x)]
        return [each.tolist() for each in found]

    assert results(samebits) == results(torch)
