"""Runs every check that needs a GPU, and says which ran and how each ended.

It installs nothing, and runs from a checkout that is built or from the folder that `make gpu-bundle` writes. It needs
NumPy and rich, and takes PyTorch and compute-sanitizer from the machine. The exit status is 0 if every check passed,
1 if one failed, and 2 if none failed but some could not run or finish.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECKS = ["devices", "selftest", "op-table", "draws", "large", "speed", "sanitizer"]
SANITIZER_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
MOST_PROCESSES = 12  # each takes about half a gigabyte of the GPU's memory
SHOWN_CHARACTERS = 3000
TIMED_OUT = 124  # the status of `timeout`
THROUGH_EVERY_GPU = """
import samebits
here = there = samebits.randn(1000)
for index in range(samebits.cuda.device_count()):
    here, there = here.sin(), there.cuda(index).sin()
    assert samebits.digest(there) == samebits.digest(here), index
    print(f"cuda:{index} passes the first use's self-test, and gives the CPU's bits for a tensor that moved there")
"""


@dataclass(frozen=True)
class Check:
    commands: list[list[str]]
    missing: str = ""


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    paths = os.pathsep.join(
        filter(None, [str(ROOT / "python"), str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH")])
    )
    # With room for the whole table's kernels, which the sanitizer then need not compile again.
    environment = {"SAMEBITS_CUDA_CACHE_MB": "2048", **os.environ, "PYTHONPATH": paths, "PYTHONUNBUFFERED": "1"}
    environment["SAMEBITS_CUDA_SELFTEST"] = "0"  # a GPU that is refused could not show which ops differ
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def find_sanitizer() -> str | None:
    folders = [os.environ.get("PATH", ""), os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def define_checks(processes: int, rehearsing: bool) -> dict[str, Check]:
    checker = [sys.executable, str(ROOT / "tests/python/cuda_checks.py")]
    table, sanitizer = [*checker, "op-table"], find_sanitizer()
    parts = [["--part", str(part), str(processes)] for part in range(processes)]
    speed = [sys.executable, str(ROOT / "benchmarks/gpu.py"), *(["--rehearse"] if rehearsing else [])]
    untested = ["env", "SAMEBITS_CUDA_SELFTEST=1", "SAMEBITS_CUDA_CACHE_MB=0"]
    return {
        "devices": Check([[*untested, sys.executable, "-c", THROUGH_EVERY_GPU]]),
        "selftest": Check([[*checker, "selftest"]]),
        "op-table": Check([[*table, *part] for part in parts]),
        "draws": Check([[*checker, "draws"]]),
        "large": Check([[*checker, "large"]]),
        "sanitizer": Check(
            [
                # By default it gives up on a program that has not called CUDA within ten seconds.
                [str(sanitizer), "--tool", tool, "--error-exitcode", "1", "--launch-timeout", "300", *subject]
                for subject in ([*checker, "training"], *([*table, "--quick", *part] for part in parts))
                for tool in SANITIZER_TOOLS
            ],
            missing="" if sanitizer else "compute-sanitizer",
        ),
        "speed": Check([speed], missing="" if importlib.util.find_spec("torch") else "PyTorch"),
    }


def outcome_of(check: Check, processes: int, seconds: float | None) -> str:
    start = time.monotonic()

    def run_in_time(command: list[str]) -> subprocess.CompletedProcess[str]:
        if seconds is None:
            return run(command)
        # Unlike subprocess, it also ends the command's children. To it, 0 is no limit.
        return run(["timeout", f"{max(start + seconds - time.monotonic(), 0.01):.2f}", *command])

    if check.missing:
        return f"NOT RUN, as {check.missing} is missing"
    with ThreadPoolExecutor(processes) as pool:
        results = list(pool.map(run_in_time, check.commands))
    for done in results:
        if done.returncode != 0:
            print(f"{' '.join(done.args)} ended with status {done.returncode}:")
        output = done.stdout
        print(
            output
            if len(output) <= 2 * SHOWN_CHARACTERS
            else f"{output[:SHOWN_CHARACTERS]}\n...\n{output[-SHOWN_CHARACTERS:]}",
            end="",
        )
    statuses = {done.returncode for done in results} - {0}
    return "passed" if not statuses else f"NOT FINISHED in {seconds} s" if statuses == {TIMED_OUT} else "FAILED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS, metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--if-present", action="store_true", help="without a GPU, say so and exit with 0")
    parser.add_argument("--limit", type=float, metavar="SECONDS", help="end a check that takes longer, and go on")
    args = parser.parse_args()
    if args.limit is not None and not args.limit > 0:
        parser.error(f"--limit: expected a positive number of seconds, got {args.limit}")

    probe = run(
        [sys.executable, "-c", "from samebits import _core; print(_core._gpu_is_available(), _core._gpu_status())"]
    )
    if probe.returncode != 0:
        print(f"check_gpu: {sys.executable} cannot import samebits from {ROOT / 'python'}:\n{probe.stdout}")
        return 2
    # Warnings may surround the answer.
    available, status = re.findall(r"(?m)^(True|False) (.*)", probe.stdout)[-1]
    if available != "True":
        print(f"The checks on hardware did NOT run: {status.removeprefix('none: ')}")
        return 0 if args.if_present else 2
    rehearsing = "the stand-in" in status
    print(f"GPU: {status}", flush=True)

    processes = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
    checks, outcomes = define_checks(processes, rehearsing), {}
    for name in args.only:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        outcomes[name] = outcome_of(checks[name], processes, args.limit)
        print(f"== {name}: {outcomes[name]} ({time.monotonic() - start:.0f} s)", flush=True)

    print("Rehearsed on the stand-in, not on hardware:" if rehearsing else "On hardware:")
    for name, outcome in outcomes.items():
        print(f"  {name:<10} {outcome}")
    return 1 if "FAILED" in outcomes.values() else 0 if set(outcomes.values()) == {"passed"} else 2


if __name__ == "__main__":
    sys.exit(main())
