"""A map-style DataLoader under `samebits run`."""

import itertools
import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from samebits.process import unvouched

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*use of fork")


def draws():
    return [torch.rand(1).item(), np.random.randn(), random.gauss(), np.random.default_rng().random()]


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return torch.tensor([index, *draws()], dtype=torch.float64)


class LazySampler:
    """Draws when it is started, and again for each batch."""

    def __iter__(self):
        first = random.randrange(12)
        return ([first, int(torch.randint(12, ()))] for _ in range(6))


LOADERS = {
    "shuffled": lambda: {"batch_size": 2, "shuffle": True},
    "with a generator": lambda: {"batch_size": 2, "shuffle": True, "generator": torch.Generator().manual_seed(1)},
    "unbatched": lambda: {"batch_size": None},
    "with a lazy sampler": lambda: {"batch_sampler": LazySampler()},
}


def train(**options):
    """Every batch of three epochs, which are never run to exhaustion, and the training loop's own draws."""
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(0)
    loader, batches, own = DataLoader(Noisy(), **options), [], []
    for _ in range(3):
        epoch = iter(loader)
        own += draws()[:3]
        for batch in itertools.islice(epoch, 6):
            batches += batch.view(-1, 5).tolist()
            own += draws()[:3]
    return batches, own


@pytest.mark.parametrize("kind", LOADERS)
def test_workers_change_nothing(kind):
    batches, own = train(**LOADERS[kind]())
    assert train(**LOADERS[kind](), num_workers=1, prefetch_factor=1) == (batches, own)
    assert train(**LOADERS[kind](), num_workers=3, persistent_workers=True) == (batches, own)
    noise = [draw for _, *noise in batches for draw in noise]
    assert len({*noise, *own}) == len(noise) + len(own)


def test_a_shuffled_order_is_still_the_samplers():
    torch.manual_seed(0)
    loaded = list(map(int, DataLoader(range(20), shuffle=True)))
    torch.manual_seed(0)
    torch.empty((), dtype=torch.int64).random_()  # the epoch's seed
    assert loaded == list(torch.utils.data.RandomSampler(range(20)))


def test_batches_out_of_order_are_not_vouched_for():
    assert not any("in_order" in what for what in unvouched.found())
    assert sorted(map(int, DataLoader(range(4), num_workers=1, in_order=False))) == [0, 1, 2, 3]
    assert any("in_order" in what for what in unvouched.found())
