"""Adds a recurrent layer's steps to the gradients of its hidden weight and bias one at a time, as single ops would.

A layer's own node gives those gradients as one sum, which has the same bits only if nothing has been added to them yet.
For the other case each few steps have a node with an edge to the parameters for each step. The layer sends that node
the factors of its terms, as the gradient of a link that has no elements of its own. So only a few terms exist at once.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from samebits.torch import _gradient_order, compat

_STEPS_PER_NODE = 16


def _spans(length: int) -> list[tuple[int, int]]:
    """In the order of the steps. The first is alone, since in an LSTM it uses the weight before the layer's input."""
    return list(itertools.pairwise([0, *range(1, length, _STEPS_PER_NODE), length]))


class Terms(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, batch: int, weight: Any, *others: Any) -> Any:
        """Takes the weight and the bias once for each step, from the last."""
        context.function, context.widths = Terms, list(weight.shape)
        context.set_materialize_grads(False)
        return compat.uninitialized((), weight.dtype).expand((1 + len(others)) // 2, batch, sum(weight.shape))

    @staticmethod
    def backward(context: Any, factors: Any) -> Any:
        if factors is None:
            return (None,) * len(context.needs_input_grad)
        for_weight, for_bias = context.needs_input_grad[1:3]
        terms = []
        with torch.autocast("cpu", enabled=False):
            for step in factors.unbind(0)[::-1]:
                for_gates, hidden = step.split(context.widths, 1)
                terms += [for_gates.t().mm(hidden) if for_weight else None, for_gates.sum(0) if for_bias else None]
        return None, *terms


compat.skip_frames(Terms.backward, callees=True)


def links_for(shape: Sequence[int], weight: Any, bias: Any) -> list[Any]:
    """More operands for the node of a layer whose gates have this shape. Halves are always summed, in float32."""
    if weight.element_size() == 2 or not (weight.requires_grad or (bias is not None and bias.requires_grad)):
        return [None]
    return [Terms.apply(shape[1], *(weight, bias) * (stop - start)) for start, stop in _spans(shape[0])]


def are_needed(layer: Any) -> bool:
    """Whether the layer's node has links, and some other gradient reaches a parameter before its last term."""
    nodes = [node for node, _ in layer.next_functions if getattr(node, "function", None) is Terms]
    edges = {edge for edge in nodes[0].next_functions if edge[0] is not None} if nodes else ()
    return not all(_gradient_order.come_first({layer, *nodes}, edge) for edge in edges)


def factors(for_gates: Any, earlier_hidden: Any, reverse: bool) -> list[Any]:
    """The links' gradients, from those of the hidden gates and from the state that each step starts from."""
    joined = torch.cat([for_gates, earlier_hidden], 2)
    steps = joined.flip(0) if reverse else joined
    return [steps[start:stop] for start, stop in _spans(len(steps))]
