"""The batches of a loader that has a sampler, and its position among them."""

from __future__ import annotations

import collections
import hashlib
import itertools
import json
import operator
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, SupportsIndex

from samebits import _core, _types
from samebits._core import Generator, Tensor
from samebits.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
    as_list,
)

_RANDOM_SAMPLERS = (RandomSampler, SubsetRandomSampler, WeightedRandomSampler)


def _is_fixed_sequence(sampler: object) -> bool:
    return type(sampler) in (list, tuple, range) or isinstance(sampler, Tensor) or hasattr(sampler, "__array__")


def _digest_of_indices(indices: Any) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return operator.index(value) if isinstance(value, SupportsIndex) else list(value)

    return hashlib.sha256(json.dumps(as_list(indices), default=plain).encode()).hexdigest()[:32]


def _settings(sampler: Any) -> dict[str, Any]:
    """All that decides a pass's batches, apart from a generator's state. It refuses a sampler that it does not know.

    A subclass is unknown too, since it may keep state of its own.
    """
    kind = type(sampler)
    if kind is BatchSampler and type(sampler.sampler) is not BatchSampler:
        return _settings(sampler.sampler) | {"batch_size": int(sampler.batch_size), "drop_last": sampler.drop_last}
    if _is_fixed_sequence(sampler):
        return {"sampler": "a sequence", "indices": _digest_of_indices(sampler)}
    if kind is not SequentialSampler and kind not in _RANDOM_SAMPLERS:
        raise TypeError(
            f"DataLoader: cannot save or restore a position in a {kind.__name__}, whose state it does not know. Use a "
            "built-in sampler or a list of indices; or leave the loader out, save between epochs, and save the "
            "sampler's state yourself"
        )
    settings = {"sampler": kind.__name__, "num_samples": len(sampler)}
    if kind in _RANDOM_SAMPLERS:
        settings["has_generator"] = sampler.generator is not None
    if kind is RandomSampler:
        settings |= {"replacement": sampler.replacement, "data_source": len(sampler.data_source)}
    elif kind is SubsetRandomSampler:
        settings["indices"] = _digest_of_indices(sampler.indices)
    elif kind is WeightedRandomSampler:
        settings |= {"replacement": sampler.replacement, "weights": _core.digest([sampler.weights])}
    return settings


def _key_and_draws(generator: Generator) -> list[int]:
    return list(struct.unpack("<2Q", bytes(generator.get_state().tolist())))


def _generator_state(key_and_draws: Any) -> Tensor:
    try:
        words = struct.pack("<2Q", *key_and_draws)
    except (TypeError, struct.error):
        raise ValueError(f"DataLoader: expected a generator's key and draws, got {key_and_draws!r}") from None
    return _core.tensor(list(words), dtype=_types.uint8, device="cpu")


class _Position(NamedTuple):
    epoch: int = 0
    batch: int = 0
    # The generator's key and draws before it drew this epoch's order. None between epochs, and if nothing is drawn.
    drawn_from: list[int] | None = None


@dataclass
class _Pass:
    batches: Iterator[Any]
    position: _Position
    ahead: collections.deque[list[Any]] = field(default_factory=collections.deque)


class SampledOrder:
    """Does for a batch sampler what `_core._BatchOrder` does for `batch_size` and `shuffle`, with the same methods.

    A pass is resumed by drawing its order again from a copy of the generator as it was, and skipping the batches that
    were done. So a state stays small, however large the data set is.
    """

    def __init__(self, batch_sampler: Iterable[Any]) -> None:
        self._batch_sampler: Any = batch_sampler
        self._position = _Position()
        self._is_restored = False

    def _random_sampler(self) -> Any:
        """The built-in random sampler that a plain BatchSampler reads, or None."""
        batches = self._batch_sampler
        return batches.sampler if type(batches) is BatchSampler and type(batches.sampler) in _RANDOM_SAMPLERS else None

    def batch_count(self, item_count: int) -> int:
        return len(self._batch_sampler)

    def begin_pass(self, item_count: int) -> _Pass:
        """Goes on from a restored position, or else starts an epoch, giving up what is left of an unfinished one."""
        start, batches = self._position, self._batch_sampler
        if start.batch > 0 and not self._is_restored:
            start = _Position(start.epoch + 1)
        if (sampler := self._random_sampler()) is not None:
            if start.batch == 0:
                generator = sampler.generator or _core.default_generator
                start = _Position(start.epoch, 0, _key_and_draws(generator))
            else:
                generator = Generator()
                generator.set_state(_generator_state(start.drawn_from))
            batches = BatchSampler(sampler._draw(generator), batches.batch_size, batches.drop_last)
        self._position = start
        return _Pass(itertools.islice(batches, start.batch, None), start)

    def peek(self, current: _Pass, skipped: int) -> list[Any] | None:
        """What `next` would give after `skipped` more calls."""
        current.ahead.extend(map(as_list, itertools.islice(current.batches, max(skipped + 1 - len(current.ahead), 0))))
        return current.ahead[skipped] if skipped < len(current.ahead) else None

    def next(self, current: _Pass) -> list[Any] | None:
        if self.peek(current, 0) is None:
            return None
        is_latest = current.position is self._position  # a pass that a later one has overtaken no longer counts
        current.position = current.position._replace(batch=current.position.batch + 1)
        if is_latest:
            self._position, self._is_restored = current.position, False
        return current.ahead.popleft()

    def state(self, item_count: int) -> dict[str, Any]:
        settings = {"items": item_count} | _settings(self._batch_sampler)
        position = self._position
        if position.batch == 0:
            position = _Position(position.epoch)
        elif position.batch >= self.batch_count(item_count):
            position = _Position(position.epoch + 1)
        generator = getattr(self._random_sampler(), "generator", None)
        return position._asdict() | {"generator": generator and _key_and_draws(generator), "settings": settings}

    def prepare_restore(self, state: Mapping[str, Any], item_count: int) -> Callable[[], None]:
        """Raises if the state does not fit, and changes nothing. The function that it returns cannot fail."""
        present = self.state(item_count)
        if set(state) != set(present) or not isinstance(state["settings"], Mapping):
            raise ValueError(f"DataLoader: expected a state with the keys {list(present)}, got {list(state)}")
        for name in {**present["settings"], **state["settings"]}:
            was, now = state["settings"].get(name), present["settings"].get(name)
            if was != now:
                raise ValueError(f"DataLoader: {name} is {was!r} in the saved state, but {now!r} in this loader")
        position = _Position(state["epoch"], state["batch"], state["drawn_from"])
        count = self.batch_count(item_count)
        is_whole = type(position.epoch) is int and type(position.batch) is int
        if not is_whole or position.epoch < 0 or not 0 <= position.batch < max(count, 1):
            raise ValueError(
                f"DataLoader: cannot go on from batch {position.batch!r} of epoch {position.epoch!r}, "
                f"with {count} batches an epoch"
            )
        sampler = self._random_sampler()
        if sampler is not None and position.batch > 0:
            _generator_state(position.drawn_from)  # refuses a damaged one now, not in the next loop
        generator = getattr(sampler, "generator", None)
        generator_state = None if generator is None else _generator_state(state["generator"])

        def restore() -> None:
            self._position, self._is_restored = position, True
            if generator is not None:
                generator.set_state(generator_state)

        return restore
