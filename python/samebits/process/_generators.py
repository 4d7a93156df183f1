"""Seeds `random` and NumPy's global generator, and each generator that is made or reseeded without a seed."""

import functools
import os
import sys
from typing import Any

from samebits.process import streams
from samebits.process.imports import after_import

# These draw names that must differ between runs: of temporary files, and of cached data sets.
_NEED_ENTROPY = ("tempfile", "uuid", "datasets.fingerprint")

_is_installed = False
_seed_of_next_fork = 0


def seed_all(seed: int) -> None:
    """As `random.seed(seed)` and `numpy.random.seed(seed)`, now or when those are imported."""
    global _is_installed
    streams.start(seed)
    if not _is_installed:
        _is_installed = True
        os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
        after_import("random", _take_over_random)
        after_import("numpy.random", _take_over_numpy)
        return
    if "random" in sys.modules:
        _seed_random()
    if "numpy.random" in sys.modules:
        _seed_numpy()


def _seed_random() -> None:
    sys.modules["random"].seed(streams.seed())


def _take_over_random() -> None:
    random: Any = sys.modules["random"]
    seed_generator = random.Random.seed

    @functools.wraps(seed_generator)
    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        if a is None and not _caller_needs_entropy():
            a = streams.next_seed("random")
        seed_generator(self, a, version)

    random.Random.seed = seed
    random.seed = random._inst.seed
    os.register_at_fork(after_in_child=_seed_random)  # after the module's own function, which asks the system
    _seed_random()


def _caller_needs_entropy() -> bool:
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__") in (__name__, "random"):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in _NEED_ENTROPY


def _seed_numpy() -> None:
    """Sets the state, since `seed` would drop the seed sequence by which `_after_fork` knows that we seeded it."""
    random, seed = sys.modules["numpy.random"], streams.seed() or 0
    if random.get_state(legacy=False)["bit_generator"] == "MT19937":
        random.set_state(random.RandomState(seed if seed < 2**32 else divmod(seed, 2**32)).get_state())
    else:
        random.seed(seed)


def _take_over_numpy() -> None:
    bit_generator: Any = sys.modules["numpy.random.bit_generator"]
    bit_generator.randbits = lambda _bits: streams.next_seed("numpy")
    _seed_numpy()


def _before_fork() -> None:
    global _seed_of_next_fork
    _seed_of_next_fork = streams.next_seed("child")


def _after_fork() -> None:
    """A global generator that the script seeded itself goes on from the parent's state, as it does under `python`."""
    streams.start(_seed_of_next_fork)
    random = sys.modules.get("numpy.random")
    if random is not None and random.get_bit_generator()._seed_seq is not None:
        _seed_numpy()
