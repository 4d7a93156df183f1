"""A PyTorch that lacks what the bridge needs is refused by name."""

import sys

import pytest
import torch

from samebits.torch import compat


def test_a_missing_name_is_an_error(monkeypatch):
    monkeypatch.delattr(torch.autograd, "_engine_run_backward")
    with pytest.raises(ImportError, match=r"does not work with PyTorch .* no torch\.autograd\._engine_run_backward"):
        compat.check()


def test_a_new_option_of_an_optimizer_is_an_error(monkeypatch):
    monkeypatch.setattr(sys.modules["torch.optim.sgd"], "_fused_sgd", lambda params, grads, cautious: None)
    with pytest.raises(ImportError, match=r"_fused_sgd differ in cautious"):
        compat.check()


def test_dynamos_shortcut_that_writes_to_freed_memory_is_off():
    assert torch._dynamo.config.use_recursive_dict_tags_for_guards is False
