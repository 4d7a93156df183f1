"""Train a small network on made-up pictures under several thread counts, instruction sets and modes.

Every run should end in the same weights, and every machine in the same digest. It needs no files and no network. The
exit status is 0 if the runs agree and 1 if not.
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column, Table

import samebits
from samebits import nn
from samebits._tooling._errors import DIFFERENT, SAME

_STEPS, _BATCH, _SIDE, _CLASSES, _WIDTH, _TEST_PICTURES = 40, 32, 12, 10, 8, 500


@dataclass(frozen=True)
class Setting:
    threads: int
    isa: str
    mode: str = "lazy"


@dataclass(frozen=True)
class Run:
    program: str
    setting: Setting
    train: Callable[[Setting], tuple[str, str]]  # gives the test accuracy and the digest


def varied_settings() -> list[Setting]:
    *slower, fastest = samebits.available_isas()
    return [
        *(Setting(threads, fastest) for threads in (1, 2, 3, 7)),
        *(Setting(2, isa) for isa in slower),
        Setting(2, fastest, "eager"),
        Setting(1, "portable", "reference"),
    ]


def compare_runs(subject: str, runs: Sequence[Run]) -> int:
    """Print a table of the runs, and return the exit status."""
    console = Console()
    numbers = (Column(title, justify="right") for title in ("Seconds", "Accuracy"))
    table = Table("Program", "Threads", "ISA", "Mode", *numbers, "Digest", box=box.SIMPLE_HEAD, show_edge=False)
    print(f"Training a small CNN on {subject}, from the same seed, in several ways.\n", flush=True)
    digests: list[str] = []
    for each in runs:
        cells = [each.program, str(each.setting.threads), each.setting.isa, each.setting.mode]
        start = time.monotonic()
        with console.status(f"Training: {', '.join(cells)}"):
            accuracy, digest = each.train(each.setting)
        digests.append(digest)
        colour = "green" if digest == digests[0] else "red"
        table.add_row(*cells, f"{time.monotonic() - start:.1f}", accuracy, f"[{colour}]{digest[:12]}")
    console.print(table)

    if len(set(digests)) > 1:
        print(f"demo: {len(digests)} runs ended in {len(set(digests))} different digests", file=sys.stderr)
        return DIFFERENT
    print(f"\nAll {len(digests)} runs ended in the same weights, bit for bit.\ndigest: {digests[0]}")
    return SAME


def _draw(classes: samebits.Tensor, count: int) -> tuple[samebits.Tensor, samebits.Tensor]:
    """Noisy copies of the classes' pictures, and their labels."""
    labels = samebits.randint(_CLASSES, (count,))
    return classes[labels] + 2 * samebits.randn(count, 1, _SIDE, _SIDE), labels


def _train(setting: Setting) -> tuple[str, str]:
    samebits.set_num_threads(setting.threads)
    samebits.set_isa(setting.isa)
    samebits.set_mode(setting.mode)
    samebits.manual_seed(0)
    draw = functools.partial(_draw, samebits.randn(_CLASSES, 1, _SIDE, _SIDE))
    model = nn.Sequential(
        nn.Conv2d(1, _WIDTH, 3, padding=1),
        nn.BatchNorm2d(_WIDTH),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(_WIDTH * (_SIDE // 2) ** 2, _CLASSES),
    )
    optimizer = samebits.optim.AdamW(model.parameters(), lr=1e-2)
    for _ in range(_STEPS):
        pictures, labels = draw(_BATCH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pictures), labels).backward()
        optimizer.step()

    pictures, labels = draw(_TEST_PICTURES)
    with samebits.no_grad():
        correct = (model.eval()(pictures).argmax(1) == labels).sum().item()
    return f"{correct / _TEST_PICTURES:.1%}", samebits.digest(model)


def add_arguments(_: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(_: argparse.Namespace) -> int:
    return compare_runs("made-up pictures", [Run("Python", setting, _train) for setting in varied_settings()])
