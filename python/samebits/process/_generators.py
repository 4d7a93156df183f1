"""Seeds the global generators of `random`, NumPy and PyTorch, and each one that is made without a seed."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from samebits.process import streams
from samebits.process.imports import after_import

# These draw names that must differ between runs: of temporary files, and of cached data sets.
_NEED_ENTROPY = ("tempfile", "uuid", "datasets.fingerprint")

_is_installed = False
_seed_of_next_fork = 0
_script_seeded_pytorch = False


def seed_all(seed: int) -> None:
    """As `random.seed(seed)` and `numpy.random.seed(seed)`, now or when those are imported."""
    global _is_installed
    streams.start(seed)
    if not _is_installed:
        _is_installed = True
        os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
        after_import("random", _take_over_random)
        after_import("numpy.random", _take_over_numpy)
        after_import("torch", _take_over_pytorch)
        return
    if "random" in sys.modules:
        _seed_random()
    if "numpy.random" in sys.modules:
        _seed_numpy()


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Within the block every global generator starts from `seed`. After it they go on as if it had not run."""
    random, numpy = importlib.import_module("random"), importlib.import_module("numpy.random")
    pytorch = sys.modules["torch"].default_generator
    states = random.getstate(), numpy.get_state(legacy=False), pytorch.get_state()
    try:
        with streams.branch(seed):
            _seed_random()
            _seed_numpy()
            pytorch.manual_seed(seed)
            yield
    finally:
        random.setstate(states[0])
        _set_numpy_state(states[1])
        pytorch.set_state(states[2])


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
    """Sets the state, since `seed` drops the seed sequence, and so tells `_after_fork` that the script seeded it."""
    random, seed = sys.modules["numpy.random"], streams.seed() or 0
    if type(random.get_bit_generator()) is not random.MT19937:  # the script has put in another kind
        random.seed(seed)
        return
    _spare_generator().seed(seed if seed < 2**32 else divmod(seed, 2**32))
    _set_numpy_state(_spare_generator().get_state(legacy=False))


@functools.cache
def _spare_generator() -> Any:
    return sys.modules["numpy.random"].RandomState(0)


def _set_numpy_state(state: dict[str, Any]) -> None:
    if state["bit_generator"] == "MT19937":  # NumPy reads a list several times faster than its own array
        state["state"]["key"] = state["state"]["key"].tolist()
    sys.modules["numpy.random"].set_state(state)


def _take_over_numpy() -> None:
    bit_generator: Any = sys.modules["numpy.random.bit_generator"]
    bit_generator.randbits = lambda _bits: streams.next_seed("numpy")
    _seed_numpy()


def _take_over_pytorch() -> None:
    """The bridge seeds the default generator when it starts."""
    torch: Any = sys.modules["torch"]
    seed_other_devices = torch.random._seed_custom_device  # which `manual_seed` calls, by whatever name it was imported

    def note_seeding(seed: int) -> None:
        global _script_seeded_pytorch
        _script_seeded_pytorch = True
        seed_other_devices(seed)

    @functools.wraps(torch.seed)
    def seed() -> int:
        torch.manual_seed(chosen := streams.next_seed("torch"))
        return chosen

    torch.random._seed_custom_device = note_seeding
    torch.seed = torch.random.seed = seed


def _before_fork() -> None:
    global _seed_of_next_fork
    _seed_of_next_fork = streams.next_seed("child")


def _after_fork() -> None:
    """A global generator that the script seeded itself goes on from the parent's state, as it does under `python`."""
    pytorch = getattr(sys.modules.get("torch"), "default_generator", None)
    if pytorch is not None and not _script_seeded_pytorch and pytorch.initial_seed() == streams.seed():
        pytorch.manual_seed(_seed_of_next_fork)
    streams.start(_seed_of_next_fork)
    random = sys.modules.get("numpy.random")
    if random is not None and random.get_bit_generator()._seed_seq is not None:
        _seed_numpy()
