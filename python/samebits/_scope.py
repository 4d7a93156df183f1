"""The base of the context managers and decorators that change the thread state.

The state lives in a ContextVar, so each thread and each asyncio task has its own.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from samebits import _core

Function = TypeVar("Function", bound=Callable[..., Any])
_Block = tuple["StateScope", _core._StateChange]

# The open `with` blocks, outermost first. Keeping them here lets threads and tasks share one manager.
_open_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("samebits.open_blocks", default=())


class StateScope:
    """A re-entrant context manager, and a decorator of functions, generators, coroutines and async generators.

    A subclass defines `_enter`. Leaving restores what that changed and nothing else.
    """

    def _enter(self) -> _core._StateChange:
        raise NotImplementedError

    def _exit(self, change: _core._StateChange) -> None:
        change.undo()

    def __enter__(self) -> Any:
        change = self._enter()
        _open_blocks.set((*_open_blocks.get(), (self, change)))

    def __exit__(self, *exception: object) -> None:
        # Suspended generators can close blocks out of order, or in another context, which never entered them.
        blocks = _open_blocks.get()
        for position in reversed(range(len(blocks))):
            scope, change = blocks[position]
            if scope is self:
                _open_blocks.set(blocks[:position] + blocks[position + 1 :])
                self._exit(change)
                return

    def __call__(self, function: Function) -> Function:
        if inspect.isclass(function) or not callable(function):
            raise TypeError(
                f"{type(self).__name__} can decorate a function, a generator or a coroutine, got {function!r}"
            )
        return cast(Function, functools.wraps(function)(_wrap(function, self)))


class _Resumable:
    """The blocks that are open in a generator or coroutine. They hold while it runs, over its resumer's state."""

    def __init__(self) -> None:
        self._blocks: tuple[_Block, ...] = ()

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        for _, change in self._blocks:
            change.resume()
        outer = _open_blocks.set(self._blocks)
        try:
            yield
        finally:
            self._blocks = _open_blocks.get()
            _open_blocks.reset(outer)
            for _, change in reversed(self._blocks):
                change.suspend()

    @contextlib.contextmanager
    def inside(self, scope: StateScope) -> Iterator[None]:
        with self._running():
            scope.__enter__()
        try:
            yield
        finally:
            with self._running():
                scope.__exit__(None, None, None)

    def drive(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Does what `yield from steps` does."""
        resume: Callable[[Any], Any] = steps.send
        value: Any = None
        while True:
            with self._running():
                try:
                    item = resume(value)
                except StopIteration as stop:
                    return stop.value
            try:
                resume, value = steps.send, (yield item)
            except GeneratorExit:
                with self._running():
                    steps.close()
                raise
            except BaseException as error:
                resume, value = steps.throw, error

    @types.coroutine
    def wait(self, awaitable: Any) -> Generator[Any, Any, Any]:
        return (yield from self.drive(awaitable.__await__()))


def _wrap(function: Callable[..., Any], scope: StateScope) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        body = _Resumable()
        with body.inside(scope):
            return (yield from body.drive(function(*args, **kwargs)))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        body = _Resumable()
        with body.inside(scope):
            return await body.wait(function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        body, steps = _Resumable(), function(*args, **kwargs)
        with body.inside(scope):
            step = _first_step(steps)
            while True:
                try:
                    item = await body.wait(step)
                except StopAsyncIteration:
                    return
                try:
                    step = steps.asend((yield item))
                except GeneratorExit:
                    await body.wait(steps.aclose())
                    raise
                except BaseException as error:
                    step = steps.athrow(error)

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.iscoroutinefunction(function):
        return coroutine
    return generator if inspect.isgeneratorfunction(function) else plain


def _first_step(steps: AsyncGenerator[Any, Any]) -> Any:
    """Starts `steps` unknown to the event loop, which would otherwise close it at shutdown, outside its scope."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return steps.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
