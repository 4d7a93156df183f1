"""Checks a file that a command is asked to write."""

import os
from collections.abc import Iterable

from samebits._tooling._errors import CommandError


def check_destination(path: str, inputs: Iterable[str | None]) -> None:
    """Raise CommandError, before any work is done, unless `path` can be written without losing an input or a script."""
    if os.path.isfile(path):
        if any(name and os.path.exists(name) and os.path.samefile(path, name) for name in inputs):
            raise CommandError(f"refusing to overwrite {path!r}, which this command reads; choose another name")
        if path.endswith(".py"):
            raise CommandError(f"refusing to overwrite the script {path!r}; choose another name")
    folder = os.path.dirname(path) or "."
    if not path or os.path.isdir(path):
        raise CommandError(f"cannot write {path!r}: expected the name of a file, not of a folder")
    if not os.path.isdir(folder):
        raise CommandError(f"cannot write {path!r}: there is no folder {folder!r}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise CommandError(f"cannot write {path!r}: permission denied")
