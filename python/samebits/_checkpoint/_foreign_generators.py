"""The generators of `random` and NumPy, as objects with `state_dict` and `load_state_dict`."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from samebits._numpy import np
from samebits._tree import map_leaves


@dataclass
class ForeignGenerator:
    get_state: Callable[[], Any]
    load_state_dict: Callable[[Any], object]

    def state_dict(self) -> Any:
        return map_leaves(lambda leaf: leaf.tolist() if isinstance(leaf, np.ndarray) else leaf, self.get_state())


def as_foreign_generator(owner: Any) -> ForeignGenerator | None:
    """The modules `random` and `numpy.random` stand for their global generators."""
    if owner is random or isinstance(owner, random.Random):
        return ForeignGenerator(owner.getstate, owner.setstate)
    if owner is np.random or isinstance(owner, np.random.RandomState):
        return ForeignGenerator(lambda: owner.get_state(legacy=False), owner.set_state)
    if isinstance(owner, np.random.Generator):
        bits = owner.bit_generator
        return ForeignGenerator(lambda: bits.state, lambda state: setattr(bits, "state", state))
    return None
