"""The scripts of a sweep, and the folder that keeps their results and traces."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
KERAS_PYTHON = os.environ.get("SAMEBITS_KERAS_PYTHON", HERE.parents[2] / ".venv/tensorflow/bin/python")
VARIABLES = {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")])),  # for the scripts' copies
    "SAMEBITS_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "KERAS_BACKEND": "tensorflow",
}
TORCH_MODULES = ["torch", "torch._dynamo", "safetensors.torch"]  # an optimizer imports torch._dynamo

# By a port's name: its reference script, and its own.
PORTS = {
    "gpt2": ("gpt2_reference.py", "gpt2_port.py"),
    "bert": ("bert_reference.py", "bert_port.py"),
    "vit": ("vit_reference.py", "vit_port.py"),
    "resnet": ("resnet_reference.py", "resnet_port.py"),
    "pretrained": ("gpt2_pretrained.py", "gpt2_port.py"),
    "torch_to_keras": ("small_torch.py", "small_keras.py"),
    "keras_to_torch": ("small_keras.py", "small_torch.py"),
    "torch_to_samebits": ("small_torch.py", "small_samebits.py"),
}


@dataclass(frozen=True)
class Run:
    """A port's reference, the correct port, or the port with a slip in `line`."""

    folder: Path
    port: str
    name: str
    source: str
    line: int | None = None

    def __str__(self):
        return f"{self.port}/{self.name}"

    def file(self, suffix):
        return self.folder / self.port / f"{self.name}.{suffix}"

    @property
    def words(self):
        return [str(self.file("py")), str(self.folder / self.port / "weights.safetensors")]

    @property
    def fingerprint(self):
        """Of the sources that decide the results."""
        script = PORTS[self.port][0]
        weights = "small_weights.py" if script.startswith("small") else "checkpoints.py"
        shared = [(HERE / name).read_text() for name in (script, weights)]
        return hashlib.sha256("".join([self.source, *shared]).encode()).hexdigest()

    def has(self, suffix):
        stamp = self.file(f"{suffix}.stamp")
        return self.file(suffix).exists() and stamp.exists() and stamp.read_text() == self.fingerprint


def reference(folder, port):
    return Run(folder, port, "reference", (HERE / PORTS[port][0]).read_text())


def correct(folder, port):
    return Run(folder, port, "correct", (HERE / PORTS[port][1]).read_text())


def slipped(folder, port, name, old, new):
    source = correct(folder, port).source
    if source.count(old) != 1 or "\n" in old + new:
        sys.exit(f"{port}/{name}: expected {old!r} once and within a line, found it {source.count(old)} times")
    return Run(folder, port, name, source.replace(old, new), source[: source.index(old)].count("\n") + 1)


def in_forks(jobs, modules, python=sys.executable):
    """The outcomes of jobs, as forks.py describes both."""
    if not jobs:
        return []
    command = [python, HERE / "forks.py", *modules]
    text = json.dumps(jobs, default=str)
    return json.loads(subprocess.check_output(command, input=text, env=os.environ | VARIABLES, text=True))


def _job(run, suffix):
    log = {"log": run.file(f"{suffix}.log")}
    if suffix == "npz":
        return log | {"script": run.words, "results": run.file(suffix)}
    return log | {"command": ["record", "--values", "-o", run.file(suffix), *run.words]}


def _host(run):
    """The interpreter, and the modules that are worth importing once for all the runs that it has."""
    if "import keras" in run.source:
        if not os.path.exists(KERAS_PYTHON):
            sys.exit(f"{KERAS_PYTHON} is missing; run scripts/setup.sh keras")
        return KERAS_PYTHON, ("keras",)
    if "import samebits" in run.source:
        return sys.executable, ("numpy",)
    if "from transformers" in run.source:
        return sys.executable, (*TORCH_MODULES, "transformers.modeling_utils")
    return sys.executable, tuple(TORCH_MODULES)


def make(runs, suffixes):
    """Runs what the folder lacks: plainly for the results in `npz`, and under `record --values` for a `trace`."""
    missing = [(run, suffix) for suffix in suffixes for run in runs if not run.has(suffix)]
    for run, suffix in missing:
        run.file("py").parent.mkdir(parents=True, exist_ok=True)
        run.file("py").write_text(run.source)
        run.file(f"{suffix}.stamp").unlink(missing_ok=True)
    for python, modules in dict.fromkeys(_host(run) for run, _ in missing):
        batch = [(run, suffix) for run, suffix in missing if _host(run) == (python, modules)]
        outcomes = in_forks([_job(*each) for each in batch], modules, python)
        failures = []
        for (run, suffix), outcome in zip(batch, outcomes, strict=True):
            if outcome["status"] == 0:
                run.file(f"{suffix}.stamp").write_text(run.fingerprint)
            else:
                failures.append(f"{run} failed:\n{run.file(f'{suffix}.log').read_text()[-1500:]}")
        if failures:
            sys.exit("\n".join(failures))


def distance(run):
    """How far the logits or the loss are from the reference's, as a share of their largest magnitude."""
    with np.load(reference(run.folder, run.port).file("npz")) as wanted, np.load(run.file("npz")) as found:
        shares = [np.abs(found[name] - wanted[name]).max() / np.abs(wanted[name]).max() for name in wanted]
    return float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).max())
