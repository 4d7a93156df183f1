"""Hashes the values that a script takes out of PyTorch. They make the digest of a run that trains nothing."""

import functools
import hashlib
import multiprocessing
import os
import sys
import threading
from types import FrameType
from typing import Any

import torch

import samebits
from samebits._proof import journal
from samebits.torch import compat
from samebits.torch.tally._hashing import UnreadableError, hash_of

_READERS = """
    item tolist numpy __array__ __dlpack__ __float__ __int__ __bool__ __index__ __complex__ __repr__ __format__
    __reduce_ex__
"""
_TORCH, _OWN = (os.path.join(os.path.dirname(str(package.__file__)), "") for package in (torch, samebits))
_FOR_THE_SCRIPT = (f"{_TORCH}serialization.py", f"{_OWN}_functions.py")  # torch.save and samebits.digest
_LOADERS = f"{_TORCH}utils/data/"


def _is_read_by_the_script(caller: FrameType | None) -> bool:
    """PyTorch's reads for itself change with its version, and a data set's move to other processes with the workers."""
    file = caller.f_code.co_filename if caller else _OWN
    if file.startswith((_TORCH, _OWN)) and file not in _FOR_THE_SCRIPT:
        return False
    while caller is not None:
        if caller.f_code.co_filename.startswith(_LOADERS):
            return False
        caller = caller.f_back
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing())


class Reads:
    def __init__(self, to: journal.Journal) -> None:
        self._journal = to
        self._is_watching = True
        for name in _READERS.split():
            self._wrap(name)
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._count = 0
        self._in_order = hashlib.sha256()  # the main thread's
        self._sum = 0  # the other threads', whose order is not the script's choice

    def _wrap(self, name: str) -> None:
        """For good, since a tensor subclass may keep the method as a key for its `__torch_function__`."""
        read = getattr(torch.Tensor, name)
        add = compat.skip_frames(Reads._add, callees=True)

        @functools.wraps(read)
        def watched(tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = read(tensor, *args, **kwargs)
            if not torch.compiler.is_dynamo_compiling() and self._is_watching:
                add(self, tensor, sys._getframe().f_back)
            return result

        watched.__module__, watched.__qualname__ = "torch", f"Tensor.{name}"  # so that it can be pickled
        setattr(torch.Tensor, name, compat.skip_frames(watched, callees=False))

    def _add(self, tensor: Any, caller: FrameType | None) -> None:
        if not _is_read_by_the_script(caller):
            return
        try:
            found = hash_of(tensor)
        except UnreadableError:
            return
        with self._lock:
            self._count += 1
            if threading.current_thread() is threading.main_thread():
                self._in_order.update(found.encode())
            else:
                self._sum = (self._sum + int(found, 16)) % 2**256

    def stop(self) -> None:
        self._is_watching = False

    def report(self) -> None:
        """A worker of `multiprocessing` says nothing, since its share of the work is not the script's choice."""
        if self._is_watching and self._count and multiprocessing.parent_process() is None:
            found = hashlib.sha256(f"{self._in_order.hexdigest()}{self._sum:064x}".encode())
            self._journal.write("read", process=journal.process_name(), count=self._count, hash=found.hexdigest())
        self._is_watching = False
