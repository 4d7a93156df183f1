"""Show where two traces part: each origin of difference, its source lines and its cause.

The exit status is 0 if the runs are identical, 1 if they differ, and 2 if that cannot be told.
"""

import argparse

from samebits.cli import _options
from samebits.debug.report._report import Report, diff_traces, lacks_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a trace from `samebits record` or SAMEBITS_TRACE; of a set, rank 0's")
    parser.add_argument("b", metavar="B", help="another")
    _options.add_report_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    traces = {"a": arguments.a, "b": arguments.b}
    _options.check_destinations(arguments, traces.values())
    report = Report(diff_traces(arguments.a, arguments.b, arguments.rtol), traces, labels=traces)
    for origin in report.result["origins"][:1]:
        step = origin["step"]
        if not origin["detailed"]:
            report.advice.append(
                f"To name the op, record both again with --steps {max(step - 1, 0)}:{step + 1} --values, "
                "or let `samebits compare` do it."
            )
        elif lacks_values(origin):
            use = "to see the differing elements" if arguments.rtol is None else "so that --rtol can judge them"
            report.advice.append(
                f"The traces lack these values. Record both again with --steps {step}:{step + 1} --values {use}."
            )
    return _options.deliver(report, arguments)
