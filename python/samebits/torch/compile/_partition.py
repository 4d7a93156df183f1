"""Splits the joint graph of `torch.compile` into forward and backward, and so decides what is saved between them.

A BatchNorm's result is not, nor its ReLU, if only the gradient of an activation or of a pooling would read it. Those
compute it again from the norm's input, which the norm's own gradient reads next anyway.
"""

import operator
from typing import Any

import torch
from torch.fx.node import Node

from samebits.torch import compat
from samebits.torch.dispatch import _custom_ops

aten = torch.ops.aten
# Gradients whose second argument is a value from the forward pass.
_READERS = (
    aten.threshold_backward.default,
    aten.hardtanh_backward.default,
    aten.hardswish_backward.default,
    aten.silu_backward.default,
    aten.gelu_backward.default,
    aten.mish_backward.default,
    aten.leaky_relu_backward.default,
    _custom_ops.max_pool_backward,
)
_ALIASES = (aten.detach.default, aten.alias.default, aten.clone.default)


def _unaliased(node: Node) -> Node:
    while node.target in _ALIASES:
        node = node.args[0]
    return node


def _norm_operands(y: Node) -> tuple[Node, ...] | None:
    """The arguments of `channel_norm` that give `y`, if it is a BatchNorm in training with statistics of float32."""
    if y.target is not operator.getitem:
        return None
    norm, position = y.args
    if norm.target is not aten._native_batch_norm_legit_functional.default or position != 0 or not norm.args[5]:
        return None
    results = {user.args[1]: user for user in norm.users if user.target is operator.getitem}
    operands: tuple[Any, ...] = (*norm.args[:3], results.get(1), results.get(2))
    is_plain = None not in operands and all(x.meta["val"].dtype == torch.float32 for x in operands[1:3])
    return operands if is_plain and operands[0].meta["val"].dim() == 4 else None


def _computed_again(y: Node, reader: Node) -> Node | None:
    """New nodes before `reader` that give `y`, if it is such a norm or its ReLU."""
    is_rectified = y.target is aten.relu.default
    operands = _norm_operands(y.args[0] if is_rectified else y)
    if operands is None:
        return None
    graph = reader.graph
    with graph.inserting_before(reader):
        nodes = [graph.call_function(_custom_ops.channel_norm, operands)]
        if is_rectified:
            nodes.append(graph.call_function(aten.relu.default, (nodes[0],)))
    for node in nodes:
        node.meta = reader.meta | {"val": y.meta["val"]}
    return nodes[-1]


def _is_output_or_viewed_by_one(node: Node) -> bool:
    is_view = node.target is operator.getitem or (compat.is_overload(node.target) and node.target.is_view)
    return node.op == "output" or (is_view and any(map(_is_output_or_viewed_by_one, node.users)))


def _drop_detaching(graph: Any) -> None:
    """Autograd detaches the results that it saves. The joint graph has no use for that, and would save them twice."""
    for node in [node for node in graph.nodes if node.target is aten.detach.default]:
        source = node.args[0]
        is_computed = compat.is_overload(source.target) and not source.target.is_view
        if is_computed and node.users and not _is_output_or_viewed_by_one(node):
            node.replace_all_uses_with(source)
            graph.erase_node(node)


def split(joint: Any, *args: Any, **kwargs: Any) -> Any:
    graph = joint.graph
    again: dict[Node, Node] = {}
    readers = [node for node in graph.nodes if node.target in _READERS]
    for reader in readers:
        saved = reader.args[1]
        y = _unaliased(saved)
        if y not in again and (copy := _computed_again(y, reader)) is not None:
            again[y] = copy
        if y in again:
            reader.update_arg(1, again[y])
            while saved is not y and not saved.users:
                saved, unused = saved.args[0], saved
                graph.erase_node(unused)
    _drop_detaching(graph)
    joint.recompile()
    return compat.find(compat.DEFAULT_PARTITION)(joint, *args, **kwargs)
