"""Trains a tiny version of each architecture of transformers and timm for a step, under `samebits run` with no --allow.

    python sweep.py [PATTERN...]

Each must end in one digest under two settings, and be close to plain PyTorch. A PATTERN picks names as a shell would,
as in `timm/*` or `*/llama`. Nothing is downloaded.
"""

import fnmatch
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "bridge"))
from bridge_support import FASTEST, PLAINEST  # noqa: E402

LIBRARIES = "transformers", "timm"
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
ONE_THREAD = {"SAMEBITS_THREADS": "1", "OMP_NUM_THREADS": "1"}
BRIDGED = ["-m", "samebits", "run", HERE / "steps.py", "bridged"]
RUNS = {"fastest": (BRIDGED, FASTEST), "plainest": (BRIDGED, PLAINEST), "plain": ([HERE / "steps.py", "plain"], {})}


def run(label, folder, names):
    words, variables = RUNS[label]
    environment = os.environ | ONE_THREAD | variables | {"TRANSFORMERS_VERBOSITY": "error"}
    print(f"{label}: {len(names)} models", flush=True)
    subprocess.run([sys.executable, *words, folder, label, *names], env=environment, check=True)
    return json.loads(Path(folder, f"{label}.json").read_text())


def fault(fastest, plainest, plain):
    for label, found in zip(RUNS, (fastest, plainest, plain), strict=True):
        if "error" in found:
            return f"{label}: {found['error']}"
    if fastest["digest"] != plainest["digest"]:
        return "two digests"
    if not plain["distance"] <= plain["limit"]:
        return f"{plain['distance']:.1e} from plain PyTorch, against a limit of {plain['limit']:.1e}"
    return None


def main(patterns):
    os.environ.update(OFFLINE)
    names = [f"{library}/{name}" for library in LIBRARIES for name in __import__(f"tiny_{library}").NAMES]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"no architecture is named {pattern}. The names are:\n{' '.join(names)}")
    names = [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])]
    with tempfile.TemporaryDirectory() as folder:
        findings = [run(label, folder, names) for label in RUNS]
    faults = {name: why for name in names if (why := fault(*(found[name] for found in findings)))}
    for name, why in faults.items():
        print(f"FAILED {name}: {why}")
    for library in LIBRARIES:
        own = [name for name in names if name.startswith(library)]
        passed = [findings[2][name] for name in own if name not in faults]
        nearest = sum(found["distance"] <= 1e-4 for found in passed)
        print(f"{library}: {len(passed)} of {len(own)} pass, {nearest} of them within 1e-4")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
