"""The result of a diff, and the sentences that the terminal and the page share.

Whatever these functions return may hold a user's names, so it still has to pass through `printable`.
"""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from samebits import _core
from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE, CommandError
from samebits._tooling._text import counted
from samebits.debug.report._source import Excerpt, excerpt

Json: TypeAlias = dict[str, Any]  # docs/reference/trace.md has the fields

SIDES = ("a", "b")
END_OF_RUN = "end of run"  # the kind of the placeholder op on the side of a run that ended sooner
_ATTRIBUTE = re.compile(r"(?:\[[^]]*\]|\([^)]*\)|[^, ]|(?<!,) )+")  # split at the commas outside brackets
# The causes that lie in the programs' text.
_EDITS = (
    "operands wired differently",
    "another constant or attribute",
    "two implementations part",
    "an extra or missing draw",
    "a value that the resumed run did not restore",
)
_NO_MATTER_TO_SAMEBITS = ("compiler", "MKL", "oneDNN", "ONEDNN_", "DNNL_", "ATEN_", "KMP_", "GOMP_")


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
            verdict = "Equal within the tolerance" if self._is_only_close() else "Identical"
            return f"{verdict} from step {result['resume']['step']} on" if result["resume"] else verdict
        return f"The runs part in {self.when(result['origins'][0])}"

    def _is_only_close(self) -> bool:
        return bool(self.result["within_tolerance"] or (self.result["ending"] or {}).get("state") == "within")

    def tally(self) -> str:
        result = self.result
        parts = [counted(len(result["origins"]) + result["unlisted_origins"], "origin")] if result["origins"] else []
        if result["inherited"] and result["origins"]:
            parts.append(f"{counted(result['inherited'], 'op')} inheriting a difference")
        if result["within_tolerance"]:
            parts.append(f"{counted(result['within_tolerance'], 'difference')} within the tolerance")
        if result["matched"]:
            parts.append(f"{counted(result['matched'], 'op')} equal")
        return ", ".join(parts)

    def when(self, origin: Json) -> str:
        """As in "step 3". The ops after the last optimizer step have a number too, so that case is spelled out."""
        steps = max(run["first_step"] + run["steps"] for run in self.result["runs"].values())
        tail = " (after the last optimizer step)" if 0 < steps == origin["step"] else ""
        in_shard = origin["shard"] is not None
        ranks = max(run["ranks"] for run in self.result["runs"].values())
        is_named = ranks > 1 and (in_shard or len(origin["ranks"]) < ranks)  # no one rank is to blame for what all do
        rank = f" on rank {origin['rank']}" if origin["rank"] or is_named else ""
        return f"step {origin['step']}{tail}{rank}" + (f", shard {origin['shard']}" if in_shard else "")

    def extent(self, side: str) -> str:
        run = self.result["runs"][side]
        parts = [counted(run["steps"], "optimizer step")]
        if run["first_step"]:
            parts.append(f"from {other(side).upper()}'s step {run['first_step']}")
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
        if self.result["resume"] and self.status == SAME:
            sides["running totals start anew in a resumed run, so logged numbers may differ"] = set(SIDES)
        return [text if len(runs) > 1 else f"{min(runs).upper()}: {text}" for text, runs in sides.items()]

    def not_restored(self) -> list[str]:
        resume = self.result["resume"] or {}
        return [f"The {entry['what']}. {entry['evidence']}" for entry in resume.get("not_restored", [])]

    def hyper_parameters(self) -> list[str]:
        """For a resumed run they are among what was not restored."""
        return [text] if (text := self.result["hyper_parameters"]) and not self.result["resume"] else []

    def environment(self) -> list[Json]:
        """The settings that differ and could explain an origin. None can explain an edit."""
        if not any(origin["cause"] not in _EDITS for origin in self.result["origins"]):
            return []
        settings = [self.result["runs"][side]["environment"] for side in SIDES]
        is_pinned = all("numerics" in entries for entries in settings)
        frameworks = [{name for name in ("torch", "keras", "samebits") if name in entries} for entries in settings]
        return [
            entry
            for entry in self.result["environment"]
            if not (is_pinned and entry["name"].startswith(_NO_MATTER_TO_SAMEBITS))
            and (frameworks[0] == frameworks[1] or None not in (entry["a"], entry["b"]))
        ]

    def harmless(self) -> list[str]:
        return [
            f"{entry['run'].upper()}: {name_of(entry)}{times(entry)} at {place(entry)}"
            for entry in self.result["harmless"]
        ]


EDITED = "the file was edited after this recording, so this may not be the line that ran"


def other(side: str) -> str:
    return "b" if side == "a" else "a"


def times(entry: Json) -> str:
    return f" ({entry['count']:,} times)" if entry["count"] > 1 else ""


def short_path(file: str) -> str:
    """From its package on if it is installed, and relative to the working folder if it lies below that."""
    return file.rpartition(f"-packages{os.sep}")[2].removeprefix(os.path.join(os.getcwd(), ""))


def line_of(op: Json) -> str:
    return f"{short_path(op['file'])}:{op['line']}" if op["file"] else "an unknown line"


def module_of(op: Json) -> str:
    """As in " in blocks.2.qkv (Linear)". The outermost module has a class and no path."""
    names = [name for name in (op.get("module"), op.get("class")) if name]
    return f" in {names[0]} ({names[1]})" if len(names) == 2 else "".join(f" in {name}" for name in names)


def place(op: Json) -> str:
    """As in "train.py:20 in blocks.2.qkv (Linear)", with the library's line after the user's if there is one."""
    return line_of(op) + (f" > {line_of(op['library'])}" if op.get("library") else "") + module_of(op)


def innermost(op: Json) -> Json:
    return op.get("library") or op


def name_of(op: Json) -> str:
    """Without the overload that PyTorch calls "default"."""
    name: str = op["op"]
    return name.removesuffix(".default")


def call(op: Json, other: Json | None = None) -> str:
    """As in "sum(dim=1)". Attributes that the other run's op has too are left out."""
    shared = _ATTRIBUTE.findall(other["attributes"]) if other and other["kind"] == op["kind"] else []
    own = _ATTRIBUTE.findall(op["attributes"])
    shown = [item for item in own if item not in shared]
    return f"{name_of(op)}({', '.join(shown)})" if shown else name_of(op)


def type_of(value: Json) -> str:
    return f"{value['dtype']}{value['shape']}"


def lead(origin: Json, side: str) -> str:
    """The words before a side's op: "goes on to" if the differing op exists only on the other side."""
    if origin["cause"] == "an extra or missing draw" and origin["only_in"] != side:
        return "later differs in "
    return "" if origin["only_in"] in (None, side) or origin[side]["kind"] == END_OF_RUN else "goes on to "


def frames(op: Json) -> list[tuple[str, Json]]:
    """The user's line and then the library's, each with words such as "in the backward of train.py:20"."""
    phases = {"backward": "in the backward of", "update": "in the update at"}
    words = f"{'after the step at' if op['kind'] == END_OF_RUN else phases.get(op['phase'], 'at')} {line_of(op)}"
    if not op["library"]:
        return [(words + module_of(op), op)]
    return [(words, op), (f"within {line_of(op['library'])}{module_of(op)}", op["library"])]


def size_of(difference: Json) -> str:
    """How many elements differ, and the worst of them."""
    verb = "differs" if difference["elements"] == 1 else "differ"
    where = f"{difference['elements']:,} of {counted(difference['of'], 'element')} {verb}"
    where += (
        f"{', most' if difference['elements'] > 1 else ','} at {difference['index']}" if difference["index"] else ""
    )
    sizes = [f"{difference['ulp']:,} ULP"] if difference["ulp"] is not None and difference["ulp"] < 1e6 else []
    sizes += [f"relative {difference['relative']:.2g}"] if difference["relative"] is not None else []
    return f"{where}: {difference['a']} against {difference['b']}" + (f" ({', '.join(sizes)})" if sizes else "")


def describe_values(values: Json, side: str) -> str:
    """One side of an origin's `agreed` or `differing`."""
    op = values[side]
    return f"{name_of(op)} -> {type_of(op['value'])} at {place(op)}"


def distance(relative: float | None) -> str:
    return "an unknown or infinite distance" if relative is None else f"{relative:.2g}"


def lacks_values(origin: Json) -> bool:
    """Whether a recording with all values would add the differing elements."""
    outputs = [value for side in SIDES for value in origin[side]["outputs"]]
    return origin["difference"] is None and not all(value["kept"] for value in outputs)
