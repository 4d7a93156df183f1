"""Summarises a tensor's elements, whatever its layout, device or class. The caller keeps the dispatch hook off."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses import FakeTensor

from samebits import _core

_TRACE_DTYPES = (
    "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64 complex64 complex128"
)
_STORED_AS = {getattr(torch, name): name for name in _TRACE_DTYPES.split() if hasattr(torch, name)}
_UNSTRIDED_KEYS = ("Sparse", "Quantized", "Mkldnn", "NestedTensor", "Python", "ZeroTensor", "Func", "Batched", "Lazy")


class UnreadableError(Exception):
    """The tensor's elements cannot be read. The message names the kind of tensor."""


@dataclass(frozen=True, slots=True)
class Traits:
    has_values: bool  # false for meta and fake tensors
    is_strided: bool  # strides over one storage
    is_on_cpu: bool
    lazy_conj_neg: tuple[bool, bool]  # a conjugation or negation that its memory does not show
    is_direct: bool  # its memory can be read as it is


_traits: dict[int, Traits] = {}
_FAKE = Traits(has_values=False, is_strided=False, is_on_cpu=False, lazy_conj_neg=(False, False), is_direct=False)


def traits_of(tensor: Any) -> Traits:
    if type(tensor) is FakeTensor:  # it has the keys of the device that it stands for
        return _FAKE
    keys = torch._C._dispatch_keys(tensor)
    traits = _traits.get(number := keys.raw_repr())
    if traits is None:
        names = str(keys).removeprefix("DispatchKeySet(").removesuffix(")").split(", ")
        is_strided = "XLA" not in names and not any(name.startswith(_UNSTRIDED_KEYS) for name in names)
        has_values, is_on_cpu = not any(name.endswith("Meta") for name in names), "CPU" in names
        lazy_conj_neg = ("Conjugate" in names, "Negative" in names)
        is_direct = is_strided and is_on_cpu and not any(lazy_conj_neg)
        traits = _traits[number] = Traits(has_values, is_strided and has_values, is_on_cpu, lazy_conj_neg, is_direct)
    return traits


@functools.cache
def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def last_element(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """The offset of a layout's last element from its first, or -1 if it has no elements."""
    return -1 if 0 in shape else sum([(size - 1) * stride for size, stride in zip(shape, strides, strict=True)])


def describe(writer: _core.TraceWriter, tensor: Any) -> _core.TraceValue:
    """Raises UnreadableError."""
    if not traits_of(tensor).is_direct:
        with torch.no_grad(), torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
            tensor = _gathered(tensor)
    return _describe_memory(writer, tensor)


def _describe_memory(writer: _core.TraceWriter, tensor: Any) -> _core.TraceValue:
    shape, strides, size = tensor.shape, tensor.stride(), tensor.element_size()
    last = tensor.numel() - 1 if tensor.is_contiguous() else last_element(shape, strides)
    if last >= 0 and (tensor.storage_offset() + last + 1) * size > tensor.untyped_storage().nbytes():
        raise UnreadableError("a tensor whose memory was freed")
    # A dtype that traces lack, such as float8, is recorded as its raw bits.
    return writer.describe(tensor.data_ptr(), _STORED_AS.get(tensor.dtype) or f"uint{8 * size}", shape, strides)


def _gathered(tensor: Any) -> Any:
    """A tensor in the CPU's memory that differs whenever this one does."""
    if traits_of(tensor).is_strided:
        return tensor.detach().cpu().resolve_conj().resolve_neg()
    parts = [_gathered(part) for part in _parts(tensor)]
    if len(parts) == 1:
        return parts[0]
    return torch.cat([part.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8) for part in parts])


def wrapped_tensors(tensor: Any) -> list[Any]:
    """What a wrapper subclass, or a wrapper of torch.func's, holds."""
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return [torch._C._functorch.get_unwrapped(tensor)]
    if hasattr(tensor, "__tensor_flatten__"):
        inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
    elif torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python) and not tensor.data_ptr():
        inner = list(vars(tensor).values())  # it has no memory of its own
    else:
        return []
    return [part for part in inner if isinstance(part, torch.Tensor) and traits_of(part).has_values]


def _parts(tensor: Any) -> list[Any]:
    if not traits_of(tensor).has_values:
        raise UnreadableError("a tensor without values")
    if wrapped := wrapped_tensors(tensor):
        return wrapped
    if torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        raise UnreadableError(f"a tensor of the class {type(tensor).__name__}")
    if tensor._is_zerotensor():
        return [torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")]
    if tensor.is_quantized:
        return [tensor.dequantize()]
    if tensor.is_mkldnn:
        return [tensor.to_dense()]
    if tensor.is_nested:
        return list(tensor.unbind()) or [torch.empty(0, device="cpu")]
    if tensor.is_sparse:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    raise UnreadableError(f"a tensor on the device {tensor.device.type}")
