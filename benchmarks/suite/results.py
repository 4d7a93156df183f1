"""The file of results: the machine, the runtimes' versions, and a record for each row."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from suite.measuring import Record
from suite.processes import BenchmarkError

FORMAT = 1


def describe_machine() -> str:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} processors"


@dataclass
class Results:
    machine: str
    threads: int
    versions: dict[str, str | None] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Results":
        try:
            content = dict(json.loads(path.read_bytes()))
            if (found := content.pop("format", None)) != FORMAT:
                raise ValueError(f"its format is {found}, not {FORMAT}")
            return Results(**content)
        except (OSError, ValueError, TypeError) as error:
            raise BenchmarkError(f"{path} holds no results of compare.py: {error}") from None

    def merge_into(self, path: Path) -> None:
        """Rows that are not measured here keep the records that they have there."""
        merged = Results.read(path) if path.exists() else Results(self.machine, self.threads)
        if (merged.machine, merged.threads) != (self.machine, self.threads):
            raise BenchmarkError(
                f"{path} is for {merged.threads} threads on {merged.machine}, not {self.threads} on {self.machine}"
            )
        merged.versions |= self.versions
        merged.records |= self.records
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.partial")
        draft.write_text(json.dumps({"format": FORMAT} | asdict(merged)))
        draft.replace(path)
