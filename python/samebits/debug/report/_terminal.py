"""The report for a terminal."""

import io
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE
from samebits._tooling._text import printable
from samebits.debug.report import _ending, _report
from samebits.debug.report._report import SIDES, Json, Report

_ORIGINS_IN_FULL = 3
_LONGEST_LIST = 6
_MOST_LINES_BETWEEN = 8
_SIDE_STYLES = {"a": "bold cyan", "b": "bold magenta"}
STATUS_STYLES = {SAME: "bold green", DIFFERENT: "bold red", TROUBLE: "bold yellow"}


class Terminal:
    """Prints text as it is, never as markup, and in colour only where that is wanted."""

    def __init__(self, file: TextIO | None = None) -> None:
        file = file or sys.stdout
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="backslashreplace")
        self._file = file
        self._console = Console(file=file, color_system=None if os.environ.get("NO_COLOR") else "auto", soft_wrap=True)

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or text and its style."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        with self._console.capture() as capture:  # rich would turn a closed pipe into exit status 1, "different"
            self._console.print(Text.assemble(*((printable(text), style) for text, style in styled)))
        print(capture.get(), end="", file=self._file, flush=True)

    def section(self, title: str, entries: Sequence[str], longest: int | None = _LONGEST_LIST) -> None:
        if not entries:
            return
        self.line()
        self.line((title, "bold"))
        shown = entries if longest is None or len(entries) <= longest + 1 else entries[:longest]
        for entry in shown:
            self.line(f"  {entry}")
        if len(shown) < len(entries):
            self.line((f"  and {len(entries) - len(shown):,} more, which --json lists", "dim"))


def _label(side: str, width: int = 1) -> tuple[str, str]:
    return side.upper().ljust(width), _SIDE_STYLES[side]


def print_report(report: Report) -> None:
    terminal, result = Terminal(), report.result
    tally = report.tally()
    ending = _ending.sentence(result)
    if ending and report.status != SAME:
        terminal.line((ending, "bold"))
    terminal.line((report.headline(), STATUS_STYLES[report.status]), f": {tally}" if tally else "")
    if ending and report.status == SAME and (result["rtol"] is not None or result["resume"]):
        terminal.line(ending)
    for side in SIDES:
        terminal.line("  ", _label(side), f"  {report.labels[side]}  ", (report.extent(side), "dim"))
    for warning in result["problems"] + report.warnings:
        terminal.line(("Warning: ", "bold yellow"), warning)
    terminal.section("Not restored", report.not_restored())
    terminal.section("The optimizers' settings differ", report.hyper_parameters())
    for number, origin in enumerate(result["origins"][:_ORIGINS_IN_FULL], 1):
        terminal.line()
        terminal.line((f"{number}. In {report.when(origin)}: ", "bold"), *cause(origin))
        print_origin(terminal, report, origin)
    later = [
        f"{report.when(origin)}: {origin['cause']}: {_report.name_of(op)} at {_report.place(op)}"
        for origin in result["origins"][_ORIGINS_IN_FULL:]
        for op in [origin[origin["only_in"] or "b"]]
    ]
    terminal.section("Further origins", later)
    terminal.section("After each step, at the furthest", _ending.by_step(result))
    terminal.section("On one side only, changing no value", report.harmless())
    terminal.section("The environments differ", [_setting(entry) for entry in report.environment()], longest=12)
    terminal.section("Not seen by the recorder", report.blind_spots())
    terminal.section("Next", report.advice)


def cause(origin: Json) -> tuple[tuple[str, str], ...]:
    return (origin["cause"], "bold red"), (_report.times(origin), "dim")


def print_origin(terminal: Terminal, report: Report, origin: Json) -> None:
    """What follows an origin's title."""
    if origin["detail"]:
        terminal.line(f"   {origin['detail']}")
    blocks = {side: _describe(report, origin, side) for side in SIDES}
    groups = [SIDES] if blocks["a"] == blocks["b"] else [("a",), ("b",)]
    for sides in groups:
        first, *rest = blocks[sides[0]]
        label = _label(sides[0], 4) if len(sides) == 1 else ("both", "bold")
        terminal.line("   ", label, " ", *first)
        for parts in rest:
            terminal.line("        ", *parts)
    for side in SIDES if origin["terms"] else ():
        terminal.line("   ", _label(side), "    computes ", (origin["terms"][side], "bold"))
    if origin["difference"]:
        terminal.line(f"   {_report.size_of(origin['difference'])}")
    _print_stretch(terminal, report, origin)
    if origin["lasting"] is False:
        terminal.line(("   It reaches no output and none of the state.", "dim"))


def _print_stretch(terminal: Terminal, report: Report, origin: Json) -> None:
    """From the last values that agree to the first that do not."""

    def print_values(title: str, values: Json | None) -> None:
        if values:
            terminal.line((f"   {title}", "bold"), f" (relative {_report.distance(values['relative'])})")
            for side in SIDES:
                terminal.line("     ", _label(side), f"  {_report.describe_values(values, side)}")

    print_values("The last values that agree", origin["agreed"])
    if any(origin[side]["between"] for side in SIDES):
        terminal.line(("   The lines between", "bold"))
    for side in SIDES:
        lines = [_report.innermost(op) for op in origin[side]["between"]]
        for line in lines[:_MOST_LINES_BETWEEN]:
            source = report.source(side, line, around=0)
            where = f"{os.path.basename(line['file'])}:{line['line']}"
            terminal.line("     ", _label(side), (f"  {where} | ", "dim"), source.lines[line["line"]] if source else "")
        if len(lines) > _MOST_LINES_BETWEEN:
            terminal.line((f"        and {len(lines) - _MOST_LINES_BETWEEN} more, which --json lists", "dim"))
    print_values("The first that do not", origin["differing"])


def _describe(report: Report, origin: Json, side: str) -> list[list[tuple[str, str]]]:
    op = origin[side]
    types = f" -> {', '.join(map(_report.type_of, op['outputs'][:3]))}" if op["outputs"] else ""
    call = _report.call(op, origin[_report.other(side)])
    lines = [[(_report.lead(origin, side), ""), (call, "bold"), (types, "dim")]]
    for words, line in _report.frames(op):
        lines.append([(words, "")])
        if source := report.source(side, line, around=0):
            lines.append([(f"{line['line']} | ", "dim"), (source.lines[line["line"]], "yellow")])
            if source.edited:
                lines.append([(f"({_report.EDITED})", "dim")])
    return lines


def _setting(entry: Json) -> str:
    a, b = ("unset" if entry[side] is None else entry[side] for side in SIDES)
    return f"{entry['name']}: {a} in A, {b} in B"
