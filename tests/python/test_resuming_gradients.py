"""Which gradients a checkpoint holds."""

import pytest

import samebits
from samebits import nn, optim
from sample_runs import Accumulating


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def saved_gradients(path):
    return sorted(name.removeprefix("//grad/") for name in samebits.load(path) if name.startswith("//grad/"))


@pytest.mark.parametrize("stop", range(8))
def test_a_run_resumes_anywhere_in_an_accumulation(path, stop):
    expected, first = Accumulating().train(0, 15), Accumulating()
    first.train(0, stop)
    samebits.save_checkpoint(vars(first), path)
    assert len(saved_gradients(path)) == (5 if stop % 3 else 0)
    second = Accumulating(seed=2)
    second.train(0, 1)
    samebits.load_checkpoint(vars(second), path)
    samebits.save_checkpoint(vars(second), path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()
    assert second.train(stop, 15) == expected


class Descent(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @samebits.no_grad()
    def step(self):
        for param in self.param_groups[0]["params"]:
            if param.grad is not None:
                param -= self.param_groups[0]["lr"] * (param.grad + 1)


CLEARINGS = {
    "to none": lambda optimizer: optimizer.zero_grad(),
    "to zeros": lambda optimizer: optimizer.zero_grad(set_to_none=False),
    "never": lambda optimizer: None,
}


@pytest.mark.parametrize("make_optimizer", [optim.Adam, Descent])
@pytest.mark.parametrize("clears_first", [True, False])
@pytest.mark.parametrize("clearing", CLEARINGS)
def test_a_save_right_after_a_step_suits_every_way_to_clear_gradients(path, clearing, clears_first, make_optimizer):
    def train(first, end):
        """Only even steps reach the bias. Clearing last means clearing after the save."""
        model = nn.Linear(1, 1)
        model.load_state_dict({"weight": samebits.ones(1, 1), "bias": samebits.ones(1)})
        parts = {"model": model, "optimizer": make_optimizer(model.parameters(), lr=0.1)}
        if first > 0:
            samebits.load_checkpoint(parts, path)
        for step in range(first, end):
            if clears_first:
                CLEARINGS[clearing](parts["optimizer"])
            (model.weight.square().sum() + (0 if step % 2 else model.bias.square().sum())).backward()
            parts["optimizer"].step()
            samebits.save_checkpoint(parts, path)
            if not clears_first:
                CLEARINGS[clearing](parts["optimizer"])
        return samebits.digest(model)

    expected = train(0, 6)
    assert bool(saved_gradients(path)) == (clearing != "to none")
    train(0, 3)
    train(3, 4)
    assert train(4, 6) == expected


def test_a_load_sets_every_gradient_or_none(path):
    def make():
        model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)).bfloat16()
        model[1].weight = model[0].weight
        return model

    saved, loaded = make(), make()
    (saved[0].weight * 3).sum().backward()
    samebits.save_checkpoint({"model": saved, "extra": samebits.ones(1)}, path)
    assert saved_gradients(path) == ["model/0.weight"]
    loaded(samebits.ones(1).bfloat16()).backward()
    before = samebits.digest([param.grad for param in loaded.parameters()])
    with pytest.raises(ValueError, match="extra"):
        samebits.load_checkpoint({"model": loaded, "extra": samebits.ones(2)}, path)
    assert samebits.digest([param.grad for param in loaded.parameters()]) == before
    with samebits.inference_mode():
        samebits.load_checkpoint({"model": loaded}, path, strict=False)
    loaded[1].weight.sum().backward()
    assert (loaded[0].weight.grad.item(), loaded[0].bias.grad, loaded[1].bias.grad) == (4, None, None)


def test_an_optimizer_holds_the_gradients_of_parameters_that_no_other_part_has(path):
    saved, loaded = (optim.SGD([samebits.ones(1, requires_grad=True)]) for _ in range(2))
    (saved.param_groups[0]["params"][0] * 5).backward()
    samebits.save_checkpoint({"optimizer": saved}, path)
    samebits.load_checkpoint({"optimizer": loaded}, path)
    assert loaded.param_groups[0]["params"][0].grad.tolist() == [5]
