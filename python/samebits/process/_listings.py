"""Sorts directory listings, whose order is otherwise the file system's. `glob`, `pathlib` and `os.walk` follow."""

import functools
import os
import sys
from collections.abc import Iterator
from typing import Any, Self

_listdir, _scandir = os.listdir, os.scandir


class _SortedEntries:
    """What `os.scandir` returns: an iterator that is also a context manager."""

    def __init__(self, entries: list[os.DirEntry[Any]]) -> None:
        self._entries: Iterator[os.DirEntry[Any]] = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> os.DirEntry[Any]:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


@functools.wraps(_listdir, assigned=["__doc__"])
def listdir(path: Any = None) -> list[Any]:
    return sorted(_listdir(path))


@functools.wraps(_scandir, assigned=["__doc__"])
def scandir(path: Any = None) -> _SortedEntries:
    with _scandir(path) as entries:
        return _SortedEntries(sorted(entries, key=lambda entry: entry.name))


def install() -> None:
    vars(os).update(listdir=listdir, scandir=scandir)
    listdir.__module__ = scandir.__module__ = "os"  # for `pickle`
    os.supports_fd.update([listdir, scandir])
    globber: Any = getattr(sys.modules.get("glob"), "_StringGlobber", None)
    if getattr(globber, "scandir", None) is _scandir:  # Python 3.13 took it when `glob` was imported
        globber.scandir = staticmethod(scandir)
