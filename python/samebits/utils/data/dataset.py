"""Data sets, their subsets, and MNIST's file format."""

from __future__ import annotations

import itertools
import math
import numbers
import os
import warnings
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from samebits import _core
from samebits._core import Generator, Tensor
from samebits.nn._support import exactly
from samebits.utils.data.sampler import permutation

__all__ = ["Dataset", "Subset", "TensorDataset", "random_split", "read_idx"]

_Item_co = TypeVar("_Item_co", covariant=True)


class Dataset(Generic[_Item_co]):
    """Items by number. A subclass defines `__getitem__` and `__len__`; any object with those two will do as well."""

    def __getitem__(self, index: int) -> _Item_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__()")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Items that are the rows of some tensors, whose first sizes agree."""

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"TensorDataset: expected tensors, got {type(tensor).__name__}")
        _core._check_dataset_tensors(tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].shape[0]


class Subset(Dataset[_Item_co]):
    """The items of a data set at the given indices."""

    def __init__(self, dataset: Dataset[_Item_co] | Sequence[_Item_co], indices: Sequence[int]) -> None:
        self.dataset: Any = dataset
        self.indices = indices

    def __getitem__(self, index: int | list[int]) -> _Item_co:
        key = [self.indices[each] for each in index] if isinstance(index, list) else self.indices[index]
        item: _Item_co = self.dataset[key]
        return item

    def __len__(self) -> int:
        return len(self.indices)


def _lengths_from_fractions(fractions: Sequence[float], count: int) -> list[int]:
    """Rounds each share down, and deals out the items that are left from the first share on."""
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise ValueError(f"random_split: expected fractions between 0 and 1, got {list(fractions)}")
    lengths = [math.floor(count * fraction) for fraction in fractions]
    for extra in range(count - sum(lengths)):
        lengths[extra % len(lengths)] += 1
    return lengths


def random_split(dataset: Any, lengths: Sequence[float], generator: Generator | None = None) -> list[Subset[Any]]:
    """Disjoint random subsets. `lengths` are counts that add up to the data set's, or fractions that add up to 1."""
    count = len(dataset)
    counts: Sequence[Any] = lengths
    # fsum rounds once. The built-in sum of floats changed with Python 3.12.
    if math.isclose(math.fsum(lengths), 1):
        counts = exactly(lambda: _lengths_from_fractions(lengths, count))
        if 0 in counts:
            warnings.warn(f"random_split: the fractions {list(lengths)} leave a subset empty", stacklevel=2)
    if sum(counts) != count or not all(isinstance(length, numbers.Integral) and int(length) >= 0 for length in counts):
        raise ValueError(
            f"random_split: expected counts that add up to {count}, or fractions that add up to 1, got {list(lengths)}"
        )
    order = permutation(count, generator)
    ends = itertools.accumulate(counts)
    return [Subset(dataset, order[end - length : end]) for length, end in zip(counts, ends, strict=True)]


def read_idx(path: str | os.PathLike[str]) -> Tensor:
    """Reads an array in MNIST's IDX format, gzipped or not. A missing or damaged file gives a ValueError."""
    return _core._read_idx(os.fsencode(path))
