"""Decomposes PyTorch's LSTM and GRU into one product for all of a layer's inputs, and the layer's recurrence."""

from typing import Any

import torch
from torch.nn import functional as F

from samebits.torch import compat
from samebits.torch.dispatch._recurrent_layers import State, as_one_node, by_plans, by_single_ops


def _suits_plans(input_gates: Any, weight: Any, bias: Any, state: State) -> bool:
    """Mistakes are left to the single ops, which have messages for them."""
    tensors = [input_gates, weight, *state, *([] if bias is None else [bias])]
    if compat.are_transforms_active() or torch.jit.is_tracing() or not all(map(compat.is_plain, tensors)):
        return False
    narrow, wide, (_, batch, gates) = weight.dtype, state[0].dtype, input_gates.shape
    width = gates // (2 + len(state))
    return bool(
        input_gates.numel() > 0
        and input_gates.dtype == narrow
        and narrow.is_floating_point
        and torch.promote_types(narrow, wide) == wide
        and weight.shape == (width * (2 + len(state)), width) == (gates, width)
        and (bias is None or (bias.shape == (gates,) and bias.dtype == narrow))
        and all(x.shape == (batch, width) and x.dtype == wide for x in state)
    )


def _as_autocast_would(parameter: Any) -> Any:
    if parameter is None or not torch.is_autocast_enabled("cpu") or parameter.dtype == torch.float64:
        return parameter
    return parameter.to(torch.get_autocast_dtype("cpu"))


def _direction(sequence: Any, state: State, parameters: list[Any], has_biases: bool, reverse: bool) -> State:
    input_weight, weight, *rest = parameters
    input_bias, bias, projection = (*([] if has_biases else [None, None]), *rest, None)[:3]
    input_gates = F.linear(sequence, input_weight, input_bias)
    if not torch.is_autocast_enabled("cpu") and state[0].dtype != weight.dtype:
        raise RuntimeError(f"expected a hidden state of the weights' dtype {weight.dtype}, got {state[0].dtype}")
    weight, bias, projection = map(_as_autocast_would, (weight, bias, projection))
    inputs = input_gates, weight, bias, *state
    if projection is not None or not _suits_plans(input_gates, weight, bias, state):
        return by_single_ops(reverse, *inputs, projection=projection)
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs):
        return as_one_node(reverse, *inputs)
    return by_plans(reverse, *inputs)


def layers(
    sequence: Any,
    first: Any,
    parameters: list[Any],
    has_biases: bool,
    count: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> State:
    """`aten::lstm.input`, where `first` is a list of two states, and `aten::gru.input`, where it is one."""
    first = list(first) if isinstance(first, list | tuple) else [first]
    directions = 2 if bidirectional else 1
    sequence = sequence.transpose(0, 1) if batch_first else sequence
    if sequence.dim() != 3 or sequence.shape[0] == 0:
        raise RuntimeError(f"Expected sequence length to be larger than 0 in RNN, got shape {list(sequence.shape)}")
    projects = len(first) == 2 and first[0].shape[-1] != first[1].shape[-1]
    each = 2 + 2 * has_biases + projects
    if len(parameters) != each * count * directions or any(x.shape[0] != count * directions for x in first):
        raise RuntimeError(
            f"expected {each} parameters and a state for each of {count * directions} layers and directions, "
            f"got {len(parameters)} parameters and states of shape {[list(x.shape) for x in first]}"
        )
    states = list(zip(*(x.unbind(0) for x in first), strict=True))
    last = []
    for layer in range(count):
        if layer > 0 and train and dropout != 0:
            sequence = torch.dropout(sequence, dropout, True)
        outputs = []
        for i in range(layer * directions, (layer + 1) * directions):
            own = list(parameters[i * each : (i + 1) * each])
            output, *state = _direction(sequence, states[i], own, has_biases, reverse=i % directions == 1)
            outputs.append(output)
            last.append(state)
        sequence = torch.cat(outputs, 2) if bidirectional else outputs[0]
    return sequence.transpose(0, 1) if batch_first else sequence, *map(torch.stack, zip(*last, strict=True))
