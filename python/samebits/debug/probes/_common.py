"""What the probes of all frameworks share."""

from __future__ import annotations

import contextlib
import functools
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NoReturn, Protocol, TypeVar

from samebits import _core
from samebits._numpy import np

T = TypeVar("T")
# A file, a line and a module's path. The module's class and a library's file and line may follow.
Site = tuple[str, int, str] | tuple[str, int, str, str, str, int]
Labelled = list[tuple[str, "_core.TraceValue"]]

_PACKAGE = os.path.dirname(os.path.realpath(sys.modules["samebits"].__file__ or ""))


class Writer(_core.TraceWriter):
    """The trace that a process's probes share."""

    after_step: Callable[[], None] | None = None
    wants_ending = False  # whether the final weights' elements are to be kept
    trained: object = None  # for that, a probe puts here what would otherwise be freed before the end
    probe_failure = ""  # the first reason why the trace cannot be completed

    def end_step(
        self, state: Sequence[tuple[str, _core.TraceValue]], site: Site, facts: _core.TraceStepFacts | None = None
    ) -> None:
        super().end_step(state, site, facts)
        if self.after_step is not None:
            self.after_step()

    def stop_program(self, reason: str) -> NoReturn:
        """Raises SystemExit, which passes the program's `except Exception`. The command then gives the reason."""
        self.probe_failure = self.probe_failure or reason
        self.note(reason, (*user_site(), ""))
        raise SystemExit(2)

    @contextlib.contextmanager
    def needing(self, subject: str) -> Iterator[None]:
        """For a probe's work without which the trace would mislead: a failure stops the program."""
        try:
            yield
        except Exception as error:
            self.stop_program(f"could not record {subject}: {summary_of(error)}")


def summary_of(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


class Probe(Protocol):
    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        """Stops recording. Returns the state of the live modules, and the tensors among the script's variables."""


@functools.cache
def library_folders() -> tuple[str, ...]:
    """Where samebits, the standard library and installed packages lie. Each ends in a separator."""
    paths = sysconfig.get_paths()
    folders = {_PACKAGE, site.getusersitepackages(), *site.getsitepackages()}
    folders.update(paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    return tuple(sorted(os.path.join(os.path.realpath(folder), "") for folder in folders))


@functools.cache
def user_file(filename: str) -> str | None:
    """The absolute path for a code object's file name, or None if it is a library's."""
    if filename.startswith("<"):
        return filename if filename in ("<string>", "<stdin>") or filename.startswith("<python-input") else None
    real = os.path.realpath(filename)
    is_library = real.startswith(library_folders()) or {"site-packages", "dist-packages"} & set(real.split(os.sep))
    return None if is_library else os.path.abspath(filename)


def user_site(frame: FrameType | None = None) -> tuple[str, int]:
    """The innermost line of the user's own code, from `frame` or the caller outwards; ("", 0) if there is none."""
    frame = frame or sys._getframe(1)
    while frame is not None:
        if (file := user_file(frame.f_code.co_filename)) is not None:
            return file, frame.f_lineno or 0
        frame = frame.f_back
    return "", 0


def describe_numpy(writer: _core.TraceWriter, array: Any) -> _core.TraceValue:
    """Describes an array or a scalar of any layout. Raises ValueError for a dtype that traces lack."""
    array = np.asarray(array)
    size = array.itemsize
    if not array.dtype.isnative or any(stride % size for stride in array.strides if size):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    strides = [stride // size for stride in array.strides] if size else []
    return writer.describe(array.__array_interface__["data"][0], array.dtype.name, array.shape, strides)


def tensors_in(script_globals: Mapping[str, object], kind: type[T] | tuple[type[T], ...]) -> Iterator[tuple[str, T]]:
    """The instances of `kind` among the variables and one level into their lists, tuples and dicts, each once."""
    seen: set[int] = set()
    for name, variable in list(script_globals.items()):
        if name.startswith("__"):
            continue
        for label, value in _with_items(name, variable):
            # type(), since isinstance asks a lazy proxy for its __class__, which runs the program's code.
            if issubclass(type(value), kind) and id(value) not in seen:
                seen.add(id(value))
                yield label, value


def _with_items(name: str, variable: Any) -> Iterator[tuple[str, Any]]:
    yield name, variable
    if issubclass(type(variable), dict):
        for key, item in list(dict.items(variable)):
            yield f"{name}[{key!r}]" if isinstance(key, str | int) else f"{name}[...]", item
    elif issubclass(type(variable), list | tuple):
        for index, item in enumerate(variable):
            yield f"{name}[{index}]", item


def environment_variables(*prefixes: str) -> dict[str, str]:
    """The variables that start with one of the prefixes, without those that only steer the recording."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(prefixes) and not name.startswith("SAMEBITS_TRACE")
    }
