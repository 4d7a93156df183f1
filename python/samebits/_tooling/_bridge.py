"""Puts a script's PyTorch on samebits' kernels, for `samebits run` and for the debugger's `--run`."""

import importlib.util

import samebits.torch
from samebits._tooling._errors import CommandError
from samebits.torch import _children
from samebits.torch._site.sitecustomize import after_import


def start_bridge(allow: list[str]) -> None:
    """Enable the bridge when the script imports PyTorch, which leaves it free to set variables first."""
    if importlib.util.find_spec("torch") is None:
        raise CommandError("PyTorch is not installed in this environment")
    if not allow:
        _children.bequeath([], 0, None)
        after_import("torch", lambda: samebits.torch.enable(seed=0))
        return
    try:  # the names can only be checked against PyTorch itself
        samebits.torch.enable(allow=allow, seed=0)
    except ValueError as error:
        raise CommandError(f"--allow: {error}") from None
