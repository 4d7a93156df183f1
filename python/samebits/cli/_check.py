"""Run a script as it is, again, and then under other thread counts, instruction sets, hash seeds and modes.

A table says where its bits held, and the first differing op is named where they did not. The exit status is 0 if they
always held, 1 if not, and 2 if that cannot be told.
"""

import argparse
import json
import shlex
from dataclasses import dataclass, replace

from samebits import _core
from samebits.cli import _script
from samebits.cli._errors import DIFFERENT, SAME, TROUBLE, CommandError
from samebits.cli._passes import Limit, Pass, Passes, temporary_passes
from samebits.cli._program import Program
from samebits.cli._record import add_bridge_argument
from samebits.cli._recorder import CHEAP
from samebits.cli._report import Json, Report, lacks_values, name_of, place
from samebits.cli._search import Search, report_on
from samebits.cli._terminal import STATUS_STYLES, Terminal, cause, print_origin
from samebits.cli._text import counted
from samebits.cli._variations import KINDS, Variation, first_hash_seed, variations

_LEAST_SECONDS = 60
_TIMES_THE_FIRST_RUN = 5
_STYLES = {"held": "green", "differs": "bold red", "failed": "bold yellow", "no effect": "dim", "not run": "dim"}


def _kinds(text: str) -> list[str]:
    if not set(text.split(",")) <= set(KINDS):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(KINDS)}, got {text!r}")
    return text.split(",")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [--json] [--steps N] [--seconds S] [--only KINDS] [--run] {_script.USAGE}"
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--steps", metavar="N", type=int, help="stop every run after N optimizer steps")
    parser.add_argument(
        "--seconds",
        metavar="S",
        type=float,
        help="stop a slow variation at its first optimizer step after S seconds, and say so; inf never does "
        f"(default: {_TIMES_THE_FIRST_RUN} times the first run, and at least {_LEAST_SECONDS})",
    )
    parser.add_argument(
        "--only", metavar="KINDS", type=_kinds, help=f"some of {','.join(KINDS)}; the repeat always runs"
    )
    add_bridge_argument(parser)
    _script.add_arguments(parser)


@dataclass(frozen=True)
class _Row:
    variation: Variation
    result: str  # a key of _STYLES
    remark: str = ""
    steps: int | None = None  # that were compared
    partial: bool = False  # the time limit ended it before the first run's end
    report: Report | None = None

    @property
    def origin(self) -> Json | None:
        return self.report.result["origins"][0] if self.report and self.result == "differs" else None

    def to_json(self) -> Json:
        return {
            "kind": self.variation.kind,
            "name": self.variation.name,
            "variables": self.variation.variables,
            "result": self.result,
            "remark": self.remark,
            "steps": self.steps,
            "partial": self.partial,
            "origin": self.origin,
            "warnings": self.report.warnings if self.report else [],
        }


def _try(variation: Variation, first: Pass, passes: Passes, limit: Limit) -> _Row:
    program = replace(
        first.program, variables=first.program.variables | variation.variables, layer_names=variation.layer_names
    )
    try:
        varied = passes.record(variation.name, program, CHEAP, limit)
        both = {"a": first, "b": varied}
        report = report_on(both)
        if report.status != SAME:
            report = Search(passes, both, wants_values=False).explain(report)
        elif variation.layer_names:
            report = Search(passes, both, wants_values=False).confirm(report)
    except CommandError as error:
        return _Row(variation, "failed", str(error))
    if report.status == TROUBLE:
        return _Row(variation, "failed", "; ".join(report.result["problems"]), report=report)
    if report.status == DIFFERENT:
        origin = report.result["origins"][0]
        op = origin[origin["only_in"] or "a"]
        what = f"{name_of(op)} at {place(op)}" if origin["detailed"] else "the op cannot be seen"
        return _Row(variation, "differs", f"{report.when(origin)}, {what}", varied.steps, report=report)
    if reason := variation.lack_of_effect(first, varied):
        return _Row(variation, "no effect", reason, varied.steps, report=report)
    partial = varied.stopped and not (first.stopped and varied.steps == first.steps)
    remark = f"for {varied.steps} of {counted(first.steps, 'step')}; the time limit cut the rest" if partial else ""
    return _Row(variation, "held", remark, varied.steps, partial, report)


def _status(rows: list[_Row]) -> int:
    results = {row.result for row in rows}
    return DIFFERENT if "differs" in results else TROUBLE if "failed" in results else SAME


def run(arguments: argparse.Namespace) -> int:
    if arguments.steps is not None and arguments.steps < 1:
        raise CommandError(f"--steps must be 1 or more, got {arguments.steps}")
    if arguments.seconds is not None and not arguments.seconds > 0:
        raise CommandError(f"--seconds must be more than 0, got {arguments.seconds}")
    if _core._launch()[1] > 1:
        raise CommandError("a rank can start only once, so run the check without the launcher; the bits are the same")
    script = _script.Script.from_arguments(arguments)
    program = Program(script, {"PYTHONHASHSEED": first_hash_seed()}, bridge=arguments.run)
    with temporary_passes() as passes:
        first = passes.record("as it is", program, CHEAP, Limit(arguments.steps))
        if not first.settings:
            raise CommandError(
                f"{script.target} used none of samebits, PyTorch and Keras, so there is nothing to check"
            )
        seconds = arguments.seconds or max(_LEAST_SECONDS, _TIMES_THE_FIRST_RUN * first.seconds)
        rows: list[_Row] = []
        for variation in variations(first.settings):
            if rows and arguments.only and variation.kind not in arguments.only:
                rows.append(_Row(variation, "not run", "left out by --only"))
            elif rows and rows[0].result != "held":
                rows.append(_Row(variation, "not run", "the script must first repeat itself"))
            elif variation.obstacle:
                rows.append(_Row(variation, "not run", variation.obstacle))
            else:
                rows.append(_try(variation, first, passes, Limit(arguments.steps, seconds if rows else None)))
        if arguments.json:
            print(json.dumps(_to_json(first, rows), indent=2), flush=True)
        else:
            _print(first, rows)
    return _status(rows)


def _blind_spots(rows: list[_Row]) -> list[str]:
    spots = (spot for row in rows if row.report for spot in row.report.blind_spots())
    return list(dict.fromkeys(spot.removeprefix("A: ").removeprefix("B: ") for spot in spots))


def _to_json(first: Pass, rows: list[_Row]) -> Json:
    return {
        "version": 1,
        "held": _status(rows) == SAME,
        "steps": first.steps,
        "stopped": first.stopped,
        "frameworks": first.settings,
        "variations": [row.to_json() for row in rows],
        "notes": _blind_spots(rows),
    }


def _print(first: Pass, rows: list[_Row]) -> None:
    terminal, status = Terminal(), _status(rows)
    tried = [row for row in rows if row.result in ("held", "differs", "failed")]
    differing = [row for row in rows if row.result == "differs"]
    headline = {
        SAME: f"The bits held in {counted(len(tried), 'rerun')}",
        DIFFERENT: f"The bits changed in {len(differing)} of {counted(len(tried), 'rerun')}",
        TROUBLE: "Cannot tell whether the bits hold",
    }[status]
    extent = f"{'the first ' if first.stopped else ''}{counted(first.steps, 'optimizer step')}"
    terminal.line((headline, STATUS_STYLES[status]), f": {shlex.join(first.program.script.words())}, {extent}")
    terminal.line()
    width = max(len(row.variation.name) for row in rows)
    for row in rows:
        remark = row.remark.partition("\n")[0]
        result = f"{row.result:<11}" if remark else row.result
        terminal.line(f"  {row.variation.name:<{width}}  ", (result, _STYLES[row.result]), remark)
    _print_origins(terminal, differing)
    for row in rows:
        if row.result == "failed":
            terminal.section(f"{row.variation.name}: the end of stderr", row.remark.split("\n")[1:], longest=None)
    terminal.section("Not seen by the recorder", _blind_spots(rows))
    terminal.section("Next", _advice(first, rows))


def _print_origins(terminal: Terminal, rows: list[_Row]) -> None:
    """Variations that part at the same op share an entry."""
    groups: dict[str, list[_Row]] = {}
    for row in rows:
        groups.setdefault(row.remark, []).append(row)
    for row, *alike in groups.values():
        assert row.report and row.origin
        terminal.line()
        terminal.line((f"As it is (A) against {row.variation.name} (B): ", "bold"), *cause(row.origin))
        print_origin(terminal, row.report, row.origin)
        if alike:
            terminal.line((f"   The same op comes first with {', '.join(r.variation.name for r in alike)}.", "dim"))
        for warning in row.report.warnings if row.variation.kind != "repeat" else ():
            terminal.line(("   Warning: ", "bold yellow"), warning)


def _advice(first: Pass, rows: list[_Row]) -> list[str]:
    advice = []
    if any(row.partial for row in rows):
        advice.append("--seconds inf lets the slow variations run to the end.")
    for row in rows:
        if row.report and row.origin and row.origin["detailed"] and not row.variation.layer_names:
            gain = "the differing elements and a reproducer" if lacks_values(row.origin) else "a reproducer"
            words = ["samebits", "compare", *(["--run"] if first.program.bridge else []), *row.report.labels.values()]
            return [*advice, f"For {gain}: {shlex.join([*words, '--repro', 'repro'])}"]
    return advice
