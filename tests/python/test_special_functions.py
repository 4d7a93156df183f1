"""The special functions and the samples' slopes against mpmath, in float64, across every switch between methods."""

import itertools

import mpmath as mp
import numpy as np
import pytest

import samebits as sb
from samebits import special

POSITIVE = [1e-300, 1e-9, 0.1, 0.999, 1.001, 1.999, 2.001, 3.7, 8.9, 9.1, 13.3, 19.99, 20.01, 55.5, 650.0]
REAL = POSITIVE + [-x for x in POSITIVE]


def tensor(values):
    return sb.tensor(values, dtype=sb.float64)


def assert_near(found, expected, tolerance, floor=0.0):
    np.testing.assert_allclose(found.detach().numpy(), [float(x) for x in expected], tolerance, floor)


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(30):
        yield


@pytest.mark.parametrize(
    ("name", "truth", "points"),
    [
        ("i0", lambda x: mp.besseli(0, x), [*REAL, 712.0]),
        ("i1", lambda x: mp.besseli(1, x), REAL),
        ("i0e", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*REAL, 1e300]),
        ("i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), REAL),
        ("modified_bessel_k0", lambda x: mp.besselk(0, x), POSITIVE),
        ("modified_bessel_k1", lambda x: mp.besselk(1, x), POSITIVE),
        ("scaled_modified_bessel_k0", lambda x: mp.besselk(0, x) * mp.exp(x), POSITIVE),
        ("scaled_modified_bessel_k1", lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE),
        ("spherical_bessel_j0", mp.sinc, REAL),
    ],
)
def test_functions_have_small_relative_errors(name, truth, points):
    assert_near(getattr(special, name)(tensor(points)), map(truth, points), 4e-15)


@pytest.mark.parametrize("order", [0, 1])
def test_the_waves_have_small_absolute_errors(order):
    first, second = getattr(special, f"bessel_j{order}"), getattr(special, f"bessel_y{order}")
    assert_near(first(tensor([*REAL, 1e12])), (mp.besselj(order, x) for x in [*REAL, 1e12]), 2e-15, 5e-16)
    assert_near(second(tensor(POSITIVE)), (mp.bessely(order, x) for x in POSITIVE), 2e-15, 5e-16)


def test_airys_function():
    points = [x for x in REAL if abs(x) < 60]
    assert_near(special.airy_ai(tensor(points)), map(mp.airyai, points), 1e-12)


def test_zeta_and_polygamma():
    pairs = [*itertools.product([1.001, 2, 3.5, 9, 60], [1e-3, 1, 7.7, 130.5]), (2, -3.3), (5, -0.25), (4, -70.5)]
    with mp.workdps(200):  # mpmath's error is absolute
        expected = [mp.zeta(s, q) for s, q in pairs]
    assert_near(special.zeta(*map(tensor, zip(*pairs, strict=True))), expected, 4e-15)
    for order in (2, 3, 11):
        points = [0.01, 1.5, 40.0, -2.3]
        assert_near(sb.polygamma(order, tensor(points)), (mp.psi(order, x) for x in points), 4e-15)


SHAPES = [1e-8, 0.03, 0.7, 1, 4.5, 30, 990, 1010, 20000]
GAMMA_POINTS = [(a, x) for a in SHAPES for z in (-3, -0.4, 0, 1, 6) if (x := a + z * max(a, 1) ** 0.5) > 0]
GAMMA_POINTS += [(0.5, 1e-30), (3, 1e-5), (2, 300), (2000, 1400), (2000, 2600)]


def upper_tail(a, x):
    return mp.gammainc(a, x, regularized=True)


def test_both_tails_of_the_gamma_distribution_keep_their_relative_accuracy():
    a, x = map(tensor, zip(*GAMMA_POINTS, strict=True))
    with mp.workdps(80):
        upper = [upper_tail(*point) for point in GAMMA_POINTS]
        assert_near(sb.igammac(a, x), upper, 1e-13)
        assert_near(sb.igamma(a, x), [1 - q for q in upper], 1e-13)


def test_huge_arguments_end():
    assert_near(sb.igamma(tensor([1e30, 1e300]), tensor([1e30, 1e300])), [0.5, 0.5], 1e-13)
    assert_near(special.zeta(tensor([2, 1e300]), tensor([-1e15 - 0.5, 1])), [mp.pi**2, 1], 1e-14)
    assert special.chebyshev_polynomial_t(tensor([1, -1, 0.3]), 2.0**62).abs().max() <= 1
    assert special.hermite_polynomial_h(tensor([0.3]), 2.0**62).isnan()


def test_the_gradient_of_a_gamma_sample_keeps_its_quantile():
    a = tensor(SHAPES[1:] * 3).requires_grad_()
    x = sb.standard_gamma(a, sb.Generator().manual_seed(1))
    x.sum().backward()

    def slope(a, x):
        return mp.diff(lambda t: upper_tail(t, x), a) / mp.exp((mp.mpf(a) - 1) * mp.log(x) - x - mp.loggamma(a))

    assert_near(a.grad, map(slope, a.tolist(), x.tolist()), 1e-12)


def test_the_gradient_of_a_beta_sample_keeps_its_quantile():
    pairs = tensor(list(itertools.product([0.4, 1, 3, 70.5, 900], [0.6, 2, 40.5]))).requires_grad_()
    x = sb.dirichlet(pairs, sb.Generator().manual_seed(1))[:, 0]
    x.sum().backward()

    def slope(pair, x, by):
        density = mp.mpf(x) ** (pair[0] - 1) * (1 - mp.mpf(x)) ** (pair[1] - 1) / mp.beta(*pair)
        return -mp.diff(lambda a, b: mp.betainc(a, b, 0, x, regularized=True), pair, by) / density

    for column, by in enumerate([(1, 0), (0, 1)]):
        assert_near(
            pairs.grad[:, column], (slope(*row, by) for row in zip(pairs.tolist(), x.tolist(), strict=True)), 1e-9
        )


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("chebyshev_polynomial_t", mp.chebyt),
        ("chebyshev_polynomial_u", mp.chebyu),
        ("chebyshev_polynomial_v", lambda n, x: mp.chebyu(n, x) - (n > 0 and mp.chebyu(n - 1, x))),
        ("chebyshev_polynomial_w", lambda n, x: mp.chebyu(n, x) + (n > 0 and mp.chebyu(n - 1, x))),
        ("hermite_polynomial_h", mp.hermite),
        ("laguerre_polynomial_l", lambda n, x: mp.laguerre(n, 0, x, zeroprec=200)),
        ("legendre_polynomial_p", mp.legendre),
    ],
)
def test_polynomials_of_low_and_high_degree(name, truth):
    points = [-1.2, -1, -0.83, 0.31, 1, 1.5]
    for degree in (0, 1, 5, 64, 65, 100):
        assert_near(getattr(special, name)(tensor(points), degree), (truth(degree, x) for x in points), 1e-12)


@pytest.mark.parametrize(
    "function",
    [
        *(getattr(special, name) for name in special.__all__ if "bessel" in name or name.startswith(("i0", "i1"))),
        lambda x: sb.igamma(tensor(2.5), x),
        lambda x: special.gammaincc(tensor(0.5), x),
        lambda x: special.zeta(2.5, x),
        lambda x: x.polygamma(2),
    ],
)
def test_first_and_second_derivatives(function):
    x = tensor([0.4, 1.7, 6.1]).requires_grad_()
    assert sb.autograd.gradcheck(function, [x])
    assert sb.autograd.gradgradcheck(function, [x])


def test_a_derivative_that_does_not_exist_raises():
    x = tensor([0.4]).requires_grad_()
    for y in (sb.igamma(x, 1.0), special.airy_ai(x), special.legendre_polynomial_p(x, 2)):
        with pytest.raises(NotImplementedError, match="no derivative"):
            y.backward()
    (slope,) = sb.autograd.grad(sb.standard_gamma(x), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        slope.backward()
