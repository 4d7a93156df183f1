"""Derives from the run's one seed the seed of everything that would have asked the system for entropy.

Requests are counted for each module that makes them. So a library that makes a generator or starts a helper process on
one machine, and not on another, does not move the script's seeds.
"""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from types import FrameType

from samebits.process import environment

VARIABLE = "SAMEBITS_SEED"
_RUN_VARIABLE = "SAMEBITS_RUN_SEED"

_seed: int | None = None
_counts: dict[tuple[str, str], Iterator[int]] = {}


def derive(*parts: object) -> int:
    """A 63-bit seed that depends on nothing but the `repr` of each part."""
    import hashlib  # which takes longer to import than a child that draws nothing should wait

    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], "little") >> 1


def seed() -> int | None:
    """This process's seed, or None if its generators are left alone."""
    return _seed


def inherited_seed() -> int | None:
    text = os.environ.get(VARIABLE, "")
    return int(text) if text.isdecimal() else None


def export_run_seed(seed: int) -> None:
    environment.export(_RUN_VARIABLE, str(seed))


def run_seed() -> int | None:
    """The `--seed` of the `samebits run` that this process belongs to."""
    text = os.environ.get(_RUN_VARIABLE, "")
    return int(text) if text.isdecimal() else None


def seed_of_rank(seed: int, rank: int) -> int:
    """From the run's seed. It must not depend on the machine that the rank is on, or on who else is there."""
    return derive(seed, "rank", rank) if rank else seed


def start(seed: int) -> None:
    global _seed, _counts
    _seed, _counts = seed, {}
    os.environ[VARIABLE] = str(derive(seed, "a child that compiled code starts"))


@contextlib.contextmanager
def branch(seed: int) -> Iterator[None]:
    """Requests within the block follow from `seed`, and do not move those after it."""
    global _seed, _counts
    before = _seed, _counts
    _seed, _counts = seed, {}
    try:
        yield
    finally:
        _seed, _counts = before


def next_seed(purpose: str) -> int:
    """A new seed for the calling module."""
    key = purpose, _calling_module()
    return derive(_seed, *key, next(_counts.setdefault(key, itertools.count())))


def _calling_module() -> str:
    """The innermost one that is no part of Python's library or of this package."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        if name.partition(".")[0] not in sys.stdlib_module_names and not name.startswith(__package__):
            return "__main__" if name == "__mp_main__" else name
        frame = frame.f_back
    return ""
