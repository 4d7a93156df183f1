"""What `samebits run` pins outside PyTorch's kernels. docs/guides/process.md lists it.

Every Python child imports this package as it starts, without the rest of samebits. So it imports only the standard
library, and waits for the script to import each library that it changes.
"""

import os
import sys

from samebits.process import (
    _children,
    _data_loader,
    _generators,
    _instruction_set,
    _libraries,
    _listings,
    _native,
    _numpy,
    _startup,
    streams,
    unvouched,
)

__all__ = ["inherit", "pin", "restart"]

_RESTARTED = "SAMEBITS_RESTARTED"

_is_pinned = False


def restart(seed: int) -> None:
    """Run this process's command line again if that is needed to pin what only the start of a process can choose."""
    has_restarted = os.environ.pop(_RESTARTED, "") == str(os.getpid())  # and yet something may have dropped a variable
    if _startup.export(seed, is_new_run=True) and not has_restarted:
        os.environ[_RESTARTED] = str(os.getpid())
        sys.stdout.flush()
        sys.stderr.flush()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def pin(seed: int | None) -> None:
    """Pin what can be pinned from inside, here and in children, and note the rest in `unvouched`.

    With no `seed` the generators are left as they are. It may be called again, with another seed.
    """
    global _is_pinned
    if not _is_pinned:
        _is_pinned = True
        unvouched.share()
        _startup.export(seed or 0)
        _startup.note_what_came_too_late()
        _children.install()
        _listings.install()
        _instruction_set.install()
        _data_loader.install()
        if _native.is_built():
            _libraries.install()
            _numpy.install()
        else:
            unvouched.note(f"the C math library and NumPy, since {_native.ARRAYS} was not built", "")
        if seed is None:
            unvouched.note("generators that the script does not seed, since `enable` was given no seed", "")
    if seed is not None:
        _generators.seed_all(seed)


def inherit() -> None:
    """Pin this process as its parent is pinned, with the stream that the parent gave it."""
    unvouched.join()
    if (run_seed := streams.run_seed()) is not None:
        streams.export_run_seed(run_seed)
    pin(streams.inherited_seed())
