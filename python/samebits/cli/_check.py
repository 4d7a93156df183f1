"""Run a script as it is, again, and then under other threads, instruction sets, math libraries, hash seeds and modes.

A table says where its bits held, and the first differing op is named where they did not. The exit status is 0 if they
always held, 1 if not, and 2 if that cannot be told.
"""

import argparse
import json

from samebits._tooling import _ranks, _script
from samebits._tooling._errors import CommandError
from samebits.cli._options import add_bridge_argument
from samebits.debug.search._check import LEAST_SECONDS, TIMES_THE_FIRST_RUN, check, status_of
from samebits.debug.search._check_report import print_table, to_json
from samebits.debug.search._passes import temporary_passes
from samebits.debug.search._program import Program
from samebits.debug.search._variations import KINDS, first_hash_seed


def _kinds(text: str) -> list[str]:
    if not set(text.split(",")) <= set(KINDS):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(KINDS)}, got {text!r}")
    return text.split(",")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [--json] [--steps N] [--seconds S] [--only KINDS] [--run] [--ranks N] {_script.USAGE}"
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--steps", metavar="N", type=int, help="stop every run after N optimizer steps")
    parser.add_argument(
        "--seconds",
        metavar="S",
        type=float,
        help="stop a slow variation at its first optimizer step after S seconds, and say so; inf never does "
        f"(default: {TIMES_THE_FIRST_RUN} times the first run, and at least {LEAST_SECONDS})",
    )
    parser.add_argument(
        "--only", metavar="KINDS", type=_kinds, help=f"some of {','.join(KINDS)}; the repeat always runs"
    )
    add_bridge_argument(parser)
    _ranks.add_argument(parser)
    _script.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.steps is not None and arguments.steps < 1:
        raise CommandError(f"--steps must be 1 or more, got {arguments.steps}")
    if arguments.seconds is not None and not arguments.seconds > 0:
        raise CommandError(f"--seconds must be more than 0, got {arguments.seconds}")
    if _ranks.is_one_of_several():
        raise CommandError(
            "a rank can start only once, so run the check without the launcher; for torch.distributed, give --ranks"
        )
    script = _script.Script.from_arguments(arguments)
    program = Program(script, {"PYTHONHASHSEED": first_hash_seed()}, bridge=arguments.run, ranks=arguments.ranks)
    program.check()
    with temporary_passes() as passes:
        first, rows = check(program, passes, arguments.only, arguments.steps, arguments.seconds)
        if arguments.json:
            print(json.dumps(to_json(first, rows), indent=2), flush=True)
        else:
            print_table(first, rows)
    return status_of(rows)
