"""Autograd's modes."""

from __future__ import annotations

from typing import Any, Self, overload

from samebits import _core
from samebits._scope import Function, StateScope


def _checked(scope: StateScope, mode: object, name: str = "mode") -> bool:
    if not isinstance(mode, bool):
        raise TypeError(f"{type(scope).__name__}: expected bool as '{name}', got {type(mode).__name__}")
    return mode


class _FixedGradMode(StateScope):
    """A mode that takes no argument, so it can also decorate without parentheses."""

    _mode: bool

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: Function) -> Function: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)

    def _enter(self) -> _core._StateChange:
        return _core._enter_grad_mode(self._mode)


class no_grad(_FixedGradMode):
    """A context manager and decorator under which autograd records nothing. Forward mode stays as it is."""

    _mode = False


class enable_grad(_FixedGradMode):
    """A context manager and decorator that undoes an enclosing `no_grad`."""

    _mode = True


class _Switch(StateScope):
    """A mode that is set at once, unless it goes on to serve as a context manager or decorator."""

    def __init__(self, mode: bool) -> None:
        self.mode = _checked(self, mode)
        self._made_by_call: _core._StateChange | None = self._enter()

    def _undo_call(self) -> None:
        change, self._made_by_call = self._made_by_call, None
        if change is not None:
            change.undo()

    def __enter__(self) -> None:
        self._undo_call()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._undo_call()
        return super().__call__(function)


class set_grad_enabled(_Switch):
    """Sets grad mode at once. As a context manager or decorator it sets it only for that block or function."""

    def _enter(self) -> _core._StateChange:
        return _core._enter_grad_mode(self.mode)


class set_forward_grad_enabled(_Switch):
    """Like `set_grad_enabled`, for whether ops give their results tangents."""

    def _enter(self) -> _core._StateChange:
        return _core._enter_forward_grad_mode(self.mode)


class inference_mode(StateScope):
    """A context manager and decorator that turns both grad modes off, and under which new tensors are inference
    tensors. With `mode=False` it leaves inference mode and turns both grad modes on.
    """

    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    @overload
    def __new__(cls, mode: Function) -> Function: ...  # type: ignore[misc]
    def __new__(cls, mode: Any = True) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __init__(self, mode: bool = True) -> None:
        self.mode = _checked(self, mode)

    def _enter(self) -> _core._StateChange:
        return _core._enter_inference_mode(self.mode)
