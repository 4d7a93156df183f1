"""Times the bridged ops beside plain PyTorch's, forward and backward, at a realistic size and at ten times that.

Each side has one thread, and its processor time counts, so other programs on the machine flatter neither.

python benchmarks/sweep.py                  # those that miss a target
python benchmarks/sweep.py --all 'pool|sum' # every one that matches
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from suite.runtimes import KEEP_MEMORY
from sweep_cases import CASES

MOST_OF_PYTORCHS = 4
# Ten times the data no longer fits the caches that the first size did, which costs PyTorch too.
MOST_GROWTH, GROWTH_OVER_PYTORCHS = 15, 1.5
LEAST_BYTES = 4 << 20  # a peak below this says more about the allocator than about the op
CALLS = 4
ATTEMPTS = 3  # at a miss, since the first touch of new memory can stall a whole measurement


def prepared(case: str, n: int) -> Callable[[], object]:
    """The case with its inputs made, as a function that also takes their gradients."""
    import torch

    random = np.random.default_rng(0)
    inputs: list[Any] = []
    names = {"n": n, "torch": torch, "A": torch.ops.aten, "F": torch.nn.functional, "inputs": inputs}

    def make(call: re.Match[str]) -> str:
        kind, sizes = call[1], eval(f"[{call[2]}]", names)
        if kind == "i":
            inputs.append(torch.from_numpy(random.integers(sizes[0], size=sizes[1:])))
        else:
            low, high = {"u": (0.01, 0.99), "pos": (1.0, 4.0)}.get(kind, (-3.0, 3.0))
            values = random.random(sizes, np.float32) * np.float32(high - low) + np.float32(low)
            inputs.append(torch.from_numpy(values).requires_grad_(kind != "c"))
        return f"inputs[{len(inputs) - 1}]"

    code = compile(re.sub(r"\b(x|u|pos|c|i)\(([^()]*)\)", make, case), case, "eval")
    scope, leaves = vars(torch) | names, [x for x in inputs if x.requires_grad]

    def call() -> object:
        result = eval(code, scope)
        root = result[0] if isinstance(result, tuple) else result
        if root is None or not root.requires_grad:
            return result
        return torch.autograd.grad(root, leaves, root.detach(), allow_unused=True)

    return call


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def measure(case: str, n: int) -> tuple[float, int]:
    """The fastest call's seconds, and the memory that the first one took."""
    call = prepared(case, n)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    call()
    peak = resident_bytes("VmHWM") - before
    times = []
    for _ in range(CALLS):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times), peak


def serve(is_bridged: bool) -> None:
    """Answers each line with its measurements. Each is made in a fork, so that it finds no memory already taken."""
    import torch

    warnings.simplefilter("ignore")
    if is_bridged:
        import samebits.torch

        samebits.torch.enable()
    leaf = torch.ones(1, requires_grad=True)
    torch.autograd.grad(leaf * 2, leaf, leaf.detach())  # for what the first backward pass imports
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            try:
                print(json.dumps([measure(line.strip(), n) for n in (1, 10)]), flush=True)
            except Exception as error:
                print(json.dumps(repr(error)), flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            print(json.dumps(f"the process ended with wait status {status}"), flush=True)
    os._exit(0)  # without the bridge's last line


@dataclass(frozen=True)
class Measured:
    small: float
    large: float
    peak: int

    @property
    def growth(self) -> float:
        return self.large / self.small

    def best_with(self, other: "Measured") -> "Measured":
        return Measured(min(self.small, other.small), min(self.large, other.large), min(self.peak, other.peak))


def misses_of(ours: Measured, theirs: Measured) -> tuple[bool, bool, bool]:
    """Of the targets for time, memory and growth."""
    return (
        max(ours.small / theirs.small, ours.large / theirs.large) > MOST_OF_PYTORCHS,
        ours.peak / theirs.peak > MOST_OF_PYTORCHS,
        ours.growth > max(MOST_GROWTH, GROWTH_OVER_PYTORCHS * theirs.growth),
    )


def ask(worker: subprocess.Popen[str], case: str) -> Measured:
    assert worker.stdin is not None and worker.stdout is not None
    print(case, file=worker.stdin, flush=True)
    answer = json.loads(worker.stdout.readline())
    if isinstance(answer, str):
        sys.exit(f"{case}: {answer}")
    (small, _), (large, peak) = answer
    return Measured(small, large, max(peak, LEAST_BYTES))


def report(cases: list[str], shows_all: bool) -> None:
    def start(side: str) -> subprocess.Popen[str]:
        command = [sys.executable, __file__, "--serve", side]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "SAMEBITS_THREADS": "1"} | KEEP_MEMORY
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)

    print(
        "| Expression | Time, as a multiple of PyTorch's | At ten times the size | Memory there | Growth | PyTorch's |"
    )
    print("|---|---|---|---|---|---|")
    ratios, misses = [], []
    with start("bridged") as bridged, start("plain") as plain:
        for case in cases:
            ours, theirs = ask(bridged, case), ask(plain, case)
            for _ in range(ATTEMPTS - 1):
                if any(misses_of(ours, theirs)):
                    ours, theirs = ours.best_with(ask(bridged, case)), theirs.best_with(ask(plain, case))
            small, large, memory = ours.small / theirs.small, ours.large / theirs.large, ours.peak / theirs.peak
            ratios.append(large)
            misses.append(misses_of(ours, theirs))
            if shows_all or any(misses[-1]):
                figures = " | ".join(f"{x:.1f}" for x in (small, large, memory, ours.growth, theirs.growth))
                print(f"| `{case}` | {figures} |", flush=True)
    slow, large_peaks, growing = map(sum, zip(*misses, strict=True))
    print(
        f"\nOf {len(cases)} expressions, {slow} take over {MOST_OF_PYTORCHS} times PyTorch's time at either size, "
        f"{large_peaks} over {MOST_OF_PYTORCHS} times its memory,\nand {growing} grow faster than their work. At the "
        f"larger size, the geometric mean of the times' ratios is {statistics.geometric_mean(ratios):.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that picks expressions")
    parser.add_argument("--all", action="store_true", help="also list those that meet the targets")
    parser.add_argument("--serve", choices=["bridged", "plain"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve == "bridged")
    elif cases := [case for case in CASES if re.search(args.pattern, case)]:
        report(cases, args.all)
    else:
        parser.error(f"no expression matches {args.pattern!r}")


if __name__ == "__main__":
    main()
