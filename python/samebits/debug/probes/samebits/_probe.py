"""Records samebits programs. The library sees the ops itself; this adds what only Python knows."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import platform
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from samebits import _core
from samebits._core import Tensor
from samebits.debug.probes._common import Labelled, Site, environment_variables, tensors_in, user_file
from samebits.nn import Module
from samebits.nn._container import _Numbered
from samebits.utils.data import DataLoader

_MODULE_CALL = Module.__call__.__code__
_END = object()


def _as_text(name: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()


class _Sites:
    """Reads an op's line and module off the stack, so that calling a module costs nothing extra."""

    def __init__(self) -> None:
        self._paths: tuple[Callable[[], Module | None], dict[int, str]] = (lambda: None, {})

    def __call__(self) -> Site:
        file, line, innermost, outermost = None, 0, None, None
        frame: FrameType | None = sys._getframe().f_back
        while frame is not None:
            if frame.f_code is _MODULE_CALL:
                innermost, outermost = innermost or frame, frame
            elif file is None and (file := user_file(frame.f_code.co_filename)) is not None:
                line = frame.f_lineno or 0
            frame = frame.f_back
        path = self._path(outermost.f_locals["self"], innermost.f_locals["self"]) if innermost and outermost else ""
        return _as_text(file or ""), line, _as_text(path)

    def _path(self, root: Module, module: Module) -> str:
        cached_root, paths = self._paths
        if cached_root() is not root or id(module) not in paths:
            paths = {id(each): path for path, each in _modules_below(root)}
            paths.setdefault(id(module), type(module).__name__)
            self._paths = weakref.ref(root), paths
        return paths[id(module)]


def _modules_below(root: Module) -> Iterator[tuple[str, Module]]:
    """Like named_modules, but for half-built modules too, and without running a subclass's code."""
    stack, seen = [("", root)], set()
    while stack:
        path, module = stack.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield path, module
            children = [(name, child) for name, child in vars(module).get("_modules", {}).items() if child is not None]
            stack += [(f"{path}.{name}" if path else name, child) for name, child in reversed(children)]


def _hold(prefix: str, root: Module) -> None:
    for path, module in _modules_below(root):
        for table in ("_parameters", "_buffers"):
            for name, tensor in vars(module).get(table, {}).items():
                if tensor is not None:
                    _core._trace_holding(_as_text(".".join(filter(None, (prefix, path, name)))), tensor)


def _hold_member(name: str, member: object) -> None:
    if isinstance(member, Module):
        _hold(name, member)
    elif isinstance(member, Tensor):
        _core._trace_holding(_as_text(name), member)


def _holding_stored(store: Callable[[_Numbered, str, Any], None]) -> Callable[[_Numbered, str, Any], None]:
    @functools.wraps(store)
    def holding(self: _Numbered, name: str, item: Any) -> None:
        store(self, name, item)
        _hold_member(name, self._table()[name])

    return holding


def _holding_registered(register: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(register)
    def holding(self: Module, table: str, kind: type, name: str, value: object, replace: bool = False) -> None:
        register(self, table, kind, name, value, replace)
        _hold_member(name, value)

    return holding


def _hold_restored(self: Module, state: Any) -> None:
    """Restores a copied or unpickled module as Python would, which registers nothing."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(self).update(attributes or {})
    for name, value in slots.items():
        setattr(self, name, value)
    _hold("", self)


def _tensors_within(batch: object) -> Iterator[Tensor]:
    if isinstance(batch, Tensor):
        yield batch
    elif isinstance(batch, Mapping | list | tuple):
        for item in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _tensors_within(item)


def _batches_as_data(iterate: Callable[[DataLoader], Any]) -> Callable[[DataLoader], Iterator[Any]]:
    """Hides how a batch is made, so that a trace does not depend on when, or on which thread, that happened."""

    @functools.wraps(iterate)
    def batches(self: DataLoader) -> Iterator[Any]:
        before: tuple[int, int] | None = _core._default_generator_state()
        seed = None
        with contextlib.closing(iterate(self)) as hidden:
            while (batch := _core._run_untraced(lambda: next(hidden, _END))) is not _END:
                # The order is drawn with the first batch.
                if before and before != _core._default_generator_state():
                    _core._trace_shuffle(*before)
                    seed = before[0]
                before = None
                for tensor in _tensors_within(batch):
                    _core._trace_batch(tensor, seed)
                yield batch

    return batches


def _environment() -> dict[str, str]:
    entries = {"python": platform.python_version(), **environment_variables("SAMEBITS_", "PYTHONHASHSEED")}
    return {_as_text(name): _as_text(value) for name, value in entries.items()}


class Probe:
    """What is patched while a recording lasts."""

    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()
        self._patch(Module, "_register", _holding_registered(Module._register))
        self._patch(_Numbered, "_store", _holding_stored(_Numbered._store))
        self._patch(Module, "__setstate__", _hold_restored)
        self._patch(DataLoader, "__iter__", _batches_as_data(DataLoader.__iter__))

    def _patch(self, owner: type, name: str, value: object) -> None:
        if name in vars(owner):
            self._undo.callback(setattr, owner, name, vars(owner)[name])
        else:
            self._undo.callback(delattr, owner, name)
        setattr(owner, name, value)

    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        self._undo.close()
        variables = []
        for name, tensor in tensors_in(script_globals, Tensor):
            variables.append((_as_text(name), tensor))
            if (grad := tensor.grad) is not None:
                variables.append((_as_text(f"{name}.grad"), grad))
        for name, root in tensors_in(script_globals, Module):
            for path, module in _modules_below(root):
                for key, parameter in vars(module).get("_parameters", {}).items():
                    if parameter is not None and (grad := parameter.grad) is not None:
                        variables.append((_as_text(".".join(filter(None, (name, path, key, "grad")))), grad))
        state, held = _core._stop_tracing(variables)
        return state, held


_requested: Probe | None = None


def attach(writer: _core.TraceWriter) -> Probe:
    """Records all threads' ops into `writer`, in place of what SAMEBITS_TRACE may have asked for."""
    global _requested

    def after_step() -> None:
        # The library ends steps without passing through a subclass's end_step.
        if (function := getattr(writer, "after_step", None)) is not None:
            function()

    _core._start_tracing(writer, _Sites(), _environment(), after_step)
    if _requested is not None:
        atexit.unregister(_finish_requested)
        _requested._undo.close()
        _requested = None
    return Probe()


def attach_requested() -> None:
    """Joins the recording that SAMEBITS_TRACE asks for. The library has its writer, and finishes it at exit."""
    global _requested
    for name in ("SAMEBITS_TRACE", "SAMEBITS_TRACE_STEPS", "SAMEBITS_TRACE_VALUES"):
        os.environ.pop(name, None)  # or a child process would write the same file
    _core._configure_requested_trace(_Sites(), _environment())
    _requested = Probe()
    atexit.register(_finish_requested)


def _finish_requested() -> None:
    if _requested is not None:
        _requested.finish(vars(sys.modules["__main__"]) if "__main__" in sys.modules else {})
