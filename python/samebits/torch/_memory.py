"""Keeps the memory of one step's tensors for the next, which then takes no page faults."""

import ctypes
import functools
import os

from samebits import _core
from samebits.process import _native
from samebits.torch import compat

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def keep_freed_pages() -> None:
    """Tensors come from samebits' heap, where no small object pins a gap open. glibc keeps more of the rest."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "mallopt") or any(name.startswith("MALLOC_") for name in os.environ):
        return
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    allocate, release = _core._tensor_heap_functions()
    for path in _native.loaded_libraries() if _native.is_built() else []:
        # No block may be handed out before `free` knows of such blocks.
        if os.path.basename(path) == compat.ALLOCATING_LIBRARY and _native.rebind(path, {"free": release}):
            _native.rebind(path, {"posix_memalign": allocate})
