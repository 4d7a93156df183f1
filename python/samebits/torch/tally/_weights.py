"""The tensors that a run's digest covers, and their hashes.

Each counts with the last value that it had. It is hashed at the end, or earlier once nothing else can reach it, which
gives the same hash and frees its memory. So the digest does not depend on when the garbage collector ran.
"""

import hashlib
import numbers
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from samebits.process import unvouched
from samebits.torch import compat
from samebits.torch.tally._hashing import UnreadableError, hashes_of


@dataclass(slots=True)
class Weight:
    place: str  # a number in its optimizer or its model, and never a name, so that renaming changes nothing
    tensor: Any
    state: Any = None  # what the last optimizer to step it keeps for it


def _holdings(optimizer: Any) -> tuple[list[Any], Any]:
    """Its parameters, and their states by parameter."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    zero = getattr(sys.modules.get("torch.distributed.optim"), "ZeroRedundancyOptimizer", ())
    return parameters, optimizer.optim.state if isinstance(optimizer, zero) else optimizer.state  # this rank's share


def weights_of(optimizer: Any) -> list[Weight]:
    parameters, state = _holdings(optimizer)
    return [Weight(str(i), parameter, state.get(parameter)) for i, parameter in enumerate(parameters)]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _leaves(f"{name}.{key}", value[key])
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for i, item in enumerate(value):
            yield from _leaves(f"{name}.{i}", item)
    elif value is not None:
        yield name, value


def hash_weights(weights: Sequence[Weight]) -> list[str]:
    rows = [[(weight.place, weight.tensor), *_leaves("state", weight.state)] for weight in weights]
    hashes = iter(hashes_of([value for row in rows for _, value in row if isinstance(value, torch.Tensor)]))

    def text_of(value: Any) -> str:
        value = next(hashes) if isinstance(value, torch.Tensor) else value
        if isinstance(value, str | numbers.Integral | torch.dtype):
            return str(value)
        if isinstance(value, numbers.Real):
            return float(value).hex()
        kind = value if isinstance(value, UnreadableError) else f"optimizer state of the class {type(value).__name__}"
        unvouched.note(f"{kind}, which the digest leaves out", "")
        return ""

    lines = ("".join(f"{name}={text_of(value)}\n" for name, value in row) for row in rows)
    return [hashlib.sha256(text.encode()).hexdigest() for text in lines]


@dataclass(slots=True)
class _Table:
    """A module's own table of buffers or of parameters, since it may be assigned new tensors."""

    place: str
    table: Any
    unsaved: set[str]


class Weights:
    def __init__(self) -> None:
        self._weights: dict[int, Weight] = {}  # by the tensor's id
        self._tables: dict[int, _Table] = {}  # by the table's id
        self._released: list[str] = []
        self._last_stepped: list[list[int]] = []  # ids, of objects that `_weights` keeps alive

    def repeats_last_step(self, optimizer: Any) -> bool:
        """Whether it holds the very objects of the last call, so that `add_stepped` would change nothing."""
        parameters, state = _holdings(optimizer)
        last, self._last_stepped = self._last_stepped, [[*map(id, x)] for x in (parameters, state, state.values())]
        return last == self._last_stepped

    def add_stepped(self, weights: list[Weight]) -> None:
        self._weights.update((id(weight.tensor), weight) for weight in weights)

    def not_yet_stepped(self, weights: list[Weight]) -> set[int]:
        known = self._weights
        return {key for x in weights if (key := id(x.tensor)) not in known or not known[key].place.isdigit()}

    def has_more_in(self, model: list[Any]) -> bool:
        return any(
            (compat.members(module, "buffers") and id(compat.buffers_of(module)[0]) not in self._tables)
            or any(id(parameter) not in self._weights for parameter in compat.members(module, "parameters"))
            for module in model
        )

    def add_model(self, model: list[Any]) -> None:
        """Its buffers, the parameters that no optimizer has stepped, and those that it is assigned later."""
        parameters = (parameter for module in model for parameter in compat.members(module, "parameters"))
        for i, parameter in enumerate(parameters):
            self._weights.setdefault(id(parameter), Weight(f"parameter {i}", parameter))
        for i, module in enumerate(module for module in model if compat.members(module, "buffers")):
            table, unsaved = compat.buffers_of(module)
            self._tables.setdefault(id(table), _Table(f"buffer {i}", table, unsaved))
        for i, module in enumerate(module for module in model if compat.members(module, "parameters")):
            table = compat.parameters_of(module)
            self._tables.setdefault(id(table), _Table(f"assigned {i}", table, set()))

    def _settle(self, key: int) -> None:
        held = self._tables.pop(key)
        saved = (x for name, x in held.table.items() if x is not None and name not in held.unsaved)
        for i, tensor in enumerate(saved):
            self._weights.setdefault(id(tensor), Weight(f"{held.place}.{i}", tensor))

    def release_unreachable(self) -> None:
        self._last_stepped = []
        only_ours = 2  # references: our own, and the argument of getrefcount
        for key in [key for key, held in self._tables.items() if sys.getrefcount(held.table) == only_ours]:
            self._settle(key)
        unreachable = [
            key
            for key, held in self._weights.items()
            if sys.getrefcount(held.tensor) == only_ours and compat.is_only_user_of_its_memory(held.tensor)
        ]
        self._released += hash_weights([self._weights.pop(key) for key in unreachable])

    def final_hashes(self) -> list[str]:
        for key in list(self._tables):
            self._settle(key)
        return self._released + hash_weights(list(self._weights.values()))
