"""The small value types of the API. The compiled module imports this on first use."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias, overload

from samebits import _core
from samebits._scope import StateScope

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from samebits._core import Tensor

Number: TypeAlias = "int | float | complex | np.integer[Any] | np.inexact[Any] | np.bool_"
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Array: TypeAlias = "npt.NDArray[Any]"
Tensors: TypeAlias = "Tensor | Iterable[Tensor]"
Gradients: TypeAlias = "Tensor | Iterable[Tensor | None] | None"


class OutOfMemoryError(RuntimeError, MemoryError):
    """A value, or the work to compute it, does not fit in memory."""

    __module__ = "samebits"


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __module__ = "samebits"
    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | Size:
        if isinstance(key, slice):
            return Size(tuple.__getitem__(self, key))
        return tuple.__getitem__(self, key)

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[Any, ...]) -> Size:
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"samebits.Size({list(self)})"


class ValuesAndIndices(NamedTuple):
    """The result of max, min, sort and topk."""

    values: Tensor
    indices: Tensor


@dataclass(frozen=True)
class Node:
    """The op that autograd recorded for a tensor, as `grad_fn` shows it."""

    _op: str

    def name(self) -> str:
        return "".join(word[:1].upper() + word[1:] for word in self._op.split("_")) + "Backward"

    def __repr__(self) -> str:
        return f"<{self.name()}>"


@dataclass(frozen=True, init=False)
class device:
    """Where a tensor lives: "cpu", "cuda" or "cuda:N". In a `with` block it is the default device.

    "cuda" stands for the current GPU. As in PyTorch it does not equal "cuda:0", and a tensor's GPU has an index.
    """

    __module__ = "samebits"

    type: str = "cpu"
    index: int | None = None

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        if not isinstance(type, str | int | device) or isinstance(type, builtins.bool):
            raise TypeError(f"device: expected a string, got {builtins.type(type).__name__}")
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        if index is not None:
            name = f"{name}:{index}"
        is_cuda, found = _core._parse_device(name)
        object.__setattr__(self, "type", "cuda" if is_cuda else "cpu")
        object.__setattr__(self, "index", found if found >= 0 else None)

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}'" + (")" if self.index is None else f", index={self.index})")

    def __enter__(self) -> device:
        _scope_of(str(self)).__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        _scope_of(str(self)).__exit__(*exception)


class _DefaultDevice(StateScope):
    def __init__(self, name: str) -> None:
        self._name = name

    def _enter(self) -> _core._StateChange:
        return _core._enter_default_device(self._name)


# A block is left through the object that entered it.
_scope_of = functools.cache(_DefaultDevice)


@dataclass(frozen=True, eq=False, repr=False)
class dtype:
    """An element type. There is one object for each."""

    __module__ = "samebits"

    _name: str
    itemsize: int
    is_signed: builtins.bool = True
    is_floating_point: builtins.bool = False
    is_complex: builtins.bool = False

    def __repr__(self) -> str:
        return f"samebits.{self._name}"

    def __reduce__(self) -> str:
        return self._name


bool = dtype("bool", 1, is_signed=False)
uint8 = dtype("uint8", 1, is_signed=False)
int8 = dtype("int8", 1)
int16 = dtype("int16", 2)
int32 = dtype("int32", 4)
int64 = dtype("int64", 8)
float16 = dtype("float16", 2, is_floating_point=True)
bfloat16 = dtype("bfloat16", 2, is_floating_point=True)
float32 = dtype("float32", 4, is_floating_point=True)
float64 = dtype("float64", 8, is_floating_point=True)
float8_e4m3fn = dtype("float8_e4m3fn", 1, is_floating_point=True)
float8_e4m3fnuz = dtype("float8_e4m3fnuz", 1, is_floating_point=True)
float8_e5m2 = dtype("float8_e5m2", 1, is_floating_point=True)
float8_e5m2fnuz = dtype("float8_e5m2fnuz", 1, is_floating_point=True)
float8_e8m0fnu = dtype("float8_e8m0fnu", 1, is_signed=False, is_floating_point=True)
complex64 = dtype("complex64", 8, is_complex=True)
complex128 = dtype("complex128", 16, is_complex=True)

# Epsilon, the smallest normal number, the largest finite one, and the decimal resolution.
_FLOAT_LIMITS = {
    float16: (0.0009765625, 6.103515625e-05, 65504.0, 1e-3),
    bfloat16: (0.0078125, 1.1754943508222875e-38, 3.3895313892515355e38, 1e-2),
    float32: (1.1920928955078125e-07, 1.1754943508222875e-38, 3.4028234663852886e38, 1e-6),
    float64: (2.220446049250313e-16, 2.2250738585072014e-308, 1.7976931348623157e308, 1e-15),
    float8_e4m3fn: (0.125, 2.0**-6, 448.0, 1.0),
    float8_e4m3fnuz: (0.125, 2.0**-7, 240.0, 1.0),
    float8_e5m2: (0.25, 2.0**-14, 57344.0, 1.0),
    float8_e5m2fnuz: (0.125, 2.0**-15, 57344.0, 1.0),
    float8_e8m0fnu: (1.0, 2.0**-127, 2.0**127, 1.0),
}
_INTEGER_LIMITS = {uint8: (0, 255)} | {
    signed: (-(1 << 8 * signed.itemsize - 1), (1 << 8 * signed.itemsize - 1) - 1)
    for signed in (int8, int16, int32, int64)
}


class finfo:
    """The limits of a floating-point dtype."""

    __module__ = "samebits"

    def __init__(self, type: dtype = float32) -> None:
        type = {complex64: float32, complex128: float64}.get(type, type)
        if type not in _FLOAT_LIMITS:
            raise TypeError(f"finfo: expected a floating-point dtype, got {type!r}")
        self.dtype = type._name
        self.bits = 8 * type.itemsize
        self.eps, self.tiny, self.max, self.resolution = _FLOAT_LIMITS[type]
        self.smallest_normal = self.tiny
        self.min = -self.max if type.is_signed else self.tiny

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, eps={self.eps:g}, tiny={self.tiny:g}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    __module__ = "samebits"

    def __init__(self, type: dtype) -> None:
        if type not in _INTEGER_LIMITS:
            raise TypeError(f"iinfo: expected an integer dtype, got {type!r}")
        self.dtype = type._name
        self.bits = 8 * type.itemsize
        self.min, self.max = _INTEGER_LIMITS[type]

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
