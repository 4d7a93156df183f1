"""What the parts of the probe share: whether to record, and a safe way to do it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from samebits.debug.probes._common import Writer, summary_of, user_site
from samebits.debug.probes.torch._dispatch_hook import enable_hook
from samebits.debug.probes.torch._locations import Locator
from samebits.debug.probes.torch._modules import Modules
from samebits.debug.probes.torch._patches import skip_dynamo, skip_dynamo_recursively
from samebits.debug.probes.torch._values import Values
from samebits.torch._gradient_order import creation_number

T = TypeVar("T")


class _ThreadState(threading.local):
    hidden = 0  # how many calls are under way whose ops are not recorded
    is_loading = False  # within a DataLoader
    # The sequence number of an autograd node whose ops are not recorded. It is kept apart from `hidden`, because no
    # hook runs when a node raises, so the count would never go down again.
    hidden_node: int | None = None


class Session:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.is_active = True  # false after the end, and in a forked child
        self.is_detailed = False
        self.thread = _ThreadState()
        self.modules = Modules()
        self.locator = Locator(self.modules)
        self.values = Values(writer)
        self._lock = threading.RLock()

    @skip_dynamo_recursively
    def hide(self) -> None:
        self.thread.hidden += 1
        enable_hook(False)

    @skip_dynamo_recursively
    def show(self) -> None:
        """Undoes `hide`. It also turns this thread's hook on if op recording began in the meantime."""
        self.thread.hidden -= 1
        if self.is_detailed and not self.is_hidden():
            enable_hook(True)

    @skip_dynamo_recursively
    def is_hidden(self, own_calls: int = 0) -> bool:
        """Whether the thread is in a region or a kernel, leaving aside that many calls of `run_internal`."""
        thread = self.thread
        if thread.hidden > own_calls:
            return True
        node = None if thread.hidden_node is None else torch._C._current_autograd_node()
        return node is not None and creation_number(node) == thread.hidden_node

    @skip_dynamo
    def unrecorded(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Runs the program's own code without recording its ops."""
        self.hide()
        try:
            return function(*args, **kwargs)
        finally:
            self.show()

    @skip_dynamo_recursively
    def run_internal(self, work: Callable[..., T], /, *args: Any) -> T | None:
        """Runs the probe's own code, unseen by the dispatch hook and by the program's tensor subclasses and modes."""
        if not self.is_active:
            return None
        with torch._C.DisableTorchFunction():
            return self.unrecorded(self.attempt, work, *args)

    def attempt(self, work: Callable[..., T], /, *args: Any) -> T | None:
        """Runs the probe's own code under the lock. If that fails, the program goes on and the trace has a note."""
        with self._lock:
            try:
                return work(*args)
            except Exception as error:
                self.values.invalidate()
                self.note(f"something here could not be recorded ({summary_of(error)})")
                return None

    def note(self, text: str) -> None:
        self.writer.note(text, (*user_site(), ""))
