"""The things that ran which samebits cannot vouch for, in this process and in its children.

The processes of a run share one file in memory, which the first owns. So a run that is killed leaves nothing behind.
"""

import contextlib
import json
import os
import sys
from types import FrameType

from samebits.process import environment

_VARIABLE = "SAMEBITS_UNVOUCHED"
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep

_noted: dict[str, str] = {}
_address = ""  # the shared file's path, a space, and its unique name


def note(what: str, where: str | None = None) -> None:
    """Record that `what` ran. Its first call's file and line are kept, or `where` in their place."""
    if what in _noted:
        return
    _noted[what] = where = _users_line() if where is None else where
    if not _address:
        return
    try:
        with open(_path(), "a", encoding="utf-8") as file:
            file.write(json.dumps([what, where]) + "\n")
    except OSError:  # the process that would have reported it is gone
        print(f"samebits: cannot vouch for {what}{where and f' ({where})'}", file=sys.stderr)


def found() -> dict[str, str]:
    """What any process of the run has noted so far, in order, with its first call as `file:line`, or "" if none."""
    everything: dict[str, str] = {}
    with contextlib.suppress(OSError), open(_path(), encoding="utf-8") as file:
        for line in file:
            if line.endswith("\n"):
                everything.setdefault(*json.loads(line))
    return everything | {what: where for what, where in _noted.items() if what not in everything}


def share() -> None:
    """Collect what children note from now on, unless this process reports to a parent."""
    global _address
    if _address:
        return
    name = f"samebits-{os.urandom(8).hex()}"
    descriptor = os.memfd_create(name) if hasattr(os, "memfd_create") else _create_through_libc(name)
    _address = f"/proc/{os.getpid()}/fd/{descriptor} {name}"
    environment.export(_VARIABLE, _address)


def join() -> None:
    """Report to the run that started this process."""
    global _address
    if address := os.environ.get(_VARIABLE):
        _address = address
        environment.export(_VARIABLE, address)


def _create_through_libc(name: str) -> int:
    """A Python that was built against an old C library lacks `os.memfd_create`."""
    import ctypes

    close_on_exec = 1
    return int(ctypes.CDLL(None).memfd_create(name.encode(), close_on_exec))


def _path() -> str:
    """Raises OSError if the owner is gone. The name is checked because another process may have its number by now."""
    path, _, name = _address.partition(" ")
    if name not in os.readlink(path):
        raise FileNotFoundError(path)
    return path


def _users_line() -> str:
    """The innermost line outside installed packages, or else the innermost outside samebits and Python's library."""
    installed = ""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        path = frame.f_code.co_filename
        if not path.startswith((_OWN, "<frozen", "<eval_with_key", "<__array_function__")):
            if "site-packages" in path or "dist-packages" in path:
                installed = installed or f"{path}:{frame.f_lineno}"
            elif not path.startswith(_STANDARD):
                return f"{path}:{frame.f_lineno}"
        frame = frame.f_back
    return installed
