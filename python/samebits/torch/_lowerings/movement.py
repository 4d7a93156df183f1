"""Conversions and ranges, which round, and the exact ops that a compiled graph fuses across."""

import math
from typing import Any

import torch

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._lowerings.table import (
    Dtype,
    Ints,
    Kind,
    always,
    channels_last,
    define,
    integers,
    lowers,
    require,
)
from samebits.torch._memory import HALVES, OUR_DTYPES, borrow, compute_dtype

_WORTH_THREADS = 1 << 16  # elements from which samebits' pool copies faster than PyTorch's one thread


def _converted(x: Tensor, dtype: sb.dtype) -> Tensor:
    """As in PyTorch, floats reach uint8 through int64 and so wrap, and integers reach the halves through float32."""
    if dtype in HALVES and not x.is_floating_point():
        x = x.float()
    return (x.long() if dtype == sb.uint8 and x.is_floating_point() else x).to(dtype)


def _copies_exactly(target: Any, source: Any, _non_blocking: bool) -> bool:
    if not isinstance(source, torch.Tensor):
        return isinstance(source, int)
    old, new = source.dtype, target.dtype
    if old == new or new == torch.bool or not (old.is_floating_point or old.is_complex):
        return True
    if new.is_complex:
        return bool(old == new.to_real())
    return bool(new.is_floating_point and new.itemsize > old.itemsize and old.itemsize >= 4)


@lowers("copy_", Kind.RAW, _copies_exactly)
def _copy(target: Any, source: Any, _non_blocking: bool) -> Any:
    if target.is_complex():  # each part is converted as a real tensor
        source = torch.as_tensor(source, dtype=None if isinstance(source, torch.Tensor) else torch.complex128)
        parts = torch.view_as_real(source.resolve_conj()) if source.is_complex() else source
        parts = parts.to(target.dtype.to_real()).contiguous()
        target.copy_(torch.view_as_complex(parts) if source.is_complex() else parts)
        return [None]
    if isinstance(source, torch.Tensor):
        source = source.real if source.is_complex() else source
        values = sb.zeros([]) if source._is_zerotensor() else borrow(source.resolve_neg())
    else:
        values = sb.tensor(source, dtype=sb.float64)
    values = _converted(values, OUR_DTYPES.get(target.dtype) or compute_dtype(target.dtype))
    return (-values if target.is_neg() else values).expand(target.shape)


def _is_small_or_foreign(x: Any, *_: Any) -> bool:
    return bool(x.numel() < _WORTH_THREADS or x.dtype not in OUR_DTYPES or x.is_neg() or x._is_zerotensor())


@lowers("clone", Kind.MOVING, _is_small_or_foreign)
def _clone(x: Tensor, memory_format: Any) -> Tensor:
    if memory_format in (None, torch.preserve_format):
        return x
    if memory_format == torch.contiguous_format:
        return x.contiguous()
    rank = 4 if memory_format == torch.channels_last else 5
    require(x.dim() == rank, f"required rank {rank} tensor to use {memory_format}, got shape {x.shape}")
    return channels_last(x)


def _joins_little_or_foreign(tensors: Any, _dim: int) -> bool:
    first = tensors[0] if tensors else torch.empty(0)
    is_plain = first.dtype in OUR_DTYPES and all(x.dtype == first.dtype and x.dim() == first.dim() for x in tensors)
    is_row_major = is_plain and all(x.dim() > 0 and x.stride(-1) == 1 for x in tensors)
    return not is_row_major or sum(x.numel() for x in tensors) < _WORTH_THREADS


define({"cat": lambda tensors, dim: sb.cat(tensors, dim).contiguous()}, Kind.MOVING, _joins_little_or_foreign)


@lowers("nextafter", Kind.RAW)
def _nextafter(a: Any, b: Any) -> Tensor:
    """A step in the bits. PyTorch's kernel takes the same, but which NaN it gives depends on the instruction set."""
    dtype = torch.result_type(a, b)
    require(dtype.is_floating_point, f"nextafter: expected floating-point tensors, got {dtype}")
    a, b = torch.broadcast_tensors(a.to(dtype), b.to(dtype))
    words = a.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize])
    stepped = torch.where((a < b) == (a > 0), words + 1, words - 1).view(dtype)
    result = torch.where(a == b, b, torch.where(a == 0, torch.ones_like(words).view(dtype).copysign(b), stepped))
    return borrow(result.masked_fill(a.isnan() | b.isnan(), math.nan))


def _range_dtype(out: Any) -> sb.dtype:
    return OUR_DTYPES.get(out.dtype) or compute_dtype(out.dtype)


def _arange(start: float, end: float, step: float, out: Any) -> Tensor:
    if out.dtype.is_floating_point:
        return sb.arange(start, end, step, dtype=_range_dtype(out))
    count = len(sb.arange(start, end, step))
    return (sb.arange(count) * int(step) + int(start)).to(_range_dtype(out))


def _closed_range(start: float, end: float, step: float, out: Any) -> Tensor:
    sb.arange(start, end, step)  # checks the arguments
    return (sb.arange(int((end - start) / step) + 1).double() * step + start).to(_range_dtype(out))


def _linspace(start: float, end: float, steps: int, out: Any) -> Tensor:
    if not out.dtype.is_floating_point:
        start, end = int(start), int(end)
    return sb.linspace(start, end, steps, dtype=_range_dtype(out))


def _logspace(start: float, end: float, steps: int, base: float, out: Any) -> Tensor:
    if not out.dtype.is_floating_point:
        start, end = int(start), int(end)
    return sb.pow(base, sb.linspace(start, end, steps, dtype=sb.float64)).to(_range_dtype(out))


define({"arange.start_out": _arange}, Kind.RAW, integers)
define({"range.out": _closed_range, "linspace.out": _linspace, "logspace.out": _logspace}, Kind.RAW)


def _sliced(dim: int, start: int | None, end: int | None, step: int) -> tuple[Any, ...]:
    cut = slice(start, end, step)
    return (*[slice(None)] * dim, cut) if dim >= 0 else (..., cut, *[slice(None)] * (-1 - dim))


def _with_part(whole: Tensor, key: tuple[Any, ...], part: Tensor) -> Tensor:
    whole = whole.contiguous().clone()
    whole[key] = part
    return whole


def _select_backward(g: Tensor, shape: Ints, dim: int, index: int) -> Tensor:
    index %= shape[dim]
    return _with_part(g.new_zeros(shape), _sliced(dim, index, index + 1, 1), g.unsqueeze(dim))


def _filled(shape: Ints, value: float, dtype: Dtype) -> Tensor:
    return sb.full(shape, value, dtype=dtype or OUR_DTYPES[torch.get_default_dtype()])


define(
    {
        "view _unsafe_view": sb.reshape,
        "alias detach lift_fresh_copy": lambda x: x,
        "t": sb.t,
        "transpose.int": sb.transpose,
        "permute": sb.permute,
        "expand": lambda x, shape, _implicit: x.expand(shape),
        "unsqueeze": sb.unsqueeze,
        "squeeze squeeze.dim": sb.squeeze,
        "squeeze.dims": lambda x, dims: x.squeeze(dims) if dims else x,
        "select.int": sb.select,
        "slice.Tensor": lambda x, *cut: x[_sliced(*cut)],
        "split.Tensor": sb.split,
        "split_with_sizes": sb.split_with_sizes,
        "unbind.int": sb.unbind,
        "stack": sb.stack,
        "copy": lambda target, source, _non_blocking: _converted(source, target.dtype).expand(target.shape),
        "_to_copy": lambda x, dtype, *_: _converted(x, dtype or x.dtype),
    },
    Kind.MOVING,
    always,
)
define(
    {
        **{f"{name}.Tensor {name}.Scalar": getattr(sb, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
        "bitwise_not": sb.bitwise_not,
        "bitwise_and.Tensor": sb.bitwise_and,
        "bitwise_or.Tensor": sb.bitwise_or,
        "logical_not": sb.logical_not,
        "logical_and": sb.logical_and,
        "where.self": sb.where,
        "masked_fill.Scalar": sb.masked_fill,
        "tril": sb.tril,
        "triu": sb.triu,
        "gather": lambda x, dim, index, _sparse_grad: x.gather(dim, index),
        "constant_pad_nd": lambda x, amounts, value: _core.pad(x, amounts, "constant", value),
        "slice_backward": lambda g, shape, *cut: _with_part(g.new_zeros(shape), _sliced(*cut), g),
        "select_backward": _select_backward,
        "zeros": lambda shape, dtype, *_: _filled(shape, 0, dtype),
        "ones": lambda shape, dtype, *_: _filled(shape, 1, dtype),
        "scalar_tensor": lambda value, dtype, *_: _filled([], value, dtype),
        "zeros_like empty_like": lambda x, dtype, *_: _filled(x.shape, 0, dtype or x.dtype),
        "ones_like": lambda x, dtype, *_: _filled(x.shape, 1, dtype or x.dtype),
        "new_zeros": lambda x, shape, dtype, *_: _filled(shape, 0, dtype or x.dtype),
    },
    exact=always,
)
