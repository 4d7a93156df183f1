"""The programs behind the files in samples/. `python sample_runs.py NAME FILE` writes one with the samebits at hand.

A file whose name has "v1" was written by release 0.1.0, and must never be written again.
"""

import itertools
import pickle
import sys
from pathlib import Path

import samebits
from samebits import nn, optim
from samebits.distributed import DataParallel
from samebits.optim import lr_scheduler as schedules
from samebits.utils.data import DataLoader, TensorDataset

SAMPLES = Path(__file__).parent / "samples"


def one_of_each_layer():
    return nn.ModuleList([
        *(nn.Identity(), nn.Flatten(0, 2), nn.Linear(1, 1), nn.Embedding(2, 1, -1)),
        *(nn.Conv1d(1, 1, 3, padding="same"), nn.Conv2d(2, 2, (1, 2), 2, (0, 1), groups=2)),
        *(nn.MaxPool1d(2), nn.MaxPool2d(3, (1, 2), 1, ceil_mode=True), nn.AvgPool1d(2)),
        *(nn.AvgPool2d((2, 2), divisor_override=3), nn.AdaptiveAvgPool1d(1), nn.AdaptiveAvgPool2d((1, 2))),
        *(nn.LayerNorm(1), nn.RMSNorm(1), nn.GroupNorm(1, 1), nn.BatchNorm1d(1), nn.BatchNorm2d(1, momentum=None)),
        *(nn.Dropout(), nn.Dropout2d(0.1), nn.ReLU(inplace=True), nn.ReLU6(), nn.LeakyReLU(), nn.ELU(2)),
        *(nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Sigmoid(), nn.LogSigmoid(), nn.Tanh(), nn.Hardtanh()),
        *(nn.Softplus(), nn.GLU(), nn.Softmax(1), nn.LogSoftmax(0), nn.CrossEntropyLoss(), nn.NLLLoss()),
        *(nn.MSELoss(reduction="sum"), nn.L1Loss(), nn.SmoothL1Loss(), nn.HuberLoss(), nn.BCELoss()),
        nn.BCEWithLogitsLoss(),
    ])  # fmt: skip


class Accumulating:
    """Steps after every third batch, and has each kind of part that C++ reads. tests/cpp/io has its twin.

    Its arithmetic is the same in every numerics version so far.
    """

    def __init__(self, seed=1, t_max=9, p=0.25):
        self.noise = samebits.manual_seed(seed).fork(1)
        self.model = nn.Sequential(nn.Linear(3, 4), nn.Dropout(p), nn.Linear(4, 2))
        self.shift = samebits.zeros(2, requires_grad=True)
        self.optimizer = optimizer = optim.AdamW([*self.model.parameters(), self.shift], lr=0.1)
        stages = [
            schedules.LinearLR(optimizer, 0.5, 1.0, 1),
            schedules.LambdaLR(optimizer, lambda epoch: 1 / (2 + epoch)),
            schedules.CosineAnnealingLR(optimizer, t_max),
            schedules.StepLR(optimizer, 2),
            schedules.ConstantLR(optimizer),
        ]
        self.schedule = schedules.SequentialLR(optimizer, stages, [1, 3, 8, 9])
        self.loader = DataLoader(TensorDataset(samebits.arange(54.0).sin().view(18, 3)), 6, shuffle=True)
        self.shards = DataParallel(self.model, 2)

    def train(self, first, end):
        batches = itertools.chain.from_iterable(itertools.repeat(self.loader))
        for index, (batch,) in zip(range(first, end), batches, strict=False):
            if index % 3 == 0:
                self.optimizer.zero_grad()
            self.shards.backward(lambda shard, x=batch: self.model(self.shards.part(x, shard)).square().mean())
            (self.shift - samebits.randn(2, generator=self.noise)).square().sum().backward()
            if index % 3 == 2:
                self.optimizer.step()
                self.schedule.step()
        return samebits.digest([self.model, self.shift])


def save_after_a_step(path):
    run = Accumulating()
    run.train(0, 6)
    samebits.save_checkpoint(vars(run), path, {"batches": 6}, {"seed": 1})


def save_while_accumulating(path):
    layers, run = one_of_each_layer(), Accumulating()
    run.train(0, 5)
    samebits.save_checkpoint(vars(run) | {"layers": layers}, path, {"batches": 5}, {"seed": 1})


def things_to_pickle():
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": samebits.tensor([[1.0, 2.0]]), "bias": samebits.tensor([3.0])})
    layer.weight.note = "kept"
    whole = samebits.arange(6).view(2, 3)
    return {"layer": layer, "whole": whole, "column": whole[:, 1], "bfloat16": samebits.tensor([1.5]).bfloat16()}


def save_pickle(path):
    Path(path).write_bytes(pickle.dumps(things_to_pickle()))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
