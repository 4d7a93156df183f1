"""Wraps functions of Keras and TensorFlow with the probe's hooks."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

from samebits.debug.probes._common import Site, Writer, summary_of, user_site

Function = Callable[..., Any]


def here() -> Site:
    return (*user_site(), "")


class Hooks:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._stopped = False
        self._thread = threading.local()

    def wrapped(self, original: Function, hook: Function) -> Function:
        """A function that calls `hook(original, ...)` until the recording stops."""

        # AutoGraph goes by __module__, which `wraps` copies, so it leaves this alone as it does the original.
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return original(*args, **kwargs) if self._stopped else hook(original, *args, **kwargs)

        # Keras makes a layer's configuration from getfullargspec, which does not follow __wrapped__.
        wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
        return wrapper

    def wrap(self, owner: object, name: str, hook: Function) -> None:
        setattr(owner, name, self.wrapped(getattr(owner, name), hook))

    def stop(self) -> None:
        self._stopped = True

    @property
    def watching(self) -> bool:
        """False in what the probe itself runs, and in Python that TensorFlow calls back, which has no fixed order."""
        is_tensorflows = isinstance(threading.current_thread(), threading._DummyThread)
        return not (self._stopped or is_tensorflows or getattr(self._thread, "is_paused", False))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self._thread.is_paused = getattr(self._thread, "is_paused", False), True
        try:
            yield
        finally:
            self._thread.is_paused = was_paused

    @contextlib.contextmanager
    def needing(self, subject: str) -> Iterator[None]:
        """For the probe's own work without which the trace would mislead: a failure stops the program."""
        with self.writer.needing(subject), self.paused():
            yield

    @contextlib.contextmanager
    def shielded(self, subject: str) -> Iterator[None]:
        """For the probe's work on one value or op: a failure becomes a note that `subject` could not be recorded."""
        try:
            with self.paused():
                yield
        except Exception as error:
            self.note(f"could not record {subject}: {summary_of(error)}")

    def note(self, text: str) -> None:
        self.writer.note(text, here())
