"""Times an all-reduce on two ranks over loopback, under the bridge and as gloo's own.

Both run in the same two processes and take turns. gloo's own is called on the back end, which goes round the bridge.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

# A title, the number of float32 elements, the calls in a turn, and the most times gloo's time that it should take.
CASES = [("64 MB", 16_000_000, 1, 1.2), ("1 MB", 250_000, 10, None), ("one number", 1, 20, None)]
ROUNDS = 21


def be_a_rank() -> None:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    gloo = dist.group.WORLD._get_backend(torch.device("cpu"))

    def milliseconds(reduce: Callable[[object], object], tensor: object, calls: int) -> float:
        dist.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            reduce(tensor)
        dist.barrier()
        return (time.perf_counter() - start) / calls * 1e3

    sides: list[Callable[[object], object]] = [dist.all_reduce, lambda tensor: gloo.allreduce([tensor]).wait()]
    lines = ["|  | Under the bridge | gloo | Times gloo's | Target |", "|---|---|---|---|---|"]
    for title, count, calls, target in CASES:
        values, rounds = torch.randn(count), []
        for _ in range(1 + ROUNDS):
            tensors = [values.clone(), values.clone()]
            rounds.append([milliseconds(side, x, calls) for side, x in zip(sides, tensors, strict=True)])
            if not torch.equal(*tensors):  # two terms have one sum
                sys.exit("the bridge and gloo gave different sums")
        ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
        low, ratio, high = statistics.quantiles(a / b for a, b in rounds[1:])
        verdict = "" if target is None else f"{target} {'met' if ratio <= target else '**missed**'}"
        lines.append(
            f"| {title} | {ours:.3g} ms | {theirs:.3g} ms | {ratio:.2f} ({low:.2f} to {high:.2f}) | {verdict} |"
        )
    if dist.get_rank() == 0:
        print("\n".join(lines))
    dist.destroy_process_group()


def main() -> None:
    command = [sys.executable, "-m", "samebits", "run", "--ranks", "2", __file__, "--rank"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    print(*(line for line in done.stdout.splitlines() if line.startswith("|")), sep="\n")


if __name__ == "__main__":
    be_a_rank() if "--rank" in sys.argv else main()
