"""Runs compiled graphs on PyTorch's own threads, in a process where PyTorch's kernels run between them.

OpenMP's workers spin for milliseconds after each of those kernels, so a second pool would find its cores taken.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import torch

from samebits import _core
from samebits.torch import _activation, compat


def _find_launcher() -> int | None:
    """The entry to the OpenMP runtime that PyTorch was linked with. LLVM's and Intel's have GNU's too."""
    launch = getattr(ctypes.CDLL(compat.EXTENSION_PATH), "GOMP_parallel", None)
    return None if launch is None else ctypes.cast(launch, ctypes.c_void_p).value


_launcher = _find_launcher()


def _forget_launcher() -> None:
    """GNU's OpenMP waits for ever for the threads that a fork left behind."""
    global _launcher
    _launcher = None


os.register_at_fork(after_in_child=_forget_launcher)


def call_lazily(function: Callable[..., Any], *arguments: Any) -> Any:
    """As `_core._call_lazily`, on as many threads as PyTorch has unless `SAMEBITS_THREADS` says otherwise."""
    if _launcher is None or _activation.is_active or "SAMEBITS_THREADS" in os.environ:
        return _core._call_lazily(function, *arguments)
    return _core._call_on_lent_threads(_launcher, torch.get_num_threads(), function, *arguments)
