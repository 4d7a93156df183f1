"""Keys the draws of a map-style `DataLoader` by the batch, so that the number of workers changes nothing.

The loader draws one seed for each epoch, as PyTorch's does. Each batch is then made with the global generators seeded
from that and from the batch's number, in whichever process, and they are put back afterwards.
"""

import functools
import itertools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from samebits.process import _generators, streams, unvouched
from samebits.process.imports import after_import


class _Batch(NamedTuple):
    """Goes to the fetcher in place of the sampler's indices."""

    indices: Any
    seed: int


def install() -> None:
    after_import("torch", _take_over_or_note)


def _take_over_or_note() -> None:
    try:
        _take_over()
    except (AttributeError, KeyError) as error:
        unvouched.note(f"a DataLoader's draws across numbers of workers, since this PyTorch's differs: {error}", "")


def _take_over() -> None:
    loading: Any = sys.modules["torch.utils.data.dataloader"]
    base, fetcher = loading._BaseDataLoaderIter, loading._utils.fetch._MapDatasetFetcher
    initialise, reset, fetch = base.__init__, base._reset, fetcher.fetch

    def is_keyed(iterator: Any) -> bool:
        is_pytorchs = type(iterator) in (loading._SingleProcessDataLoaderIter, loading._MultiProcessingDataLoaderIter)
        return is_pytorchs and iterator._dataset_kind == loading._DatasetKind.Map

    @functools.wraps(initialise)
    def start_first_epoch(self: Any, loader: Any) -> None:
        initialise(self, loader)
        if loader.num_workers and not getattr(loader, "in_order", True):
            unvouched.note("the order of batches from a DataLoader with in_order=False")
        if is_keyed(self):
            self._sampler_iter = _batches(self._index_sampler, self._sampler_iter, self._base_seed)
        elif self._dataset_kind == loading._DatasetKind.Map:
            unvouched.note(f"the draws of a {type(loader).__name__} across numbers of workers")

    @functools.wraps(reset)
    def start_epoch_of_workers(self: Any, loader: Any, first_iter: bool = False) -> None:
        """PyTorch starts the sampler once more for new workers, and draws no new seed for persistent ones."""
        if not is_keyed(self):
            reset(self, loader, first_iter)
        elif not first_iter:
            reset(self, loader, first_iter)
            torch = sys.modules["torch"]
            seed = torch.empty((), dtype=torch.int64).random_(generator=loader.generator).item()
            self._sampler_iter = _batches(self._index_sampler, self._sampler_iter, seed)

    @functools.wraps(fetch)
    def fetch_with_its_seed(self: Any, possibly_batched_index: Any) -> Any:
        if not isinstance(possibly_batched_index, _Batch):
            return fetch(self, possibly_batched_index)
        with _generators.seeded(possibly_batched_index.seed):
            return fetch(self, possibly_batched_index.indices)

    base.__init__, base._reset, fetcher.fetch = start_first_epoch, start_epoch_of_workers, fetch_with_its_seed


def _batches(sampler: Any, indices: Iterator[Any], seed: int) -> Iterator[_Batch]:
    """Workers run ahead of the training loop, so what a sampler draws must not depend on when it is asked."""
    steady = _one_ahead(indices) if _draws_only_at_its_start(sampler) else _with_own_draws(indices, seed)
    return (_Batch(batch, streams.derive(seed, "batch", number)) for number, batch in enumerate(steady))


def _draws_only_at_its_start(sampler: Any) -> bool:
    """From the global generator, that is. These keep PyTorch's order."""
    data = sys.modules["torch.utils.data"]
    if type(sampler) is data.BatchSampler:
        sampler = sampler.sampler
    kinds = (data.SequentialSampler, data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)
    return type(sampler) in (*kinds, data.DistributedSampler, list, tuple, range)


def _one_ahead(indices: Iterator[Any]) -> Iterator[Any]:
    """Starts the sampler now, and ends it with its last batch: `RandomSampler` draws at both of those times."""

    def rest(waiting: list[Any]) -> Iterator[Any]:
        while waiting:
            waiting += itertools.islice(indices, 1)
            yield waiting.pop(0)

    return rest(list(itertools.islice(indices, 1)))


def _with_own_draws(indices: Iterator[Any], seed: int) -> Iterator[Any]:
    for number in itertools.count():
        with _generators.seeded(streams.derive(seed, "sampler", number)):
            batch = list(itertools.islice(indices, 1))
        if not batch:
            return
        yield batch[0]
