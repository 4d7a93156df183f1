"""Data sets, and a loader that shuffles reproducibly and can resume mid-epoch."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, SupportsIndex, TypeVar

import samebits
from samebits import _core
from samebits._core import Generator, Tensor
from samebits.nn._support import refuse_unsupported
from samebits.utils._prefetch import Prefetcher

__all__ = ["DataLoader", "Dataset", "TensorDataset", "default_collate", "read_idx"]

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


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks tensors, arrays and numbers, inside any nesting of mappings and sequences. Strings stay as they are."""
    if not batch:
        raise ValueError("default_collate: expected at least one item")
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return samebits.stack(list(batch))
    if hasattr(first, "__array_interface__"):
        return samebits.stack([samebits.as_tensor(item) for item in batch])
    if isinstance(first, int | float):
        return samebits.tensor(list(batch), dtype=samebits.float64 if isinstance(first, float) else None)
    if not isinstance(first, Mapping | Sequence):
        raise TypeError(
            f"default_collate: expected tensors, arrays, numbers, dicts or lists, got {type(first).__name__}"
        )
    if len(lengths := {len(item) for item in batch}) > 1:
        raise RuntimeError(f"default_collate: expected items of one length, got lengths {sorted(lengths)}")
    if isinstance(first, Mapping):
        return {key: default_collate([item[key] for item in batch]) for key in first}
    fields = [default_collate(field) for field in zip(*batch, strict=True)]
    return type(first)(*fields) if hasattr(first, "_fields") else fields


def _batches_ahead(num_workers: int, prefetch_factor: int | None) -> int:
    if num_workers == 0 and prefetch_factor is not None:
        raise ValueError("DataLoader: prefetch_factor needs num_workers above 0")
    factor = 2 if prefetch_factor is None else prefetch_factor
    for name, value, least in (("num_workers", num_workers, 0), ("prefetch_factor", factor, 1)):
        if not isinstance(value, SupportsIndex) or value < least:
            raise ValueError(f"DataLoader: expected an integer of at least {least} as {name}, got {value!r}")
    return num_workers * factor


class DataLoader:
    """Batches of a data set. Each loop over the loader is one epoch.

    Epoch e is shuffled by `randperm` under `generator.fork(e)`, so it takes no draw and depends on none. Without
    a generator, each epoch takes one draw from the default one.

    With `num_workers` above 0, one background thread makes `num_workers * prefetch_factor` batches ahead, under the
    consumer's thread state. The batches and `state_dict()` are the same as without. The data set must then not change
    during a loop, and may draw only from generators that it makes for the batch, such as forks.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
    ) -> None:
        if not hasattr(dataset, "__getitem__") or not hasattr(dataset, "__len__"):
            raise TypeError(
                f"DataLoader: expected a data set with __getitem__ and __len__, got {type(dataset).__name__}"
            )
        refuse_unsupported("DataLoader", pin_memory=(pin_memory, False))
        self._batches_ahead = _batches_ahead(num_workers, prefetch_factor)
        if not isinstance(batch_size, SupportsIndex) or isinstance(batch_size, bool) or batch_size > sys.maxsize:
            raise ValueError(f"DataLoader: expected a positive integer as batch_size, got {batch_size!r}")
        self._order = _core._BatchOrder(batch_size, bool(shuffle), bool(drop_last), generator)
        self._batch_size, self._drop_last, self._generator = batch_size, bool(drop_last), generator
        self._shuffle = bool(shuffle)
        self.dataset = dataset
        self.collate_fn = collate_fn or default_collate

    @property
    def batch_size(self) -> int:
        return self._batch_size

    @property
    def drop_last(self) -> bool:
        return self._drop_last

    @property
    def generator(self) -> Generator | None:
        return self._generator

    def __len__(self) -> int:
        return self._order.batch_count(len(self.dataset))

    def __iter__(self) -> Iterator[Any]:
        epoch = self._order.begin_pass(len(self.dataset))
        if self._batches_ahead == 0:
            while (items := self._order.next(epoch)) is not None:
                yield self._fetch(items)
            return
        with contextlib.closing(Prefetcher()) as ahead:
            while True:
                ahead.drop_stale()
                while len(ahead) <= self._batches_ahead and (items := self._order.peek(epoch, len(ahead))) is not None:
                    ahead.request(functools.partial(self._fetch, items))
                if self._order.next(epoch) is None:
                    return
                yield ahead.take()

    def _fetch(self, items: Tensor) -> Any:
        dataset = self.dataset
        if self.collate_fn is default_collate and type(dataset).__getitem__ is TensorDataset.__getitem__:
            return [tensor.index_select(0, items.to(tensor.device)) for tensor in dataset.tensors]
        return self.collate_fn([dataset[item] for item in items.tolist()])

    def state_dict(self) -> dict[str, int]:
        """Where the next batch comes from. After an epoch's last batch, that is the start of the next epoch."""
        return dict(zip(_POSITION, self._order.position(), strict=True))

    def load_state_dict(self, state_dict: Mapping[str, int]) -> None:
        """Makes the next loop go on from a saved position."""
        if set(state_dict) != set(_POSITION):
            raise ValueError(f"DataLoader: expected a state with the keys {list(_POSITION)}, got {list(state_dict)}")
        self._order.restore(state_dict["epoch"], state_dict["batch"], state_dict["seed"], len(self.dataset))


_POSITION = ("epoch", "batch", "seed")


def read_idx(path: str | os.PathLike[str]) -> Tensor:
    """Reads an array in MNIST's IDX format, gzipped or not. A missing or damaged file gives a ValueError."""
    return _core._read_idx(os.fsencode(path))
