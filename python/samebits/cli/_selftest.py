"""Check that this installation, on this machine, gives the published bits.

Runs every op, its gradients, and 100 steps of three small training jobs on each instruction set that the processor has,
and compares their digests with those stored in the package. SAMEBITS_THREADS and SAMEBITS_MODE apply. The exit status
is 0 if all match and 1 if not.
"""

import argparse

from samebits import _core
from samebits._tooling._errors import DIFFERENT, SAME, CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu, the default, or cuda or cuda:N to run them on a GPU")


def run(arguments: argparse.Namespace) -> int:
    try:
        passed, report = _core._selftest(arguments.device)
    except (RuntimeError, ValueError) as error:
        raise CommandError(str(error).removeprefix("selftest: ")) from error
    print(report, end="")
    return SAME if passed else DIFFERENT
