"""The options that several commands share, and the files and output that they ask for."""

import argparse
import json
import math
from collections.abc import Iterable

from samebits._tooling._destination import check_destination
from samebits.debug.report import _reproducer
from samebits.debug.report._report import Report


def _tolerance(text: str) -> float:
    try:
        if math.isfinite(value := float(text)) and value >= 0:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number that is 0 or more, such as 1e-4, got {text!r}")


def add_bridge_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", action="store_true", help="put PyTorch on samebits' kernels, as `samebits run` does")


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--html", metavar="FILE", help="also write the report as one self-contained page")
    parser.add_argument(
        "--rtol", metavar="X", type=_tolerance, help="skip differences up to X times a tensor's largest magnitude"
    )
    parser.add_argument(
        "--repro", metavar="DIR", help="write the first origin's inputs and, where possible, a script that shows it"
    )


def check_destinations(arguments: argparse.Namespace, inputs: Iterable[str | None]) -> None:
    if arguments.html is not None:
        check_destination(arguments.html, inputs)
    if arguments.repro is not None:
        _reproducer.check_folder(arguments.repro)


def deliver(report: Report, arguments: argparse.Namespace) -> int:
    """Write what the options ask for, print the report, and return the exit status."""
    if arguments.repro is not None:
        _reproducer.write(report, arguments.repro)
    if arguments.html is not None:
        from samebits.debug.report._html import page

        text = page(report)
        with open(arguments.html, "w", encoding="utf-8") as file:
            file.write(text)
    if arguments.json:
        print(json.dumps(report.to_json(), indent=2), flush=True)
    else:
        from samebits.debug.report._terminal import print_report

        print_report(report)
    return report.status
