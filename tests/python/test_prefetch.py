"""The loader's background thread."""

import itertools
import threading

import pytest

import samebits
from samebits.utils.data import DataLoader, TensorDataset


class Items:
    def __init__(self, make, count=10):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def prefetch_threads():
    return [thread for thread in threading.enumerate() if thread.name == "samebits.prefetch"]


def history(dataset, **options):
    """Batches and positions over an epoch, an abandoned one, a resumed one and another."""
    loader = DataLoader(dataset, 3, shuffle=True, generator=samebits.Generator().manual_seed(5), **options)

    def loop(limit=None):
        return [(samebits.digest(batch), loader.state_dict()) for batch in itertools.islice(loader, limit)]

    seen = loop() + loop(2)
    loader.load_state_dict(loader.state_dict())
    return seen + loop() + loop()


@pytest.mark.parametrize("prefetch_factor", [1, 100])
@pytest.mark.parametrize("drop_last", [False, True])
def test_batches_and_positions_are_the_same_as_without(prefetch_factor, drop_last):
    noise = samebits.Generator()
    for dataset in (TensorDataset(samebits.arange(10)), Items(lambda i: samebits.randn(2, generator=noise.fork(i)))):
        expected = history(dataset, drop_last=drop_last)
        assert len(expected) == (9 if drop_last else 12)
        assert history(dataset, drop_last=drop_last, num_workers=1, prefetch_factor=prefetch_factor) == expected


def test_batches_are_made_ahead_on_one_thread_under_the_consumers_state():
    seen, made_ahead = [], threading.Event()

    def make(index):
        seen.append((threading.current_thread(), samebits.is_grad_enabled(), samebits.profiler.current_tags()))
        if index == 2:
            made_ahead.set()
        return index

    with samebits.no_grad(), samebits.profiler.record_function("epoch"):
        loop = iter(DataLoader(Items(make), num_workers=1))
        next(loop)
    assert made_ahead.wait(60)
    (thread,) = prefetch_threads()
    del loop
    assert seen == [(thread, False, ("epoch",))] * 3
    assert not thread.is_alive()


def test_a_batch_has_the_modes_in_which_it_is_taken():
    loop = iter(DataLoader(TensorDataset(samebits.arange(4.0).requires_grad_()), num_workers=1))
    for index, inference in enumerate([True, False, False, True]):
        with samebits.inference_mode(inference):
            (batch,) = next(loop)
        assert (batch.item(), batch.is_inference(), batch.requires_grad) == (index, inference, not inference)
    loop.close()


def test_an_exception_arrives_with_its_batch():
    seen, loader = [], DataLoader(Items(lambda index: 6 // (3 - index)), num_workers=2)
    with pytest.raises(ZeroDivisionError):
        seen.extend(batch.item() for batch in loader)
    assert (seen, loader.state_dict()["batch"], prefetch_threads()) == ([2, 3, 6], 4, [])


@pytest.mark.parametrize("use", [lambda g: samebits.rand(1, generator=g), lambda g: g.manual_seed(1)])
@pytest.mark.parametrize("generator", [samebits.default_generator, samebits.Generator()])
def test_a_shared_generator_is_refused(use, generator):
    before = generator.get_state()
    with pytest.raises(RuntimeError, match=r"shared generator.*fork"):
        list(DataLoader(Items(lambda index: use(generator)), num_workers=1))
    assert samebits.equal(generator.get_state(), before)
