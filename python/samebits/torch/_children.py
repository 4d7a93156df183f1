"""Passes the bridge on to child processes, through the environment. Importing this does not import PyTorch."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from samebits.process import environment

_VARIABLE = "SAMEBITS_TORCH"


def export_to_children(allow: Iterable[str], log: str | None) -> None:
    """`log` is the file in which the ops that ran on PyTorch's kernels are listed."""
    environment.export(_VARIABLE, json.dumps({"allow": sorted(allow), "log": log}))
    environment.export_entry("PYTHONPATH", str(Path(__file__).with_name("_site")))


def inherited() -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(os.environ[_VARIABLE])
    return settings
