"""Trains the Fashion-MNIST example in Python and C++ under several settings. Fails unless all end in one digest."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

import samebits

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "train_fashion.py"
SHORT_RUN = ["--steps=40", "--batch=32", "--width=8", "--test-images=500"]


@dataclass(frozen=True)
class Setting:
    language: str
    threads: int
    isa: str
    mode: str = "lazy"

    def cells(self) -> list[str]:
        return [self.language, str(self.threads), self.isa, self.mode]


def all_settings() -> list[Setting]:
    *slower, fastest = samebits.available_isas()
    return [
        *(Setting("Python", threads, fastest) for threads in (1, 2, 3, 7)),
        *(Setting("Python", 2, isa) for isa in slower),
        Setting("Python", 2, fastest, "eager"),
        Setting("Python", 1, "portable", "reference"),
        Setting("C++", 2, fastest),
        Setting("C++", 3, "portable", "eager"),
    ]


def train(command: Sequence[str | Path], setting: Setting) -> tuple[str, str]:
    """The test accuracy and the digest that the example prints."""
    variables = {"SAMEBITS_THREADS": str(setting.threads), "SAMEBITS_ISA": setting.isa, "SAMEBITS_MODE": setting.mode}
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    found = re.search(r"test accuracy: (\S+).*\ndigest: (\w+)\n\Z", result.stdout)
    if result.returncode != 0 or not found:
        sys.exit(f"demo: {setting} ended with status {result.returncode}\n{result.stdout}{result.stderr}")
    return found[1], found[2]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the example.")
    parser.add_argument("build", type=Path, help="the build folder that holds the C++ example")
    args, options = parser.parse_known_args()
    programs: dict[str, list[str | Path]] = {
        "Python": [sys.executable, EXAMPLE],
        "C++": [args.build.resolve() / "examples" / "train_fashion"],
    }

    console = Console()
    numbers = (Column(title, justify="right") for title in ("Seconds", "Accuracy"))
    table = Table("Program", "Threads", "ISA", "Mode", *numbers, "Digest", box=box.SIMPLE_HEAD, show_edge=False)
    print("Training a small CNN on Fashion-MNIST, from the same seed, in several ways.\n", flush=True)
    digests: list[str] = []
    for setting in all_settings():
        start = time.monotonic()
        with console.status(f"Training: {', '.join(setting.cells())}"):
            accuracy, digest = train([*programs[setting.language], *SHORT_RUN, *options], setting)
        digests.append(digest)
        colour = "green" if digest == digests[0] else "red"
        table.add_row(*setting.cells(), f"{time.monotonic() - start:.1f}", accuracy, f"[{colour}]{digest[:12]}")
    console.print(table)

    if len(set(digests)) > 1:
        print(f"demo: {len(digests)} runs ended in {len(set(digests))} different digests", file=sys.stderr)
        return 1
    print(f"\nAll {len(digests)} runs ended in the same weights, bit for bit.\ndigest: {digests[0]}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
