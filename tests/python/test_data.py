"""The loader, the IDX reader, and resuming a run."""

import collections
import gzip
import inspect
import os
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch

import samebits
from samebits import nn, optim
from samebits.utils.data import DataLoader, TensorDataset, default_collate, read_idx


def numbers(count=10, **options):
    return DataLoader(TensorDataset(samebits.arange(count)), **options)


def epoch_of(loader):
    return [items.tolist() for (items,) in loader]


def seeded(seed):
    return samebits.Generator().manual_seed(seed)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize(("count", "batch_size"), [(10, 3), (9, 3), (2, 5), (0, 2)])
def test_batches_are_pytorchs(count, batch_size, drop_last):
    ours = numbers(count, batch_size=batch_size, drop_last=drop_last)
    peer = torch.utils.data
    theirs = peer.DataLoader(peer.TensorDataset(torch.arange(count)), batch_size, drop_last=drop_last)
    assert (len(ours), epoch_of(ours), epoch_of(ours)) == (len(theirs), epoch_of(theirs), epoch_of(theirs))


def test_an_epochs_order_is_a_fork_and_takes_no_draw():
    generator = seeded(5)
    loader = numbers(50, batch_size=50, shuffle=True, generator=generator)
    for epoch in range(3):
        samebits.rand(1, generator=generator)
        before = generator.get_state()
        assert epoch_of(loader) == [samebits.randperm(50, generator=seeded(5).fork(epoch)).tolist()]
        assert samebits.equal(generator.get_state(), before)


def test_without_a_generator_each_epoch_takes_a_draw():
    samebits.manual_seed(5)
    orders = [epoch_of(numbers(50, batch_size=50, shuffle=True)) for _ in range(3)]
    assert orders == [[samebits.randperm(50, generator=seeded(5).fork(-1, draw, 0)).tolist()] for draw in range(3)]


def test_a_new_loop_starts_a_new_epoch():
    whole, cut, doubled = (numbers(batch_size=2, shuffle=True, generator=seeded(1)) for _ in range(3))
    epochs = [epoch_of(whole) for _ in range(3)]
    assert epochs[0] != epochs[1]
    next(iter(cut))
    assert epoch_of(cut) == epochs[1]
    assert [(a.tolist(), b.tolist()) for (a,), (b,) in zip(doubled, doubled, strict=True)] == list(
        zip(epochs[0], epochs[1], strict=True)
    )
    assert epoch_of(doubled) == epochs[2]


@pytest.mark.parametrize("taken", [1, 3, 4])
def test_a_position_is_restored(taken):
    loader, fresh = (numbers(batch_size=3, shuffle=True, generator=seeded(1)) for _ in range(2))
    epoch_of(loader)
    batches = iter(loader)
    for _ in range(taken):
        next(batches)
    fresh.load_state_dict(loader.state_dict())
    assert epoch_of(fresh) == (epoch_of(batches) or epoch_of(loader))
    assert epoch_of(fresh) == epoch_of(loader)


def test_any_data_set_gives_the_order_of_a_tensor_data_set():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return (2 * super().__getitem__(index)[0],)

    options = {"batch_size": 4, "shuffle": True, "generator": seeded(2)}
    expected = epoch_of(numbers(**options))
    assert list(DataLoader(range(10), collate_fn=list, **options)) == expected
    assert epoch_of(DataLoader(Doubled(samebits.arange(10) / 2), **options)) == expected


def test_collation_is_pytorchs():
    pair = collections.namedtuple("pair", ["number", "name"])

    def described(value):
        if isinstance(value, dict):
            return {key: described(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value), [described(item) for item in value]
        return value if isinstance(value, str) else (str(value.dtype).split(".")[-1], value.tolist())

    def items(library):
        return [
            {"a": (library.ones(2) * i, np.arange(2, dtype=np.int32), np.float32(i)), "b": [pair(i / 3, "x"), i, i > 0]}
            for i in range(3)
        ]

    assert described(default_collate(items(samebits))) == described(torch.utils.data.default_collate(items(torch)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: numbers(batch_size=0), ValueError, "batch_size"),
        (lambda: numbers(batch_size=None), ValueError, "batch_size"),
        (lambda: numbers(num_workers=-1), ValueError, "num_workers"),
        (lambda: numbers(prefetch_factor=2), ValueError, "needs num_workers"),
        (lambda: numbers(num_workers=1, prefetch_factor=0), ValueError, "prefetch_factor"),
        (lambda: numbers().load_state_dict({"epoch": 0, "batch": 10, "seed": 0}), ValueError, "batch 10"),
        (lambda: numbers().load_state_dict({"epoch": 0}), ValueError, "keys"),
        (lambda: DataLoader(iter([1])), TypeError, "__len__"),
        (lambda: TensorDataset(samebits.ones(2), samebits.ones(3)), ValueError, r"\[2\] and \[3\]"),
        (lambda: TensorDataset(), ValueError, "at least one"),
        (lambda: default_collate([[1], [1, 2]]), RuntimeError, "one length"),
        (lambda: default_collate([None]), TypeError, "NoneType"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def idx_header(code, *sizes):
    return struct.pack(f">HBB{len(sizes)}I", 0, code, len(sizes), *sizes)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("code", "stored"), [(8, "u1"), (9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")])
def test_idx_files_are_read(tmp_path, pack, code, stored):
    values = (np.arange(-12, 12).reshape(2, 3, 4) * 77).astype(stored)
    (tmp_path / "file").write_bytes(pack(idx_header(code, 2, 3, 4) + values.tobytes()))
    assert read_idx(tmp_path / "file").tolist() == values.tolist()


GOOD = idx_header(8, 200) + bytes(range(200))
BAD_FILES = {
    "empty": (b"", "header"),
    "text": (b"hello", "not an IDX file"),
    "type": (idx_header(7, 1) + b"x", "0x07"),
    "sizes": (idx_header(8, 1, 1)[:-1], "sizes"),
    "rank": (idx_header(8, *[1] * 200), "dimensions"),
    "short": (GOOD[:-1], "ends after 199"),
    "long": (GOOD + b"x", "more than"),
    "lying": (idx_header(8, 2**28), "ends after 0"),
    "swelling": (gzip.compress(idx_header(8, 2**28)) + gzip.compress(bytes(2**20)) * 256, "past the limit of 128 MiB"),
    "widening": (gzip.compress(idx_header(9, 2**26)) + gzip.compress(bytes(2**20)) * 64, "past the limit of 128 MiB"),
    "overflowing": (idx_header(14, *[2**32 - 1] * 4), "too large"),
    "empty-but-vast": (idx_header(8, 0, *[2**32 - 1] * 4), "too large"),
    "cut-stream": (gzip.compress(GOOD)[:100], "cut short"),
    "cut-trailer": (gzip.compress(GOOD)[:-3], "cut short"),
    "checksum": (gzip.compress(GOOD)[:-8] + bytes(8), "damaged"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_idx_files_are_refused_by_name(tmp_path, name):
    contents, reason = BAD_FILES[name]
    (tmp_path / "bad.idx").write_bytes(contents)
    with pytest.raises(ValueError, match=f"bad.idx: .*{reason}"):
        read_idx(tmp_path / "bad.idx")


@pytest.mark.parametrize("missing", range(1, 10))
def test_a_large_gzipped_file_without_its_checksum_is_refused(tmp_path, missing):
    pixels = np.random.default_rng(0).bytes(78400)
    (tmp_path / "bad.idx").write_bytes(gzip.compress(idx_header(8, len(pixels)) + pixels)[:-missing])
    with pytest.raises(ValueError, match="bad.idx: .*cut short"):
        read_idx(tmp_path / "bad.idx")


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="absent: No such file"):
        read_idx(tmp_path / "absent")
    with pytest.raises(ValueError, match="directory"):
        read_idx(tmp_path)


def train(steps, checkpoint=None):
    """Returns a digest for each step, and a checkpoint. An epoch has seven batches."""
    samebits.manual_seed(4 if checkpoint is None else 99)
    data = TensorDataset(samebits.randn(40, 6, generator=seeded(0)), samebits.arange(40) % 3)
    loader = DataLoader(data, batch_size=6, shuffle=True)
    model = nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 3))
    optimizer = optim.AdamW(model.parameters(), 0.01)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, 30)
    parts = model, optimizer, scheduler, loader
    if checkpoint is not None:
        *states, random_state = pickle.loads(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        samebits.set_rng_state(random_state)
    digests = []
    while len(digests) < steps:
        for inputs, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            scheduler.step()
            digests.append(samebits.digest([inputs, model, optimizer.state_dict()["state"]]))
            if len(digests) == steps:
                break
    return digests, pickle.dumps([*(part.state_dict() for part in parts), samebits.get_rng_state()])


def test_a_run_resumed_mid_epoch_in_a_new_process_is_the_same_run():
    whole, _ = train(30)
    start, checkpoint = train(11)
    helpers = "\n".join(inspect.getsource(function) for function in (seeded, train))
    script = (
        "import pickle, sys, samebits\nfrom samebits import nn, optim\nfrom samebits.utils.data import *\n"
        f"{helpers}\nprint(*train(19, sys.stdin.buffer.read())[0])"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    rest = subprocess.check_output([sys.executable, "-c", script], input=checkpoint, env=environment)
    assert start + rest.decode().split() == whole
    assert len(set(whole)) == 30
