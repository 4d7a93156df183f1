"""Interpolation and grid sampling. Positions are worked out in the images' dtype, as PyTorch does."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import samebits as sb
from samebits import Tensor
from samebits.torch._lowerings.table import Ints, Kind, Mask, define, gradients, like_images, require

# Along one dimension: for each output, the positions that it reads and their weights, or no weights for one position.
Taps = tuple[Tensor, Tensor | None]
Rule = Callable[[int, int, Tensor, bool], Taps]  # from the two sizes, the step between outputs, and align_corners


def _cubic(distance: Tensor, a: float) -> Tensor:
    d = distance.abs()
    return sb.where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, sb.where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0))


def _tent(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).clamp_min(0)


def _nearest(size: int, count: int, step: Tensor, _aligned: bool) -> Taps:
    if count in (size, 2 * size):
        return sb.arange(count) // (count // size), None
    return (sb.arange(count) * step).long().clamp_max(size - 1), None


def _nearest_exact(size: int, count: int, step: Tensor, _aligned: bool) -> Taps:
    return ((sb.arange(count).double() + 0.5) * step.double()).to(step.dtype).long().clamp_max(size - 1), None


def _centres(count: int, step: Tensor, aligned: bool) -> Tensor:
    outputs = sb.arange(count, dtype=step.dtype)
    return outputs * step if aligned else (outputs + 0.5) * step - 0.5


def _linear(size: int, count: int, step: Tensor, aligned: bool) -> Taps:
    if count == size:
        return sb.arange(count), None
    centres = _centres(count, step, aligned).clamp_min(0)
    first = centres.long().clamp_max(size - 1)
    share = (centres - first).clamp(0, 1)
    return sb.stack([first, (first + 1).clamp_max(size - 1)], 1), sb.stack([1 - share, share], 1)


def _bicubic(size: int, count: int, step: Tensor, aligned: bool) -> Taps:
    centres = _centres(count, step, aligned).unsqueeze(1)
    places = centres.floor() + sb.arange(-1, 3)
    return places.long().clamp(0, size - 1), _cubic(places - centres, -0.75)


def _antialiased(window: Callable[[Tensor], Tensor], reach: int) -> Rule:
    def rule(size: int, count: int, step: Tensor, _aligned: bool) -> Taps:
        stretch = step.clamp_min(1)
        centres = ((sb.arange(count, dtype=step.dtype) + 0.5) * step).unsqueeze(1)
        first = (centres - stretch * reach + 0.5).long().clamp_min(0)
        places = first + sb.arange(2 * math.ceil(float(stretch) * reach) + 1)
        inside = places < (centres + stretch * reach + 0.5).long().clamp_max(size)
        weights = sb.where(inside, window((places - centres + 0.5) / stretch), 0)
        total = weights.sum(1, keepdim=True)
        return sb.where(inside, places, first.clamp_max(size - 1)), weights / sb.where(total == 0, 1, total)

    return rule


def _lanczos(distance: Tensor) -> Tensor:
    angle = distance * math.pi
    return sb.where(distance == 0, 1, sb.where(distance.abs() < 3, angle.sin() * (angle / 3).sin() * 3 / angle**2, 0))


def _resized(rule: Rule, x: Tensor, counts: Ints, aligned: bool, scales: Sequence[float | None]) -> Tensor:
    require(
        x.dim() == len(counts) + 2 and min(*counts, *x.shape[1:]) > 0,
        f"interpolate: expected [N, C] and {len(counts)} sizes above 0, got shape {x.shape} and sizes {list(counts)}",
    )
    dtype = x.dtype if x.is_floating_point() else sb.float32
    result = x
    for dim in reversed(range(2, x.dim())):
        size, count, scale = x.shape[dim], counts[dim - 2], scales[dim - 2]
        step = (size - 1) / max(count - 1, 1) * (count > 1) if aligned else 1 / scale if scale else size / count
        places, weights = rule(size, count, sb.tensor(step, dtype=dtype), aligned)
        if weights is None:
            result = result.index_select(dim, places)
            continue
        require(x.is_floating_point() or x.dtype == sb.uint8, f"interpolate: expected floats or uint8, got {x.dtype}")
        taps = result.index_select(dim, places.flatten()).unflatten(dim, places.shape)
        result = (taps * weights.reshape([*weights.shape] + [1] * (x.dim() - dim - 1))).sum(dim + 1)
        result = result if x.is_floating_point() else result.round().to(x.dtype)
    return like_images(result, x)


def _define_resizing(name: str, rule: Rule, has_corners: bool) -> None:
    def forward(x: Tensor, counts: Ints, *rest: Any) -> Tensor:
        return _resized(rule, x, counts, has_corners and rest[0], rest[has_corners:])

    def backward(g: Tensor, counts: Ints, shape: Ints, *rest: Any) -> Tensor | None:
        return gradients(lambda x: forward(x, counts, *rest), g, [g.new_zeros(shape)], [True])[0]

    define({name: forward}, Kind.ARRANGED)
    define({f"{name}_backward": backward})


for _n, _name in enumerate(("linear", "bilinear", "trilinear"), 1):
    _define_resizing(f"upsample_nearest{_n}d", _nearest, False)
    _define_resizing(f"_upsample_nearest_exact{_n}d", _nearest_exact, False)
    _define_resizing(f"upsample_{_name}{_n}d", _linear, True)
_define_resizing("upsample_bicubic2d", _bicubic, True)
_define_resizing("_upsample_bilinear2d_aa", _antialiased(_tent, 1), True)
_define_resizing("_upsample_bicubic2d_aa", _antialiased(lambda distance: _cubic(distance, -0.5), 2), True)
_define_resizing("_upsample_lanczos2d_aa", _antialiased(_lanczos, 3), True)

_BILINEAR, _NEAREST, _BICUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _brought_inside(position: Tensor, size: int, padding: int, aligned: bool) -> Tensor:
    if padding == _REFLECTION and (size > 1 or not aligned):
        low, span = (0, size - 1) if aligned else (-0.5, size)
        phase = (position - low).abs().fmod(2 * span)
        position = sb.where(phase < span, phase, 2 * span - phase) + low
    return position if padding == _ZEROS else position.clamp(0, size - 1)


def _grid_taps(grid: Tensor, size: int, mode: int, padding: int, aligned: bool) -> list[tuple[Tensor, Tensor | int]]:
    position = (grid + 1) * ((size - 1) / 2) if aligned else (grid + 1) * (size / 2) - 0.5
    if mode == _BICUBIC:
        places = [position.detach().floor() + offset for offset in range(-1, 3)]
        return [(_brought_inside(place, size, padding, aligned), _cubic(place - position, -0.75)) for place in places]
    position = _brought_inside(position, size, padding, aligned)
    if mode == _NEAREST:
        return [(position.detach().round(), 1)]
    first = position.detach().floor()
    return [(first, 1 - (position - first)), (first + 1, position - first)]


def _grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, aligned: bool) -> Tensor:
    sizes = x.shape[2:]
    require(
        x.dim() == grid.dim() and len(x) == len(grid) and grid.shape[-1] == len(sizes) and 0 not in sizes,
        f"grid_sample: a grid of shape {grid.shape} does not suit an input of {x.shape}",
    )
    require(x.dtype == grid.dtype, f"grid_sample: expected one dtype, got {x.dtype} and {grid.dtype}")
    points = grid.flatten(1, -2).unsqueeze(1)
    total = x.new_zeros([])
    along = [_grid_taps(points[..., -1 - d], size, mode, padding, aligned) for d, size in enumerate(sizes)]
    for corner in itertools.product(*along):
        place, inside, weight = sb.tensor(0), sb.tensor(True), x.new_ones([])
        for (position, share), size in zip(corner, sizes, strict=True):
            inside = inside & (position >= 0) & (position < size)
            place, weight = place * size + position.long().clamp(0, size - 1), weight * share
        total = total + sb.where(inside, x.flatten(2).take_along_dim(place, 2), 0) * weight
    return total.reshape([*x.shape[:2], *grid.shape[1:-1]])


def _grid_sample_backward(
    g: Tensor, x: Tensor, grid: Tensor, mode: int, padding: int, aligned: bool, mask: Mask
) -> Any:
    needed = [mask[0], mode != _NEAREST]
    dx, dgrid = gradients(lambda a, b: _grid_sample(a, b, mode, padding, aligned), g, [x, grid], needed)
    return dx, sb.zeros_like(grid) if dgrid is None else dgrid


define(
    {
        "grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback": _grid_sample,
        "grid_sampler_2d_backward grid_sampler_3d_backward": _grid_sample_backward,
    }
)
