"""Compares two programs: one cheap pass over each finds the step, and further passes find the op."""

from dataclasses import replace

from samebits._tooling._errors import SAME
from samebits.debug._recorder import CHEAP
from samebits.debug.report._report import SIDES, Report
from samebits.debug.search._passes import Limit, NoRoomError, Pass, Passes
from samebits.debug.search._program import Program
from samebits.debug.search._search import Search, report_on


def _first_pass(program: Program, passes: Passes) -> Pass:
    try:
        return passes.record(str(program), program, replace(CHEAP, ending=True), Limit())
    except NoRoomError:  # for the final weights, which only tell how far apart the runs end
        return passes.record(str(program), program, CHEAP, Limit())


def compare(programs: dict[str, Program], passes: Passes, rtol: float | None) -> Report:
    """`programs` is by side. The report reads its values from the traces of `passes`, so use it while they exist."""
    cheap = {side: _first_pass(program, passes) for side, program in programs.items()}
    report = report_on(cheap)
    search = Search(passes, cheap, wants_values=True, rtol=rtol)
    states_agree = report.status == SAME and any(one.steps for one in cheap.values())
    report = search.confirm(report) if states_agree else search.explain(report)
    # The later passes were stopped early. Only they have the gradients, which tell noise from a difference.
    all_have_steps = all(one.steps for one in cheap.values())
    if report.result["ending"] is None or (rtol is None and all_have_steps):
        report.result["ending"] = report_on(cheap, rtol).result["ending"]
    for side in search.unrepeatable[:1]:
        report.advice.append(f"`{programs[side].check_command()}` finds where {side.upper()} parts from itself.")
    for side in SIDES:
        report.result["runs"][side].update(path=None, command=report.labels[side])
    return report
