"""Activations and softmax."""

import math
from typing import Any

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._lowerings.table import (
    Dtype,
    Formula,
    Kind,
    backward_of,
    define,
    integers,
    lowers,
    require,
)


def _pointwise_backward(forward: Formula) -> Formula:
    backward = backward_of(forward)
    return lambda g, x, *rest: backward(*((g, x) if g.shape == x.shape else sb.broadcast_tensors(g, x)), *rest)


def _hardsigmoid(x: Tensor) -> Tensor:
    return (x + 3).clamp(0, 6) / 6


def _elu(x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    return sb.where(x > 0, x * scale, (x * input_scale).expm1() * (alpha * scale))


def _elu_backward(g: Tensor, alpha: float, scale: float, input_scale: float, is_result: bool, z: Tensor) -> Tensor:
    require(not is_result or alpha >= 0, "elu: an in-place call with a negative alpha has no gradient")
    slope = z + alpha * scale if is_result else (z * input_scale).exp() * (alpha * scale)
    return sb.where(z > 0, g * scale, g * input_scale * slope)


def _leaky_relu_backward(g: Tensor, z: Tensor, slope: float, is_result: bool) -> Tensor:
    require(not is_result or slope >= 0, "leaky_relu: an in-place call with a negative slope has no gradient")
    return sb.where(z > 0, g, g * slope)


def _softshrink(x: Tensor, width: float) -> Tensor:
    require(width >= 0, f"softshrink: expected a lambda of at least 0, got {width}")
    return sb.where(x > width, x - width, sb.where(x < -width, x + width, x * 0))


def _outside(g: Tensor, x: Tensor, width: float) -> Tensor:
    return sb.where((x >= -width) & (x <= width), 0, g)


def _prelu_backward(g: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    g, x, weight = sb.broadcast_tensors(g, x, weight)
    return sb.where(x > 0, g, g * weight), sb.where(x > 0, 0, g * x)


def _floats_only(name: str, formula: Formula) -> Formula:
    def checked(x: Tensor, *rest: Any) -> Any:
        require(x.is_floating_point(), f"{name}: expected a floating-point tensor, got {x.dtype}")
        return formula(x, *rest)

    return checked


define(
    {
        "relu": sb.relu,
        "threshold": lambda x, threshold, value: sb.where(x <= threshold, value, x),
        "threshold_backward": lambda g, x, threshold: sb.where(x <= threshold, 0, g),
    },
    Kind.POINTWISE,
    integers,
)
define({"hardtanh": sb.clamp}, Kind.POINTWISE, lambda x, *_: integers(x))
_FOR_FLOATS: dict[str, Formula] = {
    "elu": _elu,
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * (x + 3).clamp(0, 6) / 6,
    "hardshrink": lambda x, width: _outside(x, x, width),
    "softshrink": _softshrink,
}
define({name: _floats_only(name, formula) for name, formula in _FOR_FLOATS.items()}, Kind.POINTWISE)
define(
    {
        "gelu": _core.gelu,
        "gelu_backward": _pointwise_backward(_core.gelu),
        "silu": _core.silu,
        "silu_backward": _pointwise_backward(_core.silu),
        "mish": _core.mish,
        "mish_backward": _pointwise_backward(_core.mish),
        "softplus": _core.softplus,
        "softplus_backward": _pointwise_backward(_core.softplus),
        "leaky_relu": _core.leaky_relu,
        "leaky_relu_backward": _leaky_relu_backward,
        "elu_backward": _elu_backward,
        "hardtanh_backward": lambda g, x, low, high: sb.where((x <= low) | (x >= high), 0, g),
        "hardsigmoid_backward": lambda g, x: sb.where((x > -3) & (x < 3), g / 6, 0),
        "hardswish_backward": lambda g, x: sb.where(x <= -3, 0, sb.where(x < 3, g * (x / 3 + 0.5), g)),
        "hardshrink_backward softshrink_backward": _outside,
        "log_sigmoid_forward": lambda x: (_core.logsigmoid(x).contiguous(), (-x.abs()).exp().contiguous()),
        "log_sigmoid_backward": lambda g, x, _buffer: g / (1 + x.exp()),
        "_prelu_kernel": lambda x, weight: sb.where(x > 0, x, x * weight),
        "_prelu_kernel_backward": _prelu_backward,
    },
    Kind.POINTWISE,
)
define(
    {
        "glu": _core.glu,
        "glu_backward": backward_of(_core.glu),
        "_softmax": lambda x, dim, _half_to_float: x.softmax(dim),
        "_log_softmax": lambda x, dim, _half_to_float: x.log_softmax(dim),
        "_softmax_backward_data": lambda g, y, dim, _dtype: _core._softmax_gradient(g, y, dim, False),
        "_log_softmax_backward_data": lambda g, y, dim, _dtype: _core._softmax_gradient(g, y, dim, True),
    }
)


@lowers("_safe_softmax")
def _safe_softmax(x: Tensor, dim: int, dtype: Dtype) -> Tensor:
    return sb.where((x == -math.inf).all(dim, keepdim=True), 0, x.softmax(dim, dtype))
