"""Layer, group, batch and weight normalisation, by the formulas of samebits' own."""

import math
from typing import Any

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._lowerings.table import Ints, Kind, Mask, define, gradients, like_images, lowers, require

Optional = Tensor | None


def _deviations(x: Tensor, count: int) -> Tensor:
    """From the mean of the last `count` dimensions. The saved mean is rounded, so the gradients find this again."""
    estimate, correction = _core._center(x, count)
    deviations: Tensor = x - estimate - correction
    return deviations


def _statistics(x: Tensor, count: int, eps: float) -> tuple[Tensor, Tensor]:
    """The mean and the reciprocal of the deviation."""
    estimate, correction = _core._center(x, count)
    squares = (x - estimate - correction).square()
    return estimate + correction, (squares.mean(list(range(-count, 0)), True) + eps).rsqrt()


def _normalized_backward(h: Tensor, z: Tensor, inverse: Tensor, dims: Ints) -> Tensor:
    """The input's gradient, from that of the normalised values `z`."""
    return ((h - h.mean(dims, True)) - z * (h * z).mean(dims, True)) * inverse


def _affine(z: Tensor, weight: Optional, bias: Optional) -> Tensor:
    z = z if weight is None else z * weight
    return z if bias is None else z + bias


@lowers("native_layer_norm")
def _layer_norm(x: Tensor, shape: Ints, weight: Optional, bias: Optional, eps: float) -> tuple[Tensor, ...]:
    result = _core.layer_norm(x, shape, weight, bias, max(eps, 0))
    mean, inverse = _statistics(x, len(shape), eps)
    return result if eps >= 0 else _affine(_deviations(x, len(shape)) * inverse, weight, bias), mean, inverse


@lowers("native_layer_norm_backward")
def _layer_norm_backward(
    g: Tensor, x: Tensor, shape: Ints, _mean: Tensor, inverse: Tensor, weight: Optional, bias: Optional, needed: Mask
) -> tuple[Optional, ...]:
    h = g if weight is None else g * weight
    z = _deviations(x, len(shape)) * inverse
    return (
        _normalized_backward(h, z, inverse, list(range(-len(shape), 0))) if needed[0] else None,
        (g * z).sum_to_size(shape) if needed[1] else None,
        g.sum_to_size(shape) if needed[2] else None,
    )


@lowers("native_group_norm", Kind.ARRANGED)
def _group_norm(
    x: Tensor, weight: Optional, bias: Optional, batch: int, channels: int, plane: int, groups: int, eps: float
) -> tuple[Tensor, ...]:
    _core.group_norm(x.reshape(batch, channels, plane), groups, weight, bias)  # checks the arguments
    rows = x.reshape(batch, groups, channels // groups * plane)
    mean, inverse = _statistics(rows, 1, eps)
    weight, bias = (None if vector is None else vector.unsqueeze(1) for vector in (weight, bias))
    result = _affine((_deviations(rows, 1) * inverse).reshape(batch, channels, plane), weight, bias)
    return like_images(result.reshape(x.shape), x), mean.squeeze(2), inverse.squeeze(2)


@lowers("native_group_norm_backward", Kind.ARRANGED)
def _group_norm_backward(
    g: Tensor,
    x: Tensor,
    _mean: Tensor,
    inverse: Tensor,
    weight: Optional,
    batch: int,
    channels: int,
    plane: int,
    groups: int,
    needed: Mask,
) -> tuple[Optional, ...]:
    shape = [batch, groups, channels // groups, plane]
    g, inverse = g.reshape(shape), inverse[..., None, None]
    z = _deviations(x.reshape(shape), 2) * inverse
    h = g if weight is None else g * weight.reshape([*shape[1:3], 1])
    return (
        like_images(_normalized_backward(h, z, inverse, [2, 3]).reshape(x.shape), x) if needed[0] else None,
        (g * z).sum([0, 3]).flatten() if needed[1] else None,
        g.sum([0, 3]).flatten() if needed[2] else None,
    )


def _per_channel(vector: Tensor, x: Tensor) -> Tensor:
    require(
        vector.numel() == x.shape[1], f"batch_norm: expected {x.shape[1]} values, one a channel, got {vector.shape}"
    )
    return vector.reshape([1, x.shape[1]] + [1] * (x.dim() - 2))


def _batch_dims(x: Tensor) -> tuple[list[int], int]:
    """The dimensions that are summed over, and how many values a channel has."""
    require(x.dim() >= 2 and x.is_floating_point(), f"batch_norm: expected floats of [N, C, ...], got {x.shape}")
    return [0, *range(2, x.dim())], len(x) * math.prod(x.shape[2:])


def _normalized(x: Tensor, weight: Optional, bias: Optional, mean: Tensor, inverse: Tensor) -> Tensor:
    scale = _per_channel(inverse, x) if weight is None else _per_channel(inverse, x) * _per_channel(weight, x)
    result = (x - _per_channel(mean, x)) * scale
    return result if bias is None else result + _per_channel(bias, x)


def _suit_fused_gradients(g: Tensor, x: Tensor, vectors: list[Optional]) -> bool:
    is_alike = g.shape == x.shape and g.dtype == x.dtype and g.is_contiguous()
    fit = (vector is None or (vector.shape == x.shape[1:2] and vector.dtype == x.dtype) for vector in vectors)
    return is_alike and _core._has_fused_norm(x) and all(fit)


@lowers("native_batch_norm _native_batch_norm_legit", Kind.ARRANGED, writes=(3, 4))
def _batch_norm(
    x: Tensor,
    weight: Optional,
    bias: Optional,
    running_mean: Optional,
    running_variance: Optional,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Optional, ...]:
    _batch_dims(x)
    for vector in (weight, bias, running_mean, running_variance):
        require(vector is None or vector.dtype == x.dtype, f"batch_norm: expected parameters of dtype {x.dtype}")
    if training:
        require(x.numel() > 0, f"batch_norm: expected elements to take statistics of, got shape {x.shape}")
        mean, inverse, variance = _core._batch_statistics(x, eps)
        moved = [
            None if old is None else _per_channel(old, x).reshape(old.shape) * (1 - momentum) + new * momentum
            for old, new in ((running_mean, mean), (running_variance, variance))
        ]
        rest = [mean, inverse, *moved]
    elif running_mean is None or running_variance is None:
        raise ValueError("batch_norm: expected running statistics outside training")
    else:
        mean, inverse = running_mean, (running_variance + eps).rsqrt()
        rest = [x.new_empty(0), x.new_empty(0), None, None]
    return like_images(_normalized(x, weight, bias, mean, inverse), x), *rest


@lowers("samebits::rectified_norm", Kind.ARRANGED)
def _rectified_norm(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, inverse: Tensor) -> Tensor:
    return _normalized(x, weight, bias, mean, inverse).relu()


def _returning_running(x: Tensor, weight: Optional, bias: Optional, mean: Tensor, variance: Tensor, *rest: Any) -> Any:
    *results, new_mean, new_variance = _batch_norm(x, weight, bias, mean, variance, *rest)
    return *results, mean if new_mean is None else new_mean, variance if new_variance is None else new_variance


@lowers("native_batch_norm_backward", Kind.ARRANGED)
def _batch_norm_backward(
    g: Tensor,
    x: Tensor,
    weight: Optional,
    running_mean: Tensor,
    running_variance: Tensor,
    mean: Tensor,
    inverse: Tensor,
    training: bool,
    eps: float,
    needed: Mask,
) -> tuple[Optional, ...]:
    dims, count = _batch_dims(x)
    if training and needed[0] and _suit_fused_gradients(g, x, [weight, mean, inverse]):
        found = _core._batch_norm_gradients(g, x, mean, inverse if weight is None else inverse * weight, inverse)
        return tuple(d if wanted else None for d, wanted in zip(found, needed, strict=True))
    if not training:
        mean, inverse = running_mean, (running_variance + eps).rsqrt()
    dbias = g.sum(dims)
    dweight = (g * (x - _per_channel(mean, x))).sum(dims) * inverse
    if training:  # subtracting the mean again is cheaper than storing the difference
        slope = _per_channel(dweight * inverse / count, x)
        g = g - _per_channel(dbias / count, x) - (x - _per_channel(mean, x)) * slope
    dx = like_images(g * _per_channel(inverse if weight is None else inverse * weight, x), x)
    return tuple(d if wanted else None for d, wanted in zip((dx, dweight, dbias), needed, strict=True))


def _with_reserve(results: tuple[Optional, ...]) -> tuple[Optional, ...]:
    return *results[:3], sb.empty(0, dtype=sb.uint8), *results[3:]


define(
    {
        "_native_batch_norm_legit.no_stats": lambda x, w, b, *rest: _batch_norm(x, w, b, None, None, *rest)[:3],
        "_native_batch_norm_legit_no_training": lambda *a: _batch_norm(*a[:5], False, *a[5:])[:3],  # type: ignore
        "_native_batch_norm_legit_functional": _returning_running,
        "batch_norm_backward": lambda *arguments: _batch_norm_backward(*arguments[:-1]),
    },
    Kind.ARRANGED,
)
define(
    {"_batch_norm_with_update": lambda *a: _with_reserve(_batch_norm(*a[:5], True, *a[5:]))},  # type: ignore
    Kind.ARRANGED,
    writes=(3, 4),
)


@lowers("_weight_norm_interface")
def _weight_norm(v: Tensor, g: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    others = [d for d in range(v.dim()) if d != dim % v.dim()]
    norms = v.norm(2, others, True) if others else v.abs()
    return v * (g.reshape(norms.shape) / norms), norms.reshape(g.shape)


@lowers("_weight_norm_interface_backward")
def _weight_norm_backward(gradient: Tensor, v: Tensor, g: Tensor, _norms: Tensor, dim: int) -> tuple[Optional, ...]:
    return gradients(lambda *leaves: _weight_norm(leaves[0], leaves[1], dim)[0], gradient, [v, g], [True, True])
