"""Small scripts for test_run_digest.py. Each runs in a fork of one `samebits run`, since importing PyTorch is slow."""

import copy
import dataclasses
import gc
import json
import multiprocessing
import os
import sys
import threading
import traceback
import weakref

import numpy as np
import torch
import torch._dynamo
from torch import nn

from samebits._proof import journal, outcome


def make():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 1))
    model[0].bias.requires_grad_(False)
    model.register_buffer("cache", torch.zeros(1), persistent=False)
    return model, torch.optim.Adam(model[1:].parameters())


def train(model, optimizer, steps=range(3)):
    for step in steps:
        optimizer.zero_grad()
        model((torch.arange(24.0).view(6, 4) + step).sin()).square().mean().backward()
        optimizer.step()
    return model, optimizer


def plain():
    train(*make())


def changed(change):
    def scenario():
        model, optimizer = train(*make())
        with torch.no_grad():
            change(model, optimizer)

    return scenario


def resumed():
    torch.rand(5)
    model, optimizer = make()
    model.load_state_dict(CHECKPOINT[0])
    optimizer.load_state_dict(CHECKPOINT[1])
    train(model, optimizer, [2])


def with_an_average(decay, steps=range(3), state=None):
    model, optimizer = make()
    average = copy.deepcopy(model)
    for part, saved in zip((model, optimizer, average), state or [], strict=False):
        part.load_state_dict(saved)
    for step in steps:
        train(model, optimizer, [step])
        average[2].weight.data.lerp_(model[2].weight.data, 1 - decay)
    return [part.state_dict() for part in (model, optimizer, average)]


def beside_placeholders():
    kept = nn.LazyLinear(2), nn.Linear(2, 2, device="meta"), nn.MSELoss()
    torch.manual_seed(0)
    plain()
    return kept


def assigning(change):
    def assign(model, _):
        model[2].load_state_dict({name: x + change for name, x in model[2].state_dict().items()}, assign=True)

    return changed(assign)


def copied():
    model = copy.deepcopy(make()[0])
    train(model, torch.optim.Adam(model[1:].parameters()))


def under_a_dead_wrapper():
    gc.disable()
    model, optimizer = make()
    wrapper = nn.Sequential(model, nn.BatchNorm1d(1))
    wrapper.cycle = [wrapper]
    del wrapper
    train(model, optimizer)


class Inheriting(torch.optim.Adam):
    def step(self):
        super().step()


def nested_steps():
    model, _ = make()
    train(model, Inheriting(model[1:].parameters()))


def sweep(keep):
    def scenario():
        kept, parameters = [], []
        for _ in range(3):
            model, optimizer = train(*make())
            parameters.append(weakref.ref(model[2].weight))
            kept += [model, optimizer] * keep
            del model, optimizer
            gc.collect()
        assert (parameters[0]() is not None) == keep

    return scenario


def changed_through_a_view(collect):
    def scenario():
        view = train(*make())[0][2].weight.detach()
        if collect:
            gc.collect()
            nn.ReLU()
        view.add_(1)

    return scenario


def seeded():
    torch.manual_seed(0)
    plain()


def in_a_child():
    child = multiprocessing.get_context("fork").Process(target=seeded)
    child.start()
    child.join()


def in_a_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(seeded)


def with_odd_state():
    model, optimizer = train(*make())
    optimizer.state[model[2].bias]["projector"] = object()


class Reading(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, i):
        return torch.tensor(float(i)).item()


def loading(workers):
    return lambda: [batch.tolist() for batch in torch.utils.data.DataLoader(Reading(), 2, num_workers=workers)]


def in_threads(order):
    def scenario():
        for i in order:
            thread = threading.Thread(target=lambda i=i: torch.tensor(i).item())
            thread.start()
            thread.join()

    return scenario


def every_reader():
    x = torch.tensor([2])
    return x.item(), x.tolist(), x.numpy(), np.asarray(x), float(x), int(x), bool(x), repr(x), f"{x}", np.from_dlpack(x)


def compiled():
    model, optimizer = make()
    step = torch.compile(optimizer.step, backend="eager")
    optimizer.step = lambda: step()
    train(model, optimizer)


class Tagged(torch.Tensor):
    HANDLERS = {torch.Tensor.item: lambda _: "handled"}  # noqa: RUF012

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return cls.HANDLERS[function](*args)


def with_a_subclass():
    x = torch.ones(()).as_subclass(Tagged)
    assert x.item() == "handled"
    plain()
    assert x.item() == "handled"


def read_in_compiled_code():
    @torch.compile(backend="eager")
    def function(x):
        y = nn.ReLU()(x) + 1
        return y * y.sum().item()

    assert function(torch.ones(2)).tolist() == [8, 8]


SCENARIOS = {
    "with a subclass": with_a_subclass,
    "read in compiled code": read_in_compiled_code,
    "read uncompiled": lambda: (torch.tensor(4.0).item(), torch.tensor([8.0, 8.0]).tolist()),
    "plain": plain,
    "resumed": resumed,
    "copied": copied,
    "under a dead wrapper": under_a_dead_wrapper,
    "nested steps": nested_steps,
    "compiled step": compiled,
    "in a child": in_a_child,
    "unsaved buffer": changed(lambda model, _: model.cache.add_(1)),
    "other layout": changed(lambda model, _: setattr(model[0].weight, "data", model[0].weight.t().contiguous().t())),
    "weight": changed(lambda model, _: model[2].weight[0, 0].mul_(1 + 2**-23)),
    "frozen weight": changed(lambda model, _: model[0].bias.add_(1)),
    "buffer": changed(lambda model, _: model[1].running_var.add_(1)),
    "assigned buffer": changed(lambda model, _: setattr(model[1], "running_var", torch.zeros(8))),
    "assigned weight": assigning(1),
    "other assigned weight": assigning(2),
    "average": lambda: with_an_average(0.5),
    "other average": lambda: with_an_average(0.75),
    "resumed average": lambda: with_an_average(0.5, [2], CHECKPOINT),
    "forgotten average": lambda: with_an_average(0.5, [2], CHECKPOINT[:2]),
    "beside placeholders": beside_placeholders,
    "moment": changed(lambda model, optimizer: optimizer.state[model[2].bias]["exp_avg_sq"].add_(1)),
    "step count": changed(lambda model, optimizer: optimizer.state[model[2].bias]["step"].add_(1)),
    "sweep": sweep(keep=False),
    "kept sweep": sweep(keep=True),
    "view": changed_through_a_view(collect=False),
    "view of a dead model": changed_through_a_view(collect=True),
    "in a pool": in_a_pool,
    "odd state": with_odd_state,
    "nothing": lambda: torch.ones(3).sum(),
    "1, 2": lambda: (torch.tensor(1).item(), torch.tensor(2).item()),
    "2, 1": lambda: (torch.tensor(2).item(), torch.tensor(1).item()),
    "threads 1, 2": in_threads([1, 2]),
    "threads 2, 1": in_threads([2, 1]),
    "threads 1, 3": in_threads([1, 3]),
    "no workers": loading(0),
    "workers": loading(1),
    "every reader": every_reader,
    "saved": lambda: torch.save(nn.Linear(2, 2).state_dict(), os.devnull),
}


def outcome_of(scenario, reader):
    if os.fork() == 0:
        try:
            torch.manual_seed(0)
            scenario()
            for report in outcome.before_summing_up:
                report()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if os.wait()[1] != 0:
        return None
    return dataclasses.asdict(outcome.Outcome.of(reader.read_more()))


def save_checkpoint():
    torch.save(with_an_average(0.5, range(2)), "checkpoint.pt")


if __name__ == "__main__":
    gc.freeze()
    reader = journal.Reader(journal.current)
    outcome_of(save_checkpoint, reader)
    CHECKPOINT = torch.load("checkpoint.pt")
    json.dump({name: outcome_of(scenario, reader) for name, scenario in SCENARIOS.items()}, sys.stdout)
