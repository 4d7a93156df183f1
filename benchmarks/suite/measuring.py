"""Takes the measurements. Each is a record of plain lists, with one value for each round."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from suite.processes import BenchmarkError, Process, Worker
from suite.rows import Growth, Row
from suite.runtimes import ROOT, RUNTIMES

Record = dict[str, Any]

GROWTH_ROUNDS = 5
WARM_UP_PAIRS = 3


def check_agreement(row: Row, samples: Mapping[str, list[list[float]]]) -> None:
    (first, expected), *others = [(name, found) for name, found in samples.items() if found] or [("", [])]
    for name, found in others:
        for call, (ours, theirs) in enumerate(zip(np.array(expected), np.array(found), strict=True), 1):
            if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= row.tolerance * np.abs(ours).max():
                raise BenchmarkError(
                    f"{row.name}: {first} and {name} compute different things in call {call}: {ours[:4]}, {theirs[:4]}"
                )


def in_order(names: Collection[str], round_index: int) -> list[str]:
    """Every other round runs backwards, so that a drift in the machine's speed favours nobody."""
    return list(names)[:: -1 if round_index % 2 else 1]


class Bench(contextlib.ExitStack):
    """Keeps one worker for each runtime, from when it is first needed until the end."""

    def __init__(self, threads: int, programs: Path, runtimes: Collection[str], rounds: int | None = None) -> None:
        super().__init__()
        self._threads, self._programs, self._runtimes, self._rounds = threads, programs, runtimes, rounds
        self._workers: dict[str, Worker] = {}
        self._peaks: Process | None = None
        self.versions: dict[str, str | None] = {}

    def close(self) -> None:
        """Ends the processes. Another row would start new ones."""
        super().close()
        self._workers, self._peaks = {}, None

    def runtimes_of(self, row: Row) -> list[str]:
        names = dict.fromkeys(name for claim in row.claims for name in claim.runtimes)
        return [name for name in names if name in self._runtimes]

    def _worker(self, name: str) -> Worker:
        if name not in self._workers:
            self._workers[name] = self.enter_context(Worker(RUNTIMES[name], self._threads))
        return self._workers[name]

    def _peak(self, limit: str) -> float:
        if self._peaks is None:
            self._peaks = self.enter_context(Process("The peak", [self._programs / "bench_peaks", str(self._threads)]))
        return float(self._peaks.ask(limit))

    def row(self, row: Row) -> Record:
        return self._in_fresh_processes(row) if row.fresh else self._in_turns(row)

    def _in_turns(self, row: Row) -> Record:
        workers = {name: self._worker(name) for name in self.runtimes_of(row)}
        with ThreadPoolExecutor(self._threads) as pool:  # importing and compiling take one core each
            prepared = pool.map(lambda worker: worker.call("prepare", row.kind, row.sizes), workers.values())
            check_agreement(row, {name: answer["samples"] for name, answer in zip(workers, prepared, strict=True)})
        self.versions |= {name: worker.version for name, worker in workers.items()}
        seconds: dict[str, list[float]] = {name: [] for name in workers}
        peaks = []
        for index in range(self._rounds or row.rounds):
            for name in in_order(workers, index):
                seconds[name].append(workers[name].call("turn", row.turn) / row.parts)
            if row.limit is not None:
                peaks.append(self._peak(row.limit))
        return {"seconds": seconds, "peaks": peaks}

    def _in_fresh_processes(self, row: Row) -> Record:
        names = self.runtimes_of(row)
        record: Record = {quantity: {name: [] for name in names} for quantity in ("first_extra", "bytes")}
        for index in range(self._rounds or row.rounds):
            for name in in_order(names, index):
                with Worker(RUNTIMES[name], self._threads, tuned=False) as worker:
                    first = worker.call("prepare", row.kind, row.sizes)["first"]
                    later = median(worker.call("turn", row.turn) for _ in range(3))
                    record["first_extra"][name].append(first - later)
                    record["bytes"][name].append(worker.call("peak_bytes"))
        return record

    def growth(self, growth: Growth) -> Record:
        sizes = {"small": growth.sizes, "large": growth.sizes | {growth.grown: 10 * growth.sizes[growth.grown]}}
        with contextlib.ExitStack() as stack:
            workers = {name: stack.enter_context(Worker(RUNTIMES["samebits"], self._threads)) for name in sizes}
            first = {name: [workers[name].call("prepare", growth.kind, sizes[name])["first"]] for name in sizes}
            seconds: dict[str, list[float]] = {name: [] for name in sizes}
            for index in range(self._rounds or GROWTH_ROUNDS):
                for name in in_order(sizes, index):
                    seconds[name].append(workers[name].call("turn", 0.1))
            peak = {name: [worker.call("peak_bytes")] for name, worker in workers.items()}
        return {"seconds": seconds, "first": first, "bytes": peak}

    def habit(self, options: str) -> Record:
        report = json.loads(self._output("jobs.py", *options.split(), "--paired", f"--threads={self._threads}"))
        seconds = report["seconds"][2 * WARM_UP_PAIRS :]
        return {"seconds": {"with": seconds[::2], "without": seconds[1::2]}}

    def program(self, name: str) -> Record:
        text = self._output(name).strip()
        return {"text": text if text.startswith("|") else f"```text\n{text}\n```"}

    def _output(self, name: str, *options: str) -> str:
        command = [sys.executable, ROOT / "benchmarks" / name] if name.endswith(".py") else [self._programs / name]
        try:
            return subprocess.check_output([*map(str, command), *options], text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise BenchmarkError(f"{name} failed: {error}") from None
