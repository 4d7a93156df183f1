"""Runs one line of Python against samebits and against PyTorch, and compares what comes of it."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import samebits


def run(module, snippet, **names):
    """The value of the snippet's last statement. `torch` is `module`, and some small tensors are at hand."""
    scope = {
        "torch": module,
        "F": module.nn.functional,
        "np": np,
        "copy": copy,
        "pickle": pickle,
        "x": module.tensor([[1.0, -2.5, 3.0], [0.5, 4.0, -6.0]]),
        "y": module.tensor([[2.0, 1.5, -1.0], [8.0, 4.0, 0.25]]),
        "v": module.tensor([3.0, 1.0, 2.0]),
        "n": module.tensor([[7, -3, 2], [1, 5, -8]]),
        "m": module.tensor([[True, False, True], [False, False, True]]),
        "w": module.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], requires_grad=True),
        "cube": module.arange(24.0).view(2, 3, 4),
        **names,
    }
    statements, _, expression = snippet.rpartition("; ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(statements, scope)
        return eval(expression, scope)


def assert_alike(ours, theirs):
    import torch

    if isinstance(theirs, torch.Tensor):
        assert isinstance(ours, samebits.Tensor)
        assert (ours.requires_grad, ours.is_leaf) == (theirs.requires_grad, theirs.is_leaf)
        assert_alike(ours.detach().numpy(), theirs.detach().numpy())
    elif isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(ours, theirs)
    elif isinstance(theirs, tuple | list):
        assert isinstance(ours, tuple if isinstance(theirs, tuple) else list)
        assert isinstance(ours, samebits.Size) == isinstance(theirs, torch.Size)
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_alike(our_item, their_item)
    elif isinstance(theirs, torch.dtype | torch.device):
        assert repr(ours).replace("samebits", "torch") == repr(theirs)
    elif isinstance(theirs, str):
        assert ours.replace("samebits", "torch") == theirs
    else:
        assert (type(ours), ours) == (type(theirs), theirs)


def check(snippet, **names):
    """Both libraries must give the same result."""
    theirs = run(pytest.importorskip("torch"), snippet, **names)
    assert_alike(run(samebits, snippet, **names), theirs)


def check_error(snippet):
    """Both libraries must raise, and a handler for PyTorch's exception must catch ours."""
    with pytest.raises(Exception) as theirs:
        run(pytest.importorskip("torch"), snippet)
    assert not isinstance(theirs.value, NameError | SyntaxError)
    with pytest.raises(RuntimeError if theirs.type is NotImplementedError else theirs.type):
        run(samebits, snippet)


def for_each_line(text):
    return pytest.mark.parametrize("snippet", [line.strip() for line in text.strip().splitlines()])
