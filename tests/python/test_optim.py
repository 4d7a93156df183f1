"""Optimizers and schedules."""

import contextlib
import copy
import math
import pickle
import signal

import numpy as np
import pytest
import torch

import samebits
from samebits import nn, optim

SHAPES = [(3, 4), (), (37,)]


def make_parameters(library, dtype=np.float64):
    random = np.random.RandomState(0)
    return [library.tensor(np.asarray(random.standard_normal(shape), dtype), requires_grad=True) for shape in SHAPES]


def give_gradients(library, parameters, seed):
    random = np.random.RandomState(seed)
    for parameter in parameters:
        values = np.asarray(random.standard_normal(tuple(parameter.shape)) / (1 + seed))
        parameter.grad = library.tensor(values, dtype=parameter.dtype)


def take_steps(library, optimizer, seeds):
    for seed in seeds:
        give_gradients(library, [p for group in optimizer.param_groups for p in group["params"]], seed)
        optimizer.step()


def digest_of(optimizer):
    return samebits.digest([[group["params"] for group in optimizer.param_groups], optimizer.state_dict()["state"]])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-6)])
@pytest.mark.parametrize(
    "source",
    [
        "SGD(groups)",
        "SGD(groups, 0.1, 0.9, 0.3, 0.05)",
        "SGD(groups, 0.1, momentum=0.8, nesterov=True, weight_decay=0.1, maximize=True)",
        "Adam(groups)",
        "Adam(groups, 0.1, (0.5, 0.6), 1e-3, 0.2, True)",
        "Adam(groups, betas=(0.0, 0.0), weight_decay=0.1, maximize=True)",
        "AdamW(groups)",
        "AdamW(groups, 0.1, (0.8, 0.7), weight_decay=0.3, amsgrad=True, maximize=True, foreach=True)",
    ],
)
def test_optimizer_agrees_with_pytorch(source, dtype, tolerance):
    runs = []
    for library in (samebits, torch):
        parameters = make_parameters(library, dtype)
        groups = [{"params": parameters[0]}, {"params": parameters[1:2], "lr": 0.03}]
        optimizer = eval(source, {**vars(library.optim), "groups": groups})
        take_steps(library, optimizer, range(3))
        optimizer.param_groups[0]["lr"] = 0.02
        optimizer.add_param_group({"params": parameters[2:], "weight_decay": 0.5})
        take_steps(library, optimizer, range(3, 8))
        parameters[0].grad = None
        optimizer.step()
        runs.append((parameters, optimizer.state_dict()))
    (ours, our_state), (theirs, their_state) = runs
    assert our_state["param_groups"] == their_state["param_groups"]
    assert {i: set(state) for i, state in our_state["state"].items()} == {
        i: set(state) for i, state in their_state["state"].items()
    }
    for position, state in our_state["state"].items():
        ours += state.values()
        theirs += [their_state["state"][position][name] for name in state]
    for mine, peer in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.detach().numpy(), peer.detach().numpy(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_adamw_is_one_kernel_a_parameter_and_a_new_rate_compiles_nothing(amsgrad):
    parameters = make_parameters(samebits, np.float32)
    optimizer = optim.AdamW(parameters, amsgrad=amsgrad)
    counts = []
    for seed, rate in enumerate([0.1, 0.1, 0.5, 0.0, 1.0, 0.9]):
        optimizer.param_groups[0]["lr"] = rate
        give_gradients(samebits, parameters, seed)
        samebits.sync()
        samebits.reset_metrics()
        optimizer.step()
        counts.append((samebits.metrics()["kernels"], samebits.metrics()["compiles"]))
    assert counts[2:] == [(len(parameters), 0)] * 4


def test_the_order_of_parameters_changes_no_bit():
    def train(arrange):
        samebits.manual_seed(0)
        model = nn.Sequential(nn.Linear(9, 30), nn.LayerNorm(30), nn.GELU(), nn.Linear(30, 30), nn.Linear(30, 3))
        parameters = arrange(list(model.parameters()))
        optimizer = optim.AdamW(parameters, 0.01)
        for _ in range(10):
            optimizer.zero_grad()
            model(samebits.randn(8, 9)).square().sum().backward()
            assert nn.utils.clip_grad_norm_(parameters, 0.01) > 0.01
            optimizer.step()
        return samebits.digest(model)

    assert train(list) == train(lambda given: given[::-1]) == train(lambda given: given[3:] + given[:3])


def test_step_runs_its_closure_in_grad_mode():
    weight = nn.Parameter(samebits.tensor(3.0))

    def closure():
        loss = weight * weight
        loss.backward()
        return loss

    with samebits.no_grad():
        assert optim.SGD([weight], 0.25).step(closure).item() == 9
    assert weight.item() == 1.5


def test_a_failed_step_changes_nothing():
    parameters = make_parameters(samebits)
    optimizer = optim.Adam(parameters[:2])
    take_steps(samebits, optimizer, [0])
    optimizer.add_param_group({"params": [parameters[2], samebits.zeros(1, dtype=samebits.float64).expand(3)]})
    before = digest_of(optimizer)
    with pytest.raises(RuntimeError, match="expanded"):
        take_steps(samebits, optimizer, [1])
    assert digest_of(optimizer) == before
    assert len(optimizer.state) == 2 and parameters[2] not in optimizer.state


def test_an_interrupt_never_leaves_half_a_step():
    def start():
        parameters = [nn.Parameter(samebits.ones(size)) for size in (200_000, 3, 100_000)]
        give_gradients(samebits, parameters, 0)
        return optim.AdamW(parameters)

    interrupted, plain = start(), start()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(1, 30):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, attempt * 1e-4)
                while True:
                    interrupted.step()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    (count,) = {state["step"].item() for state in interrupted.state.values()}
    for _ in range(count):
        plain.step()
    assert digest_of(interrupted) == digest_of(plain)


def reloaded(optimizer):
    fresh = type(optimizer)(copy.deepcopy(optimizer.param_groups[0]["params"]), lr=5.0)
    fresh.load_state_dict(optimizer.state_dict())
    return fresh


@pytest.mark.parametrize("duplicate", [reloaded, copy.deepcopy, lambda given: pickle.loads(pickle.dumps(given))])
@pytest.mark.parametrize(("kind", "options"), [(optim.SGD, {"momentum": 0.9}), (optim.AdamW, {"amsgrad": True})])
def test_a_copy_goes_on_alike_and_independently(duplicate, kind, options):
    optimizer = kind(make_parameters(samebits), 0.1, **options)
    take_steps(samebits, optimizer, range(3))
    twin = duplicate(optimizer)
    take_steps(samebits, optimizer, range(3, 6))
    assert digest_of(twin) != digest_of(optimizer)
    take_steps(samebits, twin, range(3, 6))
    assert digest_of(twin) == digest_of(optimizer)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda saved: saved["param_groups"][0]["params"].pop(), r"groups of \[3\]"),
        (lambda saved: saved["param_groups"][0].pop("betas"), "betas"),
        (lambda saved: saved["param_groups"][0].update(lr=-1), "lr"),
        (lambda saved: saved["state"][2].update(exp_avg=samebits.ones(5)), r"exp_avg of parameter 2 has shape \[5\]"),
        (lambda saved: saved["state"][2].update(step=-1), "step of parameter 2"),
        (lambda saved: saved["state"].update({7: {}}), r"\[7\]"),
    ],
)
def test_a_refused_state_changes_nothing(spoil, message):
    optimizer, other = optim.Adam(make_parameters(samebits), 0.1), optim.Adam(make_parameters(samebits), 0.2)
    take_steps(samebits, optimizer, [0])
    take_steps(samebits, other, [1, 2])
    before, saved = digest_of(optimizer), other.state_dict()
    spoil(saved)
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(saved)
    assert (digest_of(optimizer), optimizer.param_groups[0]["lr"]) == (before, 0.1)


def test_a_subclass_keeps_its_own_state():
    class Counting(optim.Optimizer):
        def step(self, closure=None):
            for parameter in self.param_groups[0]["params"]:
                self.state[parameter]["count"] = self.state[parameter].get("count", 0) + 1

    first, second = (Counting(nn.Linear(1, 1).named_parameters(), {"lr": 1}) for _ in range(2))
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    assert [each.state_dict()["state"][1] for each in (first, second)] == [{"count": 1}, {"count": 2}]
    assert second.param_groups[0]["param_names"] == ["weight", "bias"]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("SGD([])", ValueError, "empty"),
        ("SGD(p)", TypeError, "list of parameters"),
        ("SGD({p})", TypeError, "set"),
        ("SGD([1.0])", TypeError, "float"),
        ("SGD([p, p])", ValueError, "once"),
        ("SGD([{'params': [p]}, {'params': [p.detach()]}])", ValueError, "once"),
        ("SGD([p * 2])", ValueError, "leaf"),
        ("SGD([p], nesterov=True)", ValueError, "nesterov"),
        ("SGD([p], lr='fast')", TypeError, "fast"),
        ("SGD([{'params': [p], 'momentum': -1}])", ValueError, "momentum"),
        ("Adam([p], lr=float('nan'))", ValueError, "lr"),
        ("AdamW([p], betas=(0.9, 1))", ValueError, "AdamW: .*betas"),
        ("AdamW([p], differentiable=True)", NotImplementedError, "differentiable"),
        ("LinearLR(SGD([p]), 0)", ValueError, "start_factor"),
        ("ConstantLR(SGD([p]), 2)", ValueError, "factor"),
        ("CosineAnnealingLR(SGD([p]), 0)", ValueError, "T_max"),
        ("CosineAnnealingLR(SGD([p]), 2.5)", TypeError, "CosineAnnealingLR: .*2.5"),
        ("StepLR(SGD([p]), 0)", ValueError, "step_size"),
        ("StepLR(SGD([p]), 1, last_epoch=3)", KeyError, "initial_lr"),
        ("LambdaLR(SGD([p]), [abs, abs])", ValueError, "one for each group"),
        ("SequentialLR(o := SGD([p]), [StepLR(o, 1)], [2])", ValueError, "2 schedulers"),
        ("SequentialLR(SGD([p]), [StepLR(SGD([p]), 1)], [])", ValueError, "same optimizer"),
    ],
)
def test_bad_arguments_are_refused(source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {**vars(optim), **vars(optim.lr_scheduler), "p": nn.Parameter(samebits.ones(2))})


SCHEDULES = [
    "[ConstantLR(o)]",
    "[LinearLR(o)]",
    "[LinearLR(o, 1, 0, 7)]",
    "[CosineAnnealingLR(o, 7, 0.01)]",
    "[StepLR(o, 3, 0.5)]",
    "[LambdaLR(o, [lambda epoch: 1 / (1 + epoch), lambda epoch: epoch])]",
    "[LinearLR(o, 0.5, 1, 10), StepLR(o, 4)]",
    "[SequentialLR(o, [LinearLR(o, 0.1, 1, 4), ConstantLR(o, 0.5, 2), CosineAnnealingLR(o, 20)], [4, 9])]",
]


def scheduled(library, source):
    first, *others = make_parameters(library)
    optimizer = library.optim.SGD([{"params": [first]}, {"params": others, "lr": 0.7}], 0.1)
    return optimizer, eval(source, {**vars(library.optim.lr_scheduler), "o": optimizer})


def rates_of(optimizer, schedulers, steps):
    rates = []
    for _ in range(steps):
        rates.append([group["lr"] for group in optimizer.param_groups])
        assert schedulers[-1].get_last_lr() == rates[-1]
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return rates


@pytest.mark.parametrize("source", SCHEDULES)
def test_schedule_agrees_with_pytorch(source):
    ours, theirs = (rates_of(*scheduled(library, source), 30) for library in (samebits, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-16)


@pytest.mark.parametrize("source", SCHEDULES)
def test_schedule_resumes_exactly(source):
    (optimizer, schedulers), (fresh, fresh_schedulers) = scheduled(samebits, source), scheduled(samebits, source)
    rates_of(optimizer, schedulers, 6)
    for saved, loading in zip([optimizer, *schedulers], [fresh, *fresh_schedulers], strict=True):
        loading.load_state_dict(pickle.loads(pickle.dumps(saved.state_dict())))
    assert rates_of(fresh, fresh_schedulers, 20) == rates_of(optimizer, schedulers, 20)


def test_a_long_cosine_schedule_does_not_drift():
    steps = 20_000
    rates = [pair[0] for pair in rates_of(*scheduled(samebits, f"[CosineAnnealingLR(o, {steps})]"), steps + 1)]
    np.testing.assert_allclose(rates, 0.05 * (1 + np.cos(np.linspace(0, math.pi, steps + 1))), rtol=0, atol=1e-14)
    assert rates[-1] == 0


def test_a_step_updates_parameters_and_state_in_their_own_memory():
    parameter = nn.Parameter(samebits.ones(1 << 20))
    optimizer = optim.AdamW([parameter])
    take_steps(samebits, optimizer, range(2))
    samebits.reset_metrics()
    before = samebits.metrics()["live_bytes"]
    optimizer.step()
    assert samebits.metrics()["peak_bytes"] - before < 1 << 20


def test_catching_a_bad_label_is_skipping_its_batch():
    def train(labels):
        samebits.manual_seed(0)
        model = nn.Linear(3, 4)
        optimizer = optim.AdamW(model.parameters())
        for label in labels:
            with contextlib.suppress(IndexError):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(samebits.ones(1, 3)), samebits.tensor([label])).backward()
                optimizer.step()
        return digest_of(optimizer)

    assert train([0, 3, 4, 1]) == train([0, 3, 1]) != train([0, 3])
