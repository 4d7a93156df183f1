"""Two one-thread ranks against one on the gpt job of jobs.py, and the bytes that a rank sends in a step.

    python benchmarks/ranks.py
    python benchmarks/ranks.py --traffic

Both jobs stay alive and take turns, so that a change in the machine's load reaches both. Two unrelated one-rank jobs,
run at once, take a third turn: what they gain is all that the machine's second core has to give.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import samebits
from jobs import FULL_SIZE, Job
from launching import mpirun
from samebits.distributed import DataParallel, barrier, get_rank

TARGET = 1.7
TRAFFIC = [(8, 2), (8, 3), (8, 4), (8, 8), (6, 2), (6, 3), (6, 4)]  # shards and ranks


class ShardedJob(Job):
    def __init__(self, shards: int) -> None:
        super().__init__(samebits, FULL_SIZE["gpt"])
        self.parallel = DataParallel(self.model, shards)

    def step(self, batch: Any) -> float:
        inputs, targets = map(samebits.from_numpy, batch)
        part, targets = self.parallel.part, targets.view(inputs.shape)
        self.optimizer.zero_grad()
        loss = self.parallel.backward(lambda shard: self.loss(part(inputs, shard), part(targets, shard).flatten()))
        samebits.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        return float(loss.item())


def serve(shards: int, rounds: int, steps: int) -> None:
    """One rank. The first waits for a line before each round, and every rank reports on it."""
    samebits.set_num_threads(1)
    job = ShardedJob(shards)
    for _ in range(rounds):
        if get_rank() == 0 and not sys.stdin.readline():
            sys.exit("the benchmark has gone")
        barrier()
        seconds = []
        for batch in islice(job.batches, steps):
            start = time.perf_counter()
            job.step(batch)
            seconds.append(time.perf_counter() - start)
        report = {
            "seconds": statistics.median(seconds),
            "sent": job.parallel.bytes_sent / job.parallel.step,
            "model": 4 * sum(parameter.numel() for parameter in job.model.parameters()),
            "digest": samebits.digest(job.model),
        }
        sys.stdout.write(json.dumps(report) + "\n")
        sys.stdout.flush()


class Ranks:
    def __init__(self, process: "subprocess.Popen[str]", count: int) -> None:
        self._process, self._count = process, count

    def run_round(self) -> dict[str, Any]:
        """The slowest rank's time and the busiest one's bytes."""
        assert self._process.stdin is not None and self._process.stdout is not None
        print(file=self._process.stdin, flush=True)
        reports = [json.loads(line) for line in islice(self._process.stdout, self._count)]
        if len(reports) < self._count:
            sys.exit("a rank failed")
        return {key: max(report[key] for report in reports) for key in reports[0]}


@contextlib.contextmanager
def started(ranks: int, *settings: int) -> Iterator[Ranks]:
    program = [sys.executable, __file__, "--serve", *map(str, settings)]
    command = mpirun((ranks, program)) if ranks > 1 else program
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Ranks(process, ranks)


def traffic_text(report: dict[str, Any]) -> str:
    return f"{report['sent']:,.0f} bytes, {report['sent'] / report['model']:.3f}x the model's {report['model']:,}"


def slowest_at_once(*jobs: Ranks) -> dict[str, Any]:
    with ThreadPoolExecutor(len(jobs)) as pool:
        return max(pool.map(Ranks.run_round, jobs), key=lambda report: report["seconds"])


def ratios_text(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f} over {len(ratios)} rounds)"


def compare_speed(shards: int, rounds: int, steps: int) -> None:
    settings = (shards, 1 + rounds, steps)
    with contextlib.ExitStack() as stack:
        one, two, *unrelated = (stack.enter_context(started(ranks, *settings)) for ranks in (1, 2, 1, 1))
        turns = [(one.run_round(), two.run_round(), slowest_at_once(*unrelated)) for _ in range(1 + rounds)][1:]
    if any(alone["digest"] != together["digest"] for alone, together, _ in turns):
        sys.exit("one rank and two gave different weights")
    gains = [alone["seconds"] / together["seconds"] for alone, together, _ in turns]
    ceilings = [2 * alone["seconds"] / apart["seconds"] for alone, _, apart in turns]
    times = [1000 * statistics.median(turn[side]["seconds"] for turn in turns) for side in (0, 1)]
    print(f"gpt over {shards} shards, one thread a rank: {times[0]:.0f} ms on one rank, {times[1]:.0f} ms on two")
    print(f"speed-up: {ratios_text(gains)}, with equal weights; target {TARGET}x")
    print(f"two unrelated jobs at once, which exchange nothing: {ratios_text(ceilings)}")
    print(f"sent by a rank in a step: {traffic_text(turns[-1][1])}")


def measure_traffic() -> None:
    for shards, ranks in TRAFFIC:
        with started(ranks, shards, 1, 1) as job:
            print(f"{shards} shards on {ranks} ranks: at most {traffic_text(job.run_round())}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shards", type=int, choices=[2, 4, 8, 16], default=8)
    parser.add_argument("--rounds", type=positive, default=30)
    parser.add_argument("--steps", type=positive, default=2, help="in a round")
    parser.add_argument("--traffic", action="store_true", help="only count the bytes, for several rank counts")
    parser.add_argument("--serve", type=int, nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(*args.serve)
    elif args.traffic:
        measure_traffic()
    else:
        compare_speed(args.shards, args.rounds, args.steps)


if __name__ == "__main__":
    main()
