"""Times a float32 matrix product and the gpt job on the GPU, beside PyTorch with TF32 off, and checks their bits.

    python benchmarks/gpu.py

PyTorch's product is cuBLAS's. Each ratio is PyTorch's median time over samebits', so above 1 samebits is faster. The
exit status is 1 if samebits' results differ between the GPU and the CPU; a missed target does not change it.
"""

import argparse
import hashlib
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import jobs

WARM_UP, TIMED, CHECKED_STEPS = 5, 30, 2


@dataclass(frozen=True)
class Workload:
    work: int | jobs.Spec  # the side of a square product, or a job
    target: float


GPT = jobs.FULL_SIZE["gpt"]
WORKLOADS = {
    "matmul 4096": Workload(4096, target=0.8),
    "gpt step": Workload(GPT, target=1.0),
    "gpt step, width 1024": Workload(replace(GPT, width=1024), target=1.0),
}
REHEARSALS = {
    "matmul 16": Workload(16, target=0),
    "tiny gpt step": Workload(replace(GPT, batch=2, width=8, context=4, layers=1), target=0),
}


def product(runtime: Any, side: int, device: str) -> tuple[Callable[[], object], Callable[[], str]]:
    arrays = np.random.RandomState(0).randint(-(2**23), 2**23, (2, side, side)).astype(np.float32) / 2**23
    a, b = (runtime.from_numpy(array).to(device) for array in arrays)

    def multiply() -> object:
        result = a @ b
        if runtime.__name__ == "samebits":
            runtime.sync(wait=True)
        elif device == "cuda":
            runtime.cuda.synchronize()
        return result

    return multiply, lambda: hashlib.sha256((a @ b).cpu().numpy().tobytes()).hexdigest()


def training(runtime: Any, spec: jobs.Spec, device: str) -> tuple[Callable[[], object], Callable[[], str]]:
    job = jobs.Job(runtime, replace(spec, device=device))
    batches = iter(list(islice(job.batches, CHECKED_STEPS + WARM_UP + TIMED)))
    for _ in range(CHECKED_STEPS):
        job.step(next(batches))
    return lambda: job.step(next(batches)), job.digest


def measure(runtime_name: str, device: str, work: int | jobs.Spec, repeats: int) -> dict[str, Any]:
    runtime: Any = importlib.import_module(runtime_name)
    if runtime_name == "torch":
        runtime.backends.cuda.matmul.allow_tf32 = runtime.backends.cudnn.allow_tf32 = False
    step, digest = product(runtime, work, device) if isinstance(work, int) else training(runtime, work, device)
    sha256, seconds = digest(), []
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return {"sha256": sha256, "seconds": seconds[WARM_UP:]}


def measure_apart(name: str, runtime: str, device: str, repeats: int = WARM_UP + TIMED) -> dict[str, Any]:
    command = [sys.executable, __file__, "--measure", name, runtime, device, str(repeats)]
    done = subprocess.run(command, env=os.environ | {"NVIDIA_TF32_OVERRIDE": "0"}, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"gpu.py: {name} failed with {runtime} on {device}:\n{done.stderr[-3000:]}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def compare(name: str, rehearsing: bool) -> bool:
    """Prints a line, and says whether the GPU gave the CPU's bits."""
    run = partial(measure_apart, name)
    ours, theirs = run("samebits", "cuda"), run("torch", "cpu" if rehearsing else "cuda")
    is_same: bool = ours["sha256"] == run("samebits", "cpu", 0)["sha256"]
    our_time, their_time = (1e3 * statistics.median(result["seconds"]) for result in (ours, theirs))
    ratio, target = their_time / our_time, (WORKLOADS | REHEARSALS)[name].target
    verdict = (
        "a rehearsal, which says nothing of speed"
        if rehearsing
        else f"target {target}x {'met' if ratio >= target else 'MISSED'}"
    )
    bits = "the CPU's bits" if is_same else "bits DIFFER from the CPU's"
    print(
        f"{name}: {bits}; samebits {our_time:.3f} ms, PyTorch {their_time:.3f} ms, {ratio:.2f}x; {verdict}", flush=True
    )
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and PyTorch on the CPU: for the stand-in")
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        name, runtime, device, repeats = args.measure
        print(json.dumps(measure(runtime, device, (WORKLOADS | REHEARSALS)[name].work, int(repeats))))
        return 0
    verdicts = [compare(name, args.rehearse) for name in (REHEARSALS if args.rehearse else WORKLOADS)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
