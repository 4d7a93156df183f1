"""Deep copies and pickles keep the views of one storage together."""

import copy
import pickle

import pytest
import torch

import samebits
from samebits import nn


def pickled(value):
    return pickle.loads(pickle.dumps(value))


each_way = pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
VIEWS = [
    "x, x.t(), x[1], x[:, ::2], x.detach(), x[2, 3], x[:0]",
    "x[1], x[:, 2]",
    "x[0].expand(2, 4), x[:2, :1], x[0, 0].expand(3)",
    "x[:2], x.clone(), x[1:]",
]


@each_way
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool"])
@pytest.mark.parametrize("views", VIEWS)
def test_writes_reach_the_same_copies_as_in_pytorch(duplicate, views, dtype):
    def observe(library, duplicate):
        originals = eval(views, {"x": library.arange(1, 13).view(3, 4).to(getattr(library, dtype))})
        copies = duplicate(originals)
        seen = [[(view.tolist(), view.stride(), view.storage_offset()) for view in copies]]
        for written in copies:
            if 0 not in written.stride():
                written.zero_()
            seen.append([view.tolist() for view in (*copies, *originals)])
        return seen

    assert observe(samebits, duplicate) == observe(torch, copy.deepcopy)


@each_way
def test_separate_copies_share_nothing(duplicate):
    x = samebits.zeros(3)
    first, second = duplicate([x, x[1:]]), duplicate([x, x[1:]])
    first[1].add_(1)
    x.add_(5)
    assert (first[0].tolist(), second[0].tolist(), second[1].tolist()) == ([0, 1, 1], [0, 0, 0], [0, 0])


@each_way
def test_a_module_keeps_its_views_through_training(duplicate):
    def train(model, optimizer, state):
        for _ in range(2):
            optimizer.zero_grad()
            (model.first.square().sum() + (model.second * model.flat[:2]).sum()).backward()
            optimizer.step()
        assert state["first"].tolist() == model.first.tolist() == model.flat[:2].tolist() != [0, 1]
        return samebits.digest(model)

    model = nn.Module()
    model.register_buffer("flat", samebits.arange(4.0))
    model.first, model.second = nn.Parameter(model.flat[:2]), nn.Parameter(model.flat[2:])
    run = model, samebits.optim.Adam(model.parameters()), model.state_dict()
    assert train(*duplicate(run)) == train(*run)


def test_gradients_and_requires_grad_are_copied_as_in_pytorch():
    def observe(library, duplicate):
        x, flat = library.ones(2, requires_grad=True), library.arange(4.0)
        parameter = library.nn.Parameter(library.ones(2))
        x.grad, parameter.grad = flat[:2], flat[2:]
        x, alias, parameter, flat = duplicate([x, x.detach(), parameter, flat])
        flat.add_(1)
        return [
            (t.requires_grad, t.is_leaf, None if t.grad is None else t.grad.tolist()) for t in (x, alias, parameter)
        ]

    for duplicate in (copy.deepcopy, pickled):
        assert observe(samebits, duplicate) == observe(torch, duplicate)


def test_the_pickle_of_one_row_holds_one_row():
    row = samebits.arange(100_000.0).view(-1, 10)[7]
    assert len(pickle.dumps(row)) < 1000
    assert (pickled(row).tolist(), pickled(row).storage_offset()) == (row.tolist(), 0)


def test_a_pickle_whose_view_leaves_its_storage_is_refused():
    x = samebits.arange(77.0)
    contents = pickle.dumps([x[:2], x[70:]])
    assert contents.count(b"KM") == 1  # the storage's size, as a one-byte integer
    with pytest.raises(ValueError, match="do not fit a storage of 76 elements"):
        pickle.loads(contents.replace(b"KM", b"KL"))
