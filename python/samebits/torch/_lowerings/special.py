"""The inverse error function, the gamma family and their kin, computed in float64 and rounded once."""

import math
from collections.abc import Callable
from fractions import Fraction

import samebits as sb
from samebits import Tensor
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.table import Formula, Kind, define, floating, lowers, require

_ROOT_PI = 1.772453850905516
_LOG_PI = 1.1447298858494002
_HALF_LOG_TWO_PI = 0.9189385332046728
# B(2), B(4), ..., and how far an argument is moved up for series in them to reach float64's precision.
_BERNOULLI = [Fraction(text) for text in ("1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510")]
_SHIFT = 10


def _in_double(function: Callable[[Tensor], Tensor]) -> Formula:
    return lambda x: function(x.double()).to(floating(x).dtype)


def _polynomial(x: Tensor, coefficients: list[Fraction]) -> Tensor:
    """The lowest power comes first."""
    total = sb.full_like(x, float(coefficients[-1]))
    for coefficient in reversed(coefficients[:-1]):
        total = sb.fma(total, x, float(coefficient))
    return total


def _inverse_error(y: Tensor, rest: Tensor) -> Tensor:
    """The x >= 0 with erf(x) = y and erfc(x) = rest: Winitzki's estimate, then three of Halley's steps."""
    logarithm = (rest * (1 + y)).log()
    middle = logarithm * 0.5 + 2 / (math.pi * 0.147)
    x = sb.where(y < 0.05, y * (_ROOT_PI / 2), ((middle * middle - logarithm / 0.147).sqrt() - middle).sqrt())
    for _ in range(3):
        half_growth = (x * x * 0.5).exp()
        step = sb.where(y < 0.5, x.erf() - y, rest - x.erfc()) * half_growth * half_growth * (_ROOT_PI / 2)
        x = x - step / sb.fma(x, step, 1)
    return sb.where(rest == 0, math.inf, x)


def _erfinv(y: Tensor) -> Tensor:
    return sb.where(y == 0, y, _inverse_error(y.abs(), 1 - y.abs()) * y.sign())


def _ndtri(p: Tensor) -> Tensor:
    y = p * 2 - 1
    return _inverse_error(y.abs(), sb.minimum(p, 1 - p) * 2) * y.sign() * math.sqrt(2)


def _erfcx(x: Tensor) -> Tensor:
    terms = [Fraction(math.prod(range(-1, -2 * n, -2))) for n in range(12)]
    return sb.where(x < 12, (x * x).exp() * x.erfc(), _polynomial(0.5 / (x * x), terms) / (x * _ROOT_PI))


def _log_ndtr(x: Tensor) -> Tensor:
    t = x * math.sqrt(0.5)
    return sb.where(x < -1, (_erfcx(-t) * 0.5).log() - t * t, (t.erfc() * -0.5).log1p())


def _lgamma(x: Tensor) -> Tensor:
    """Stirling's series at a shifted argument, and reflection for a negative one."""
    z = sb.where(x < 0, 1 - x, x)
    is_small = z < _SHIFT
    product = z
    for k in range(1, _SHIFT):
        product = product * (z + k)
    w = sb.where(is_small, z + _SHIFT, z)
    series = _polynomial(1 / (w * w), [b / ((2 * n + 2) * (2 * n + 1)) for n, b in enumerate(_BERNOULLI)]) / w
    value = (w - 0.5) * (w.log() - 1) + (_HALF_LOG_TWO_PI - 0.5) + series - sb.where(is_small, product, 1).log()
    reflected = _LOG_PI - ((x - x.round()) * math.pi).sin().abs().log() - value
    return sb.where(x.isinf(), math.inf, sb.where((x == 1) | (x == 2), 0, sb.where(x < 0, reflected, value)))


def _digamma(x: Tensor) -> Tensor:
    z = sb.where(x < 0, 1 - x, x)
    w = z + _SHIFT
    inverse_square = 1 / (w * w)
    series = _polynomial(inverse_square, [b / (2 * n + 2) for n, b in enumerate(_BERNOULLI)]) * inverse_square
    value = w.log() - 0.5 / w - series
    for k in reversed(range(1, _SHIFT)):
        value = value - 1 / (z + k)
    value = value - 1 / z
    fraction = x - x.round()
    return sb.where(x < 0, sb.where(fraction == 0, math.nan, value - math.pi / (fraction * math.pi).tan()), value)


def _trigamma(x: Tensor) -> Tensor:
    z = sb.where(x < 0, 1 - x, x)
    w = z + _SHIFT
    value = (1 + (0.5 + _polynomial(1 / (w * w), _BERNOULLI) / w) / w) / w
    for k in reversed(range(_SHIFT)):
        value = value + 1 / (z + k).square()
    return sb.where(x < 0, (math.pi / ((x - x.round()) * math.pi).sin()).square() - value, value)


define(
    {
        "erfinv": _in_double(_erfinv),
        "special_ndtri": _in_double(_ndtri),
        "special_erfcx": _in_double(_erfcx),
        "special_log_ndtr": _in_double(_log_ndtr),
        "lgamma": _in_double(_lgamma),
        "digamma": _in_double(_digamma),
    },
    Kind.POINTWISE,
)


@lowers("polygamma", Kind.POINTWISE)
def _polygamma(n: int, x: Tensor) -> Tensor:
    require(n >= 0, f"polygamma: expected an order of at least 0, got {n}")
    if n > 1:
        raise Unsupported("for orders above 1")
    result: Tensor = _in_double(_trigamma if n else _digamma)(x)
    return result


@lowers("mvlgamma", Kind.POINTWISE)
def _mvlgamma(x: Tensor, p: int) -> Tensor:
    require(p >= 1, f"mvlgamma: expected a p of at least 1, got {p}")
    terms = _lgamma(x.double().unsqueeze(-1) - sb.arange(p, dtype=sb.float64) * 0.5)
    return (terms.sum(-1) + p * (p - 1) * _LOG_PI / 4).to(floating(x).dtype)
