"""Times ops on 16 elements under the bridge and in plain PyTorch, in two processes that take turns."""

import os
import statistics
import subprocess
import sys
import timeit

STATEMENTS = (
    "x + y",
    "x.tanh()",
    "x.sum()",
    "x.clone()",
    "torch.empty(16)",
    "x.add_(y)",
    "x * 0.5",
    "m.mm(m)",
    "m @ m",
)
ROUNDS, CALLS = 15, 2000
TARGET = 3


def serve(side: str) -> None:
    import torch

    if side == "bridged":
        import samebits.torch

        samebits.torch.enable()
    names = {"torch": torch, "x": torch.rand(16), "y": torch.rand(16), "m": torch.rand(4, 4)}
    for statement in sys.stdin:
        print(min(timeit.repeat(statement, number=CALLS, repeat=2, globals=names)) / CALLS * 1e6, flush=True)
    os._exit(0)  # without the bridge's last line


def start(side: str) -> subprocess.Popen[str]:
    return subprocess.Popen([sys.executable, __file__, side], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def microseconds(worker: subprocess.Popen[str], statement: str) -> float:
    assert worker.stdin is not None and worker.stdout is not None
    print(statement, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    print("|  | Under the bridge | PyTorch | Times PyTorch's | Target |\n|---|---|---|---|---|")
    with start("bridged") as bridged, start("plain") as plain:
        for statement in STATEMENTS:
            rounds = [(microseconds(bridged, statement), microseconds(plain, statement)) for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            low, ratio, high = statistics.quantiles(a / b for a, b in rounds)
            verdict = f"{TARGET} {'met' if ratio <= TARGET else '**missed**'}"
            times = f"{ours:.2f} µs | {theirs:.2f} µs | {ratio:.2f} ({low:.2f} to {high:.2f})"
            print(f"| `{statement}` | {times} | {verdict} |")


if __name__ == "__main__":
    serve(sys.argv[1]) if len(sys.argv) > 1 else main()
