"""What the parts of the probe share: whether to record, and a safe way to do it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from samebits._recording import Writer, summary_of, user_site
from samebits.torch._probe._modules import Modules
from samebits.torch._probe._patches import uncompiled, wholly_uncompiled
from samebits.torch._probe._places import Places
from samebits.torch._probe._tap import switch_tap
from samebits.torch._probe._values import Values

T = TypeVar("T")


class _ThreadState(threading.local):
    hidden = 0  # how many calls are under way whose ops are not recorded
    is_loading = False  # within a DataLoader
    # The number of the autograd node whose ops are not recorded. It is not counted, as nothing says when a node fails.
    hidden_node: int | None = None


class Session:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.is_active = True  # false after the end, and in a forked child
        self.is_detailed = False
        self.thread = _ThreadState()
        self.modules = Modules()
        self.places = Places(self.modules)
        self.values = Values(writer)
        self._lock = threading.RLock()

    @wholly_uncompiled
    def hide(self) -> None:
        self.thread.hidden += 1
        switch_tap(False)

    @wholly_uncompiled
    def show(self) -> None:
        """Undoes `hide`. This is also how a thread learns that detail has begun or ended."""
        self.thread.hidden -= 1
        if self.is_detailed and not self.is_hidden():
            switch_tap(True)

    @wholly_uncompiled
    def is_hidden(self, own_calls: int = 0) -> bool:
        """Whether the thread is in a region or a kernel, leaving aside that many calls of `privately`."""
        thread = self.thread
        if thread.hidden > own_calls:
            return True
        node = None if thread.hidden_node is None else torch._C._current_autograd_node()
        return node is not None and node._sequence_nr() == thread.hidden_node

    @uncompiled
    def unrecorded(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Runs the program's own code without recording its ops."""
        self.hide()
        try:
            return function(*args, **kwargs)
        finally:
            self.show()

    @wholly_uncompiled
    def privately(self, work: Callable[..., T], /, *args: Any) -> T | None:
        """Runs the probe's own code where neither the tap nor the program's tensor subclasses and modes notice."""
        if not self.is_active:
            return None
        with torch._C.DisableTorchFunction():
            return self.unrecorded(self.attempt, work, *args)

    def attempt(self, work: Callable[..., T], /, *args: Any) -> T | None:
        """Runs the probe's own code alone. If that fails, the program goes on and the trace has a note."""
        with self._lock:
            try:
                return work(*args)
            except Exception as error:
                self.values.distrust()
                self.note(f"something here could not be recorded ({summary_of(error)})")
                return None

    def note(self, text: str) -> None:
        self.writer.note(text, (*user_site(), ""))
