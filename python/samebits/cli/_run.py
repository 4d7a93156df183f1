"""Run an unmodified PyTorch script on samebits' kernels, so that it gives the same bits on every machine.

Initialisation, training and sampling are covered, in all threads and worker processes, and the default generator starts
with seed 0. An op that samebits does not cover stops the script with an error. The exit status is the script's.
"""

import argparse

from samebits._tooling import _script
from samebits._tooling._bridge import start_bridge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [-h] [--seed N] [--allow OP] {_script.USAGE}"
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the seed of every generator and of string hashes (default: 0)"
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="OP",
        help="let OP run on PyTorch's kernel, which gives up the guarantee; repeat it or use commas for several",
    )
    _script.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    script = _script.Script.from_arguments(arguments)
    start_bridge([name for names in arguments.allow for name in names.split(",")], arguments.seed)
    return script.run()
