"""Samplers and subsets, and a loader with a sampler that is saved and resumed."""

import collections
import itertools

import numpy as np
import pytest
import torch

import samebits
from samebits.utils import data
from samebits.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset, WeightedRandomSampler


def run(library, snippet):
    names = {name: getattr(library.utils.data, name) for name in data.__all__ if name != "read_idx"}
    rows = library.utils.data.TensorDataset(library.arange(10) * 10)
    return eval(snippet, names | {"rows": rows, "np": np, "torch": library, "own": library.Generator().manual_seed(3)})


def epoch_of(loader):
    return [batch.tolist() for (batch,) in loader]


@pytest.mark.parametrize(
    "loader",
    [
        "DataLoader(rows, 4, sampler=SequentialSampler(rows))",
        "DataLoader(rows, 4, False, SequentialSampler(rows), drop_last=True)",
        "DataLoader(rows, 2, sampler=[7, -1, 7])",
        "DataLoader(rows, 2, sampler=np.array([7, 1, 3]))",
        "DataLoader(rows, 2, sampler=torch.tensor([7, 1, 3]))",
        "DataLoader(rows, 2, sampler=[])",
        "DataLoader(rows, batch_sampler=[[1], [5, 2, 3]])",
        "DataLoader(rows, batch_sampler=BatchSampler(range(9, 0, -2), 2, False))",
        "DataLoader(Subset(Subset(rows, range(9, 0, -1)), [4, 0, -1]), 2)",
        "DataLoader(Subset(rows, torch.tensor([4, 0, 2])), 2, sampler=[2, 0])",
    ],
)
def test_batches_are_pytorchs(loader):
    ours, theirs = run(samebits, loader), run(torch, loader)
    assert (len(ours), ours.batch_size) == (len(theirs), theirs.batch_size)
    assert epoch_of(ours) == epoch_of(ours) == epoch_of(theirs)


def test_random_samplers_take_the_documented_draws():
    def twin():
        return samebits.Generator().manual_seed(3)

    generator = twin()
    orders = [samebits.randperm(10, generator=generator).tolist() for _ in range(4)]
    sampler = run(samebits, "RandomSampler(rows, num_samples=13, generator=own)")
    assert [list(sampler), list(sampler)] == [orders[0] + orders[1][:3], orders[2] + orders[3][:3]]
    assert list(run(samebits, "SubsetRandomSampler(range(20, 30), own)")) == [20 + index for index in orders[0]]
    drawn = samebits.randint(10, (25,), generator=twin()).tolist()
    assert list(run(samebits, "RandomSampler(rows, True, 25, own)")) == drawn
    assert [part.indices for part in run(samebits, "random_split(rows, [7, 3], own)")] == [orders[0][:7], orders[0][7:]]


def test_weights_decide_how_often_an_index_comes():
    counts = collections.Counter(WeightedRandomSampler([1, 0, 3], 4000, generator=samebits.Generator()))
    assert set(counts) == {0, 2} and abs(counts[0] - 1000) < 110  # four standard deviations
    assert sorted(WeightedRandomSampler(np.array([1.0, 0.0, 3.0]), 2, replacement=False)) == [0, 2]


@pytest.mark.parametrize("lengths", [[3, 7], [10, 0], [0.8, 0.2], [0.35, 0.35, 0.3], [1 / 3] * 3, [0.1] * 10, [1]])
def test_random_split_has_pytorchs_lengths(lengths):
    ours, theirs = (run(library, f"random_split(rows, {lengths})") for library in (samebits, torch))
    assert [len(part) for part in ours] == [len(part) for part in theirs]
    assert sorted(int(part[i][0]) for part in ours for i in range(len(part))) == list(range(0, 100, 10))


@pytest.mark.parametrize(
    ("snippet", "error"),
    [
        ("DataLoader(rows, shuffle=True, sampler=[0])", ValueError),
        ("DataLoader(rows, 2, batch_sampler=[[0]])", ValueError),
        ("DataLoader(rows, sampler=[0], batch_sampler=[[0]])", ValueError),
        ("DataLoader(rows, 0, sampler=[0])", ValueError),
        ("list(DataLoader(rows, sampler=[10]))", IndexError),
        ("list(DataLoader(rows, sampler=3))", TypeError),
        ("len(DataLoader(rows, sampler=iter([0])))", TypeError),
        ("RandomSampler([])", ValueError),
        ("RandomSampler(rows, replacement=1)", TypeError),
        ("WeightedRandomSampler([[1.0]], 1)", ValueError),
        ("WeightedRandomSampler([1.0], 0)", ValueError),
        ("list(WeightedRandomSampler([1.0, -1.0], 1))", RuntimeError),
        ("BatchSampler([0], 2, None)", ValueError),
        ("random_split(rows, [3, 3])", ValueError),
        ("random_split(rows, [1.5, -0.5])", ValueError),
    ],
)
@pytest.mark.parametrize("library", [samebits, torch])
def test_bad_arguments_raise_pytorchs_errors(library, snippet, error):
    with pytest.raises(error):
        run(library, snippet)


def steps(loader, count):
    """Each step draws too, as dropout would, so a resumed pass must neither take a draw again nor skip one."""
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return [(batch.tolist(), samebits.rand(()).item()) for (batch,) in itertools.islice(batches, count)]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "arguments",
    [
        "4, sampler=RandomSampler(rows)",
        "4, sampler=RandomSampler(rows, True, 11, own)",
        "3, sampler=SubsetRandomSampler(np.arange(2, 9), own), drop_last=True",
        "batch_sampler=BatchSampler(WeightedRandomSampler(range(10), 9), 3, False)",
        "4, sampler=SequentialSampler(rows)",
        "batch_sampler=[[1], [5, 2], [3]]",
    ],
)
def test_a_run_resumes_exactly_after_every_step(arguments, workers, tmp_path):
    def start(seed, workers):
        samebits.manual_seed(seed)
        return run(samebits, f"DataLoader(rows, {arguments}, num_workers={workers})")

    whole = steps(start(1, 0), 8)
    for done in range(7):
        first = steps(loader := start(1, workers), done)
        samebits.save_checkpoint({"loader": loader}, tmp_path / "run")
        loader = start(2, workers)
        samebits.load_checkpoint({"loader": loader}, tmp_path / "run")
        assert first + steps(loader, 8 - done) == whole


def test_a_loop_that_is_left_early_starts_a_new_epoch():
    loader = run(samebits, "DataLoader(rows, 4, sampler=range(10))")
    next(iter(loader))
    assert len(epoch_of(loader)) == 3 and loader.state_dict()["epoch"] == 2


@pytest.mark.parametrize(
    ("saved", "present", "message"),
    [
        ("sampler=RandomSampler(rows)", "sampler=SequentialSampler(rows)", "sampler is 'RandomSampler'"),
        ("sampler=RandomSampler(rows)", "sampler=RandomSampler(rows, generator=own)", "has_generator"),
        ("sampler=RandomSampler(rows)", "2, sampler=RandomSampler(rows)", "batch_size is 1"),
        ("sampler=RandomSampler(rows)", "shuffle=True", "kind"),
        ("sampler=SubsetRandomSampler([1, 2])", "sampler=SubsetRandomSampler([1, 3])", "indices"),
        ("sampler=WeightedRandomSampler([1, 2], 4)", "sampler=WeightedRandomSampler([1, 3], 4)", "weights"),
        ("batch_sampler=[[1], [2, 3]]", "batch_sampler=[[1, 2], [3]]", "indices"),
    ],
)
def test_another_sampler_is_refused(saved, present, message, tmp_path):
    samebits.save_checkpoint({"loader": run(samebits, f"DataLoader(rows, {saved})")}, tmp_path / "run")
    with pytest.raises(ValueError, match=message):
        samebits.load_checkpoint({"loader": run(samebits, f"DataLoader(rows, {present})")}, tmp_path / "run")


@pytest.mark.parametrize("damage", [{"batch": 3}, {"epoch": -1}, {"drawn_from": None}, {"generator": [1]}, {"seed": 0}])
def test_a_damaged_state_changes_nothing(damage):
    loader = run(samebits, "DataLoader(rows, 4, sampler=RandomSampler(rows, generator=own))")
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(ValueError, match="DataLoader"):
        loader.load_state_dict(state | damage)
    assert loader.state_dict() == state


class Endless(RandomSampler):
    def __iter__(self):
        return itertools.cycle([2, 0])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_sampler_of_ones_own_loads_but_cannot_be_saved(workers, tmp_path):
    rows = TensorDataset(samebits.arange(3))
    loader = DataLoader(rows, batch_sampler=BatchSampler(Endless(rows), 3, False), num_workers=workers)
    assert epoch_of(itertools.islice(loader, 2)) == [[2, 0, 2], [0, 2, 0]]
    with pytest.raises(TypeError, match="cannot save or restore a position in a Endless"):
        samebits.save_checkpoint({"loader": loader}, tmp_path / "run")
    assert not list(tmp_path.iterdir())
