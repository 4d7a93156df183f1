"""Module and the containers."""

import copy
import pickle

import pytest
import torch

import samebits
from samebits import nn


def tied_model(library=samebits):
    layers = library.nn
    model = layers.Module()
    model.register_buffer("seen", library.zeros(2, dtype=library.int64))
    model.register_buffer("scratch", library.ones(2), persistent=False)
    model.scale = layers.Parameter(library.ones(()))
    shared = layers.Linear(3, 3)
    model.body = layers.Sequential(layers.Embedding(5, 3), shared, layers.BatchNorm1d(3), shared, layers.Linear(3, 5))
    model.body[4].weight = model.body[0].weight
    model.heads = layers.ModuleDict({"b": layers.LayerNorm(5), "a": layers.ModuleList([layers.RMSNorm(5), shared])})
    model.extras = layers.ParameterList([library.zeros(1), layers.Parameter(library.ones(2))])
    model.register_parameter("absent", None)
    return model


def backward(model):
    model.body(samebits.arange(4)).square().sum().backward()


@pytest.mark.parametrize(
    "listing",
    [
        "state_dict().items()",
        "state_dict(prefix='x.').items()",
        "named_parameters()",
        "named_parameters('x', recurse=False)",
        "named_parameters(remove_duplicate=False)",
        "named_buffers()",
        "named_children()",
        "named_modules()",
        "named_modules(prefix='x', remove_duplicate=False)",
        "body[1:4].named_modules()",
    ],
)
def test_names_and_order_are_pytorchs(listing):
    ours, theirs = ([name for name, _ in eval(f"m.{listing}", {"m": tied_model(lib)})] for lib in (samebits, torch))
    assert ours == theirs


def test_apply_visits_children_first():
    ours, theirs = [], []
    tied_model().apply(lambda module: ours.append(type(module).__name__))
    tied_model(torch).apply(lambda module: theirs.append(type(module).__name__))
    assert ours == theirs


def test_state_dict_shares_elements_and_loading_copies():
    source, target = tied_model(), tied_model()
    state = source.state_dict()
    assert target.load_state_dict(state) == ([], [])
    assert samebits.digest(target) == samebits.digest(source) == samebits.digest(list(state.values()))
    state["scale"].fill_(3)
    assert (source.scale.item(), target.scale.item()) == (3, 1)
    assert target.scale.requires_grad and not state["scale"].requires_grad


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda state: state.pop("extras.1"), RuntimeError, 'Missing key.*"extras.1"'),
        (lambda state: state.update(more=samebits.ones(1)), RuntimeError, 'Unexpected key.*"more"'),
        (
            lambda state: state.update({"extras.1": samebits.ones(3)}),
            RuntimeError,
            r"size mismatch for extras.1.*\[3\]",
        ),
        (lambda state: state.update({"extras.1": [1, 2]}), TypeError, "list for 'extras.1'"),
    ],
)
def test_a_refused_state_changes_nothing(spoil, error, message):
    model, state = tied_model(), tied_model().state_dict()
    before = samebits.digest(model)
    spoil(state)
    with pytest.raises(error, match=message):
        model.load_state_dict(state)
    assert samebits.digest(model) == before


def test_loose_loading_reports_keys_and_converts():
    layer = nn.Linear(1, 1)
    keys = layer.load_state_dict({"bias": samebits.tensor([2]), "other": samebits.ones(1)}, strict=False)
    assert (keys.missing_keys, keys.unexpected_keys) == (["weight"], ["other"])
    assert (layer.bias.tolist(), layer.bias.dtype) == ([2], samebits.float32)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_independent_and_keeps_ties(duplicate):
    model = tied_model().eval()
    model.scale.requires_grad_(False).note = "kept"
    backward(model)
    twin = duplicate(model)
    assert samebits.digest(twin) == samebits.digest(model)
    assert twin.body[4].weight is twin.body[0].weight and twin.body[1] is twin.body[3]
    assert (type(twin.scale), twin.scale.requires_grad, twin.scale.note) == (nn.Parameter, False, "kept")
    assert not twin.body[2].training and twin.body[1].weight.grad is None
    twin.scale.fill_(7)
    assert model.scale.item() == 1


def test_conversion_keeps_parameters_and_integers():
    model = tied_model()
    backward(model)
    weight = model.body[1].weight
    assert model.double() is model and model.body[1].weight is weight
    assert {weight.dtype, weight.grad.dtype, model.scratch.dtype} == {samebits.float64}
    assert model.seen.dtype == samebits.int64
    assert model.to("cpu").scale.dtype == samebits.float64
    assert model.to("cpu", dtype=samebits.float32).scale.dtype == samebits.float32
    backward(model)
    with pytest.raises(ValueError, match="int64"):
        model.to(samebits.int64)


def test_zero_grad_and_freezing():
    model = tied_model()
    weight = model.body[1].weight
    backward(model)
    assert weight.grad.any()
    model.zero_grad(set_to_none=False)
    assert not weight.grad.any()
    model.zero_grad()
    assert weight.grad is None
    assert not any(parameter.requires_grad for parameter in model.requires_grad_(False).parameters())


def test_hooks_run_in_order_until_removed():
    layer, x = nn.Identity(), samebits.ones(())
    before = layer.register_forward_pre_hook(lambda module, args: args[0] + 1)
    layer.register_forward_hook(lambda module, args, output: output * 10)
    with layer.register_forward_hook(lambda module, args, output: output + args[0], prepend=True):
        assert layer(x).item() == 40
    before.remove()
    assert layer(x).item() == 10


def test_attributes_keep_their_kind():
    model = tied_model()
    with pytest.raises(TypeError, match="Parameter or None as 'scale'"):
        model.scale = samebits.ones(())
    with pytest.raises(TypeError, match="Module or None as 'body'"):
        model.body = 3
    with pytest.raises(KeyError, match="already exists"):
        model.register_buffer("scale", samebits.ones(1))
    with pytest.raises(KeyError, match="dot"):
        model.add_module("a.b", nn.ReLU())
    model.seen = samebits.ones(3)
    model.plain = None
    model.plain = nn.Parameter(samebits.ones(1))
    del model.scale
    assert list(model.state_dict())[:2] == ["plain", "seen"] and not hasattr(model, "scale")


def test_unfinished_subclasses_get_clear_errors():
    class Forgetful(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"before Module.__init__"):
        Forgetful()
    with pytest.raises(NotImplementedError, match="forward"):
        nn.ModuleList()(1)


def test_lists_behave_as_lists():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    modules = nn.ModuleList([a]).append(b).insert(0, c)
    assert list(modules) == [c, a, b] and list(modules[1:]) == [a, b] and modules[-1] is b
    assert modules.pop(1) is a
    assert list(dict(modules.named_children())) == ["0", "1"]
    assert list(nn.Sequential(a, b, c)[1:].append(a)) == [b, c, a]
    with pytest.raises(IndexError, match="2 items"):
        modules[2]
    with pytest.raises(TypeError, match="list"):
        nn.Sequential([a, b])


def test_repr_shows_the_tree():
    def model(layers):
        return layers.Sequential(layers.Linear(2, 3), layers.Sequential(layers.Dropout(0.1), layers.Flatten()))

    assert repr(model(nn)) == repr(model(torch.nn))
    assert "(extras): ParameterList" in repr(tied_model())
    assert repr(nn.Parameter(samebits.ones(1))) == repr(torch.nn.Parameter(torch.ones(1)))
