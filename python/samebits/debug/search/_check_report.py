"""The results of `samebits check`, as a table or as JSON."""

import shlex

from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE
from samebits._tooling._text import counted
from samebits.debug.report._report import Json, lacks_values
from samebits.debug.report._terminal import STATUS_STYLES, Terminal, cause, print_origin
from samebits.debug.search._check import Row, status_of
from samebits.debug.search._passes import Pass

_STYLES = {
    "held": "green",
    "differs": "bold red",
    "failed": "bold yellow",
    "cut short": "yellow",
    "no effect": "dim",
    "not run": "dim",
}


def _blind_spots(rows: list[Row]) -> list[str]:
    spots = (spot for row in rows if row.report for spot in row.report.blind_spots())
    return list(dict.fromkeys(spot.removeprefix("A: ").removeprefix("B: ") for spot in spots))


def to_json(first: Pass, rows: list[Row]) -> Json:
    return {
        "version": 1,
        "held": status_of(rows) == SAME,
        "steps": first.steps,
        "stopped": first.stopped,
        "frameworks": first.settings,
        "variations": [row.to_json() for row in rows],
        "notes": _blind_spots(rows),
    }


def print_table(first: Pass, rows: list[Row]) -> None:
    terminal, status = Terminal(), status_of(rows)
    tried = [row for row in rows if row.result in ("held", "differs", "failed")]
    differing = [row for row in rows if row.result == "differs"]
    headline = {
        SAME: f"The bits held in {counted(len(tried), 'rerun')}",
        DIFFERENT: f"The bits changed in {len(differing)} of {counted(len(tried), 'rerun')}",
        TROUBLE: "Cannot tell whether the bits hold",
    }[status]
    if status == TROUBLE and (cut := sum(row.partial for row in rows)):
        headline += f", with {counted(cut, 'rerun')} cut short"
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


def _print_origins(terminal: Terminal, rows: list[Row]) -> None:
    """Variations that part at the same op share an entry."""
    groups: dict[str, list[Row]] = {}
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


def _advice(first: Pass, rows: list[Row]) -> list[str]:
    advice = []
    if any(row.partial for row in rows):
        advice.append("--seconds inf lets the slow variations run to the end, and --steps N checks only the first N.")
    for row in rows:
        if row.report and row.origin and row.origin["detailed"] and not row.variation.layer_names:
            gain = "the differing elements and a reproducer" if lacks_values(row.origin) else "a reproducer"
            words = ["samebits", "compare", *(["--run"] if first.program.bridge else []), *row.report.labels.values()]
            return [*advice, f"For {gain}: {shlex.join([*words, '--repro', 'repro'])}"]
    return advice
