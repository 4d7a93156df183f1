"""Runs a script as it is and then under each variation, and finds the first differing op where its bits change."""

from dataclasses import dataclass, replace

from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE, CommandError
from samebits._tooling._text import counted
from samebits.debug._recorder import CHEAP
from samebits.debug.report._report import Json, Report, name_of, place
from samebits.debug.search._passes import Limit, Pass, Passes
from samebits.debug.search._program import Program
from samebits.debug.search._search import Search, report_on
from samebits.debug.search._variations import Variation, variations

# A variation is stopped after this many times the first run's duration, but not before this many seconds.
TIMES_THE_FIRST_RUN = 5
LEAST_SECONDS = 60


@dataclass(frozen=True)
class Row:
    """How one variation went."""

    variation: Variation
    result: str  # "held", "cut short", "differs", "failed", "no effect" or "not run"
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


def _try(variation: Variation, first: Pass, passes: Passes, limit: Limit) -> Row:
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
        return Row(variation, "failed", str(error))
    if report.status == TROUBLE:
        return Row(variation, "failed", "; ".join(report.result["problems"]), report=report)
    if report.status == DIFFERENT:
        origin = report.result["origins"][0]
        op = origin[origin["only_in"] or "a"]
        what = f"{name_of(op)} at {place(op)}" if origin["detailed"] else "the op cannot be seen"
        return Row(variation, "differs", f"{report.when(origin)}, {what}", varied.steps, report=report)
    if reason := variation.lack_of_effect(first, varied):
        return Row(variation, "no effect", reason, varied.steps, report=report)
    partial = varied.stopped and not (first.stopped and varied.steps == first.steps)
    remark = f"by the time limit, after {varied.steps} of {counted(first.steps, 'step')}" if partial else ""
    return Row(variation, "cut short" if partial else "held", remark, varied.steps, partial, report)


def status_of(rows: list[Row]) -> int:
    """A variation that was cut short says nothing of the steps that it did not reach."""
    results = {row.result for row in rows}
    return DIFFERENT if "differs" in results else TROUBLE if results & {"failed", "cut short"} else SAME


def check(
    program: Program, passes: Passes, only: list[str] | None, steps: int | None, seconds: float | None
) -> tuple[Pass, list[Row]]:
    """Returns the first run and a row for each variation. `only`, `steps` and `seconds` are the command's options."""
    first = passes.record("as it is", program, CHEAP, Limit(steps))
    if not first.settings:
        raise CommandError(
            f"{program.script.target} used none of samebits, PyTorch and Keras, so there is nothing to check"
        )
    seconds = seconds or max(LEAST_SECONDS, TIMES_THE_FIRST_RUN * first.seconds)
    rows: list[Row] = []
    for variation in variations(first):
        if rows and only and variation.kind not in only:
            rows.append(Row(variation, "not run", "left out by --only"))
        elif rows and rows[0].result != "held":
            rows.append(Row(variation, "not run", "the script must first repeat itself"))
        elif variation.obstacle:
            rows.append(Row(variation, "not run", variation.obstacle))
        else:
            rows.append(_try(variation, first, passes, Limit(steps, seconds if rows else None)))
    return first, rows
