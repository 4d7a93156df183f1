"""Fuses the elementwise ops of PyTorch's plain optimizers, each of which would be a pass over memory.

While one of their loops runs, such ops are only recorded, by the formulas of their kernels. They are computed together
when the loop ends, or before any other op touches their memory. Nothing but PyTorch's own code runs meanwhile.
"""

import bisect
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from samebits import Tensor, _core
from samebits.torch._call import Signature
from samebits.torch._kernels import untraced
from samebits.torch._lowerings import TABLE
from samebits.torch._lowerings.table import Formula
from samebits.torch._memory import allocate_for, borrow, store
from samebits.torch._recording_key import is_recording_ops

_OPTIMIZERS = ("adadelta", "adagrad", "adam", "nadam", "radam", "rmsprop", "sgd")
_FUSED_OPS = "add.Tensor sub.Tensor mul.Tensor div.Tensor lerp.Scalar addcmul addcdiv sqrt rsqrt neg"
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


@dataclass(frozen=True)
class _Op:
    formula: Formula
    signature: Signature
    is_in_place: bool


@functools.cache
def _fused_ops() -> dict[Any, _Op]:
    ops = {}
    for name in _FUSED_OPS.split():
        base, _, overload = name.partition(".")
        for suffix in ("", "_"):
            op = getattr(getattr(torch.ops.aten, base + suffix), overload or "default")
            ops[op] = _Op(TABLE[f"aten::{name}"].formula, Signature(op._schema), bool(suffix))
    return ops


@dataclass
class _Region:
    """The memory of one tensor that recorded ops read or write."""

    end: int
    tensor: Callable[[], Any]  # gives None once an intermediate result has been dropped
    value: Tensor
    borrowed: Tensor | None  # None if the memory holds nothing yet


def _tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(value)


def _is_plain(x: Any) -> bool:
    return type(x) in _PLAIN_TYPES and x.is_cpu and x.layout is torch.strided and not x.is_nested and x.is_contiguous()


def _can_fuse(arguments: list[Any]) -> bool:
    """One element is no pass over memory, and is likely a count that will be read."""
    first = arguments[0]
    if not (_is_plain(first) and first.dtype in (torch.float32, torch.float64) and first.numel() > 1):
        return False
    return all(
        type(x) is float
        or (type(x) is int and abs(x) < 1 << 63)
        or (_is_plain(x) and x.dtype is first.dtype and x.shape == first.shape)
        for x in arguments[1:]
    )


class _Deferral(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._starts: list[int] = []  # in order. No two regions overlap
        self._regions: dict[int, _Region] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # `untraced` does that, without importing Dynamo

    @untraced
    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (fused := _fused_ops().get(op)) is not None and _can_fuse(arguments := fused.signature.bind(args, kwargs)):
            if (result := self._record(fused, arguments)) is not None:
                return result
            self.compute()
        elif any(not _is_plain(x) or self._is_in_use(x) for x in _tensors_in((*args, *kwargs.values()))):
            self.compute()
        return op(*args, **kwargs)

    def _record(self, op: _Op, arguments: list[Any]) -> Any:
        """The op's result, or None if its tensors overlap others."""
        regions: list[Any] = [self._region_of(x) if isinstance(x, torch.Tensor) else x for x in arguments]
        if None in regions:
            return None
        value = op.formula(*(x.value if type(x) is _Region else x for x in regions))
        if op.is_in_place:
            regions[0].value = value
            return arguments[0]
        result = allocate_for(value, True)
        self._is_in_use(result)  # forgets the dropped results whose memory it has taken
        self._add(result, value, None)
        return result

    def _region_of(self, x: Any) -> _Region | None:
        region = self._regions.get(x.data_ptr())
        if region is not None and region.tensor() is x:
            return region
        if self._is_in_use(x):
            return None
        borrowed = borrow(x)
        return self._add(x, borrowed, borrowed)

    def _add(self, x: Any, value: Tensor, borrowed: Tensor | None) -> _Region:
        start = x.data_ptr()
        bisect.insort(self._starts, start)
        self._regions[start] = _Region(start + x.nbytes, weakref.ref(x), value, borrowed)
        return self._regions[start]

    def _is_in_use(self, x: Any) -> bool:
        start = x.data_ptr()
        position = bisect.bisect_left(self._starts, start + x.nbytes) - 1
        while position >= 0 and (region := self._regions[self._starts[position]]).end > start:
            if region.tensor() is not None:
                return True
            del self._regions[self._starts.pop(position)]
            position -= 1
        return False

    def compute(self) -> None:
        regions, self._regions, self._starts = self._regions.values(), {}, []
        changed = [(r, x) for r in regions if r.value is not r.borrowed and (x := r.tensor()) is not None]
        borrowed = {id(x): r.borrowed for r, x in changed if r.borrowed is not None}
        store([r.value for r, _ in changed], [x for _, x in changed], borrowed)


def _is_watched() -> bool:
    """Whether code other than PyTorch's could see the ops, or the memory between them."""
    has_mode = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    return bool(torch.is_grad_enabled() or has_mode or is_recording_ops())


@untraced
def _run_deferred(loop: Callable[..., None], args: Any, kwargs: dict[str, Any]) -> None:
    if _is_watched() or any(type(x) not in _PLAIN_TYPES for x in _tensors_in((*args, *kwargs.values()))):
        return loop(*args, **kwargs)
    deferral = _Deferral()
    try:
        with deferral:
            _core._call_lazily(lambda: loop(*args, **kwargs))
    finally:
        _core._call_lazily(deferral.compute)


def _fusing(loop: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(loop)
    def fused_loop(*args: Any, **kwargs: Any) -> None:
        return loop(*args, **kwargs) if torch.compiler.is_compiling() else _run_deferred(loop, args, kwargs)

    return fused_loop


def install() -> None:
    """A loop that a newer PyTorch names otherwise runs op by op, with the same results."""
    for optimizer in _OPTIMIZERS:
        module, name = sys.modules.get(f"torch.optim.{optimizer}"), f"_single_tensor_{optimizer}"
        if hasattr(module, name):
            setattr(module, name, _fusing(getattr(module, name)))
