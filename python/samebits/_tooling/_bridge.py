"""Pins this process and puts its PyTorch on samebits' kernels, for `samebits run` and for the debugger's `--run`."""

import importlib
import importlib.util
import os
import sys

from samebits import _core, process
from samebits._tooling._errors import CommandError
from samebits.process import streams
from samebits.process.imports import after_import
from samebits.torch import _children


def start_bridge(allow: list[str], seed: int = 0) -> None:
    """Pin the process now, and enable the bridge when the script imports PyTorch, so that it can set variables first.

    It may start the command again from its first line, so call it before doing anything that must not happen twice.
    """
    if not 0 <= seed < 2**64:
        raise CommandError(f"--seed must be from 0 to 2**64 - 1, got {seed}")
    if importlib.util.find_spec("torch") is None:
        raise CommandError("PyTorch is not installed in this environment")
    if _is_our_own_program():
        process.restart(seed)
    process.pin(seed)
    streams.export_run_seed(seed)
    if rank := _core._launched_rank():
        process.pin(streams.seed_of_rank(seed, rank))
    _children.export_to_children([])
    if not allow:
        after_import("torch", lambda: _activate([]))
        return
    try:  # the names can only be checked against PyTorch itself
        _activate(allow)
    except ValueError as error:
        raise CommandError(f"--allow: {error}") from None


def _activate(allow: list[str]) -> None:
    importlib.import_module("torch")  # first, since in a child of another run that itself enables the bridge
    importlib.import_module("samebits.torch._activation").activate(allow, streams.seed())


def _is_our_own_program() -> bool:
    """False if another program called the command as a function. Starting that again would repeat its work."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    return spec.name.startswith("samebits.") if spec else os.path.basename(sys.argv[0]) == "samebits"
