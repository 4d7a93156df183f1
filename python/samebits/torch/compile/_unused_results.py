"""Leaves out of a compiled backward graph the results that got no gradient.

PyTorch passes zeros for them. Times an infinite derivative those give NaN, and a parameter that only such a result uses
gets a gradient of zeros in place of None, so that an optimizer decays it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.node import Node

from samebits.torch import compat

Boxed = Callable[[list[Any]], Any]
_KEY = "samebits_unused"  # in the autograd node's metadata


def watch(results: Sequence[Any], trace: compat.Trace) -> None:
    """Makes the autograd node of a call note, in each pass, which of its tangents stand for no gradient."""
    if sum(trace.has_tangent) < 2 or (node := trace.node_of(results)) is None:
        return
    notes = node.metadata  # the hook must not keep the node alive

    def note(gradients: Sequence[Any]) -> None:
        notes[_KEY] = tuple(g is None for g, counts in zip(gradients, trace.has_tangent, strict=True) if counts)

    node.register_prehook(compat.skip_frames(note, callees=True))


def _tangents(graph: Any) -> list[Node]:
    return [node for node in graph.nodes if node.op == "placeholder" and node.name.startswith("tangents")]


def _has_tensors(node: Node) -> bool:
    return any(isinstance(x, torch.Tensor) for x in compat.tree_leaves(node.meta.get("val")))


def _pruned(module: Any, is_unused: Sequence[bool]) -> Any:
    """Gradients are linear in the tangents, so what is computed from unused ones alone is no gradient either."""
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    tangents = _tangents(graph)
    absent = {node for node, unused in zip(tangents, is_unused, strict=True) if unused}
    present = set(tangents) - absent
    for node in [node for node in graph.nodes if node.op == "call_function" and _has_tensors(node)]:
        missing = [x for x in node.all_input_nodes if x in absent]
        if present.isdisjoint(node.all_input_nodes):
            absent.update([node] if missing else [])
        elif missing and node.target is torch.ops.aten.add.Tensor and not node.kwargs and _is_sum_of_alike(node):
            node.replace_all_uses_with(next(x for x in node.all_input_nodes if x in present))
        else:
            present.add(node)
            for x in missing:
                with graph.inserting_before(node):
                    zeros = graph.call_function(torch.ops.aten.zeros_like.default, (x,))
                zeros.meta = dict(x.meta)
                node.replace_input_with(x, zeros)
    output = graph.output_node()
    output.args = ([None if x in absent else x for x in output.args[0]],)
    graph.eliminate_dead_code()
    return torch.fx.GraphModule(module, graph)


def _is_sum_of_alike(node: Node) -> bool:
    """Whether either operand could stand for the sum. Comparing sizes that vary by their text adds no guard."""
    values = [x.meta["val"] for x in (node, *node.all_input_nodes)]
    return len({(x.dtype, str(x.shape), str(x.stride())) for x in values}) == 1


def compile_backward(compile_module: Callable[[Any], Boxed], module: Any) -> Boxed:
    """Compiles the backward graph once for each set of unused results that it meets."""
    count = len(_tangents(module.graph))

    @functools.cache
    def variant(is_unused: tuple[bool, ...]) -> Boxed:
        can_prune = any(is_unused) and len(is_unused) == count  # a tensor subclass has several tangents
        return compile_module(_pruned(module, is_unused) if can_prune else module)

    def call(inputs: list[Any]) -> Any:
        node = compat.current_node()
        return variant(() if node is None else node.metadata.get(_KEY, ()))(inputs)

    return compat.boxed(call)
