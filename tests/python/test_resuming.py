"""Checkpoints of a training run. test_examples.py kills real processes, and resumes in the other language."""

import copy
import ctypes.util
import itertools
import json
import math
import platform
import random
import struct
from pathlib import Path

import pytest

import samebits
from samebits import nn, optim
from samebits.optim import lr_scheduler as schedules
from samebits.utils.data import DataLoader, TensorDataset

SAMPLE = Path(__file__).parent / "samples" / "checkpoint-v1.safetensors"
VALUES = {
    "step": 11,
    "history": [0.1, -0.0, 5e-324, math.inf, None, True, "é"],
    "nested": {1: (2**100, -(2**63)), "1": {"tensor": "no tag"}},
}


class SignDescent(optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {"lr": 0.01})

    @samebits.no_grad()
    def step(self):
        for param in self.param_groups[0]["params"]:
            state = self.state[param]
            state["count"], state["sum"] = state.get("count", 0) + 1, state.get("sum", 0) + param.grad
            param -= self.param_groups[0]["lr"] / state["count"] * state["sum"].sign()


class Halving(schedules.LRScheduler):
    factor = 1.0

    def get_lr(self):
        self.factor /= 2
        return [rate * (1 + self.factor) for rate in self.base_lrs]


class Tally:
    def __init__(self):
        self.losses, self.refuses = [], False

    def state_dict(self):
        return {"losses": self.losses}

    def load_state_dict(self, state):
        self.losses[:] = state["losses"]
        if self.refuses and self.losses:
            raise KeyError("half way")


def staged(optimizer):
    inner = schedules.SequentialLR(
        optimizer, [schedules.StepLR(optimizer, 2, 0.5), schedules.CosineAnnealingLR(optimizer, 9)], [7]
    )
    return schedules.SequentialLR(optimizer, [schedules.LinearLR(optimizer, 0.1, 1.0, 8), inner], [8])


class Run:
    """Epochs have five batches."""

    def __init__(self, seed=1, optimizer=optim.AdamW, schedule=staged, width=4, own_generator=False, **loading):
        self.noise = samebits.manual_seed(seed).fork(1)
        self.model = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, 2))
        self.optimizer = optimizer(self.model.parameters())
        self.schedule, self.tally, self.total = schedule(self.optimizer), Tally(), samebits.zeros(())
        generator = samebits.Generator().manual_seed(seed) if own_generator else None
        data = TensorDataset(samebits.arange(54.0).sin().view(18, 3))
        self.loader = DataLoader(data, **{"batch_size": 4, "shuffle": True, "generator": generator} | loading)

    def train(self, steps):
        seen = []
        for (batch,) in itertools.islice(itertools.chain.from_iterable(itertools.repeat(self.loader)), steps):
            self.optimizer.zero_grad()
            loss = (self.model(batch) - samebits.randn(2, generator=self.noise)).square().mean()
            loss.backward()
            self.optimizer.step()
            self.schedule.step()
            self.total += loss.detach()
            self.tally.losses.append(loss.item())
            seen.append((samebits.digest(batch), self.fingerprint()))
        return seen

    def fingerprint(self):
        """Everything that a checkpoint holds, read without one."""
        states = [sorted(state.items()) for state in self.optimizer.state_dict()["state"].values()]
        tensors = [samebits.as_tensor(value) for state in states for _, value in state]
        digest = samebits.digest([self.model, tensors, self.total, self.noise.get_state(), samebits.get_rng_state()])
        rates = self.optimizer.param_groups[0]["lr"], self.schedule.get_last_lr(), self.schedule.last_epoch
        return digest, rates, self.loader.state_dict(), list(self.tally.losses)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rün 1.ckpt"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"own_generator": True, "num_workers": 1, "optimizer": lambda p: optim.SGD(p, 0.1, momentum=0.9)},
        {"optimizer": SignDescent, "schedule": Halving},
        {"schedule": lambda optimizer: schedules.LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))},
    ],
)
def test_a_resumed_run_has_the_same_batches_weights_and_state_at_every_step(path, options):
    expected = Run(**options).train(30)
    for stop in (0, 8, 10, 11, 17):
        first = Run(**options)
        first.train(stop)
        samebits.save_checkpoint(vars(first), path, {"step": stop})
        second = Run(seed=2, **options)
        assert samebits.load_checkpoint(vars(second), path) == {"step": stop}
        assert second.train(30 - stop) == expected[stop:]


def test_format_one_is_resumed_whole(path):
    run = Run(seed=2, own_generator=True)
    assert repr(samebits.load_checkpoint(vars(run), SAMPLE, {"--steps": 30})) == repr(dict(sorted(VALUES.items())))
    samebits.save_checkpoint(vars(run), path, VALUES, {"--steps": 30})
    assert samebits.digest(samebits.load(path)) == samebits.digest(samebits.load(SAMPLE))
    old, new = (json.loads(samebits.load_metadata(file)["samebits.state"]) for file in (SAMPLE, path))
    for name, record in old["parts"].items():
        assert record.items() <= new["parts"][name].items()
    assert old["default_generator"] == new["default_generator"]

    # The batches and rates are the same in every numerics version.
    expected = Run(own_generator=True).train(14)[11:]
    assert [(batch, state[1:3]) for batch, state in run.train(3)] == [(batch, state[1:3]) for batch, state in expected]


def test_a_checkpoint_is_a_safetensors_file():
    theirs = pytest.importorskip("safetensors.numpy").load_file(SAMPLE)
    run = Run()
    samebits.load_checkpoint({"model": run.model}, SAMPLE, strict=False)
    assert theirs["model/0.weight"].tolist() == run.model[0].weight.tolist()
    assert samebits.load(SAMPLE).keys() == theirs.keys()


def test_values_may_hold_tensors(path):
    samebits.save_checkpoint({}, path, {"a": {1: samebits.ones(1), "1": samebits.zeros(2)}, "nan": math.nan})
    values = samebits.load_checkpoint({}, path)
    assert {key: tensor.tolist() for key, tensor in values["a"].items()} == {1: [1], "1": [0, 0]}
    assert math.isnan(values["nan"])


def test_settings_are_compared_by_value(path):
    samebits.save_checkpoint({}, path, settings={"sizes": {"a": 1, "b": 2}, "limit": math.nan})
    samebits.load_checkpoint({}, path, {"sizes": {"b": 2, "a": 1}, "limit": math.nan})
    with pytest.raises(ValueError, match="sizes is"):
        samebits.load_checkpoint({}, path, {"sizes": {"b": 1, "a": 2}, "limit": math.nan})


def test_another_librarys_tensor_is_named_in_full(path):
    foreign = type("Tensor", (), {"__module__": "torch"})()
    for parts, values in (({"weight": foreign}, {}), ({}, {"weight": foreign})):
        with pytest.raises(TypeError, match=r"got torch\.Tensor"):
            samebits.save_checkpoint(parts, path, values)


def test_numbers_survive_the_callers_rounding_mode(path):
    values, libm = {"rates": [step / 997 for step in range(50)]}, ctypes.CDLL(ctypes.util.find_library("m"))
    assert libm.fesetround(0x400 if platform.machine() == "x86_64" else 0x800000) == 0  # downward
    try:
        samebits.save_checkpoint({}, path, values | {"tenth": 0.1})
        loaded = samebits.load_checkpoint({}, path)
    finally:
        libm.fesetround(0)
    assert loaded == values | {"tenth": 0.1}


def assert_refused(run, path, reason, parts=None, steps=30):
    before = run.fingerprint()
    with pytest.raises(ValueError) as refusal:
        samebits.load_checkpoint(parts or vars(run), path, {"--steps": steps})
    assert str(path) in str(refusal.value) and reason in str(refusal.value)
    assert run.fingerprint() == before


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"width": 5}, 'part "model": the tensor "0.weight" is float32[4, 3] in the checkpoint, but float32[5, 3]'),
        ({"optimizer": optim.SGD}, 'the class is "AdamW" in the checkpoint, but "SGD" in this run'),
        ({"optimizer": lambda params: optim.AdamW(list(params)[1:])}, "each group is [6] in the checkpoint, but [5]"),
        ({"optimizer": lambda params: optim.AdamW(list(params)[::-1])}, 'the tensor "0/exp_avg" is float32[4, 3]'),
        ({"schedule": Halving}, 'the kind is "schedule"'),
        ({"batch_size": 5}, "batch_size is 4"),
        ({"shuffle": False}, "shuffle is true"),
        ({"own_generator": False}, "has_generator is true"),
    ],
)
def test_another_run_is_refused_and_unchanged(options, reason):
    run = Run(seed=2, **{"own_generator": True} | options)
    run.train(2)
    assert_refused(run, SAMPLE, reason)


def test_missing_and_extra_keys_are_named():
    run = Run(seed=2, own_generator=True)
    assert_refused(run, SAMPLE, "--steps is 30 in the checkpoint, but 40 in this run", steps=40)
    assert_refused(run, SAMPLE, 'lacks the part "more"', vars(run) | {"more": nn.ReLU()})
    assert_refused(run, SAMPLE, 'has the part "loader"', {"model": run.model})
    assert_refused(run, SAMPLE, 'has the tensor "3.bias"', vars(run) | {"model": run.model[:3]})
    assert_refused(run, SAMPLE, "but float64[4, 3]", vars(run) | {"model": copy.deepcopy(run.model).double()})
    run.model.append(nn.Linear(2, 2))
    assert_refused(run, SAMPLE, 'lacks the tensor "4.weight"')


def test_late_failures_are_undone():
    run = Run(seed=2, own_generator=True)
    with samebits.inference_mode():
        unwritable = samebits.zeros(())
    assert_refused(run, SAMPLE, "inference tensor", vars(run) | {"total": unwritable})
    before, run.tally.refuses = run.fingerprint(), True
    with pytest.raises(KeyError, match="half way"):
        samebits.load_checkpoint(vars(run), SAMPLE, {"--steps": 30})
    assert run.fingerprint() == before


def test_damage_is_explained(path):
    run, whole = Run(seed=2, own_generator=True), SAMPLE.read_bytes()
    damaged = {
        "do not match its checksum": whole[:-1] + bytes([whole[-1] ^ 1]),
        "is damaged": whole.replace(b'step\\":11', b'step\\":12'),
        "lacks its checksum": whole.replace(b"checksum", b"checksun"),
        "cut short": whole[:-9],
        'format version "3"': whole.replace(b"checksum", b"checksun").replace(b'format":"1"', b'format":"3"'),
        "no checkpoint": struct.pack("<Q", 2) + b"{}",
    }
    for reason, contents in damaged.items():
        path.write_bytes(contents)
        assert_refused(run, path, reason)
    path.write_bytes(damaged["is damaged"])
    with pytest.raises(ValueError, match="is damaged"):
        samebits.load(path)


def test_a_faulty_writers_state_is_loaded_whole_or_refused(path):
    saved = Run(own_generator=True)
    saved.train(11)
    saved.model[0].bias.sum().backward()
    samebits.save_checkpoint(vars(saved), path, settings={"--steps": 30})
    valid = samebits._core._CheckpointFile.read(path)
    text, tensors = valid.state, valid.tensors
    oddities = [None, -1, 2**64, 1.5, True, "x", [], [1], {}, {"tensor": "x"}, {"dict": [[[], 1]]}, {"tuple": [[]]}]
    choices, refused = random.Random(0), 0
    for _ in range(120):
        node = state = json.loads(text)
        key = choices.choice(["parts"] * 10 + ["gradients", "shard_streams"])
        while isinstance(node[key], dict | list) and node[key] and choices.random() < 0.9:
            node = node[key]
            key = choices.choice([k for k in node if k != "tally"] if isinstance(node, dict) else range(len(node)))
        node[key] = choices.choice(oddities)
        samebits._core._CheckpointFile(json.dumps(state), tensors).write(path)
        run = Run(seed=2, own_generator=True)
        before = run.fingerprint()
        try:
            samebits.load_checkpoint(vars(run), path, {"--steps": 30})
        except (ValueError, TypeError) as error:
            refused += 1
            assert str(path) in str(error) and run.fingerprint() == before
    assert 60 < refused < 120


def test_what_cannot_be_saved_is_named(path):
    endless = []
    endless.append(endless)
    for arguments, error, reason in [
        ((nn.ReLU(),), TypeError, "a dict of parts"),
        (({"model": nn.ReLU().state_dict()},), TypeError, "the model itself"),
        (({"a/b": nn.ReLU()},), ValueError, "slash"),
        (({}, {"where": [path]}), TypeError, "PosixPath as 'where/0'"),
        (({}, {"endless": endless}), ValueError, "nested"),
        (({}, {"text": "\ud800"}), ValueError, "surrogates"),
        (({}, {}, {"data": samebits.ones(1)}), TypeError, "its digest"),
    ]:
        with pytest.raises(error, match=reason):
            samebits.save_checkpoint(arguments[0], path, *arguments[1:])
    assert not list(path.parent.iterdir())


def test_state_loaded_in_inference_mode_can_be_trained(tmp_path):
    def stepped(path):
        weight = samebits.ones(3, requires_grad=True)
        parts = {"weight": weight, "optimizer": optim.Adam([weight], lr=0.1)}
        if path.exists():
            with samebits.inference_mode():
                samebits.load_checkpoint(parts, path)
        weight.sum().backward()
        parts["optimizer"].step()
        samebits.save_checkpoint(parts, path)
        return weight.tolist()

    stepped(tmp_path / "run")
    assert stepped(tmp_path / "run") == pytest.approx([0.8] * 3)
