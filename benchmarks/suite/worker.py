"""A process that holds one runtime, and answers each line of JSON on its standard input with another."""

import ctypes
import gc
import importlib
import json
import os
import signal
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import jobs
from suite.work import Work, sample

LONG_CALL = 0.1  # seconds from which a call is a whole turn, and gains nothing from a warm-up
ATTEMPTS, STEADY_BYTES = 5, 8 << 20
PR_SET_PDEATHSIG = 1
RESET_PEAK = "5"


class Worker:
    def start(self, runtime: str, settings: dict[str, Any]) -> str:
        module, name = runtime.split(".")
        self._runtime = getattr(importlib.import_module(f"suite.{module}"), name)(**settings)
        self._work: Work | None = None
        self._imported = jobs.memory_bytes("VmRSS")
        return str(self._runtime.version)

    def prepare(self, kind: str, sizes: dict[str, Any]) -> dict[str, Any]:
        """Makes the work and calls it a few times. Returns the first call's seconds, and a sample of each result."""
        self._work = None
        self._runtime.reset()
        gc.collect()
        work = self._work = getattr(self._runtime, kind)(**sizes)
        if work.times_itself:
            return {"first": 0, "samples": []}
        if not work.counts_its_model:
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text(RESET_PEAK)
            self._imported = jobs.memory_bytes("VmRSS")
        start = perf_counter()
        result = work.run()
        first, samples = perf_counter() - start, [sample(result)]
        del result
        samples += [sample(work.run()) for _ in range(1, work.checked_calls)]
        return {"first": first, "samples": samples}

    def turn(self, seconds: float) -> float:
        """The time of a call. A turn in which the heap is still growing is not steady, and is taken again."""
        for _ in range(ATTEMPTS):
            before, time = self.peak_bytes(), self._median_call(seconds)
            if self.peak_bytes() - before < STEADY_BYTES:
                break
        return time

    def _median_call(self, seconds: float) -> float:
        """After a warm-up that wakes the threads and refills the caches."""
        assert self._work is not None
        run = self._work.run
        if self._work.times_itself:
            return float(run())

        def calls(budget: float) -> list[float]:
            times: list[float] = []
            now = start = perf_counter()
            while not times or now - start < budget:
                before = now
                run()
                now = perf_counter()
                times.append(now - before)
            return times

        warm_up = calls(seconds / 4)
        return warm_up[0] if warm_up[0] > LONG_CALL else median(calls(seconds))

    def peak_bytes(self) -> int:
        return jobs.memory_bytes("VmHWM") - self._imported


def main() -> None:
    # Between its turns this process is stopped, and could not notice that the harness has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # for whatever a library prints
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
