"""The loader's background thread."""

from __future__ import annotations

import collections
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from samebits import _core

_Task = tuple[Future[Any], _core._State, Callable[[], Any]]


class Prefetcher:
    """One thread that makes batches in order, each under the state of the caller that asked for it."""

    def __init__(self) -> None:
        self._results: collections.deque[Future[Any]] = collections.deque()
        self._state = _core._capture_state(True)
        self._tasks: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        # A daemon, or an unfinished loop that is still referred to would keep the program from ending.
        self._thread = threading.Thread(target=_serve, args=(self._tasks,), name="samebits.prefetch", daemon=True)
        self._thread.start()
        self._stop = weakref.finalize(self, _stop, self._thread, self._tasks, self._results)  # at exit, at the latest

    def __len__(self) -> int:
        """Batches asked for and not yet taken."""
        return len(self._results)

    def request(self, fetch: Callable[[], Any]) -> None:
        self._state = _core._capture_state(True)
        self._results.append(Future())
        self._tasks.put((self._results[-1], self._state, fetch))

    def take(self) -> Any:
        """The oldest batch, or its exception."""
        if not self._thread.is_alive():
            raise RuntimeError("DataLoader: the prefetch thread is gone; a loop cannot go on after a fork or at exit")
        return self._results.popleft().result()

    def drop_stale(self) -> None:
        """Drops the batches if the caller's modes have changed since it asked for them."""
        if not _core._makes_same_batches(self._state):
            _cancel(self._results)

    def close(self) -> None:
        """Waits for the batch being made, and drops the others."""
        self._stop()


def _serve(tasks: queue.SimpleQueue[_Task | None]) -> None:
    while (task := tasks.get()) is not None:
        result, state, fetch = task
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(_core._fetch_ahead(state, fetch))
            except BaseException as error:
                result.set_exception(error)
        del task, result, state, fetch  # an idle thread keeps nothing alive


def _cancel(results: collections.deque[Future[Any]]) -> None:
    while results:
        results.pop().cancel()


def _stop(
    thread: threading.Thread, tasks: queue.SimpleQueue[_Task | None], results: collections.deque[Future[Any]]
) -> None:
    _cancel(results)
    tasks.put(None)
    if thread is not threading.current_thread():  # where the garbage collector may end an abandoned loop
        thread.join()
