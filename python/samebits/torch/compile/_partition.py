"""Splits the joint graph of `torch.compile` into forward and backward, and so decides what is saved between them.

The ReLU of a BatchNorm is not: the kernel for the norm's gradient computes it again from the norm's input.
"""

import operator
from typing import Any

import torch
from torch.fx.node import Node

from samebits.torch import compat
from samebits.torch.dispatch import _custom_ops

aten = torch.ops.aten
# Gradients whose second argument is a value from the forward pass.
_READERS = (aten.threshold_backward.default, _custom_ops.max_pool_backward)
_ALIASES = (aten.detach.default, aten.alias.default)


def _unaliased(node: Node) -> Node:
    while node.target in _ALIASES:
        node = node.args[0]
    return node


def _norm_operands(y: Node) -> tuple[Node, ...] | None:
    """The arguments of `rectified_norm` that give `y`, if it is the ReLU of a BatchNorm of float32 in training."""
    if y.target is not aten.relu.default or y.args[0].target is not operator.getitem:
        return None
    norm, position = y.args[0].args
    if norm.target is not aten._native_batch_norm_legit_functional.default or position != 0 or not norm.args[5]:
        return None
    results = {user.args[1]: user for user in norm.users if user.target is operator.getitem}
    operands: tuple[Any, ...] = (*norm.args[:3], results.get(1), results.get(2))
    is_plain = all(x is not None and x.meta["val"].dtype == torch.float32 for x in operands)
    return operands if is_plain and operands[0].meta["val"].dim() == 4 else None


def split(joint: Any, *args: Any, **kwargs: Any) -> Any:
    graph = joint.graph
    again: dict[Node, Node] = {}
    readers = [node for node in graph.nodes if node.target in _READERS]
    for reader in readers:
        saved = reader.args[1]
        y = _unaliased(saved)
        if y not in again and (operands := _norm_operands(y)) is not None:
            with graph.inserting_before(reader):
                again[y] = graph.call_function(_custom_ops.rectified_norm, operands)
            again[y].meta = reader.meta | {"val": y.meta["val"]}
        if y in again:
            reader.update_arg(1, again[y])
            while saved is not y and not saved.users:
                saved, unused = saved.args[0], saved
                graph.erase_node(unused)
    if again:
        joint.recompile()
    return compat.find(compat.DEFAULT_PARTITION)(joint, *args, **kwargs)
