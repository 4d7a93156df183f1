"""Times the jobs of jobs.py on samebits and under its PyTorch bridge, beside PyTorch eager, and prints Markdown tables.

Every measurement is a process of its own. A round runs each of them once, and every other round runs backwards, so
that a drift in the machine's speed favours neither side.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

import jobs
import samebits

WARM_UP = 3  # steps that may still compile or allocate
STEPS = {"mlp": 60, "cnn": 30, "gpt": 12}


@dataclass(frozen=True)
class Run:
    seconds: list[float]
    peak_bytes: int

    @property
    def step_ms(self) -> float:
        return 1e3 * median(self.seconds[WARM_UP:])

    @property
    def first_step_extra_ms(self) -> float:
        return 1e3 * self.seconds[0] - self.step_ms

    @property
    def paired_percent(self) -> float:
        """For a paired run: what a step costs beyond its plain repetition. Neighbours in time share their noise."""
        pairs = zip(self.seconds[::2], self.seconds[1::2], strict=True)
        return 100 * (median([first / second for first, second in pairs][WARM_UP:]) - 1)


Rounds = list[dict[str, Run]]  # one model's runs, by round and by variant


def variants(model: str) -> dict[str, list[str]]:
    steps = [f"--steps={STEPS[model]}"]
    options = {"torch": [*steps, "--runtime=torch"], "samebits": steps}
    options["bridge"] = [*steps, "--runtime=bridge"]
    options["compiled"] = [*steps, "--runtime=bridge", "--compile"]
    options["early"] = [*steps, "--paired", "--read-loss-first"]
    if model == "gpt":
        options["lengths"] = [*steps, "--paired", f"--lengths={STEPS[model]}"]
    return options


def run_job(model: str, threads: int, options: Sequence[str]) -> Run:
    command = [sys.executable, jobs.__file__, model, f"--threads={threads}", *options]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return Run(report["seconds"], report["peak_bytes"])


def measure(models: Sequence[str], rounds: int, threads: int) -> dict[str, Rounds]:
    results: dict[str, Rounds] = {model: [] for model in models}
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        for model, runs in results.items():
            order = list(variants(model).items())[:: -1 if index % 2 else 1]
            runs.append({name: run_job(model, threads, options) for name, options in order})
    return results


@dataclass(frozen=True)
class Row:
    title: str
    style: str
    value: Callable[[dict[str, Run]], float]
    needs: str = "samebits"

    def cell(self, rounds: Rounds) -> str:
        if self.needs not in rounds[0]:
            return ""
        values = [self.value(runs) for runs in rounds]
        return f"{median(values):{self.style}} ({min(values):{self.style}} to {max(values):{self.style}})"


ROWS = [
    Row("Step, samebits (ms)", ".1f", lambda runs: runs["samebits"].step_ms),
    Row("Step, PyTorch eager (ms)", ".1f", lambda runs: runs["torch"].step_ms),
    Row("**Speed-up**", ".2f", lambda runs: runs["torch"].step_ms / runs["samebits"].step_ms),
    Row("Step, PyTorch under the bridge (ms)", ".1f", lambda runs: runs["bridge"].step_ms),
    Row("**Speed-up under the bridge**", ".2f", lambda runs: runs["torch"].step_ms / runs["bridge"].step_ms),
    Row("The same with `torch.compile`", ".2f", lambda runs: runs["torch"].step_ms / runs["compiled"].step_ms),
    Row("Peak memory beyond the import, samebits (MiB)", ".0f", lambda runs: runs["samebits"].peak_bytes / 2**20),
    Row("Peak memory beyond the import, PyTorch (MiB)", ".0f", lambda runs: runs["torch"].peak_bytes / 2**20),
    Row("First step minus a later one, samebits (ms)", "+.0f", lambda runs: runs["samebits"].first_step_extra_ms),
    Row("First step minus a later one, PyTorch (ms)", "+.0f", lambda runs: runs["torch"].first_step_extra_ms),
    Row("Reading the loss before `backward()` (%)", "+.1f", lambda runs: runs["early"].paired_percent),
    Row("A new sequence length every step (%)", "+.1f", lambda runs: runs["lengths"].paired_percent, "lengths"),
]


def describe_machine() -> str:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores. "
        f"samebits {samebits.__version__} ({samebits.get_isa()}), PyTorch {version('torch')}, "
        f"Python {platform.python_version()}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=list(STEPS), default=list(STEPS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, but is {args.rounds}")

    results = measure(args.models, args.rounds, args.threads)
    print(describe_machine())
    print(f"{args.threads} threads. The median of {args.rounds} rounds, with the least and the greatest.\n")
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for row in ROWS:
        print("|", " | ".join([row.title, *map(row.cell, results.values())]), "|")


if __name__ == "__main__":
    main()
