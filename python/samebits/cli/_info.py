"""Show what samebits will use on this machine. Of all this, only the numerics version decides a result's bits."""

import argparse
import importlib.metadata
import os
import platform
from pathlib import Path

import samebits
from samebits._tooling._text import printable


def add_arguments(_: argparse.ArgumentParser) -> None:
    """It takes none."""


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def run(_: argparse.Namespace) -> int:
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith("SAMEBITS_"))
    facts = {
        "samebits": f"{samebits.__version__}, in {Path(samebits.__file__).parent}",
        "Numerics": f"version {samebits._core._numerics_version()}",
        "Built with": samebits._core._build_description(),
        "Instruction set": f"{samebits.get_isa()} (available: {', '.join(samebits.available_isas())})",
        "Threads": str(samebits.get_num_threads()),
        "GPU": samebits._core._gpu_status(),
        "Mode": samebits.get_mode(),
        "Variables": " ".join(variables) or "none set",
        "Python": platform.python_version(),
        "NumPy": _version_of("numpy"),
        "PyTorch": _version_of("torch"),
        "Keras": _version_of("keras"),
    }
    for name, fact in facts.items():
        print(f"{name:<17}{printable(fact)}")
    return 0
