"""A loader that shuffles reproducibly and can resume mid-epoch."""

from __future__ import annotations

import contextlib
import functools
import numbers
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

from samebits import _core, _types
from samebits._core import Generator, Tensor
from samebits.nn._support import refuse_unsupported
from samebits.utils.data._prefetch import Prefetcher
from samebits.utils.data._sampled_order import SampledOrder
from samebits.utils.data.dataset import Subset, TensorDataset
from samebits.utils.data.sampler import BatchSampler, as_list

__all__ = ["DataLoader", "default_collate"]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks tensors, arrays and numbers, inside any nesting of mappings and sequences. Strings stay as they are."""
    if not batch:
        raise ValueError("default_collate: expected at least one item")
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return _core.stack(list(batch))
    if hasattr(first, "__array_interface__"):
        return _core.stack([_core.as_tensor(item) for item in batch])
    if isinstance(first, int | float):
        return _core.tensor(list(batch), dtype=_types.float64 if isinstance(first, float) else None)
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


def _is_row_number(item: object) -> bool:
    return isinstance(item, numbers.Integral) and not isinstance(item, bool) and int(item) >= 0


class DataLoader:
    """Batches of a data set. Each loop over the loader is one epoch.

    Epoch e is shuffled by `randperm` under `generator.fork(e)`, so it takes no draw and depends on none. Without
    a generator, each epoch takes one draw from the default one. A `sampler` or `batch_sampler` gives the order
    instead, and draws from its own generator.

    With `num_workers` above 0, one background thread makes `num_workers * prefetch_factor` batches ahead, under the
    consumer's thread state. The batches and `state_dict()` are the same as without. The data set must then not change
    during a loop, and may draw only from generators that it makes for the batch, such as forks.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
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
        for name, given in (("sampler", sampler), ("batch_sampler", batch_sampler)):
            if given is not None and not hasattr(given, "__iter__") and not hasattr(given, "__getitem__"):
                raise TypeError(f"DataLoader: expected an iterable as {name}, got {type(given).__name__}")
        if batch_sampler is not None and (batch_size != 1 or shuffle or sampler is not None or drop_last):
            raise ValueError("DataLoader: a batch_sampler excludes batch_size, shuffle, sampler and drop_last")
        if sampler is not None and shuffle:
            raise ValueError("DataLoader: a sampler excludes shuffle")
        self._batch_size = batch_size if batch_sampler is None else None
        if sampler is not None:
            batch_sampler = BatchSampler(sampler, operator.index(batch_size), bool(drop_last))
        self._order: Any = (
            _core._BatchOrder(batch_size, bool(shuffle), bool(drop_last), generator)
            if batch_sampler is None
            else SampledOrder(batch_sampler)
        )
        self._sampler, self._batch_sampler = sampler, batch_sampler
        self._drop_last, self._generator = bool(drop_last), generator
        self._shuffle = bool(shuffle)
        self.dataset = dataset
        self.collate_fn = collate_fn or default_collate

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def sampler(self) -> Any:
        """The sampler that was given, or None."""
        return self._sampler

    @property
    def batch_sampler(self) -> Any:
        """The batch sampler that was given or made from `sampler`, or None."""
        return self._batch_sampler

    @property
    def drop_last(self) -> bool:
        return self._drop_last

    @property
    def generator(self) -> Generator | None:
        return self._generator

    def __len__(self) -> int:
        return int(self._order.batch_count(len(self.dataset)))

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

    def _fetch(self, items: Tensor | list[Any]) -> Any:
        dataset = self.dataset
        while type(dataset).__getitem__ is Subset.__getitem__:
            dataset, items = dataset.dataset, [dataset.indices[item] for item in as_list(items)]
        if self.collate_fn is default_collate and type(dataset).__getitem__ is TensorDataset.__getitem__:
            if isinstance(items, list) and items and all(_is_row_number(item) for item in items):
                items = _core.tensor([int(item) for item in items], device="cpu")
            if isinstance(items, Tensor):  # one gather for each tensor, in place of a view for each item
                return [tensor.index_select(0, items.to(tensor.device)) for tensor in dataset.tensors]
        return self.collate_fn([dataset[item] for item in as_list(items)])

    def state_dict(self) -> dict[str, Any]:
        """Where the next batch comes from. After an epoch's last batch, that is the start of the next epoch.

        It raises for a sampler that is neither built in nor a sequence, since that could not be resumed exactly.
        """
        if isinstance(self._order, SampledOrder):
            return self._order.state(len(self.dataset))
        return dict(zip(_POSITION, self._order.position(), strict=True))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next loop go on from a saved position."""
        if isinstance(self._order, SampledOrder):
            self._order.prepare_restore(state_dict, len(self.dataset))()
            return
        if set(state_dict) != set(_POSITION):
            raise ValueError(f"DataLoader: expected a state with the keys {list(_POSITION)}, got {list(state_dict)}")
        self._order.restore(state_dict["epoch"], state_dict["batch"], state_dict["seed"], len(self.dataset))


_POSITION = ("epoch", "batch", "seed")
