"""Run an unmodified PyTorch script on samebits' kernels, so that it gives the same bits on every machine.

Initialisation, training and sampling are covered, in all threads and worker processes, and the default generator starts
with seed 0. An op that samebits does not cover stops the script with an error. The exit status is the script's.
"""

import argparse
import importlib.util

import samebits.torch
from samebits.cli import _script
from samebits.cli._errors import CommandError
from samebits.torch import _children
from samebits.torch._site.sitecustomize import after_import


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [-h] [--allow OP] {_script.USAGE}"
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="OP",
        help="let OP run on PyTorch's kernel, which gives up the guarantee; repeat it or use commas for several",
    )
    _script.add_arguments(parser)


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


def run(arguments: argparse.Namespace) -> int:
    script = _script.Script.from_arguments(arguments)
    start_bridge([name for names in arguments.allow for name in names.split(",")])
    return script.run()
