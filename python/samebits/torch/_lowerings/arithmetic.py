"""Elementwise arithmetic and the elementary functions."""

import math
from typing import Any

import samebits as sb
from samebits import Tensor
from samebits.torch._lowerings.table import Kind, define, floating, integers, lowers, require

LN2 = 0.6931471805599453
_FUNCTIONS = """exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid erf erfc frac
                sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 lerp.Scalar lerp.Tensor"""

define({name: getattr(sb, name.partition(".")[0]) for name in _FUNCTIONS.split()}, Kind.POINTWISE)
define(
    {
        "div.Tensor div.Scalar": sb.div,
        "addcdiv": lambda x, a, b, value: sb.addcdiv(x, a, b, value=value),
        "sigmoid_backward": lambda g, y: g * ((1 - y) * y),
        "tanh_backward": lambda g, y: g * (1 - y * y),
    },
    Kind.POINTWISE,
)
define(
    {
        "add.Tensor add.Scalar": lambda a, b, alpha: sb.add(a, b, alpha=alpha),
        "sub.Tensor sub.Scalar": lambda a, b, alpha: sb.sub(a, b, alpha=alpha),
        "rsub.Tensor rsub.Scalar": lambda a, b, alpha: sb.sub(b, a, alpha=alpha),
        "mul.Tensor mul.Scalar": sb.mul,
        "addcmul": lambda x, a, b, value: sb.addcmul(x, a, b, value=value),
        "floor_divide": sb.floor_divide,
        "fmod.Tensor fmod.Scalar": sb.fmod,
        "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": sb.remainder,
        "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": sb.pow,
        "neg": sb.neg,
        "abs": sb.abs,
        "sign sgn": sb.sign,
        "floor": sb.floor,
        "ceil": sb.ceil,
        "trunc": sb.trunc,
        "round": sb.round,
        "maximum": sb.maximum,
        "minimum": sb.minimum,
        "fmax": lambda a, b: sb.where(a.isnan(), b, sb.where(b.isnan(), a, sb.maximum(a, b))),
        "fmin": lambda a, b: sb.where(a.isnan(), b, sb.where(b.isnan(), a, sb.minimum(a, b))),
        "clamp clamp.Tensor": sb.clamp,
        "clamp_min clamp_min.Tensor": sb.clamp_min,
        "clamp_max clamp_max.Tensor": sb.clamp_max,
    },
    Kind.POINTWISE,
    integers,
)


def promoted(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Tensors or numbers as tensors of their common floating-point dtype."""
    dtype = sb.result_type(a, b)
    dtype = dtype if dtype.is_floating_point else sb.float32
    return sb.as_tensor(a, dtype=dtype), sb.as_tensor(b, dtype=dtype)


@lowers("div.Tensor_mode div.Scalar_mode", Kind.POINTWISE, lambda a, b, mode: mode is not None and integers(a, b))
def _divide(a: Tensor, b: Tensor, mode: str | None) -> Tensor:
    return sb.div(a, b, rounding_mode=mode)


@lowers("round.decimals", Kind.POINTWISE)
def _round_decimals(x: Tensor, decimals: int) -> Tensor:
    require(x.is_floating_point(), f"round: expected a floating-point tensor with decimals, got {x.dtype}")
    power = float(10 ** abs(decimals)) if abs(decimals) <= 308 else math.inf  # a power of integers is exact
    return (x * power).round() / power if decimals >= 0 else (x / power).round() * power


@lowers("hypot", Kind.POINTWISE)
def _hypot(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    larger, smaller = sb.maximum(a.abs(), b.abs()).double(), sb.minimum(a.abs(), b.abs()).double()
    ratio = sb.where(larger == 0, 0, smaller / larger)
    return sb.where(a.isinf() | b.isinf(), math.inf, larger * sb.fma(ratio, ratio, 1).sqrt()).to(a.dtype)


@lowers("logaddexp", Kind.POINTWISE)
def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    return sb.where(a.isinf() & (a == b), a, sb.maximum(a, b) + (-(a - b).abs()).exp().log1p())


@lowers("logaddexp2", Kind.POINTWISE)
def _logaddexp2(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    return sb.where(a.isinf() & (a == b), a, sb.maximum(a, b) + (-(a - b).abs()).exp2().log1p() / LN2)


@lowers("xlogy.Tensor", Kind.POINTWISE)
def _xlogy(x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(x, y)
    return sb.where((x == 0) & ~y.isnan(), 0, x * y.log())


@lowers("special_xlog1py", Kind.POINTWISE)
def _xlog1py(x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(x, y)
    return sb.where((x == 0) & ~y.isnan(), 0, x * y.log1p())


@lowers("special_entr", Kind.POINTWISE)
def _entropy(x: Tensor) -> Tensor:
    x = floating(x)
    return sb.where(x == 0, 0, sb.where(x < 0, -math.inf, -x * x.log()))


@lowers("angle", Kind.POINTWISE)
def _angle(x: Tensor) -> Tensor:
    x = floating(x)
    is_negative = (x < 0) | (1 / x < 0)  # the second finds -0
    return sb.where(x.isnan(), x, is_negative.to(x.dtype) * math.pi)


@lowers("sinc", Kind.POINTWISE)
def _sinc(x: Tensor) -> Tensor:
    angle = floating(x) * math.pi
    return sb.where(x == 0, 1, angle.sin() / angle)


@lowers("logit", Kind.POINTWISE)
def _logit(x: Tensor, eps: float | None) -> Tensor:
    x = floating(x)
    if eps is not None and eps >= 0:
        x = sb.where(x < eps, eps, x.clamp_max(1 - sb.tensor(eps, dtype=x.dtype)))
    return (x / (1 - x)).log()


@lowers("logit_backward", Kind.POINTWISE)
def _logit_backward(g: Tensor, x: Tensor, eps: float | None) -> Tensor:
    low, outside = (0.0, math.nan) if eps is None or eps < 0 else (eps, 0.0)
    return sb.where((x < low) | (x > 1 - sb.tensor(low, dtype=x.dtype)), outside, g / (x * (1 - x)))
