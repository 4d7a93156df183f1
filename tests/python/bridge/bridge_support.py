"""The bridge cannot be switched off, so its tests run in processes of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import samebits

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
OLDER_PYTHON = ROOT / ".venv-older-torch/bin/python"

# Each differs from the others in every way that moves plain PyTorch's bits.
FASTEST = {"SAMEBITS_THREADS": "2", "OMP_NUM_THREADS": "2"}
PLAINEST = {"SAMEBITS_ISA": "portable", "ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
BETWEEN = {"SAMEBITS_THREADS": "3", "OMP_NUM_THREADS": "3", "SAMEBITS_ISA": samebits.available_isas()[:2][-1]}
if BETWEEN["SAMEBITS_ISA"] == "avx2":
    BETWEEN |= {"ATEN_CPU_CAPABILITY": "avx2", "MKL_CBWR": "AVX2"}


def python(*words, interpreter=sys.executable, **variables):
    """The standard output of a run that must succeed."""
    steering = ("SAMEBITS_", "OMP_", "MKL_", "ATEN_", "PYTEST_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    environment |= {"SAMEBITS_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(str(ROOT / folder) for folder in ("python", "benchmarks", "examples"))
    done = subprocess.run(
        [interpreter, *map(str, words)], env=environment | variables, cwd=HERE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-8000:]
    return done.stdout


def bridged(*words, **options):
    """What a script under `samebits run` prints last, as JSON."""
    return json.loads(python("-m", "samebits", "run", *words, **options).splitlines()[-1])
