"""Records programs in processes of their own, into a temporary folder."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from samebits import _core
from samebits._tooling._errors import CommandError
from samebits._tooling._text import printable
from samebits.debug._frameworks import Settings
from samebits.debug._recorder import Detail
from samebits.debug.search._program import Program

# Python's own variable, from 3.13, for what `os.cpu_count` says. A program that sets it also gets that many processors.
PROCESSORS = "PYTHON_CPU_COUNT"

_STDERR_LINES = 30
_STDERR_BYTES = 16 << 10
_SPARE_BYTES = 1 << 20
_SECONDS_TO_STOP_RANKS = 40  # PyTorch's launcher gives them 30


class ScriptError(CommandError):
    """The script failed, or could not be recorded."""


class NoRoomError(CommandError):
    """The trace could not be written whole."""


@dataclass(frozen=True)
class Limit:
    """The script is stopped at the end of the first optimizer step that reaches either of these."""

    steps: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Pass:
    name: str
    program: Program
    trace: str
    seconds: float
    steps: int
    stopped: bool  # by its limit: the trace is whole up to `steps`, and says nothing of what follows
    settings: dict[str, Settings] = field(default_factory=dict)  # of the frameworks that it used
    overridden: list[str] = field(default_factory=list)  # those of the program's variables that the script set anew
    choices: dict[str, str] = field(default_factory=dict)  # of the libraries around the frameworks

    def size(self) -> int:
        """Of its traces, in bytes."""
        return sum(path.stat().st_size for path in _files_of_ranks(self.trace, self.program))


def _files_of_ranks(path: str | Path, program: Program) -> list[Path]:
    return [Path(f"{path}{_core._trace_rank_suffix(rank)}") for rank in range(program.ranks or 1)]


def _read_outcome(paths: list[Path]) -> dict[str, Any]:
    """Rank 0's, with any rank's failure. It is empty unless every rank has written its own."""
    try:
        outcomes = [json.loads(path.read_text()) for path in paths]
    except ValueError:
        return {}
    failures = {name: max(outcome[name] for outcome in outcomes) for name in ("write_failure", "probe_failure")}
    return {**outcomes[0], **failures}


def describe(detail: Detail) -> str:
    if not detail.end:
        return "hashing each step"
    last = detail.end - 1
    return f"step {last} op by op" if detail.first == last else f"steps {detail.first} to {last} op by op"


class Passes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count = 0
        self._in_detail: dict[tuple[str, Detail], Pass] = {}

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def record_in_detail(self, cheap: Pass, detail: Detail) -> Pass:
        """Run a pass's program again as far as the end of the detail, unless that has been done."""
        key = cheap.trace, detail
        if key not in self._in_detail:
            self._in_detail[key] = self.record(cheap.name, cheap.program, detail, Limit(detail.end))
        return self._in_detail[key]

    def discard_values(self) -> None:
        """Free the room of the traces that hold all values."""
        for key in [key for key in self._in_detail if key[1].values == "all"]:
            discarded = self._in_detail.pop(key)
            for path in _files_of_ranks(discarded.trace, discarded.program):
                path.unlink()

    def record(self, name: str, program: Program, detail: Detail, limit: Limit) -> Pass:
        """Run the program, showing `name` as progress. It gets no input, and its output is dropped."""
        self._count += 1
        trace, outcome, errors = (self._folder / f"{self._count}.{kind}" for kind in ("trace", "json", "stderr"))
        for path in _files_of_ranks(outcome, program):
            path.write_bytes(b" " * 4096)  # reserves disk space, in case the trace fills the disk
        job = {
            "trace": str(trace),
            "outcome": str(outcome),
            "detail": asdict(detail),
            "limit": asdict(limit),
            "bridge": program.bridge,
            "ranks": program.ranks,
            "layer_names": program.layer_names,
            "variables": {k: v for k, v in program.variables.items() if not k.startswith("SAMEBITS_TRACE")},
        }
        interpreter = program.interpreter or (sys.executable,)
        command = [
            *interpreter,
            "-P",
            "-m",
            "samebits.debug.search._pass_process",
            json.dumps(job),
            *program.script.words(),
        ]
        if program.ranks:
            command = [interpreter[0], "-P", "-m", "samebits._tooling._ranks", str(program.ranks), *command]
        environment = {k: v for k, v in (os.environ | program.variables).items() if not k.startswith("SAMEBITS_TRACE")}
        started = time.monotonic()
        with _on_processors(program.variables.get(PROCESSORS, "")):
            status = _run(f"{name}, {describe(detail)}", command, environment, errors, bool(program.ranks))
        found = _read_outcome(_files_of_ranks(outcome, program))
        failure = found.pop("write_failure", "")
        if failure or (not found and self.free_bytes() < _SPARE_BYTES):
            for path in _files_of_ranks(trace, program):
                path.unlink(missing_ok=True)
            raise NoRoomError(f"{failure or 'no room for the trace'}; set TMPDIR to a folder with more room")
        if failure := found.pop("probe_failure", ""):
            raise ScriptError(f"`{program}`: {failure}")
        if status != 0 and not found.get("stopped"):
            raise ScriptError(f"`{program}` {_ending(status)}{_stderr_tail(errors)}")
        if not found:
            raise ScriptError(f"`{program}` left through os._exit or exec, so its end could not be recorded")
        return Pass(name, program, str(trace), time.monotonic() - started, **found)


@contextlib.contextmanager
def temporary_passes() -> Iterator[Passes]:
    """The traces are removed at the end, also after Ctrl-C or SIGTERM."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
            yield Passes(Path(folder).absolute())
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextlib.contextmanager
def _on_processors(count: str) -> Iterator[None]:
    """A child inherits the processors of the thread that starts it."""
    before = os.sched_getaffinity(0)
    if count.isdecimal() and int(count):
        os.sched_setaffinity(0, sorted(before)[: int(count)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _run(title: str, command: list[str], environment: dict[str, str], errors: Path, has_ranks: bool) -> int:
    title = printable(title)
    is_live = sys.stderr.isatty()
    if not is_live:
        print(f"samebits: {title}", file=sys.stderr, flush=True)
    with errors.open("wb") as file:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=file)
    started = time.monotonic()
    width = shutil.get_terminal_size().columns - 1
    try:
        while is_live:
            print(f"\r{f'{time.monotonic() - started:3.0f} s  {title}':.{width}}", end="", file=sys.stderr, flush=True)
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(1)
        return process.wait()
    finally:
        if has_ranks:  # they are in sessions of their own, and only their launcher can stop them
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP_RANKS)
        process.kill()
        process.wait()
        if is_live:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with exit status {status}"


def _stderr_tail(errors: Path) -> str:
    with errors.open("rb") as file:
        file.seek(max(0, errors.stat().st_size - _STDERR_BYTES))
        lines = file.read().decode(errors="replace").splitlines()[-_STDERR_LINES:]
    return "".join(f"\n  {line}" for line in lines) if lines else " and wrote nothing to stderr"
