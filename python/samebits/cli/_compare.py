"""Run two scripts and show the first op where they part.

A cheap pass over each finds the step, and a second one records that step op by op. A and B are scripts, or quoted
command lines such as "OMP_NUM_THREADS=1 python train.py --lr 0.1". The exit status is 0 if the runs are identical, 1 if
they differ, and 2 if that cannot be told.
"""

import argparse

from samebits.cli import _output
from samebits.cli._errors import SAME
from samebits.cli._passes import Limit, temporary_passes
from samebits.cli._program import Program
from samebits.cli._record import add_bridge_argument
from samebits.cli._recorder import CHEAP
from samebits.cli._report import SIDES
from samebits.cli._search import Search, report_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a script, or a quoted command line")
    parser.add_argument("b", metavar="B", help="another")
    _output.add_arguments(parser)
    add_bridge_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    programs = {side: Program.parse(getattr(arguments, side), arguments.run) for side in SIDES}
    _output.check_destinations(arguments, [file for program in programs.values() for file in program.files()])
    with temporary_passes() as passes:
        cheap = {side: passes.record(str(program), program, CHEAP, Limit()) for side, program in programs.items()}
        report = report_on(cheap)
        search = Search(passes, cheap, wants_values=True, rtol=arguments.rtol)
        states_agree = report.status == SAME and any(one.steps for one in cheap.values())
        report = search.confirm(report) if states_agree else search.explain(report)
        for side in search.unrepeatable[:1]:
            report.advice.append(f"`{programs[side].check_command()}` finds where {side.upper()} parts from itself.")
        for side in SIDES:
            report.result["runs"][side].update(path=None, command=report.labels[side])
        return _output.deliver(report, arguments)
