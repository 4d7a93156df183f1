"""A run is not resumed under settings that would give it other bits."""

import random
import re

import numpy as np
import pytest

import samebits
from samebits import nn, optim
from samebits.optim import lr_scheduler
from sample_runs import one_of_each_layer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def scheduled(text, steps):
    optimizer = optim.SGD([samebits.ones(1, requires_grad=True)], lr=1.0)
    schedule = eval(text, vars(lr_scheduler) | {"o": optimizer})
    for _ in range(steps):
        schedule.step()
    return {"optimizer": optimizer, "schedule": schedule}


NESTED = (
    "SequentialLR(o, [StepLR(o, 2), SequentialLR(o, [LambdaLR(o, lambda e: 1 / (1 + e)), StepLR(o, 7)], [5])], [2])"
)


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        ("CosineAnnealingLR(o, 10)", "10", "20", "T_max is 10 in the checkpoint, but 20 in this run"),
        ("CosineAnnealingLR(o, 10)", "10", "10, 0.1", "eta_min is 0.0 in the checkpoint, but 0.1"),
        ("CosineAnnealingLR(o, 10)", "CosineAnnealing", "Step", 'class is "CosineAnnealingLR" in the checkpoint'),
        ("StepLR(o, 2, 0.5)", "2", "3", "step_size is 2"),
        ("StepLR(o, 2, 0.5)", "0.5", "0.6", "gamma is 0.5"),
        ("ConstantLR(o, 0.5, 7)", "0.5", "0.6", "factor is 0.5"),
        ("ConstantLR(o, 0.5, 7)", "7", "8", "total_iters is 7"),
        ("LinearLR(o, 0.5, 0.9, 7)", "0.5", "0.6", "start_factor is 0.5"),
        ("LinearLR(o, 0.5, 0.9, 7)", "0.9", "1", "end_factor is 0.9"),
        ("LinearLR(o, 0.5, 0.9, 7)", "7", "8", "total_iters is 7"),
        ("LambdaLR(o, lambda e: 1 - e / 12)", "12", "6", "lr_lambda(3) is 0.75 in the checkpoint, but 0.5"),
        (NESTED, "[2]", "[1]", "milestones is [2] in the checkpoint, but [1]"),
        (NESTED, "7", "8", "schedulers[1].schedulers[1].step_size is 7 in the checkpoint, but 8"),
        (NESTED, "1 + e", "3 + e", "lr_lambda(1) is 0.5 in the checkpoint, but 0.25"),
    ],
)
def test_another_schedule_is_refused_and_unchanged(path, text, old, new, reason):
    samebits.save_checkpoint(scheduled(text, 3), path)
    samebits.load_checkpoint(scheduled(text, 0), path)
    other = scheduled(text.replace(old, new), 1)
    before = [part.state_dict() for part in other.values()]
    with pytest.raises(ValueError, match=re.escape(reason)):
        samebits.load_checkpoint(other, path)
    assert [part.state_dict() for part in other.values()] == before


class Renamed(nn.Dropout):
    pass


@pytest.mark.parametrize(
    ("saved", "present", "reason"),
    [
        (nn.Dropout(0.1), nn.Dropout(0.2), 'p of the layer "0" is 0.1 in the checkpoint, but 0.2 in this run'),
        (nn.ReLU(), nn.GELU(), 'class of the layer "0" is "ReLU" in the checkpoint, but "GELU"'),
        (nn.BatchNorm1d(1), nn.BatchNorm1d(1, momentum=None), "momentum of .* is 0.1 in the checkpoint, but null"),
        (nn.Conv2d(1, 1, 3), nn.Conv2d(1, 1, 3, (1, 2)), r"stride of .* is 1 in the checkpoint, but \[1, 2\]"),
        (nn.Conv2d(1, 1, 3), nn.Conv2d(1, 1, (3, 3), padding="valid"), None),
        (nn.MaxPool2d(2), nn.MaxPool2d((2, 2), np.int64(2)), None),
        (nn.Dropout(0), Renamed(0.0, inplace=True), None),
    ],
)
def test_layers_must_compute_the_same_unless_the_load_is_loose(path, saved, present, reason):
    samebits.save_checkpoint({"model": nn.Sequential(saved)}, path)
    before = samebits.digest(present)
    if reason:
        with pytest.raises(ValueError, match=reason):
            samebits.load_checkpoint({"model": nn.Sequential(present)}, path)
        assert samebits.digest(present) == before
    samebits.load_checkpoint({"model": nn.Sequential(present)}, path, strict=not reason)
    assert samebits.digest(present) == samebits.digest(saved)


MORE_LAYERS = {
    (): "SELU CELU PReLU Hardsigmoid Hardswish Hardshrink Softshrink MultiMarginLoss MultiLabelMarginLoss CTCLoss",
    (2,): "MaxPool3d AvgPool3d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d Upsample",
    (2, 2): "FractionalMaxPool2d FractionalMaxPool3d Threshold Fold EmbeddingBag",
    (2, 2, 2): "Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d",
}


def test_every_built_in_layer_is_described(path):
    python_only = [nn.LSTM(1, 1), nn.GRU(1, 1), nn.LSTMCell(1, 1), nn.GRUCell(1, 1), nn.MultiheadAttention(1, 1)]
    python_only += [getattr(nn, name)(*arguments) for arguments, names in MORE_LAYERS.items() for name in names.split()]
    layers = nn.ModuleList([*one_of_each_layer(), *python_only])
    exported = {kind for kind in vars(nn).values() if isinstance(kind, type) and issubclass(kind, nn.Module)}
    assert exported - set(map(type, layers)) == {
        nn.Module,
        nn.Sequential,
        nn.ModuleList,
        nn.ModuleDict,
        nn.ParameterList,
    }
    samebits.save_checkpoint({"layers": layers}, path)
    state = samebits.load_metadata(path)["samebits.state"]
    assert [layer for layer in layers if f'"class":"{type(layer).__name__}"' not in state] == []


def test_an_optimizer_must_list_the_same_parameters_in_the_same_order(path):
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    first, second = model.parameters()
    samebits.save_checkpoint({"model": model, "optimizer": optim.Adam([first, second])}, path)
    reason = 'parameter 0 is "model/0.weight" in the checkpoint, but "model/1.weight" in this run'
    with pytest.raises(ValueError, match=reason):
        samebits.load_checkpoint({"model": model, "optimizer": optim.Adam([second, first])}, path)
    samebits.load_checkpoint({"optimizer": optim.Adam([first, second])}, path, strict=False)


@pytest.mark.parametrize(
    "generator",
    [
        random,
        random.Random(),
        np.random,
        np.random.RandomState(),
        np.random.default_rng(),
        np.random.Generator(np.random.Philox()),
    ],
)
def test_the_generators_of_random_and_numpy_can_be_parts(path, generator):
    samebits.save_checkpoint({"generator": generator}, path)
    expected = [generator.random() for _ in range(3)]
    samebits.load_checkpoint({"generator": generator}, path)
    assert [generator.random() for _ in range(3)] == expected
