"""Runs a test's body with samebits and with PyTorch as its `torch`, and compares what it returns."""

import functools
import inspect

import pytest

import samebits
from snippets import assert_alike


def like_pytorch(program):
    @functools.wraps(program)
    def test(**parameters):
        theirs = program(pytest.importorskip("torch"), **parameters)
        assert theirs is not None, "the program must return what is to be compared"
        assert_alike(program(samebits, **parameters), theirs)

    signature = inspect.signature(program)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test


def variable(torch, *shape, start=0.3):
    """A float64 leaf whose elements all differ, within (-1, 1)."""
    count = torch.Size(shape).numel()
    return (torch.arange(count, dtype=torch.float64) * 1.7 + start).sin().view(shape).clone().requires_grad_()
