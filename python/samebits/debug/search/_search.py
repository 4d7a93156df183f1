"""Finds the first differing op of two runs whose step hashes differ, recording as few steps op by op as it can."""

from dataclasses import dataclass, field, replace

from samebits.debug._recorder import Detail
from samebits.debug.report._report import END_OF_RUN, SIDES, Json, Report, diff_traces, lacks_values
from samebits.debug.search._passes import NoRoomError, Pass, Passes, describe

_GROWTH = 4  # the factor by which the recorded range of steps grows when it holds no origin
_MOST_STEPS_WITH_ALL_VALUES = 2  # unless a tolerance needs them
_SHARE_OF_DISK = 0.8


def _first_steps(result: Json) -> dict[str, int]:
    """By side. Steps are numbered as in the run that started earlier, so a resumed run's first is above 0."""
    return {side: result["runs"][side]["first_step"] for side in SIDES}


def _common_steps(passes: dict[str, Pass], first_steps: dict[str, int]) -> int | None:
    """The steps that can be compared if a pass was stopped, or else None."""
    return min((first_steps[side] + one.steps for side, one in passes.items() if one.stopped), default=None)


def report_on(passes: dict[str, Pass], rtol: float | None = None) -> Report:
    """The diff of two passes, without the differences that arise only because one was stopped early."""
    traces = {side: passes[side].trace for side in SIDES}
    result = diff_traces(traces["a"], traces["b"], rtol)
    for side in SIDES:
        result["problems"] = [text.replace(traces[side], f"the trace of {side.upper()}") for text in result["problems"]]
    if (end := _common_steps(passes, _first_steps(result))) is not None:
        result["ending"] = None
        # A difference that has reached no output yet may do so later, so `lasting` becomes unknown.
        result["origins"] = [{**o, "lasting": o["lasting"] or None} for o in result["origins"] if o["step"] < end]
        result["steps"] = [{**s, "last": min(s["last"], end - 1)} for s in result["steps"] if s["first"] < end]
        if result["verdict"] == "different" and not result["origins"]:
            result.update(verdict="unknown" if result["problems"] else "identical", identical=not result["problems"])
    return Report(result, traces, {side: str(passes[side].program) for side in SIDES})


def _is_about_length(origin: Json) -> bool:
    return {origin[side]["kind"] for side in SIDES} == {"optimizer step", END_OF_RUN}


def _is_drawn(origin: Json) -> bool:
    return origin["only_in"] is None and all(origin[side]["role"] == "random" or origin[side]["seed"] for side in SIDES)


def _may_hide_an_earlier_origin(result: Json, end: int) -> bool:
    """Whether to record one more step. A loss is often read after its step, so until then an extra term in it looks
    harmless, and the term's gradient is reported as the origin.
    """
    origin = result["origins"][0]
    is_derived = origin["cause"] != "same op and inputs but another result" and origin["b"]["phase"] == "backward"
    return is_derived and origin["step"] == end - 1 and bool(result["harmless"])


@dataclass
class Search:
    passes: Passes
    cheap: dict[str, Pass]
    wants_values: bool  # whether to keep the first origin's elements, however large
    rtol: float | None = None
    unrepeatable: list[str] = field(default_factory=list)  # the sides whose passes disagree with each other
    _latest: dict[str, Pass] = field(default_factory=dict)
    _bytes_per_step: float = 0  # with all values, for both sides
    _lacks_room: bool = False
    _first_steps: dict[str, int] = field(default_factory=dict)

    def explain(self, overview: Report) -> Report:
        """The report with the first origin in detail. `overview` is that of the cheap passes."""
        origins = overview.result["origins"]
        self._first_steps = _first_steps(overview.result)
        start = max(self._first_steps.values())
        found_at = origins[0]["step"] if origins else start
        first, end = found_at, found_at + 1
        lengths = [self._first_steps[side] + one.steps for side, one in self.cheap.items()]
        last = _common_steps(self.cheap, self._first_steps) or (
            min(lengths) if start and min(lengths) < max(lengths) else max(lengths) + 1
        )
        generators_part = overview.result["generators_part"]
        step_ahead = None  # an extra step, recorded only to see which values of the step before it reads
        while True:
            values = self.rtol is not None or (self.wants_values and end - first <= _MOST_STEPS_WITH_ALL_VALUES)
            report = self._examine(first, end, values)
            origins = report.result["origins"]
            if report.result["steps_merged"]:
                # A run that updates by hand has only one step, which stands for all of the other's.
                self._bytes_per_step /= last
                return self._with_warnings(self._examine(0, last, values))
            if origins and not origins[0]["detailed"] and first > start:
                # The value was made earlier than it showed: most often a step before, as a loss is read after its step.
                first = first - 1 if first == found_at and not self.unrepeatable else start
            elif origins and _is_drawn(origins[0]) and generators_part is not None and start <= generators_part < first:
                first = generators_part  # where one run made an extra draw
            elif end >= last or _common_steps(self._latest, self._first_steps) is None:
                break
            elif not origins:
                end = min(last, first + (end - first) * _GROWTH)
            elif _may_hide_an_earlier_origin(report.result, end):
                step_ahead, end = end, end + 1
            else:
                break
        if self.wants_values and not values and origins and origins[0]["detailed"] and lacks_values(origins[0]):
            report = self._with_values(report, origins[0]["step"])
        report.result["harmless"] = [entry for entry in report.result["harmless"] if entry["step"] != step_ahead]
        if self.unrepeatable and not origins:
            report = overview
        elif (stopped_at := _common_steps(self._latest, self._first_steps)) is not None:
            _add_later_steps(report.result, overview.result, stopped_at)
        return self._with_warnings(report)

    def _with_warnings(self, report: Report) -> Report:
        if self._lacks_room:
            report.warnings.append("There was no room to keep large values; set TMPDIR to a folder with more.")
        for side in self.unrepeatable:
            report.warnings.append(
                f"{side.upper()} does not give the same bits each time it runs, which may be the whole cause."
            )
        return report

    def confirm(self, overview: Report) -> Report:
        """For runs whose states agree: their first step shows a difference that rounding has hidden so far."""
        if overview.result["resume"]:
            return overview  # its first step has built a model only to load another
        self._first_steps = _first_steps(overview.result)
        opening = self._examine(0, 1, with_values=self.rtol is not None).result
        if opening["origins"]:
            return self.explain(overview)
        overview.result["harmless"] = opening["harmless"]
        return overview

    def _with_values(self, report: Report, step: int) -> Report:
        """The report of `step` alone with all its values, if that shows the origin too."""
        wide = self._latest
        narrow = self._examine(step, step + 1, with_values=True)
        if any(origin["cause"] == report.result["origins"][0]["cause"] for origin in narrow.result["origins"][:1]):
            return narrow
        self._latest = wide
        return report

    def _examine(self, first: int, end: int, with_values: bool) -> Report:
        detail = Detail(first, end, "all" if with_values and not self._lacks_room else "small")
        count = end - first
        self.passes.discard_values()
        try:
            if detail.values == "all" and self._bytes_per_step * count > _SHARE_OF_DISK * self.passes.free_bytes():
                raise NoRoomError("they would not fit; set TMPDIR to a folder with more room")
            self._latest = {
                side: self.passes.record_in_detail(
                    self.cheap[side], replace(detail, first=first - skipped, end=end - skipped)
                )
                for side, skipped in self._first_steps.items()
            }
        except NoRoomError as error:
            if self.rtol is not None:
                raise NoRoomError(f"--rtol needs the values of {describe(detail)}: {error}") from None
            if detail.values != "all":
                raise
            self._lacks_room = True
            return self._examine(first, end, with_values=False)
        if detail.values == "all":
            self._bytes_per_step = sum(one.size() for one in self._latest.values()) / count
        self.unrepeatable = [side for side in SIDES if side in self.unrepeatable or self._parts_from_itself(side)]
        return report_on(self._latest, self.rtol)

    def _parts_from_itself(self, side: str) -> bool:
        return bool(report_on({"a": self.cheap[side], "b": self._latest[side]}).result["origins"])


def _add_later_steps(result: Json, overview: Json, stopped_at: int) -> None:
    """The detailed passes were stopped early, but the cheap ones know how the runs went on."""
    result["steps"] += [
        {**s, "first": max(s["first"], stopped_at)} for s in overview["steps"] if s["last"] >= stopped_at
    ]
    for side in SIDES:
        result["runs"][side]["steps"] = overview["runs"][side]["steps"]
    result["origins"] = [origin for origin in result["origins"] if not _is_about_length(origin)]
    result["origins"] += filter(_is_about_length, overview["origins"])
    result["environment"] = overview["environment"]
    result["notes"] += [note for note in overview["notes"] if note["step"] >= stopped_at]
