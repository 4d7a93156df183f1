"""Passes the bridge on to child processes, through the environment. Importing this does not import PyTorch."""

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path

from samebits._proof import journal
from samebits.process import environment

_VARIABLE = "SAMEBITS_TORCH"


def export_to_children(allow: Iterable[str]) -> None:
    to = journal.current and dataclasses.asdict(journal.current)
    environment.export(_VARIABLE, json.dumps({"allow": sorted(allow), "journal": to}))
    environment.export_entry("PYTHONPATH", str(Path(__file__).with_name("_site")))


def inherit() -> list[str]:
    """Join the run of the process that started this one, and return the ops that it allows."""
    settings = json.loads(os.environ[_VARIABLE])
    if journal.current is None and settings["journal"]:
        journal.current = journal.Journal(**settings["journal"])
    return list(settings["allow"])
