"""Passes the bridge on to child processes, through the environment. Importing this does not import PyTorch."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_VARIABLE = "SAMEBITS_TORCH"


def bequeath(allow: Iterable[str], seed: int | None, log: str | None) -> None:
    """`log` is the file in which the ops that ran on PyTorch's kernels are listed."""
    os.environ[_VARIABLE] = json.dumps({"allow": sorted(allow), "seed": seed, "log": log})
    site = str(Path(__file__).with_name("_site"))
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if site not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([site, *paths])


def inherited() -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(os.environ[_VARIABLE])
    return settings
