"""Runs each group's reductions one at a time, in the order of their calls. Asynchronous ones get a thread."""

import collections
import datetime
import os
import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from samebits.torch import compat
from samebits.torch.distributed import THREAD_NAME

_lock = threading.Lock()
_waiting: dict[int, collections.deque["_Job"]] = {}  # by the id of each back end that has a job under way


class _Work(dist.Work):  # type: ignore[misc]
    """What the caller holds. Its future has the tensors, or the error in a form that PyTorch's C++ sees too."""

    def __init__(self) -> None:
        super().__init__()
        self._promise = torch.futures.Future()
        self._future = self._promise.then(torch.futures.Future.value)
        self._is_done = is_done = threading.Event()
        self._future.add_done_callback(lambda _: is_done.set())
        self._error: Exception | None = None

    def finish(self, tensors: list[Any], error: Exception | None) -> None:
        """It also runs the future's callbacks."""
        self._error = error
        self._promise.set_result(tensors) if error is None else self._promise.set_exception(error)

    def wait(self, timeout: datetime.timedelta | None = None) -> bool:
        if not self._is_done.wait(timeout.total_seconds() if timeout else None):
            raise RuntimeError("Operation timed out!")  # in gloo's words
        if self._error is not None:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self._is_done.is_set()

    def result(self) -> Any:
        return self._future.value()

    def get_future(self) -> Any:
        return self._future


class _Job:
    def __init__(self, backend: Any, action: Callable[[], object], tensors: list[Any]) -> None:
        self._backend = backend  # while it is held, its id stands for the group
        self._action, self._tensors = action, tensors
        self.work = _Work()

    def run(self) -> None:
        """The next job starts before the callbacks, since one of those may begin a reduction and wait for it."""
        error = None
        try:
            with compat.without_torch_function(), compat.without_dispatch_modes(), torch.inference_mode():
                self._action()
        except Exception as raised:
            error = raised
        finally:
            self._start_next()
        self.work.finish(self._tensors, error)

    def start(self) -> None:
        try:
            threading.Thread(target=self.run, name=THREAD_NAME, daemon=False).start()
        except RuntimeError:  # Python starts no thread once it is shutting down
            self.run()

    def _start_next(self) -> None:
        with _lock:
            jobs = _waiting[id(self._backend)]
            following = jobs.popleft() if jobs else None
            if following is None:
                del _waiting[id(self._backend)]
        if following is not None:
            following.start()


def is_busy(backend: Any) -> bool:
    return id(backend) in _waiting


def submit(backend: Any, action: Callable[[], object], tensors: list[Any], *, is_async: bool) -> Any:
    """The work that a kernel returns. `tensors` are its result. Waiting for it raises what `action` raised."""
    job = _Job(backend, action, tensors)
    with _lock:
        is_first = not is_busy(backend)
        if is_first:
            _waiting[id(backend)] = collections.deque()
        else:
            _waiting[id(backend)].append(job)
    if is_first:
        job.start() if is_async else job.run()
    return compat.boxed_work(job.work)


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _waiting.clear()


os.register_at_fork(after_in_child=_forget_other_threads)
