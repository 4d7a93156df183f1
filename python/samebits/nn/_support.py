"""What the layers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar, cast

from samebits import _core, _types
from samebits.nn.parameter import Parameter

_T = TypeVar("_T")

Ints: TypeAlias = int | Sequence[int]
Device: TypeAlias = _types.device | str | int | None
DType: TypeAlias = _types.dtype | None


def new_parameter(shape: Sequence[int], device: Device, dtype: DType) -> Parameter:
    return Parameter(_core.zeros(shape, device=device, dtype=dtype))


def exactly(compute: Callable[[], _T]) -> _T:
    """Runs Python's own float arithmetic with the default rounding, whatever mode the process has set."""
    return cast(_T, _core._in_default_float_environment(compute))


def as_tuple(values: Ints, length: int) -> tuple[int, ...]:
    """A sequence as it is, or one number `length` times."""
    return tuple(values) if isinstance(values, Sequence) else (values,) * length


def refuse_unsupported(owner: str, **arguments: tuple[object, object]) -> None:
    """Takes (given, only supported value) for each of PyTorch's arguments that samebits does not implement."""
    for name, (given, supported) in arguments.items():
        if given != supported:
            raise NotImplementedError(f"{owner}: {name}={given!r} is not supported; it must be {supported!r}")
