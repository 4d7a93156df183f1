"""What the processes of a run tell the one that reports on it: lines of JSON, appended to a file in its memory."""

import ctypes
import json
import os
from dataclasses import dataclass, field
from typing import Any

Event = dict[str, Any]


@dataclass
class Journal:
    """Its fields travel to child processes as JSON."""

    owner: int  # the process that holds the file open
    descriptor: int
    name: str  # unique, since another process may have the owner's number once that is gone
    wants_digest: bool = True
    wants_steps: bool = False  # the state after every optimizer step
    is_survey: bool = False

    @classmethod
    def create(cls, **wishes: bool) -> "Journal":
        name, close_on_exec = f"samebits-{os.urandom(8).hex()}", 1
        descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), "cannot create the run's journal")
        return cls(os.getpid(), descriptor, name, **wishes)

    def path(self) -> str:
        """Raises OSError if the owner is gone."""
        path = f"/proc/{self.owner}/fd/{self.descriptor}"
        if self.name not in os.readlink(path):
            raise FileNotFoundError(path)
        return path

    def write(self, kind: str, **facts: Any) -> bool:
        """Returns False if the owner is gone. One call of `write` keeps the line whole among other writers."""
        line = json.dumps({"kind": kind, **facts}) + "\n"
        try:
            with open(self.path(), "ab", buffering=0) as file:
                file.write(line.encode())
        except OSError:
            return False
        return True


@dataclass
class Reader:
    journal: Journal
    events: list[Event] = field(default_factory=list)
    _offset: int = 0

    def read_more(self) -> list[Event]:
        """The events since the last call, which are also added to `events`."""
        with open(self.journal.path(), "rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        new = [json.loads(line) for line in whole_lines.splitlines()]
        self.events += new
        return new


def process_name() -> str:
    """What this process is called in events. Process numbers are used again, and repeat among machines."""
    return _process_names.setdefault(os.getpid(), os.urandom(8).hex())


_process_names: dict[int, str] = {}
current: Journal | None = None  # of the run that this process belongs to
