"""The dispatch set, snapshots of the thread state, and the ways to run work elsewhere that carry it."""

from __future__ import annotations

import contextvars
import enum
import operator
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from samebits import _core
from samebits._scope import Function, StateScope

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class DispatchLayer(enum.Flag):
    """The layers that an op can pass through. `|` makes sets of them."""

    AUTOGRAD = 1
    TRACE = 2
    PROFILER = 4


def dispatch_set() -> DispatchLayer:
    """The layers that ops pass through now: those included and not excluded, less autograd in inference mode."""
    return DispatchLayer(sum(layer.value for layer in DispatchLayer if _core._dispatches_to(layer.value)))


class _LayerScope(StateScope):
    def __init__(self, layers: DispatchLayer) -> None:
        if not isinstance(layers, DispatchLayer):
            raise TypeError(f"{type(self).__name__}: expected a DispatchLayer, got {type(layers).__name__}")
        self._layers = layers


class include_layers(_LayerScope):
    """A context manager and decorator that adds layers to the dispatch set, unless they are excluded."""

    def _enter(self) -> _core._StateChange:
        return _core._include_layers(self._layers.value)


class exclude_layers(_LayerScope):
    """A context manager and decorator that keeps layers out of the dispatch set."""

    def _enter(self) -> _core._StateChange:
        return _core._exclude_layers(self._layers.value)


class ThreadLocalState(StateScope):
    """A snapshot of the caller's modes, dispatch set, tags, op callbacks and saved-tensor hooks.

    As a context manager or decorator it installs them on any thread, and then puts that thread's own back. With
    `keep_grad_mode=False` that thread keeps its own grad mode and takes the rest.
    """

    def __init__(self, keep_grad_mode: bool = True) -> None:
        if not isinstance(keep_grad_mode, bool):
            raise TypeError(f"ThreadLocalState: expected bool as 'keep_grad_mode', got {type(keep_grad_mode).__name__}")
        self._state = _core._capture_state(keep_grad_mode)

    def _enter(self) -> _core._StateChange:
        return _core._enter_state(self._state)


def require_callable(op: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{op}: expected a function, got {type(function).__name__}")


def with_thread_state(fn: Function, keep_grad_mode: bool = True) -> Function:
    """`fn`, bound to the caller's present state. Whichever thread calls it gets its own state back afterwards."""
    require_callable("with_thread_state", fn)
    return ThreadLocalState(keep_grad_mode)(fn)


def parallel_for(begin: int, end: int, grain_size: int, fn: Callable[[int, int], object]) -> None:
    """Cuts `range(begin, end)` into pieces of `grain_size`, and calls `fn(first, last)` for each on the thread pool.

    The pieces do not depend on the number of threads, and each starts from the caller's state. They must not wait for
    each other. If some raise, the earliest one's exception is raised, and later ones may not have run.
    """
    require_callable("parallel_for", fn)
    bounds = [operator.index(bound) for bound in (begin, end, grain_size)]
    if any(bound.bit_length() > 63 for bound in bounds):
        raise ValueError(f"parallel_for: expected integers that fit in 64 bits, got {bounds}")
    # The caller runs some pieces itself, so all get its context variables, or a piece could tell where it ran.
    context = contextvars.copy_context()
    _core._parallel_for(bounds[0], bounds[1], bounds[2], lambda first, last: context.copy().run(fn, first, last))


def launch(
    fn: Callable[_Parameters, _Result], /, *args: _Parameters.args, **kwargs: _Parameters.kwargs
) -> Future[_Result]:
    """Calls `fn(*args, **kwargs)` on a new thread, under the caller's present state."""
    require_callable("launch", fn)
    state = ThreadLocalState()
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with state:
                result = fn(*args, **kwargs)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    threading.Thread(target=run, name="samebits.launch").start()
    return future
