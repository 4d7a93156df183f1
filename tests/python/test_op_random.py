"""Random ops against a Philox written in NumPy, their distributions, and how draws are numbered."""

import math

import numpy as np
import pytest

import samebits
from op_table.running import computing_with
from philox_oracle import COUNT, LOW, chance, double_words, forked, philox, uniform32, uniform64
from samebits.nn import functional as F

SEEDS = [0, 42, 0xFEDCBA9876543210]


def assert_equal(tensor, array):
    np.testing.assert_array_equal(tensor.detach().numpy().reshape(-1), array, strict=True)


def draws_taken():
    return int(samebits.get_rng_state().numpy().view(np.uint64)[1])


@pytest.fixture(params=SEEDS)
def key(request):
    samebits.manual_seed(request.param)
    return request.param


def test_the_oracle_gives_the_known_answers_of_random123():
    assert philox([[0]] * 4, 0)[0].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    digits_of_pi = philox([[0x243F6A88], [0x85A308D3], [0x13198A2E], [0x03707344]], 0x299F31D0A4093822)
    assert digits_of_pi[0].tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


def test_uniform(key):
    assert_equal(samebits.rand(17, 59), uniform32(key, 0))
    assert_equal(samebits.rand(COUNT, dtype=samebits.float64), uniform64(key, 1))
    assert_equal(samebits.empty(COUNT).uniform_(-1, 2.5), uniform32(key, 2) * 3.5 - 1)
    assert_equal(samebits.empty(59, 17).t().uniform_(), uniform32(key, 3))


def test_normal(key):
    def box_muller(radial, angular):
        return np.sqrt(-2 * np.log(radial.astype(np.float64))) * np.cos(angular.astype(np.float64))

    wide = double_words(key, 0)
    angle = (wide >> 40).astype(np.float32) / 2**24 * np.float32(2 * math.pi)
    expected = box_muller(((wide & LOW) + 1).astype(np.float32) / 2**32, angle)
    np.testing.assert_allclose(samebits.randn(COUNT).numpy(), expected, rtol=5e-7)

    pairs = uniform64(key, 1, 2 * COUNT)
    expected = box_muller(1 - pairs[::2], pairs[1::2] * (2 * math.pi))
    np.testing.assert_allclose(samebits.randn(COUNT, dtype=samebits.float64).numpy(), expected, rtol=2e-15)


def test_every_normal_op_scales_the_same_draw(key):
    expected = (samebits.randn(COUNT) * 3 + 2).numpy()
    for draw in (
        lambda: samebits.empty(COUNT).normal_(2, 3),
        lambda: samebits.normal(2, 3, (COUNT,)),
        lambda: samebits.normal(samebits.full((COUNT,), 2.0), 3),
    ):
        samebits.manual_seed(key)
        assert_equal(draw(), expected)


def test_integers(key):
    for draw, (low, high) in enumerate([(0, 2), (-5, 1000), (-(2**61), 2**62)]):
        expected = (double_words(key, draw) % 2**63 % (high - low)).astype(np.int64) + low
        assert_equal(samebits.randint(low, high, (COUNT,)), expected)
    assert_equal(samebits.randperm(COUNT), double_words(key, 3).view(np.int64).argsort(kind="stable"))


def test_dropout_and_bernoulli(key):
    x = samebits.linspace(1, 2, COUNT).requires_grad_()
    kept, scale = chance(key, 0, 1 - 0.3), np.float32(1 / (1 - 0.3))
    y = F.dropout(x, 0.3)
    y.sum().backward()
    assert_equal(y, x.detach().numpy() * scale * kept)
    assert_equal(x.grad, scale * kept)
    assert_equal(F.dropout2d(samebits.ones(17, 59, 2, 3)), chance(key, 1, 0.5).repeat(6) * np.float32(2))
    assert_equal(samebits.zeros(COUNT, dtype=samebits.bool).bernoulli_(0.2), chance(key, 2, 0.2))
    p = x.detach() - 1
    assert_equal(p.bernoulli().bool(), uniform32(key, 3) < p.numpy())


def test_attention_drops_the_weights_that_dropout_would():
    query, key, value = samebits.randn(3, 2, 7, 4, dtype=samebits.float64)
    samebits.manual_seed(1)
    expected = F.dropout((query @ key.mT / 2).softmax(-1), 0.4) @ value
    samebits.manual_seed(1)
    assert samebits.allclose(F.scaled_dot_product_attention(query, key, value, dropout_p=0.4), expected, 1e-12, 1e-12)


def test_certain_events():
    x = samebits.ones(COUNT)
    assert not F.dropout(x, 1.0).any()
    assert x.bernoulli().all()
    assert x.clone().bernoulli_(1.0).all()
    assert not x.clone().bernoulli_(0.0).any()


@pytest.mark.parametrize("path", [(0,), (1,), (-1,), (2**40 + 3,), (3, 4), (4, 3)])
def test_fork(key, path):
    samebits.rand(3)
    child = samebits.default_generator.fork(*path)
    assert_equal(samebits.rand(COUNT, generator=child), uniform32(forked(key, *path), 0))
    assert draws_taken() == 1


def test_the_state_is_the_key_and_the_number_of_draws():
    draws = 2**32 + 5
    samebits.set_rng_state(samebits.from_numpy(np.array([9, draws], np.uint64).view(np.uint8)))
    assert_equal(samebits.rand(COUNT), uniform32(9, draws))
    assert draws_taken() == draws + 1


@pytest.mark.parametrize("mode", ["lazy", "eager", "reference"])
def test_draws_are_numbered_at_the_call(key, mode):
    with computing_with(mode):
        first = samebits.rand(COUNT)
        samebits.rand(5)
        samebits.rand(0)
        fourth = samebits.rand(COUNT)
        samebits.manual_seed(1)
        assert_equal(fourth, uniform32(key, 3))
        assert_equal(first, uniform32(key, 0))


def scope():
    ones = samebits.ones
    return {"torch": samebits, "F": F, "x": ones(2, 3), "leaf": ones(3, requires_grad=True), "n": ones(3).long()}


@pytest.mark.parametrize(
    "code",
    [
        "torch.rand(-1)",
        "torch.rand(10**12)",
        "torch.randn(3, dtype=torch.int64)",
        "torch.randn(3, device='nowhere')",
        "torch.randint(3, 3, (2,))",
        "torch.randint(0, 300, (2,), dtype=torch.uint8)",
        "torch.randperm(-1)",
        "torch.normal(x, -x)",
        "torch.bernoulli(x * 2)",
        "x.multinomial(4)",
        "x.uniform_(1, 0)",
        "x.normal_(0, -1)",
        "x.bernoulli_(2)",
        "x.exponential_(0)",
        "n.uniform_()",
        "leaf.normal_()",
        "x[:1].expand(2, 3).uniform_()",
        "F.dropout(x, 1.5)",
        "F.dropout(n)",
        "F.dropout(leaf, inplace=True)",
        "F.dropout(x[:1, :1].expand(10**6, 10**6))",
        "F.dropout2d(x[:1].expand(2, 3), inplace=True)",
        "F.scaled_dot_product_attention(x, x, x, n, 0.5)",
    ],
)
def test_a_refused_call_takes_no_draw(code):
    before = draws_taken()
    with pytest.raises((RuntimeError, ValueError, MemoryError)):
        eval(code, scope())
    assert draws_taken() == before


@pytest.mark.parametrize("code", ["F.dropout(x, 0.0)", "F.dropout(x, training=False)", "F.dropout2d(x, 0.5, False)"])
def test_dropout_that_drops_nothing_takes_no_draw(code):
    before = draws_taken()
    eval(code, scope())
    assert draws_taken() == before


SAMPLES = 100_000


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


@pytest.mark.parametrize("dtype", [samebits.float32, samebits.float64])
@pytest.mark.parametrize(
    ("fill", "cdf"),
    [
        (lambda x: x.uniform_(-1, 3), lambda x: (x + 1) / 4),
        (lambda x: x.normal_(1, 2), lambda x: normal_cdf((x - 1) / 2)),
        (lambda x: x.exponential_(3), lambda x: -np.expm1(-3 * x)),
    ],
    ids=["uniform", "normal", "exponential"],
)
def test_continuous_distributions(dtype, fill, cdf):
    samebits.manual_seed(0)
    x = fill(samebits.empty(SAMPLES, dtype=dtype)).double().numpy()
    # Kolmogorov and Smirnov's distance, which passes 2.3 / sqrt(n) for one sample in 20,000.
    assert np.abs(cdf(np.sort(x)) - np.arange(SAMPLES) / SAMPLES).max() < 2.3 / math.sqrt(SAMPLES)
    assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < 4 / math.sqrt(SAMPLES)


def assert_frequencies(samples, probabilities):
    expected = np.array(probabilities) * samples.numel()
    counts = np.bincount(samples.long().numpy().reshape(-1), minlength=len(probabilities))
    assert np.all(np.abs(counts - expected) <= 4 * np.sqrt(expected)), (counts, expected)


def test_discrete_distributions():
    samebits.manual_seed(0)
    assert_frequencies(samebits.randint(7, (SAMPLES,)), [1 / 7] * 7)
    assert_frequencies(samebits.full((SAMPLES,), 0.1).bernoulli(), [0.9, 0.1])
    assert_frequencies(F.dropout(samebits.ones(SAMPLES), 0.2) != 0, [0.2, 0.8])
    assert_frequencies(samebits.stack([samebits.randperm(4)[0] for _ in range(1000)]), [0.25] * 4)


def test_multinomial():
    samebits.manual_seed(0)
    weights = samebits.tensor([0, 1.0, 0, 3.0, 4.0, 0])
    p = weights.numpy() / 8
    assert_frequencies(weights.multinomial(SAMPLES, replacement=True), p)
    first, second = weights.expand(SAMPLES // 5, 6).multinomial(2).unbind(1)
    assert (first != second).all()
    assert_frequencies(first, p)
    assert_frequencies(second, p * ((p / (1 - p)).sum() - p / (1 - p)))
