"""Times the same calls under the bridge and in plain PyTorch, in two processes that take turns."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class Row:
    title: str  # its first cells
    target: float | None  # the most that it may take, as a multiple of PyTorch's time
    time: Callable[[Any], float]  # takes the module `torch`


def _serve(side: str, rows: Sequence[Row]) -> None:
    import torch

    if side == "bridged":
        import samebits.torch

        samebits.torch.enable()
    for line in sys.stdin:
        print(rows[int(line)].time(torch), flush=True)
    os._exit(0)  # without the bridge's last line


def _start(side: str) -> subprocess.Popen[str]:
    command = [sys.executable, sys.argv[0], side]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _ask(worker: subprocess.Popen[str], row: int) -> float:
    assert worker.stdin is not None and worker.stdout is not None
    print(row, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main(rows: Sequence[Row], rounds: int, time_format: str, headings: Sequence[str] = ("",)) -> None:
    """Prints the table. It starts the calling script again for each side, which comes here too."""
    if len(sys.argv) > 1:
        _serve(sys.argv[1], rows)
    headings = [*headings, "Under the bridge", "PyTorch", "Times PyTorch's", "Target"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    with _start("bridged") as bridged, _start("plain") as plain:
        for position, row in enumerate(rows):
            pairs = [(_ask(bridged, position), _ask(plain, position)) for _ in range(rounds)]
            ours, theirs = (time_format.format(statistics.median(side)) for side in zip(*pairs, strict=True))
            low, ratio, high = statistics.quantiles(a / b for a, b in pairs)
            verdict = "" if row.target is None else f"{row.target} {'met' if ratio <= row.target else '**missed**'}"
            ratios = f"{ratio:.2f} ({low:.2f} to {high:.2f})"
            print(f"| {row.title} | {ours} | {theirs} | {ratios} | {verdict} |", flush=True)
