"""Calls of the recurrent and attention layers, written once for samebits and for PyTorch.

As a script it prints PyTorch's digests, for a comparison under `samebits run`.
"""

import hashlib
import json

import numpy as np

# A layer, and the arguments of its call. `x(...)` is a random tensor, and `hide(...)` a bool mask that spares key 0.
CASES = [
    ("LSTMCell(5, 4)", "x(3, 5)"),
    ("LSTMCell(5, 4, bias=False)", "x(5), (x(4), x(4))"),
    ("GRUCell(5, 4)", "x(3, 5), x(3, 4)"),
    ("GRUCell(5, 4, bias=False)", "x(5)"),
    ("LSTM(5, 4)", "x(6, 3, 5)"),
    ("LSTM(5, 4, 2, batch_first=True, bidirectional=True)", "x(3, 6, 5), (x(4, 3, 4), x(4, 3, 4))"),
    ("LSTM(5, 4, 2, bias=False, bidirectional=True, proj_size=2)", "x(6, 5), (x(4, 2), x(4, 4))"),
    ("LSTM(5, 4, 3, dropout=0.5).eval()", "x(1, 3, 5)"),
    ("GRU(5, 4)", "x(6, 3, 5)"),
    ("GRU(5, 4, 2, batch_first=True, bidirectional=True)", "x(3, 6, 5), x(4, 3, 4)"),
    ("GRU(5, 4, 2, bias=False, batch_first=True)", "x(6, 5), x(2, 4)"),
    *(
        (layer, f"{arguments}, need_weights={need_weights}")
        for need_weights in (True, False)
        for layer, arguments in [
            ("MultiheadAttention(6, 2)", "*[x(5, 3, 6)] * 3"),
            ("MultiheadAttention(6, 2, batch_first=True)", "*[x(3, 5, 6)] * 3, attn_mask=causal(5), is_causal=True"),
            ("MultiheadAttention(6, 2)", "*[x(5, 3, 6)] * 3, hide(3, 5), attn_mask=causal(5), is_causal=True"),
            ("MultiheadAttention(6, 3, bias=False)", "x(4, 3, 6), *[x(5, 3, 6)] * 2, attn_mask=hide(9, 4, 5)"),
            ("MultiheadAttention(6, 2, kdim=3, vdim=7)", "x(4, 2, 6), x(5, 2, 3), x(5, 2, 7), attn_mask=x(4, 5)"),
            ("MultiheadAttention(6, 2, batch_first=True)", "x(4, 6), x(5, 6), x(5, 6), x(5), attn_mask=x(2, 4, 5)"),
            ("MultiheadAttention(6, 2, 0.5).eval()", "*[x(5, 3, 6)] * 3, average_attn_weights=False"),
            ("MultiheadAttention(6, 2, add_bias_kv=True, add_zero_attn=True)", "*[x(5, 3, 6)] * 3, hide(3, 5)"),
        ]
    ),
]
# Only the bridge draws the same masks.
DROPOUT_CASES = [
    ("LSTM(5, 4, 3, dropout=0.5, batch_first=True)", "x(3, 6, 5)"),
    ("GRU(5, 4, 2, dropout=0.5, bidirectional=True)", "x(6, 3, 5)"),
    ("MultiheadAttention(6, 2, 0.5)", "*[x(5, 3, 6)] * 3"),
    ("MultiheadAttention(6, 2, 0.5)", "*[x(5, 3, 6)] * 3, need_weights=False"),
]


def flattened(result):
    if isinstance(result, tuple):
        return [tensor for part in result for tensor in flattened(part)]
    return [] if result is None else [result]


def make(library, layer):
    library.manual_seed(0)
    return eval(f"nn.{layer}", {"nn": library.nn})


def call(library, module, arguments):
    """Gives the module random weights and calls it. Returns its results, and the inputs that take gradients."""
    random, inputs = np.random.default_rng(0), []

    def values(shape):
        return library.tensor(random.uniform(-1, 1, tuple(shape)).astype(np.float32))

    def x(*shape):
        inputs.append(values(shape).requires_grad_())
        return inputs[-1]

    def hide(*shape):
        return library.tensor((random.random(shape) < 0.4) & (np.arange(shape[-1]) > 0))

    def causal(length):
        return library.ones(length, length, dtype=library.bool).triu(1)

    module.load_state_dict({name: values(tensor.shape) for name, tensor in module.state_dict().items()})
    return flattened(eval(f"module({arguments})", {"module": module, "x": x, "hide": hide, "causal": causal})), inputs


def digests(library):
    """For each case, a digest of the initial weights and one of the results."""

    def digest(tensors):
        return hashlib.sha256(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors)).hexdigest()

    found = {}
    for layer, arguments in CASES + DROPOUT_CASES:
        module = make(library, layer)
        found[layer] = digest(module.parameters())
        found[f"{layer}({arguments})"] = digest(call(library, module, arguments)[0])
    return found


if __name__ == "__main__":
    import torch

    print(json.dumps(digests(torch)))
