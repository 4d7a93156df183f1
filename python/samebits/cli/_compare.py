"""Run two scripts and show the first op where they part.

A cheap pass over each finds the step, and a second one records that step op by op. A and B are scripts, or quoted
command lines such as "OMP_NUM_THREADS=1 python train.py --lr 0.1". The exit status is 0 if the runs are identical, 1 if
they differ, and 2 if that cannot be told.
"""

import argparse
import dataclasses

from samebits._tooling import _ranks
from samebits.cli import _options
from samebits.debug.report._report import SIDES
from samebits.debug.search._compare import compare
from samebits.debug.search._passes import temporary_passes
from samebits.debug.search._program import Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a script, or a quoted command line")
    parser.add_argument("b", metavar="B", help="another")
    _options.add_report_arguments(parser)
    _options.add_bridge_argument(parser)
    _ranks.add_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    parsed = {side: Program.parse(getattr(arguments, side), arguments.run) for side in SIDES}
    programs = {side: dataclasses.replace(program, ranks=arguments.ranks) for side, program in parsed.items()}
    for program in programs.values():
        program.check()
    _options.check_destinations(arguments, [file for program in programs.values() for file in program.files()])
    with temporary_passes() as passes:
        return _options.deliver(compare(programs, passes, arguments.rtol), arguments)
