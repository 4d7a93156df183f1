"""Grad mode. It lives in a ContextVar, so each thread and each asyncio task has its own."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, Self, TypeVar, cast, overload

from samebits import _core

Function = TypeVar("Function", bound=Callable[..., Any])

# The open `with` blocks and the mode before each. Keeping them here lets threads and tasks share one manager.
_open_blocks: ContextVar[tuple[tuple[object, bool], ...]] = ContextVar("samebits.open_blocks", default=())


def _resume_in_mode(steps: Generator[Any, Any, Any], mode: bool) -> Generator[Any, Any, Any]:
    """Runs `steps` in a mode of its own, which starts as `mode`. Between steps the caller's mode holds."""

    def step(resume: Callable[..., Any], *value: Any) -> Any:
        nonlocal mode
        outer = _core.is_grad_enabled()
        _core.set_grad_enabled(mode)
        try:
            return resume(*value)
        finally:
            mode = _core.is_grad_enabled()
            _core.set_grad_enabled(outer)

    try:
        item = step(steps.send, None)
        while True:
            try:
                reply = yield item
            except GeneratorExit:
                step(steps.close)
                raise
            except BaseException as error:
                item = step(steps.throw, error)
            else:
                item = step(steps.send, reply)
    except StopIteration as stop:
        return stop.value


def _decorate(function: Callable[..., Any], mode: bool) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with _GradMode(mode):
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from _resume_in_mode(function(*args, **kwargs), mode))

    @types.coroutine
    def in_mode(awaitable: Any) -> Generator[Any, Any, Any]:
        return (yield from _resume_in_mode(awaitable.__await__(), mode))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await in_mode(function(*args, **kwargs))

    if inspect.isclass(function) or inspect.isasyncgenfunction(function) or not callable(function):
        raise TypeError(f"grad mode can decorate a function, a generator or a coroutine, got {function!r}")
    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(coroutine)
    return functools.wraps(function)(generator if inspect.isgeneratorfunction(function) else plain)


class _GradMode:
    def __init__(self, mode: bool) -> None:
        self.mode = mode

    def __enter__(self) -> None:
        _open_blocks.set((*_open_blocks.get(), (self, _core.is_grad_enabled())))
        _core.set_grad_enabled(self.mode)

    def __exit__(self, *exception: object) -> None:
        # Suspended generators can close blocks out of order, or in another context, which never entered them.
        blocks = _open_blocks.get()
        for position in reversed(range(len(blocks))):
            manager, previous = blocks[position]
            if manager is self:
                _open_blocks.set(blocks[:position] + blocks[position + 1 :])
                _core.set_grad_enabled(previous)
                return

    def __call__(self, function: Function) -> Function:
        return cast(Function, _decorate(function, self.mode))


class _FixedGradMode(_GradMode):
    """A mode that takes no argument, so it can also decorate without parentheses."""

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: Function) -> Function: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)

    def __init__(self) -> None:
        pass


class no_grad(_FixedGradMode):
    """A context manager and decorator under which autograd records nothing."""

    mode = False


class enable_grad(_FixedGradMode):
    """A context manager and decorator that undoes an enclosing `no_grad`."""

    mode = True


class set_grad_enabled(_GradMode):
    """Sets grad mode at once. As a context manager or decorator it sets it only for that block or function."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        self._mode_before: bool | None = _core.is_grad_enabled()
        _core.set_grad_enabled(mode)

    def _undo_call(self) -> None:
        if self._mode_before is not None:
            _core.set_grad_enabled(self._mode_before)
            self._mode_before = None

    def __enter__(self) -> None:
        self._undo_call()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._undo_call()
        return super().__call__(function)
