"""What recording costs a training job of jobs.py: its step time with each op recorded, and in the cheap mode.

    python benchmarks/recording.py --runtime samebits torch --threads 2

Plain and recorded steps take turns in one process, so that a change in the machine's load reaches both. Each ratio is
the median over the rounds.
"""

import argparse
import contextlib
import importlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from jobs import FULL_SIZE, Job
from samebits.debug.probes._common import Writer

PROBES = {"samebits": "samebits.debug.probes.samebits._probe", "torch": "samebits.debug.probes.torch"}
# The step at which each mode's detail ends.
MODES = {"ops": None, "cheap": 0}


@contextlib.contextmanager
def recording(runtime: str, mode: str, path: Path, threads: int) -> Iterator[None]:
    writer = Writer(str(path), end_step=MODES[mode], threads=threads)
    probe = importlib.import_module(PROBES[runtime]).attach(writer)
    try:
        yield
    finally:
        state, variables = probe.finish({})
        writer.finish(state, variables, 0)
    if writer.failure or writer.step == 0:
        raise RuntimeError(f"the recording failed: {writer.failure or 'it saw no step'}")


def step_seconds(job: Job, steps: int) -> float:
    """The fastest of `steps` steps, after one that meets the weights for the first time."""
    seconds = []
    for batch in islice(job.batches, 1 + steps):
        start = time.perf_counter()
        job.step(batch)
        seconds.append(time.perf_counter() - start)
    return min(seconds[1:])


def measure(runtime: str, model: str, threads: int, rounds: int, steps: int) -> str:
    module = importlib.import_module(runtime)
    module.set_num_threads(threads)
    job = Job(module, FULL_SIZE[model])
    job.train(2)
    plain: list[float] = []
    ratios: dict[str, list[float]] = {mode: [] for mode in MODES}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            for mode, found in ratios.items():
                plain.append(step_seconds(job, steps))
                with recording(runtime, mode, Path(folder) / "run.trace", threads):
                    found.append(step_seconds(job, steps) / plain[-1])
    cells = (f"{statistics.median(found):.2f} ({min(found):.2f} to {max(found):.2f})" for found in ratios.values())
    return f"| {runtime} | {1e3 * statistics.median(plain):.0f} ms | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=list(FULL_SIZE), default="gpt")
    parser.add_argument("--runtime", choices=list(PROBES), nargs="+", default=list(PROBES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2, help="timed steps in each turn")
    args = parser.parse_args()
    if min(args.threads, args.rounds, args.steps) < 1:
        parser.error("threads, rounds and steps must be at least 1")
    print(f"| The {args.model} job's step | Plain | Times that, with every op recorded | In the cheap mode |")
    print("|---|---|---|---|")
    for runtime in args.runtime:
        print(measure(runtime, args.model, args.threads, args.rounds, args.steps), flush=True)


if __name__ == "__main__":
    main()
