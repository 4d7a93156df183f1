"""From two cheap passes that differ to the op where they part, recording as few steps in detail as will do."""

import os
from dataclasses import dataclass, field, replace

from samebits.cli._passes import Limit, NoRoomError, Pass, Passes
from samebits.cli._recorder import Detail
from samebits.cli._report import SIDES, Json, Report, diff_traces

_GROWTH = 4  # of the steps in detail, each time that they turn out to hold no origin
_SHARE_OF_DISK = 0.8


def common_steps(passes: dict[str, Pass]) -> int | None:
    """The steps that can be compared if a pass was stopped, or else None."""
    return min((one.steps for one in passes.values() if one.stopped), default=None)


def report_on(passes: dict[str, Pass], rtol: float | None = None) -> Report:
    """The diff of two passes, without what comes only of stopping them."""
    traces = {side: passes[side].trace for side in SIDES}
    result = diff_traces(traces["a"], traces["b"], rtol)
    if (end := common_steps(passes)) is not None:
        # One run that ends before the other is stopped lacks those steps for real, and its end is an earlier step.
        result["origins"] = [origin for origin in result["origins"] if origin["step"] < end]
        result["steps"] = [
            {**span, "last": min(span["last"], end - 1)} for span in result["steps"] if span["first"] < end
        ]
        if result["verdict"] == "different" and not result["origins"]:
            result.update(verdict="identical", identical=True)
    return Report(result, traces, {side: str(passes[side].program) for side in SIDES})


@dataclass
class Search:
    passes: Passes
    cheap: dict[str, Pass]
    values: str  # which to keep, room permitting
    rtol: float | None = None
    unrepeatable: list[str] = field(default_factory=list)  # the sides whose passes disagree with each other

    def explain(self, overview: Report) -> Report:
        """The report with the first origin in detail. `overview` is that of the cheap passes."""
        origins = overview.result["origins"]
        found_at = origins[0]["step"] if origins else 0
        first, end, bytes_per_step = found_at, found_at + 1, 0.0
        last = common_steps(self.cheap) or max(one.steps for one in self.cheap.values()) + 1
        while True:
            detailed, values = self._record(first, end, bytes_per_step)
            report = report_on(detailed, self.rtol)
            origins = report.result["origins"]
            self.unrepeatable = [s for s in SIDES if s in self.unrepeatable or self._parts_from_itself(s, detailed[s])]
            if values == "all":
                bytes_per_step = sum(os.path.getsize(one.trace) for one in detailed.values()) / (end - first)
            if origins and not origins[0]["detailed"] and first > 0:
                # The value was made earlier than it showed: most often a step before, as a loss is read after its step.
                first = first - 1 if first == found_at and not self.unrepeatable else 0
            elif not origins and end < last and common_steps(detailed) is not None:
                end = min(last, first + (end - first) * _GROWTH)
            else:
                break
            for one in detailed.values():
                one.discard()
        if values != self.values:
            report.warnings.append("There was no room to keep large values; set TMPDIR to a folder with more.")
        if self.unrepeatable and not origins:
            report = overview
        for side in self.unrepeatable:
            report.warnings.append(
                f"{side} does not give the same bits each time it runs, so the difference may be none of the programs'."
            )
        self._add_later_steps(report, overview, common_steps(detailed))
        return report

    def _record(self, first: int, end: int, bytes_per_step: float) -> tuple[dict[str, Pass], str]:
        span = f"step {first}" if end == first + 1 else f"steps {first} to {end - 1}"
        detail = Detail(first, end, self.values)
        try:
            if bytes_per_step * (end - first) > _SHARE_OF_DISK * self.passes.free_bytes():
                raise NoRoomError("their values would not fit; set TMPDIR to a folder with more room")
            return self._record_both(span, detail), detail.values
        except NoRoomError as error:
            if self.rtol is not None:
                raise NoRoomError(f"--rtol needs the values of {span}: {error}") from None
            if detail.values == "small":
                raise
        return self._record_both(span, replace(detail, values="small")), "small"

    def _record_both(self, span: str, detail: Detail) -> dict[str, Pass]:
        detailed: dict[str, Pass] = {}
        try:
            for side in SIDES:
                program = self.cheap[side].program
                detailed[side] = self.passes.record(f"{span} op by op: {program}", program, detail, Limit(detail.end))
        except NoRoomError:
            for one in detailed.values():
                one.discard()
            raise
        return detailed

    def _parts_from_itself(self, side: str, detailed: Pass) -> bool:
        return bool(report_on({"a": self.cheap[side], "b": detailed}).result["origins"])

    def _add_later_steps(self, report: Report, overview: Report, stopped_at: int | None) -> None:
        """The detailed passes were stopped early, but the cheap ones know how the runs went on."""
        if report is overview or stopped_at is None:
            return
        result = report.result
        later: list[Json] = [span for span in overview.result["steps"] if span["last"] >= stopped_at]
        result["steps"] += [{**span, "first": max(span["first"], stopped_at)} for span in later]
        for side in SIDES:
            result["runs"][side]["steps"] = overview.result["runs"][side]["steps"]
        result["environment"] = overview.result["environment"]
        result["notes"] += [note for note in overview.result["notes"] if note["step"] >= stopped_at]
