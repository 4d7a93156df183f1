"""Reads the SAMEBITS_* variables when the package is imported."""

import importlib
import sys
from pathlib import Path

from samebits import _core


def _is_the_command() -> bool:
    """The command imports the package before any of its own code runs, and so cannot catch what the import raises."""
    program = next(iter(sys.argv), "")
    if program == "-m":  # Python is still looking for the module, whose name came just before the arguments
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "samebits"
    return Path(program).name == "samebits"


def read_variables() -> None:
    """A bad value fails the import, or ends the command with a message."""
    try:
        _core.get_mode()
        if _core._is_trace_requested():
            importlib.import_module("samebits.debug.probes.samebits._probe").attach_requested()
    except ValueError as error:
        if not _is_the_command():
            raise
        print(f"samebits: {error}", file=sys.stderr)
        raise SystemExit(2) from None
