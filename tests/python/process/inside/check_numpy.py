"""NumPy under `samebits run`. Long doubles, whose functions and products stay NumPy's, are the oracle."""

import itertools
import warnings

import numpy as np
import pytest

DRAW = np.random.default_rng(0)
RANGES = {
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh", "tanh", "arctan", "arcsinh"], (-20, 20)),
    **dict.fromkeys(["sin", "cos", "tan", "arctan2"], (-100, 100)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "power", "float_power", "logaddexp", "logaddexp2"], (0.01, 9)),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], (-1, 1)),
    "arccosh": (1, 9),
}
EDGES = [sign * x for x in (0, 0.5, 1, 2, 3, np.inf) for sign in (1.0, -1.0)] + [np.nan]
floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@floats
@pytest.mark.parametrize("name", RANGES)
def test_functions_are_accurate_whatever_the_layout(name, dtype):
    function = getattr(np, name)
    operands = DRAW.uniform(*RANGES[name], (function.nin, 1003)).astype(dtype)
    result = function(*operands)
    assert np.all(abs(result - function(*operands.astype(np.longdouble))) <= 2 * np.spacing(abs(result)))
    assert np.array_equal(function(*operands[:, ::-3]), result[::-3])
    assert function(*operands[:, 5]) == result[5]
    assert np.array_equal(function(*operands, out=np.empty(2006, result.dtype)[::2]), result)
    assert np.array_equal(function(*operands, out=operands[0]), result.astype(dtype))


def outcome(function, *operands):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*operands)
    complaints = [str(warning.message) for warning in caught if not np.isnan(operands).any()]
    return f"{float(result[0]):.4g}", complaints


@floats
@pytest.mark.parametrize("name", RANGES)
def test_special_values_and_warnings_are_numpys(name, dtype):
    function = getattr(np, name)
    for values in itertools.product(EDGES, repeat=function.nin):
        operands = np.array(values).repeat(2).reshape(-1, 2)
        ours = outcome(function, *operands.astype(dtype))
        assert ours == outcome(function, *operands.astype(np.longdouble)), values


@floats
def test_overflow_and_underflow_are_reported(dtype):
    for x, kind in [(1e4, "overflow"), (-1e4, "underflow")]:
        with np.errstate(all="raise"), pytest.raises(FloatingPointError, match=kind):
            np.exp(np.array([0] * 300 + [x], dtype))


@floats
def test_exact_cases_are_exact(dtype):
    n = np.arange(11, dtype=dtype)
    tens = np.array([10**i for i in range(11)], dtype)
    assert np.array_equal(dtype(10) ** n, tens) and np.array_equal(np.log10(tens), n)
    assert np.array_equal(np.log2(np.exp2(n)), n) and np.array_equal(np.exp2(n), 1 << np.arange(11))
    whole = np.arange(-250, 250)
    for power in (0, 1, 2, 3):
        assert np.array_equal(whole.astype(dtype) ** dtype(power), whole**power)
        assert np.array_equal(whole.astype(dtype) ** np.full(500, power, dtype), whole**power)
    x = DRAW.uniform(1, 9, 700).astype(dtype)
    assert np.array_equal(np.power(x, 0.5), np.sqrt(x)) and np.array_equal(np.power(x, -1), 1 / x)


def test_a_result_can_feed_the_next_element():
    x = DRAW.uniform(-3, 3, (300, 2))
    expected = np.array(list(itertools.accumulate(x, np.logaddexp)))
    assert np.array_equal(np.logaddexp.accumulate(x), expected)
    assert np.array_equal(np.logaddexp.reduce(x), expected[-1])
    assert np.logaddexp.reduce(x[:, 0]) == expected[-1, 0]


def layouts(x):
    padded = np.full((x.shape[0] + 1, x.shape[1] + 3), np.nan, x.dtype)
    padded[:-1, :-3] = x
    return [x, np.asfortranarray(x), padded[:-1, :-3]]


@floats
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (2, 3, 2), (7, 5, 33), (50, 257, 19), (130, 600, 140), (300, 9, 270), (1, 700, 1), (40, 1, 3)]
)
def test_products_of_whole_numbers_are_exact_in_every_layout(shape, dtype):
    rows, depth, columns = shape
    a, b = DRAW.integers(-9, 9, (rows, depth)), DRAW.integers(-9, 9, (depth, columns))
    expected = a @ b
    for left, right in itertools.product(layouts(a.astype(dtype)), layouts(b.astype(dtype))):
        assert np.array_equal(left @ right, expected) and np.array_equal(left.dot(right), expected)
        assert np.array_equal(left @ right[:, 0], expected[:, 0]) and np.array_equal(left[0] @ right, expected[0])
        assert left[0].dot(right[:, 0]) == expected[0, 0]
    for left in layouts(a.astype(dtype)):
        assert np.array_equal(left @ left.T, a @ a.T) and np.array_equal(left.T @ left, a.T @ a)


def test_a_row_of_a_product_does_not_depend_on_the_others():
    a, b = DRAW.normal(size=(200, 700)), DRAW.normal(size=(700, 90))
    assert np.array_equal((a @ b)[13:15], a[13:15] @ b)
    assert np.array_equal(a @ b, np.asfortranarray(a) @ np.asfortranarray(b))


def test_lapack_still_solves():
    a = DRAW.normal(size=(60, 60))
    np.testing.assert_allclose(a @ np.linalg.inv(a), np.eye(60), atol=1e-10)
