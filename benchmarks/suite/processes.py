"""The harness's side of its processes. All but the one whose turn it is are stopped, so that none can spin."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from suite.runtimes import ROOT, Runtime


class BenchmarkError(Exception):
    """A measurement cannot be made, or could not be trusted."""


def keep_to_cores(count: int) -> None:
    """Limits this process and its children to `count` processors, on different cores as far as there are any."""

    def place_in_core(processor: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
        return siblings.exists() and siblings.read_text().replace("-", ",").split(",")[0].strip() != str(processor)

    allowed = sorted(sorted(os.sched_getaffinity(0)), key=place_in_core)
    if count > len(allowed):
        raise BenchmarkError(f"{count} threads need as many processors, but this process may use {len(allowed)}")
    os.sched_setaffinity(0, allowed[:count])


def others_are_running() -> bool:
    """Between rows, when the workers are stopped. Sharing a core hurts most a runtime whose threads spin."""
    counts = []
    for _ in range(3):
        time.sleep(0.003)
        counts.append(int(Path("/proc/loadavg").read_text().split()[3].split("/")[0]))
    return min(counts) > 1


class Process:
    """Answers a line with a line of JSON."""

    def __init__(self, name: str, command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> None:
        if not Path(command[0]).exists():
            raise BenchmarkError(f"{name} needs {command[0]}, which `make bench` provides")
        self._name = name
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, bufsize=0
        )

    def ask(self, question: str) -> Any:
        assert self._child.stdin is not None and self._child.stdout is not None
        self._child.send_signal(signal.SIGCONT)
        try:
            self._child.stdin.write(f"{question}\n".encode())
            answer = self._child.stdout.readline()
        except BrokenPipeError:
            answer = b""
        if not answer:
            raise BenchmarkError(f"{self._name} ended with status {self._child.wait()} when asked {question}")
        self._rest()
        return json.loads(answer)

    def _rest(self) -> None:
        """Waiting for its next question, it takes no time."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._child:
            self._child.kill()


class Worker(Process):
    """A process of worker.py. Without `tuned` it leaves the allocator as it is, which takes the least memory."""

    def __init__(self, runtime: Runtime, threads: int, tuned: bool = True) -> None:
        environment = dict(os.environ) | (runtime.environment if tuned else {})
        environment |= {f"{prefix}_NUM_THREADS": str(threads) for prefix in ("OMP", "MKL", "OPENBLAS")}
        environment |= {
            "SAMEBITS_THREADS": str(threads),
            "PYTHONPATH": os.pathsep.join(str(ROOT / folder) for folder in ("benchmarks", "examples")),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # or it would leave a pool of processes behind
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "JAX_PLATFORMS": "cpu",
            "JAX_ENABLE_COMPILATION_CACHE": "false",
        }
        super().__init__(runtime.title, [runtime.python, "-P", *runtime.launcher, "-m", "suite.worker"], environment)
        self._start = runtime.maker, runtime.settings | {"threads": threads}
        self.version: str | None = None

    def call(self, method: str, *arguments: Any) -> Any:
        if self.version is None:
            self.version = self.ask(json.dumps(["start", *self._start]))
        return self.ask(json.dumps([method, *arguments]))

    def _rest(self) -> None:
        self._child.send_signal(signal.SIGSTOP)
