"""The options that several commands share, and the files and output that they ask for."""

import argparse
import json
import math
import os
from collections.abc import Iterable

from samebits._tooling._errors import CommandError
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


def check_destination(path: str, inputs: Iterable[str | None]) -> None:
    """Raise CommandError, before any work is done, unless `path` can be written without losing an input or a script."""
    if os.path.isfile(path):
        if any(name and os.path.exists(name) and os.path.samefile(path, name) for name in inputs):
            raise CommandError(f"refusing to overwrite {path!r}, which this command reads; choose another name")
        if path.endswith(".py"):
            raise CommandError(f"refusing to overwrite the script {path!r}; choose another name")
    folder = os.path.dirname(path) or "."
    if not path or os.path.isdir(path):
        raise CommandError(f"cannot write {path!r}: expected the name of a file, not of a folder")
    if not os.path.isdir(folder):
        raise CommandError(f"cannot write {path!r}: there is no folder {folder!r}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise CommandError(f"cannot write {path!r}: permission denied")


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
