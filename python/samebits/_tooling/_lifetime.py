"""Has the kernel end a process when its parent ends, since a parent that gets SIGKILL can stop no child itself."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
from collections.abc import Iterator
from typing import Any

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None, use_errno=True).prctl  # looked up here, as that takes a lock which a fork may have copied


def end_with_parent(parent: int) -> None:
    """This process is killed when the thread of `parent` that started it ends, also after an `exec`."""
    if _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
        raise OSError(ctypes.get_errno(), "prctl(PR_SET_PDEATHSIG) failed")
    if os.getppid() != parent:  # it has ended already
        os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def sessions_ending_with_this_process() -> Iterator[None]:
    """Ties each child that `subprocess` starts in a session of its own, which is how PyTorch's launcher starts ranks.

    That launcher has no option for it, and a program in between would count as a child process of the run.
    """
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_tied(*args: Any, **options: Any) -> None:
        if options.get("start_new_session"):
            options.setdefault("preexec_fn", functools.partial(end_with_parent, os.getpid()))
        start(*args, **options)

    subprocess.Popen.__init__ = start_tied  # type: ignore[method-assign]
    try:
        yield
    finally:
        subprocess.Popen.__init__ = start  # type: ignore[method-assign]
