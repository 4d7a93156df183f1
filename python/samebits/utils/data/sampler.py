"""Samplers: the order in which a loader visits a data set."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from samebits import _core, _types
from samebits._core import Generator, Tensor

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_Index_co = TypeVar("_Index_co", covariant=True)


def _check_count(owner: object, name: str, value: object) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) <= 0:
        raise ValueError(f"{type(owner).__name__}: expected a positive integer as {name}, got {value!r}")


def _check_flag(owner: object, name: str, value: object, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{type(owner).__name__}: expected True or False as {name}, got {value!r}")


class Sampler(Generic[_Index_co]):
    """Indices into a data set. A subclass defines `__iter__`, and `__len__` if the loader is to have a length."""

    def __iter__(self) -> Iterator[_Index_co]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__()")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class _DrawingSampler(Sampler[int]):
    """Takes all of a pass's draws at its start, so that the generator's state there is enough to repeat the pass."""

    def __init__(self, generator: Generator | None) -> None:
        if generator is not None and not isinstance(generator, Generator):
            raise TypeError(f"{type(self).__name__}: expected a samebits.Generator, got {type(generator)}")
        self.generator = generator

    def _draw(self, generator: Generator | None) -> list[int]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[int]:
        yield from self._draw(self.generator)


def permutation(count: int, generator: Generator | None) -> list[int]:
    order: list[int] = _core.randperm(count, generator=generator, device="cpu").tolist()
    return order


class RandomSampler(_DrawingSampler):
    """`num_samples` random indices. Without replacement, no index comes again until every one has come."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(generator)
        self.data_source, self.replacement, self._num_samples = data_source, replacement, num_samples
        _check_flag(self, "replacement", replacement, TypeError)
        _check_count(self, "num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def _draw(self, generator: Generator | None) -> list[int]:
        count = len(self.data_source)
        if count == 0:
            raise ValueError("RandomSampler: cannot draw from an empty data set")
        indices: list[int] = []
        if self.replacement:
            indices += _core.randint(count, (self.num_samples,), generator=generator, device="cpu").tolist()
        while len(indices) < self.num_samples:
            indices += permutation(count, generator)
        return indices[: self.num_samples]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(_DrawingSampler):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        super().__init__(generator)
        self.indices = indices

    def _draw(self, generator: Generator | None) -> list[int]:
        indices = as_list(self.indices)
        return [indices[position] for position in permutation(len(indices), generator)]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(_DrawingSampler):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(generator)
        _check_count(self, "num_samples", num_samples)
        _check_flag(self, "replacement", replacement)
        self.weights = _core.as_tensor(weights, dtype=_types.float64, device="cpu")
        if self.weights.dim() != 1:
            raise ValueError(
                f"WeightedRandomSampler: expected a vector of weights, got shape {list(self.weights.shape)}"
            )
        self.num_samples, self.replacement = num_samples, replacement

    def _draw(self, generator: Generator | None) -> list[int]:
        return as_list(_core.multinomial(self.weights, self.num_samples, self.replacement, generator=generator))

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _check_count(self, "batch_size", batch_size)
        _check_flag(self, "drop_last", drop_last)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return whole + (1 if rest and not self.drop_last else 0)


def as_list(indices: Any) -> list[Any]:
    """Indices as a list. A tensor or an array gives Python's numbers."""
    return list(indices.tolist() if hasattr(indices, "tolist") else indices)
