"""State that a module's children keep by themselves."""

import pytest
import torch

import samebits
from samebits import nn


def model_with_state(library):
    class Counting(library.nn.Linear):
        count = 0

        def get_extra_state(self):
            return {"count": self.count}

        def set_extra_state(self, state):
            self.count = state["count"]

    class Scaled(library.nn.Linear):
        scale = 1.0

        def state_dict(self, *args, destination=None, prefix="", keep_vars=False):
            state = super().state_dict(*args, destination=destination, prefix=prefix, keep_vars=keep_vars)
            state[prefix + "scale"] = library.tensor(self.scale)
            return state

        def load_state_dict(self, state, strict=True):
            state = dict(state)
            self.scale = state.pop("scale").item()
            return super().load_state_dict(state, strict)

    return library.nn.Sequential(Counting(1, 1), library.nn.Sequential(Scaled(1, 1)), library.nn.Linear(1, 1))


@pytest.fixture
def trained():
    model = model_with_state(samebits)
    model[0].count, model[1][0].scale = 3, 0.5
    return model


def everything(model):
    return model[0].count, model[1][0].scale, samebits.digest(list(model.parameters()))


def test_the_keys_are_pytorchs(trained):
    assert list(trained.state_dict(prefix="m.")) == list(model_with_state(torch).state_dict(prefix="m."))


def test_a_state_dict_and_a_checkpoint_carry_it(trained, tmp_path):
    loaded, resumed = model_with_state(samebits), model_with_state(samebits)
    assert loaded.load_state_dict(trained.state_dict()) == ([], [])
    trained[2].bias.sum().backward()
    samebits.save_checkpoint({"model": trained}, tmp_path / "run")
    samebits.load_checkpoint({"model": resumed}, tmp_path / "run")
    assert everything(loaded) == everything(resumed) == everything(trained)
    assert samebits.digest(resumed) == samebits.digest(trained)
    assert resumed[2].bias.grad.tolist() == [1]


@pytest.mark.parametrize("key", ["0._extra_state", "1.0.bias", "2.bias"])
def test_a_refused_state_changes_nothing_and_a_loose_load_names_the_key(trained, key):
    model, state = model_with_state(samebits), trained.state_dict()
    before = everything(model)
    del state[key]
    with pytest.raises(RuntimeError, match="Missing key"):
        model.load_state_dict(state)
    assert everything(model) == before
    assert model.load_state_dict(state | {"1.0.more": samebits.ones(1)}, strict=False) == ([key], ["1.0.more"])


def test_a_checkpoint_of_the_tensors_alone_still_loads(trained, tmp_path):
    """As format 1 has it for such a model."""
    plain = nn.Sequential(nn.Linear(1, 1), nn.Sequential(nn.Linear(1, 1)), nn.Linear(1, 1))
    samebits.save_checkpoint({"model": plain}, tmp_path / "run")
    samebits.load_checkpoint({"model": trained}, tmp_path / "run")
    assert everything(trained) == (3, 0.5, samebits.digest(plain))
