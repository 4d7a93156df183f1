"""Borrows PyTorch's memory for samebits to read, and computes results into memory that PyTorch allocated."""

import ctypes
import mmap
import os
from collections.abc import Sequence
from typing import Any

import torch

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported

_NAMES = ("bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64")
OUR_DTYPES: dict[Any, sb.dtype] = {getattr(torch, name): getattr(sb, name) for name in _NAMES}
THEIR_DTYPES: dict[sb.dtype, Any] = {ours: theirs for theirs, ours in OUR_DTYPES.items()}
HALVES = frozenset((sb.float16, sb.bfloat16))
# Integer types that samebits lacks. They are copied to and from int64.
OTHER_INTEGERS = frozenset((torch.int8, torch.int16, torch.uint16, torch.uint32))

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
_HUGE_PAGE = 2 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_pages() -> None:
    """Have glibc reuse the memory of one step's results in the next, which then takes no page faults."""
    if hasattr(_libc, "mallopt") and not any(name.startswith("MALLOC_") for name in os.environ):
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def ask_for_huge_pages(start: int, size: int) -> None:
    """As samebits' own buffers have them. It counts for the pages that are not yet in use."""
    if size >= _HUGE_PAGE:
        _libc.madvise(start - start % mmap.PAGESIZE, size + start % mmap.PAGESIZE, mmap.MADV_HUGEPAGE)


def allocate(shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> Any:
    """A tensor of PyTorch's. This goes round the dispatcher, where `empty` writes zeros."""
    tensor = torch._C._dynamo.guards._empty_strided_cpu(shape, strides, dtype)
    ask_for_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor


def our_dtype(dtype: Any) -> sb.dtype:
    if dtype not in OUR_DTYPES:
        raise Unsupported(f"for {dtype}")
    return OUR_DTYPES[dtype]


def compute_dtype(dtype: Any) -> sb.dtype:
    """The dtype that values on their way to one of PyTorch's are computed in."""
    ours = sb.int64 if dtype in OTHER_INTEGERS else our_dtype(dtype)
    return sb.float32 if ours in HALVES else ours


def widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in HALVES else x


def borrow(tensor: Any) -> Tensor:
    """The tensor's elements where they are. Whatever is made from the result must be stored before they change."""
    dtype = OUR_DTYPES.get(tensor.dtype)
    if dtype is None:
        return borrow(tensor.to(THEIR_DTYPES[compute_dtype(tensor.dtype)]))
    return _core._borrow(tensor, tensor.data_ptr(), dtype, tensor.shape, tensor.stride())


def row_major(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for d in range(len(shape) - 1, 0, -1):
        strides[d - 1] = strides[d] * max(shape[d], 1)
    return strides


def allocate_for(value: Tensor, keeps_order: bool) -> Any:
    shape, strides = _core._dense_layout(value, keeps_order)
    return allocate(shape, strides, THEIR_DTYPES[value.dtype])


def store(values: list[Tensor], tensors: list[Any], borrowed: dict[int, Tensor] | None = None) -> None:
    """Compute each value into its tensor. `borrowed` has, by `id`, the tensors that the values were made from."""
    destinations, staged = [], []
    for value, tensor in zip(values, tensors, strict=True):
        if tensor.dtype in OTHER_INTEGERS:
            staged.append((tensor, allocate(tuple(value.shape), tuple(row_major(value.shape)), torch.int64)))
            tensor = staged[-1][1]
        else:
            our_dtype(tensor.dtype)
        known = borrowed.get(id(tensor)) if borrowed else None
        destinations.append(borrow(tensor) if known is None else known)
    _core._deliver(values, destinations)
    for tensor, wide in staged:
        tensor.copy_(wide)
