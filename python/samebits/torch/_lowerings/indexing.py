"""Writes through indices that may repeat: they add up in index order, or the last one stays."""

import math
from collections.abc import Sequence
from typing import Any

import torch

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.reductions import renorm
from samebits.torch._lowerings.table import Kind, always, backward_of, define, integers, lowers, require

_pytorch_threads = torch._C.get_num_threads


def _is_sequential(*_: Any) -> bool:
    """On one thread, where the bridge leaves them, PyTorch's kernels write in index order."""
    return bool(_pytorch_threads() == 1)


def _needs_one_thread(*_: Any) -> Tensor:
    raise Unsupported("once PyTorch's own pool has more than one thread; use torch.set_num_threads to set threads")


define({"index_copy max_unpool2d max_unpool3d": _needs_one_thread}, Kind.RAW, _is_sequential)


def _puts_exactly(_x: Any, indices: Sequence[Any], values: Any, accumulate: bool, _unsafe: bool = False) -> bool:
    if accumulate:
        return integers(values)
    given = [index for index in indices if index is not None]
    if values.numel() == 1 or all(index.dtype == torch.bool for index in given):
        return True
    return _is_sequential() and all(tensor.is_contiguous() for tensor in (values, *given))


@lowers("_index_put_impl_", exact=_puts_exactly)
def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool, _unsafe: bool) -> Tensor:
    require(x.dtype == values.dtype, f"index_put: expected values of dtype {x.dtype}, got {values.dtype}")
    key = tuple(slice(None) if index is None else index for index in indices)
    places = sb.arange(x.numel()).reshape(x.shape)[key]
    while values.dim() > places.dim() and len(values) == 1:
        values = values[0]
    return _put(x, places, values.expand(places.shape), accumulate)


def _takes_exactly(x: Any, index: Any, source: Any, accumulate: bool) -> bool:
    return _puts_exactly(x, [index], source, accumulate)


@lowers("put_", exact=_takes_exactly)
def _put(x: Tensor, places: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    require(
        places.numel() == values.numel(), f"put: expected {places.numel()} values, got {values.numel()}", IndexError
    )
    return x.flatten().index_put([places.flatten()], values.flatten(), accumulate).reshape(x.shape)


def _products(start: Tensor, places: Tensor, values: Tensor) -> Tensor:
    """Multiplies the first value for each place into it, then the second, and so on."""
    order = places.argsort()
    places, values = places[order], values[order]
    while len(places):
        is_first = sb.cat([sb.tensor([True]), places[1:] != places[:-1]])
        start = start.index_put([places[is_first]], start[places[is_first]] * values[is_first])
        places, values = places[~is_first], values[~is_first]
    return start


@lowers("scatter_reduce.two")
def scatter_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, includes_self: bool) -> Tensor:
    require(how in ("sum", "prod", "mean", "amax", "amin"), f"expected sum, prod, mean, amax or amin, got {how!r}")
    if x.dtype == sb.bool:
        return scatter_reduce(x.long(), dim, index, source.long(), how, includes_self).bool()
    x.scatter(dim, index, source)  # checks the arguments
    if index.numel() == 0:
        return x
    places = sb.arange(x.numel()).reshape(x.shape).gather(dim, index).flatten()
    values = source.reshape(source.shape or [1])[tuple(slice(size) for size in index.shape or [1])].flatten()
    start = x.flatten()
    if how in ("amax", "amin"):  # the last write stays, and NaNs go last
        order = (values if how == "amax" else -values if x.is_floating_point() else ~values).argsort()
        best = start.scatter(0, places[order], values[order])
        return ((sb.maximum if how == "amax" else sb.minimum)(best, start) if includes_self else best).reshape(x.shape)
    if not includes_self:
        start = start.scatter(0, places, int(how == "prod"))
    if how == "prod":
        return _products(start, places, values).reshape(x.shape)
    totals = start.scatter_add(0, places, values)
    if how == "mean":
        counts = sb.full_like(start, int(includes_self)).scatter_add(0, places, sb.ones_like(values)).clamp_min(1)
        totals = totals / counts if x.is_floating_point() else totals // counts
    return totals.reshape(x.shape)


@lowers("scatter.reduce scatter.value_reduce", exact=integers)
def _scatter_with(x: Tensor, dim: int, index: Tensor, source: Any, how: str) -> Tensor:
    require(how in ("add", "multiply"), f"scatter: expected add or multiply, got {how!r}")
    values = source if isinstance(source, Tensor) else sb.full(index.shape, source, dtype=x.dtype)
    return scatter_reduce(x, dim, index, values, "sum" if how == "add" else "prod", True)


@lowers("index_reduce")
def _index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, includes_self: bool) -> Tensor:
    require(how != "sum", "index_reduce: expected prod, mean, amax or amin, got 'sum'")
    x.index_add(dim, index, source)  # checks the arguments
    shape = [-1 if d == dim % source.dim() else 1 for d in range(source.dim())]
    return scatter_reduce(x, dim, index.reshape(shape).expand(source.shape), source, how, includes_self)


define(
    {
        "scatter_add": sb.scatter_add,
        "index_add": lambda x, dim, index, source, alpha: x.index_add(dim, index, source, alpha=alpha),
    },
    exact=integers,
)
define({"embedding": lambda weight, indices, *_: _core.embedding(indices, weight)}, exact=always)


@lowers("embedding_dense_backward")
def _embedding_backward(g: Tensor, indices: Tensor, rows: int, padding: int, scales_by_frequency: bool) -> Tensor:
    indices, g = indices.flatten(), g.reshape(indices.numel(), g.shape[-1])
    if padding >= 0:
        g = sb.where((indices == padding).unsqueeze(1), 0, g)
    if scales_by_frequency:
        g = g / g.new_zeros(rows).index_add(0, indices, g.new_ones(len(indices)))[indices].unsqueeze(1)
    return g.new_zeros(rows, g.shape[1]).index_add(0, indices, g)


@lowers("embedding_renorm_")
def _embedding_renorm(weight: Tensor, indices: Tensor, largest: float, p: float) -> Tensor:
    return weight.index_put([indices.flatten()], renorm(weight[indices.flatten()], p, 0, largest))


@lowers("bincount", exact=lambda x, weights, _length: weights is None)
def _bincount(x: Tensor, weights: Tensor, length: int) -> Tensor:
    require(x.dim() == 1 and weights.shape == x.shape and length >= 0, "bincount: expected two vectors of one length")
    weights = weights if weights.dtype == sb.float32 else weights.double()
    bins = max(length, int(x.max()) + 1 if len(x) else 0)
    return weights.new_zeros(bins).index_add(0, x.long() if x.dtype == sb.uint8 else x, weights)


@lowers("histc")
def _histogram(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    require(bins > 0 and x.is_floating_point(), f"histc: expected floats and at least one bin, got {x.dtype}, {bins}")
    if low == high and x.numel():
        low, high = float(x.min()), float(x.max())
    if low == high:
        low, high = low - 1, high + 1
    require(math.isfinite(low) and math.isfinite(high) and low < high, f"histc: got the range {low} to {high}")
    x = x.flatten()
    places = ((x - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return sb.zeros(bins, dtype=sb.int64).index_add(0, places, ((x >= low) & (x <= high)).long()).to(x.dtype)


def _padding_backward(mode: str) -> Any:
    return backward_of(lambda x, amounts: _core.pad(x, amounts, mode))


for _name, _mode in (("reflection", "reflect"), ("replication", "replicate")):
    define({f"{_name}_pad{n}d_backward": _padding_backward(_mode) for n in (1, 2, 3)})
