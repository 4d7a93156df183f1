"""LSTM, GRU, their cells and MultiheadAttention against PyTorch's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import samebits
import sequence_layers
from samebits import nn
from sequence_layers import CASES, call, make


def results_and_gradients(library, layer, arguments):
    module = make(library, layer)
    results, inputs = call(library, module, arguments)
    sum((result * result).sum() for result in results).backward()
    gradients = [tensor.grad for tensor in (*inputs, *module.parameters())]
    return [tensor.detach().numpy() for tensor in (*results, *gradients)]


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(("layer", "arguments"), CASES)
def test_results_and_gradients_are_pytorchs(layer, arguments):
    ours, theirs = (results_and_gradients(library, layer, arguments) for library in (samebits, torch))
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our, their, rtol=1e-4, atol=1e-5 * max(1, abs(their).max()), strict=True)


@pytest.mark.parametrize("layer", sorted({layer for layer, _ in CASES}))
def test_the_state_has_pytorchs_names_and_shapes(layer):
    ours, theirs = make(samebits, layer), make(torch, layer)
    assert [(name, tuple(value.shape)) for name, value in ours.state_dict().items()] == [
        (name, tuple(value.shape)) for name, value in theirs.state_dict().items()
    ]
    if not isinstance(ours, nn.MultiheadAttention):
        assert repr(ours) == repr(theirs)
    if isinstance(ours, nn.LSTM | nn.GRU):
        assert [[tuple(w.shape) for w in row] for row in ours.all_weights] == [
            [tuple(w.shape) for w in row] for row in theirs.all_weights
        ]


def test_initial_weights_and_results_have_the_bits_of_samebits_run():
    environment = os.environ | {"PYTHONPATH": str(Path(samebits.__file__).parents[1])}
    command = [sys.executable, "-m", "samebits", "run", sequence_layers.__file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sequence_layers.digests(samebits) == json.loads(done.stdout)


@pytest.mark.parametrize(
    ("snippet", "error", "message"),
    [
        ("nn.LSTM(3, 0)", ValueError, "hidden_size of at least 1"),
        ("nn.LSTM(3, 2.0)", TypeError, "integer as hidden_size"),
        ("nn.LSTM(3, 4, 0)", ValueError, "num_layers"),
        ("nn.LSTM(3, 4, proj_size=4)", ValueError, "proj_size below"),
        ("nn.GRU(3, 4, proj_size=2)", ValueError, "only LSTM"),
        ("nn.GRU(3, 4, 2, dropout=2)", ValueError, "dropout"),
        ("nn.GRU(3, 4)(x(3))", ValueError, "2 or 3 dimensions"),
        ("nn.GRU(3, 4)(x(5, 2, 4))", RuntimeError, "3 input features"),
        ("nn.GRU(3, 4)(x(0, 2, 3))", RuntimeError, "one time step"),
        ("nn.GRU(3, 4)(x(5, 2, 3), x(1, 1, 4))", RuntimeError, r"hidden state of shape \[1, 2, 4\]"),
        ("nn.GRUCell(3, 4)(x(2, 3), x(4))", RuntimeError, r"hidden state of shape \[2, 4\]"),
        ("nn.LSTMCell(3, 4)(x(2, 3), (x(2, 4), x(2, 4).double()))", RuntimeError, "cell state"),
        ("nn.LSTM(3, 4)(x(5, 2, 3), x(2, 1, 2, 4))", TypeError, "a pair of tensors"),
        ("nn.MultiheadAttention(6, 4)", ValueError, "multiple of num_heads"),
        ("attend(x(4, 2, 6), x(5, 6), x(5, 6))", RuntimeError, "dimensions"),
        ("attend(x(4, 2, 6), x(5, 2, 3), x(5, 2, 6))", RuntimeError, "features"),
        ("attend(x(4, 2, 6), x(5, 1, 6), x(5, 1, 6))", RuntimeError, "one batch size"),
        ("attend(*[x(4, 2, 6)] * 3, is_causal=True)", RuntimeError, "causal mask"),
        ("attend(*[x(4, 2, 6)] * 3, attn_mask=x(1, 4))", RuntimeError, r"\[4, 4\] or \[4, 4, 4\]"),
        ("attend(*[x(4, 2, 6)] * 3, x(4, 2))", RuntimeError, r"key_padding_mask of shape \[2, 4\]"),
        ("attend(*[x(4, 2, 6)] * 3, x(2, 4).long())", RuntimeError, "of bool or"),
    ],
)
def test_bad_arguments_are_refused(snippet, error, message):
    with pytest.raises(error, match=message):
        eval(snippet, {"nn": nn, "x": samebits.ones, "attend": nn.MultiheadAttention(6, 2)})


def test_a_checkpoint_notices_another_number_of_heads(tmp_path):
    samebits.save_checkpoint({"model": nn.MultiheadAttention(6, 2)}, tmp_path / "run")
    with pytest.raises(ValueError, match="num_heads"):
        samebits.load_checkpoint({"model": nn.MultiheadAttention(6, 3)}, tmp_path / "run")
