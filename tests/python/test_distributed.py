"""DataParallel in one process."""

import numpy as np
import pytest

import samebits
from samebits import nn
from samebits.distributed import DataParallel, barrier, get_rank, get_world_size
from samebits.utils.data import DataLoader, default_collate


def test_a_process_alone_is_one_rank():
    barrier()
    assert (get_rank(), get_world_size()) == (0, 1)


def test_a_step_is_the_tree_over_plain_backward_passes():
    def make():
        samebits.manual_seed(3)
        return nn.Sequential(nn.Linear(5, 7), nn.BatchNorm1d(7), nn.Dropout(0.3), nn.Linear(7, 2))

    def loss_of(model):
        return model(samebits.randn(4, 5)).square().mean()

    def results(model, loss):
        tensors = [loss, *(p.grad for p in model.parameters()), model[1].running_mean, model[1].running_var]
        return [tensor.detach().numpy() for tensor in tensors]

    shards = []
    for shard in range(6):
        model = make()
        samebits.set_rng_state(samebits.default_generator.fork(0, shard).get_state())
        (loss := loss_of(model)).backward()
        shards.append(results(model, loss))
    expected = [(((a + b) + (c + d)) + (e + f)) / np.float32(6) for a, b, c, d, e, f in zip(*shards, strict=True)]

    model = make()
    parallel = DataParallel(model, 6)
    found = results(model, parallel.backward(lambda shard: loss_of(model)))
    assert [array.tobytes() for array in found] == [array.tobytes() for array in expected]
    assert (model[1].num_batches_tracked.item(), parallel.step, parallel.shards, parallel.bytes_sent) == (1, 1, 6, 0)


class Tally(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(samebits.ones(2))
        self.register_buffer("level", samebits.zeros(()))
        self.register_buffer("mask", samebits.full((2,), samebits.finfo(samebits.float32).min))
        self.register_buffer("cache", None)
        self.register_buffer("scratch", samebits.ones(()), persistent=False)
        self.dropout = nn.Dropout()


def test_an_assigned_buffer_is_averaged_and_an_untouched_one_stays():
    model = Tally()
    level, mask = model.level, model.mask.tolist()

    def loss_of(shard):
        model.level = model.level + shard
        return model.weight.sum()

    DataParallel(model, 4).backward(loss_of)
    assert model.level is level and level.item() == 1.5 and model.mask.tolist() == mask


def test_buffers_may_be_swapped_or_assigned_by_a_hook():
    model = Tally()

    def swap(gradient):
        model.level, model.scratch = model.scratch, model.level

    model.weight.register_hook(swap)
    DataParallel(model, 2).backward(lambda shard: model.weight.sum())
    assert (model.level.item(), model.scratch.item()) == (1, 0)


def test_a_shard_may_change_a_mode_if_it_changes_it_back():
    model = Tally()

    def loss_of(shard):
        target = model.eval().requires_grad_(False).dropout(model.weight * 3)
        return (model.train().requires_grad_().weight * target).sum()

    DataParallel(model, 2).backward(loss_of)
    assert model.weight.grad.tolist() == [3, 3]


def test_a_shard_may_run_several_passes_and_checkpoint_activations():
    def gradient(recompute):
        samebits.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.5))

        def loss_of(shard):
            x = data.detach().requires_grad_()  # a leaf of the shard's own
            model(x).sum().backward()
            return (samebits.utils.checkpoint.checkpoint(model, x) if recompute else model(x)).sum()

        data = samebits.randn(4, 3)
        DataParallel(model, 3).backward(loss_of)
        return model[0].weight.grad.tolist()

    assert gradient(recompute=True) == gradient(recompute=False)


def test_a_loader_of_item_numbers_lets_each_shard_read_its_own():
    model, seen = nn.Linear(1, 1), []
    parallel = DataParallel(model, 4)

    def loss_of(shard):
        seen.append(parallel.part(items, shard).tolist())
        return model(default_collate([samebits.tensor([float(item)]) for item in seen[-1]])).sum()

    for items in DataLoader(range(20), batch_size=10, shuffle=True):  # noqa: B007
        parallel.backward(loss_of)
    assert list(map(len, seen)) == [3, 3, 2, 2] * 2
    assert sorted(item for part in seen for item in part) == list(range(20))


@pytest.mark.parametrize("is_split_ahead", [False, True])
def test_uneven_parts_give_the_batchs_mean(is_split_ahead):
    model, batch = nn.Linear(3, 2).double(), samebits.randn(10, 3).double() * samebits.arange(10)[:, None]
    expected = model(batch).square().mean()
    gradients = samebits.autograd.grad(expected, list(model.parameters()))
    parallel = DataParallel(model, 4)
    parts = [parallel.part(batch, shard) for shard in range(4)] if is_split_ahead else None
    for _ in range(2):
        model.zero_grad()
        loss = parallel.backward(
            lambda shard: model(parts[shard] if parts else parallel.part(batch, shard)).square().mean()
        )
        for found, wanted in zip([loss, *(p.grad for p in model.parameters())], [expected, *gradients], strict=True):
            np.testing.assert_allclose(found.detach(), wanted.detach(), rtol=1e-13)


def test_the_weights_of_shards_round_as_documented():
    def gradient(rows):
        model, values = Tally(), samebits.arange(rows, dtype=samebits.float32).sin()
        parallel = DataParallel(model, 3)
        parallel.backward(lambda shard: model.weight[0] * parallel.part(values, shard)[0])
        return model.weight.grad[0].numpy(), values.numpy()

    found, x = gradient(9)
    assert found == ((x[0] + x[3]) + x[6]) / np.float32(3)
    found, x = gradient(7)
    more, fewer = np.float32(9 / 7), np.float32(6 / 7)
    assert found == ((x[0] * more + x[3] * fewer) + x[5] * fewer) / np.float32(3)


def test_parts_that_no_one_weight_fits_are_refused():
    def step(*sizes):
        return parallel.backward(
            lambda shard: sum(len(parallel.part(samebits.ones(n), shard)) for n in sizes) + model.weight[0]
        )

    model = Tally()
    parallel = DataParallel(model, 2)
    with pytest.raises(ValueError, match="batches of 4 and 5 rows"):
        step(4, 5)
    assert (model.weight.grad, parallel.step) == (None, 0)
    assert step(4, 6).item() == 6


def test_parts_for_an_evaluation_weight_no_step():
    model = Tally()
    parallel = DataParallel(model, 2)
    with samebits.no_grad():
        parallel.part(samebits.ones(3), 0)
    assert parallel.backward(lambda shard: model.weight[0] * shard).item() == 0.5


def draws_of_a_step(parallel):
    def loss_of(shard):
        draws.append(samebits.rand((), dtype=samebits.float64).item())
        samebits.manual_seed(shard)  # which concerns only this shard
        return samebits.zeros(())

    draws = []
    parallel.backward(loss_of)
    return draws


def test_each_data_parallel_has_its_own_draws_until_the_next_seed():
    def run():
        samebits.manual_seed(5)
        first, second = DataParallel(Tally(), 2), DataParallel(Tally(), 2)
        return [draws_of_a_step(parallel) for parallel in (first, second, first, second, DataParallel(Tally(), 2))]

    steps = run()
    assert len({draw for step in steps for draw in step}) == 10 and run() == steps
    forks = [samebits.manual_seed(5).fork(step, shard) for step in range(2) for shard in range(2)]
    assert steps[0] + steps[2] == [samebits.rand((), dtype=samebits.float64, generator=fork).item() for fork in forks]


@pytest.mark.parametrize("stop", range(5))
def test_a_checkpoint_holds_the_random_streams(tmp_path, stop):
    def run(first, end):
        samebits.manual_seed(first)
        parts = {name: DataParallel(Tally(), 2) for name in "abc"}
        if first:
            samebits.load_checkpoint(parts, tmp_path / "run")
        steps = [draws_of_a_step(parts.get(name) or DataParallel(Tally(), 2)) for name in "ba-abc-"[first:end]]
        samebits.save_checkpoint(parts, tmp_path / "run")
        return steps

    expected = run(0, 7)
    assert run(0, stop) + run(stop, 7) == expected


def test_a_checkpoint_holds_the_step_and_insists_on_the_shards(tmp_path):
    model = Tally()
    parallel, resumed, other = (DataParallel(model, shards) for shards in (3, 3, 2))
    parallel.backward(lambda shard: model.weight.sum())
    samebits.save_checkpoint({"shards": parallel}, tmp_path / "run")
    samebits.load_checkpoint({"shards": resumed}, tmp_path / "run")
    with pytest.raises(ValueError, match="the number of shards is 3 in the checkpoint, but 2 in this run"):
        samebits.load_checkpoint({"shards": other}, tmp_path / "run")
    assert (resumed.step, other.step) == (1, 0)


def test_every_shard_may_use_a_graph_from_before_the_step():
    model = Tally()
    penalty = (model.weight * model.weight).sum()
    DataParallel(model, 3).backward(lambda shard: model.weight.sum() * shard + penalty)
    assert model.weight.grad.tolist() == [3, 3]


MARKS = {
    "in place": ("wrote to", lambda other: other.running_mean.add_(1)),
    "through a view": ("wrote to", lambda other: other.running_mean[1:].normal_()),
    "by training": ("wrote to", lambda other: other(samebits.randn(3, 2))),
    "a new buffer": ("assigned to", lambda other: setattr(other, "running_mean", samebits.ones(2))),
    "new data": ("assigned to", lambda other: setattr(other.weight, "data", samebits.zeros(2))),
    "through the loss": ("gave a gradient to", lambda other: other.weight),
    "by another pass": ("gave a gradient to", lambda other: other.weight.sum().backward()),
    "by hand": ("set the gradient of", lambda other: setattr(other.weight, "grad", samebits.ones(2))),
}


@pytest.mark.parametrize("name", MARKS)
def test_a_shard_leaves_no_mark_outside_the_model(name):
    def loss_of(shard):
        factor = leave_mark(other)
        return (model.weight * (1 if factor is None else factor)).sum()

    change, leave_mark = MARKS[name]
    model, other = Tally(), nn.BatchNorm1d(2)
    before = samebits.digest(other)
    with pytest.raises(RuntimeError, match=f"a shard {change} a tensor of .* that was made outside it"):
        DataParallel(model, 2).backward(loss_of)
    assert (samebits.digest(other), other.weight.grad, model.weight.grad) == (before, None, None)
    leave_mark(other)  # outside a shard it may


def test_a_shard_may_change_what_it_made_and_use_a_frozen_model():
    def loss_of(shard):
        own = nn.BatchNorm1d(2)
        own.running_mean = samebits.ones(2)
        return (own(teacher(data.clone().mul_(2))) + model.weight).sum()

    model, teacher, data = Tally(), nn.BatchNorm1d(2).requires_grad_(False).eval(), samebits.randn(3, 2)
    DataParallel(model, 2).backward(loss_of)
    assert model.weight.grad.tolist() == [3, 3]


GENERATOR = samebits.Generator()
MISTAKES = {
    "expected a tensor from shard 0, got NoneType": lambda model, parallel: None,
    r"one element from shard 0, got float32\[2\]": lambda model, parallel: model.weight * 2,
    "generator that was made outside": lambda model, parallel: samebits.rand((), generator=GENERATOR),
    "changed the parameter weight": lambda model, parallel: model.weight.detach().add_(1).sum(),
    "barrier: all ranks must call it together": lambda model, parallel: barrier(),
    "backward: all ranks must call it together": lambda model, parallel: parallel.backward(print),
}
CHANGES = {
    "added the buffer cache": lambda model: setattr(model, "cache", samebits.ones(1)),
    "removed the buffer scratch": lambda model: delattr(model, "scratch"),
    "changed the buffer level from": lambda model: setattr(model, "level", model.mask),
    "added the parameter dropout.gain": lambda model: setattr(model.dropout, "gain", nn.Parameter(samebits.ones(1))),
    "replaced the parameter weight": lambda model: setattr(model, "weight", nn.Parameter(samebits.ones(2))),
    "added the module head": lambda model: setattr(model, "head", nn.ReLU()),
    "replaced the module dropout": lambda model: setattr(model, "dropout", nn.Identity()),
    "changed the training mode of the model": lambda model: model.eval(),
    "changed the training mode of dropout": lambda model: model.dropout.eval(),
    "changed requires_grad of weight": lambda model: model.requires_grad_(False),
}


@pytest.mark.parametrize("message", [*MISTAKES, *CHANGES])
def test_what_would_depend_on_the_ranks_is_refused_and_changes_nothing(message):
    def loss_of(shard):
        if message in MISTAKES:
            return MISTAKES[message](model, parallel)
        CHANGES[message](model)
        return model.weight.sum()

    def state():
        modules = [(module, module.training) for module in model.modules()]
        tensors = [(id(tensor), tensor.requires_grad) for tensor in (*model.parameters(), *model.buffers())]
        return modules, tensors, list(model.state_dict()), samebits.digest(model), samebits.get_rng_state().tolist()

    model = Tally()
    model.weight.grad = gradient = samebits.ones(2)
    parallel = DataParallel(model, 2)
    before = state()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        parallel.backward(loss_of)
    assert state() == before
    assert (model.weight.grad.tolist(), parallel.step) == ([1, 1], 0)
    parallel.backward(lambda shard: model.weight.sum())
    assert gradient.tolist() == [2, 2]


def test_bad_arguments_are_named():
    model = Tally()
    parallel = DataParallel(model, 3)
    for error, message, call in [
        (TypeError, "expected a Module, got list", lambda: DataParallel([], 2)),
        (TypeError, "integer as shards, got float", lambda: DataParallel(model, 2.0)),
        (ValueError, "shards, got 0", lambda: DataParallel(model, 0)),
        (ValueError, "64 bits", lambda: DataParallel(model, 2**70)),
        (ValueError, "check_every to be at least 1", lambda: DataParallel(model, 2, check_every=0)),
        (ValueError, "timeout above 0", lambda: DataParallel(model, 2, timeout=float("nan"))),
        (TypeError, "expected a function", lambda: parallel.backward(model.weight)),
        (RuntimeError, "grad mode", lambda: samebits.no_grad()(parallel.backward)(print)),
        (IndexError, "from 0 to 2, got 3", lambda: parallel.part(samebits.ones(6), 3)),
        (ValueError, r"each of 3 shards, got shape \[2\]", lambda: parallel.part(samebits.ones(2), 0)),
    ]:
        with pytest.raises(error, match=message):
            call()
