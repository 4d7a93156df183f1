"""Times ops on 16 elements under the bridge and in plain PyTorch, in two processes that take turns."""

import functools
import timeit
from typing import Any

import taking_turns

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


def microseconds(statement: str, torch: Any) -> float:
    names = {"torch": torch, "x": torch.rand(16), "y": torch.rand(16), "m": torch.rand(4, 4)}
    return min(timeit.repeat(statement, number=CALLS, repeat=2, globals=names)) / CALLS * 1e6


if __name__ == "__main__":
    rows = [taking_turns.Row(f"`{text}`", TARGET, functools.partial(microseconds, text)) for text in STATEMENTS]
    taking_turns.main(rows, ROUNDS, "{:.2f} µs")
