"""Runs Keras programs on real TensorFlow, which `scripts/setup.sh keras` installs.

Run as a script, it records the sample traces of the class-name example again.
"""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from samebits import _core

ROOT = Path(__file__).resolve().parents[2]
SUPPORT = Path(__file__).resolve().with_name("keras_support")
PROGRAMS = SUPPORT / "programs.py"
EXAMPLE = ROOT / "examples" / "keras_class_name.py"
SAMPLES = {name: ROOT / "tests/python/samples" / f"keras-{name.lower()}-v1.trace" for name in ("Gbb", "Hbb")}
PYTHON = Path(os.environ.get("SAMEBITS_KERAS_PYTHON", ROOT / ".venv/tensorflow/bin/python"))

EVERY_STEP, CHEAP = (), (0, 0, "none")


def environment():
    """With compiled files kept, without which importing TensorFlow takes twice as long."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {"TF_CPP_MIN_LOG_LEVEL": "3", "KERAS_BACKEND": "tensorflow", "SAMEBITS_THREADS": "1"}


def diff(a, b):
    return json.loads(_core.diff_traces(getattr(a, "trace", a), getattr(b, "trace", b)))


def kept(trace, value):
    return np.frombuffer(_core.trace_elements(trace, value["hash"]), value["dtype"]).reshape(value["shape"])


def line_of(comment, file=PROGRAMS):
    (number,) = [n for n, line in enumerate(file.read_text().splitlines(), 1) if line.endswith(comment)]
    return number


@dataclass(frozen=True)
class Run:
    printed: str
    trace: Path

    @property
    def overview(self):
        return json.loads(_core.describe_trace(self.trace))

    @property
    def notes(self):
        return [note["text"] for note in self.overview["notes"]]

    def ops(self, **wanted):
        ops = json.loads(_core.trace_ops(self.trace))
        return [op for op in ops if all(op[name] == value for name, value in wanted.items())]


class Runner:
    """Imports TensorFlow once, and runs each distinct job once."""

    def __init__(self, folder):
        assert PYTHON.exists(), f"{PYTHON} is missing; run scripts/setup.sh keras"
        self._folder, self._runs = Path(folder), {}
        command = [PYTHON, SUPPORT / "runner.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=environment(), text=True, **pipes)

    def close(self):
        self._process.communicate()

    def __call__(self, words, detail=EVERY_STEP, script=PROGRAMS, names=None, prelude="", status=0):
        """`detail=None` records nothing. `prelude` is code to run before the probe attaches."""
        key = (words, detail, script, names, prelude)
        if key not in self._runs:
            log, trace = (self._folder / f"{len(self._runs)}.{suffix}" for suffix in ("log", "trace"))
            job = {"words": [str(script), *words.split()], "log": str(log), "names": names, "prelude": prelude}
            job |= {"trace": None if detail is None else str(trace), "detail": detail}
            print(json.dumps(job), file=self._process.stdin, flush=True)
            assert self._process.stdout.readline() == f"{status}\n"
            self._runs[key] = Run(log.read_text(), trace)
        return self._runs[key]


if __name__ == "__main__":
    RELATIVE_PATHS = f"""
import samebits.debug.probes._common as recording
recording.user_file = lambda name: "examples/{EXAMPLE.name}" if name == {str(EXAMPLE)!r} else None
"""
    with tempfile.TemporaryDirectory() as temporary:
        runner = Runner(temporary)
        for name, sample in SAMPLES.items():
            sample.write_bytes(runner(f"{name} --steps 1", script=EXAMPLE, prelude=RELATIVE_PATHS).trace.read_bytes())
        runner.close()
