"""Pooling. Two dimensions use samebits' own ops; the rest gather each window's elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.convolution import per_dimension
from samebits.torch._lowerings.table import Formula, Ints, Kind, backward_of, define, like_images, lowers, require

# Along one dimension, the positions that each window covers.
Windows = list[range]


def _gathered(x: Tensor, windows: Sequence[Windows]) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's elements along a last dimension, their positions in a plane, and which of them are real.

    A short window repeats its first element.
    """
    count = len(windows)
    places, real = sb.tensor(0), sb.tensor(True)
    for d, along in enumerate(windows):
        require(all(along), f"pooling: a window holds no element of an input of shape {x.shape}")
        longest = max(map(len, along), default=1)
        shape = [1] * (2 * count)
        shape[d], shape[count + d] = len(along), longest
        table = np.array([[*window, *[window[0]] * (longest - len(window))] for window in along], np.int64)
        lengths = np.array([len(window) for window in along], np.int64)
        places = places * x.shape[d - count] + sb.from_numpy(table).reshape(shape)
        real = real & (sb.arange(longest) < sb.from_numpy(lengths).unsqueeze(1)).reshape(shape)
    places, real = places.flatten(count), real.flatten(count)
    return x.flatten(-count).index_select(-1, places.flatten()).unflatten(-1, places.shape), places, real


def _check_images(x: Tensor, count: int) -> None:
    require(
        x.dim() in (count + 1, count + 2) and 0 not in x.shape[-count - 1 :],
        f"pooling: expected an input of {count + 1} or {count + 2} dimensions with elements, got shape {x.shape}",
    )


def _sliding(
    x: Tensor, count: int, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[list[Windows], list[list[int]]]:
    """The windows' parts inside the input, and the lengths of their parts inside the padded input."""
    _check_images(x, count)
    given = {"a kernel size": kernel, "a stride": stride or kernel, "a padding": padding, "a dilation": dilation}
    options = (per_dimension(values, count, what) for what, values in given.items())
    windows, lengths = [], []
    for size, k, step, margin, gap in zip(x.shape[-count:], *options, strict=True):
        require(min(k, step, gap) > 0 and 0 <= margin <= k // 2, "pooling: expected positive sizes and less padding")
        outputs = (size + 2 * margin - gap * (k - 1) - 1 + (step - 1 if ceil_mode else 0)) // step + 1
        outputs -= ceil_mode and (outputs - 1) * step >= size + margin
        require(outputs > 0, f"pooling: an input of shape {x.shape} is too small for a window of {k}")
        starts = [i * step - margin for i in range(outputs)]
        windows.append([range(s if s >= 0 else s % gap, min(s + gap * (k - 1) + 1, size), gap) for s in starts])
        lengths.append([min(k, size + margin - s) for s in starts])
    return windows, lengths


def _adaptive(x: Tensor, counts: Ints) -> list[Windows]:
    _check_images(x, len(counts))
    require(min(counts) >= 0, f"pooling: expected output sizes of at least 0, got {list(counts)}")
    sizes = zip(x.shape[-len(counts) :], counts, strict=True)
    return [[range(i * size // n, -(-(i + 1) * size // n)) for i in range(n)] for size, n in sizes]


def _average(x: Tensor, windows: Sequence[Windows], lengths: list[list[int]] | None, divisor: int | None) -> Tensor:
    require(divisor != 0, "pooling: expected a divisor other than 0")
    if not x.is_floating_point():
        raise Unsupported(f"for {x.dtype}")
    elements, _, real = _gathered(x, windows)
    counts = sb.tensor(1)
    for along in lengths or [[len(window) for window in along] for along in windows]:
        counts = counts.unsqueeze(-1) * sb.tensor(along, dtype=sb.int64)
    return sb.where(real, elements, 0).sum(-1) / (divisor or counts)


def _largest(elements: Tensor, places: Tensor, *images: Tensor) -> tuple[Tensor, Tensor]:
    values, taps = elements.max(-1, keepdim=True)
    indices = places.expand(elements.shape).gather(-1, taps)
    return like_images(values.squeeze(-1), *images), like_images(indices.squeeze(-1), *images)


def _max_over(x: Tensor, windows: Sequence[Windows]) -> tuple[Tensor, Tensor]:
    elements, places, _ = _gathered(x, windows)
    return _largest(elements, places, x) if x.dim() == len(windows) + 2 else _largest(elements, places)


@lowers("max_pool2d_with_indices", Kind.ARRANGED)
def _max_pool2d(x: Tensor, kernel: Ints, stride: Ints, *rest: Any) -> tuple[Tensor, Tensor]:
    if not x.is_floating_point():
        return _max_over(x, _sliding(x, 2, kernel, stride, *rest)[0])
    values, indices = _core.max_pool2d(x, kernel, stride or None, *rest, return_indices=True)  # type: ignore
    return like_images(values, x), like_images(indices, x)


@lowers("samebits::max_pool", Kind.ARRANGED)
def _max_pool_values(x: Tensor, kernel: Ints, stride: Ints, *rest: Any) -> Tensor:
    return like_images(_core.max_pool2d(x, kernel, stride or None, *rest), x)


@lowers("samebits::max_pool_backward", Kind.ARRANGED)
def _max_pool_values_backward(g: Tensor, x: Tensor, kernel: Ints, stride: Ints, *rest: Any) -> Tensor:
    return like_images(backward_of(_core.max_pool2d)(g, x, kernel, stride or None, *rest), x)


def _max_backward(count: int) -> Formula:
    def formula(g: Tensor, x: Tensor, *rest: Any) -> Tensor:
        planes = sb.zeros([*x.shape[:-count], math.prod(x.shape[-count:])], dtype=g.dtype)
        return like_images(planes.scatter_add(-1, rest[-1].flatten(-count), g.flatten(-count)).reshape(x.shape), x)

    return formula


def _fractional(x: Tensor, kernel: Ints, counts: Ints, samples: Tensor) -> tuple[Tensor, Tensor]:
    count = len(kernel)
    _check_images(x, count)
    require(samples.dim() == 3 and samples.shape[1:] == (x.shape[-count - 1], count), "pooling: misshapen samples")
    samples = samples[: len(x)] if x.dim() == count + 2 else samples[0]
    places = sb.tensor(0)
    for d, (size, k, n) in enumerate(zip(x.shape[-count:], kernel, counts, strict=True)):
        require(k > 0 and 0 < n <= size - k + 1, f"pooling: {n} windows of {k} do not fit in {size} elements")
        sample = samples[..., 1 - d if count == 2 else d, None]
        spacing = sb.tensor(size - k, dtype=x.dtype) / max(n - 1, 1)
        starts = ((sb.arange(n) + sample) * spacing).long() - (sample * spacing).long()
        starts = sb.where(sb.arange(n) == n - 1, size - k, starts)
        shape = [1] * (2 * count)
        shape[d], shape[count + d] = n, k
        places = places * size + (starts.unsqueeze(-1) + sb.arange(k)).reshape([*x.shape[:-count], *shape])
    places = places.flatten(-count)
    return _largest(x.flatten(-count).gather(-1, places.flatten(-count - 1)).reshape(places.shape), places)


def _avg_pool2d(x: Tensor, kernel: Ints, stride: Ints, *rest: Any) -> Tensor:
    return like_images(_core.avg_pool2d(x, kernel, stride or None, *rest), x)


def _avg_pool3d(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, counts_padding: bool, divisor: int | None
) -> Tensor:
    windows, lengths = _sliding(x, 3, kernel, stride, padding, [1], ceil_mode)
    return _average(x, windows, lengths if counts_padding else None, divisor).contiguous()


def _adaptive_average(x: Tensor, counts: Ints) -> Tensor:
    if len(counts) == 2 and min(counts) > 0:
        return like_images(_core.adaptive_avg_pool2d(x, counts), x)
    return _average(x, _adaptive(x, counts), None, None).contiguous()


define(
    {
        "max_pool3d_with_indices": lambda x, *options: _max_over(x, _sliding(x, 3, *options)[0]),
        "adaptive_max_pool2d": lambda x, counts: _max_over(x, _adaptive(x, counts)),
        "adaptive_max_pool3d": lambda x, counts: _largest(*_gathered(x, _adaptive(x, counts))[:2]),
        "fractional_max_pool2d fractional_max_pool3d": _fractional,
        **{
            f"max_pool{n}d_with_indices_backward adaptive_max_pool{n}d_backward fractional_max_pool{n}d_backward": (
                _max_backward(n)
            )
            for n in (2, 3)
        },
        "avg_pool2d": _avg_pool2d,
        "avg_pool2d_backward": backward_of(_avg_pool2d),
        "avg_pool3d": _avg_pool3d,
        "avg_pool3d_backward": backward_of(_avg_pool3d),
        "_adaptive_avg_pool2d _adaptive_avg_pool3d": _adaptive_average,
        "adaptive_avg_pool2d.out adaptive_avg_pool3d.out": lambda x, counts, _out: _adaptive_average(x, counts),
        "_adaptive_avg_pool2d_backward": lambda g, x: backward_of(_adaptive_average)(g, x, g.shape[-2:]),
        "_adaptive_avg_pool3d_backward": lambda g, x: backward_of(_adaptive_average)(g, x, g.shape[-3:]),
    },
    Kind.ARRANGED,
)
