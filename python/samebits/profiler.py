"""Tags, op callbacks, and a profiler that charges each kernel's time to the line that caused it."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from samebits import _core
from samebits._scope import StateScope
from samebits._thread_state import DispatchLayer, require_callable

__all__ = ["OpEvent", "Row", "current_tags", "op_callback", "profile", "record_function"]

_GroupBy = Literal["kernel_and_source", "kernel", "source"]


class record_function(StateScope):
    """A context manager and decorator that pushes a tag, which errors and profiles show."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function: expected str as 'name', got {type(name).__name__}")
        self.name = name

    def _enter(self) -> _core._StateChange:
        return _core._enter_tag(self.name)


def current_tags() -> tuple[str, ...]:
    """The tags in force, outermost first."""
    return tuple(_core._tags())


class OpEvent(NamedTuple):
    """An op that was recorded, or a kernel that ran. What is unknown or does not apply is an empty string."""

    kind: Literal["op", "kernel"]
    name: str
    op: str  # for a kernel, the op that it is charged to
    source: str  # "file:line"; for a derivative, the forward op's
    tags: str  # "outer > inner"
    backward_of: str  # for a derivative, the forward op
    seconds: float


class op_callback(StateScope):
    """A context manager and decorator that calls `fn(event)` for each op and kernel while `layer` is dispatched to.

    Every thread that the state is carried to calls it, perhaps at once. It must not run ops or read tensors. An
    exception cannot stop an op halfway, so the first one ends the calls and is raised when the block ends.
    """

    def __init__(self, fn: Callable[[OpEvent], object], layer: DispatchLayer = DispatchLayer.PROFILER) -> None:
        require_callable("op_callback", fn)
        if layer not in (DispatchLayer.PROFILER, DispatchLayer.TRACE):
            raise ValueError(f"op_callback: expected DispatchLayer.PROFILER or TRACE as 'layer', got {layer!r}")
        self._function, self._layer = fn, layer
        self._failures: dict[_core._StateChange, list[BaseException]] = {}  # of each open block

    def _enter(self) -> _core._StateChange:
        function = self._function
        failures: list[BaseException] = []

        def call(*fields: Any) -> None:
            try:
                if not failures:
                    function(OpEvent(*fields))
            except BaseException as error:
                failures.append(error)

        change = _core._enter_op_callback(call, self._layer.value)
        self._failures[change] = failures
        return change

    def _exit(self, change: _core._StateChange) -> None:
        change.undo()
        if failures := self._failures.pop(change, None):
            raise failures.pop(0)


class Row(NamedTuple):
    """Kernels that agree in what was grouped by. The other field is empty."""

    kernel: str
    source: str  # the line, whether it is a backward op, and the tags
    calls: int
    seconds: float


class profile(StateScope):
    """A context manager that collects the ops and kernels of its block, on every thread that the state is carried to.

    It syncs on entry and on exit, so it sees the kernels of just the work that this thread records in the block.
    Entering it again adds to what it holds.
    """

    def __init__(self) -> None:
        self._profiler = _core._Profiler()

    def _enter(self) -> _core._StateChange:
        _core.sync()
        return self._profiler.watch()

    def _exit(self, change: _core._StateChange) -> None:
        try:
            _core.sync()
        finally:
            change.undo()

    def __enter__(self) -> Self:
        super().__enter__()
        return self

    def rows(self, group_by: _GroupBy = "kernel_and_source") -> list[Row]:
        """Slowest first."""
        return [Row(*row) for row in self._profiler.rows(group_by)]

    def table(self, group_by: _GroupBy = "kernel_and_source", row_limit: int = 30) -> str:
        """The slowest `row_limit` rows, or all of them for -1, and the total."""
        if operator.index(row_limit) < -1:
            raise ValueError(f"table: expected a row_limit of at least -1, got {row_limit}")
        return self._profiler.table(group_by, sys.maxsize if row_limit == -1 else min(row_limit, sys.maxsize))

    def key_averages(self) -> _KeyAverages:
        """For PyTorch's `key_averages().table()`, which groups by kernel."""
        return _KeyAverages(self)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes every op and kernel by thread, in the JSON that Perfetto and chrome://tracing open."""
        if b"\0" in (name := os.fsencode(path)):
            raise ValueError(f"export_chrome_trace: expected a path without a null byte, got {path!r}")
        self._profiler.export_chrome_trace(name)


class _KeyAverages:
    def __init__(self, source: profile) -> None:
        self._source = source

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        orders = (None, "cpu_time_total", "self_cpu_time_total")  # all alike, since kernels do not nest
        if sort_by not in orders:
            raise ValueError(f"table: expected one of {orders} as 'sort_by', got {sort_by!r}")
        return self._source.table("kernel", row_limit)
