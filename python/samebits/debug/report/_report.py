"""The result of a diff, and the sentences that the terminal and the page share.

Whatever these functions return may hold a user's names, so it still has to pass through `printable`.
"""

import json
import os
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from samebits import _core
from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE, CommandError
from samebits._tooling._text import counted
from samebits.debug.report._source import Excerpt, excerpt

Json: TypeAlias = dict[str, Any]  # docs/reference/trace.md has the fields

SIDES = ("a", "b")
END_OF_RUN = "end of run"  # the kind of the placeholder op on the side of a run that ended sooner


def diff_traces(a: str, b: str, rtol: float | None = None) -> Json:
    try:
        result: Json = json.loads(_core.diff_traces(a, b, rtol))
    except RuntimeError as error:
        raise CommandError(str(error)) from None
    return result


@dataclass
class Report:
    result: Json
    traces: dict[str, str]  # by side: the files that hold the values
    labels: dict[str, str]  # by side: what the user called the run
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # what to run next

    @property
    def status(self) -> int:
        return {"identical": SAME, "different": DIFFERENT}.get(self.result["verdict"], TROUBLE)

    def to_json(self) -> Json:
        return {**self.result, "warnings": self.warnings, "advice": self.advice}

    def headline(self) -> str:
        result = self.result
        if self.status == TROUBLE:
            return "Cannot tell whether the runs are identical"
        if self.status == SAME:
            return "Equal within the tolerance" if result["within_tolerance"] else "Identical"
        return f"The runs part in {self.when(result['origins'][0])}"

    def tally(self) -> str:
        result = self.result
        parts = [counted(len(result["origins"]) + result["unlisted_origins"], "origin")] if result["origins"] else []
        if result["inherited"]:
            parts.append(f"{counted(result['inherited'], 'op')} inheriting a difference")
        if result["within_tolerance"]:
            parts.append(f"{counted(result['within_tolerance'], 'difference')} within the tolerance")
        if result["matched"]:
            parts.append(f"{counted(result['matched'], 'op')} equal")
        return ", ".join(parts)

    def when(self, origin: Json) -> str:
        """As in "step 3". The ops after the last optimizer step have a number too, so that case is spelled out."""
        steps = max(run["steps"] for run in self.result["runs"].values())
        tail = " (after the last optimizer step)" if 0 < steps == origin["step"] else ""
        in_shard = origin["shard"] is not None
        ranks = max(run["ranks"] for run in self.result["runs"].values())
        is_named = ranks > 1 and (in_shard or len(origin["ranks"]) < ranks)  # no one rank is to blame for what all do
        rank = f" on rank {origin['rank']}" if origin["rank"] or is_named else ""
        return f"step {origin['step']}{tail}{rank}" + (f", shard {origin['shard']}" if in_shard else "")

    def extent(self, side: str) -> str:
        run = self.result["runs"][side]
        parts = [counted(run["steps"], "optimizer step")]
        if run["ranks"] > 1:
            parts.append(counted(run["ranks"], "rank"))
        if run["status"]:
            parts.append(f"exit status {run['status']}")
        elif not run["complete"]:
            parts.append("incomplete")
        return ", ".join(parts)

    def file_of(self, side: str, op: Json) -> str:
        """The trace that holds the op's values."""
        is_set = self.result["runs"][side]["ranks"] > 1
        return self.traces[side] + (_core._trace_rank_suffix(op["rank"]) if is_set else "")

    def source(self, side: str, op: Json, around: int) -> Excerpt | None:
        return excerpt(op["file"], op["line"], around, os.path.getmtime(self.traces[side]))

    def blind_spots(self) -> list[str]:
        """What the recorders could not see, once each."""
        sides: dict[str, set[str]] = {}
        for note in self.result["notes"]:
            where = f" ({place(note)})" if note["file"] else ""
            sides.setdefault(note["text"] + where, set()).add(note["run"])
        return [text if len(runs) > 1 else f"{min(runs).upper()}: {text}" for text, runs in sides.items()]

    def harmless(self) -> list[str]:
        return [
            f"{entry['run'].upper()}: {name_of(entry)}{times(entry)} at {place(entry)}"
            for entry in self.result["harmless"]
        ]


EDITED = "the file was edited after this recording, so this may not be the line that ran"


def times(entry: Json) -> str:
    return f" ({entry['count']:,} times)" if entry["count"] > 1 else ""


def short_path(file: str) -> str:
    """Relative to the working folder if it lies below it."""
    return file.removeprefix(os.path.join(os.getcwd(), ""))


def place(op: Json) -> str:
    """As in "train.py:20 in blocks.2.qkv"."""
    line = f"{short_path(op['file'])}:{op['line']}" if op["file"] else "an unknown line"
    return f"{line} in {op['module']}" if op.get("module") else line


def name_of(op: Json) -> str:
    """Without the overload that PyTorch calls "default"."""
    name: str = op["op"]
    return name.removesuffix(".default")


def call(op: Json) -> str:
    """As in "sum(dim=1)"."""
    return f"{name_of(op)}({op['attributes']})" if op["attributes"] else name_of(op)


def type_of(value: Json) -> str:
    return f"{value['dtype']}{value['shape']}"


def lead(origin: Json, side: str) -> str:
    """The words before a side's op: "goes on to" if the differing op exists only on the other side."""
    return "" if origin["only_in"] in (None, side) or origin[side]["kind"] == END_OF_RUN else "goes on to "


def whereabouts(op: Json) -> str:
    """As in "in the backward of train.py:20"."""
    phases = {"backward": "in the backward of", "update": "in the update at"}
    return f"{'after the step at' if op['kind'] == END_OF_RUN else phases.get(op['phase'], 'at')} {place(op)}"


def size_of(difference: Json) -> str:
    """How many elements differ, and the worst of them."""
    verb = "differs" if difference["elements"] == 1 else "differ"
    where = f"{difference['elements']:,} of {counted(difference['of'], 'element')} {verb}"
    where += (
        f"{', most' if difference['elements'] > 1 else ','} at {difference['index']}" if difference["index"] else ""
    )
    sizes = [f"{difference['ulp']:,} ULP"] if difference["ulp"] is not None else []
    sizes += [f"relative {difference['relative']:.2g}"] if difference["relative"] is not None else []
    return f"{where}: {difference['a']} against {difference['b']}" + (f" ({', '.join(sizes)})" if sizes else "")


def lacks_values(origin: Json) -> bool:
    """Whether a recording with all values would add the differing elements."""
    outputs = [value for side in SIDES for value in origin[side]["outputs"]]
    return origin["difference"] is None and not all(value["kept"] for value in outputs)
