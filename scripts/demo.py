"""Trains the Fashion-MNIST example in Python and C++ under several settings. Fails unless all end in one digest."""

import argparse
import functools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import samebits
from samebits.cli._demo import Run, Setting, compare_runs, varied_settings

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "train_fashion.py"
SHORT_RUN = ["--steps=40", "--batch=32", "--width=8", "--test-images=500"]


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
    in_python = functools.partial(train, [sys.executable, EXAMPLE, *SHORT_RUN, *options])
    in_cpp = functools.partial(train, [args.build.resolve() / "examples" / "train_fashion", *SHORT_RUN, *options])
    runs = [
        *(Run("Python", setting, in_python) for setting in varied_settings()),
        Run("C++", Setting(2, samebits.available_isas()[-1]), in_cpp),
        Run("C++", Setting(3, "portable", "eager"), in_cpp),
    ]
    return compare_runs("Fashion-MNIST", runs)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
