"""Changes to a graph that Dynamo has captured, before PyTorch traces its forward and backward ops."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx.node import Node
from torch.utils.checkpoint import checkpoint

from samebits.torch import compat

_NUMBER_DTYPES = (
    (int | torch.SymInt, torch.int64),
    (float | torch.SymFloat, torch.float64),
    (complex, torch.complex128),
)


def example(value: Any) -> Any:
    """What an argument of a node was when the graph was captured."""
    return value.meta.get("example_value") if isinstance(value, Node) else value


def name_of(node: Node) -> str:
    """Of the function, method or overload that the node calls."""
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def is_checkpoint(node: Node) -> bool:
    return name_of(node) == compat.TRACED_CHECKPOINT


def _checkpoint(function: Any, *operands: Any, **options: Any) -> Any:
    """Dynamo makes operands of the buffers that `function` uses, and `checkpoint` refuses a write to its operands."""
    is_differentiable = [getattr(x, "requires_grad", False) for x in operands]

    def with_the_others(*differentiable: Any) -> Any:
        given = iter(differentiable)
        return function(
            *(next(given) if is_given else x for x, is_given in zip(operands, is_differentiable, strict=True))
        )

    return checkpoint(with_the_others, *itertools.compress(operands, is_differentiable), **options)


def restore_checkpoints(module: Any) -> None:
    """Puts `checkpoint` back into a graph that will run uncompiled.

    Dynamo's stand-in for it does not restore the generator, so dropout would have another mask in the backward pass.
    """
    for part in module.modules():
        nodes = list(filter(is_checkpoint, part.graph.nodes)) if isinstance(part, torch.fx.GraphModule) else []
        for node in nodes:
            node.target = _checkpoint
        if nodes:
            part.recompile()


def wrap_copied_numbers(module: Any) -> None:
    """`copy_` takes a number for a tensor, but the op that it is traced to does not."""
    graph = module.graph
    for node in graph.nodes:
        if node.op.startswith("call_") and name_of(node) == "copy_" and len(node.args) > 1:
            for kinds, dtype in _NUMBER_DTYPES:
                if isinstance(example(node.args[1]), kinds):
                    with graph.inserting_before(node):
                        node.update_arg(1, graph.call_function(torch.scalar_tensor, node.args[1:2], {"dtype": dtype}))
                    module.recompile()


def _is_differentiable(node: Node) -> bool:
    """A node without an example, such as that of a subgraph, may be."""
    value = example(node)
    return value is None or any(getattr(x, "requires_grad", False) for x in compat.tree_leaves(value))


def _inputs_by_visit(graph: Any) -> list[Node]:
    """The inputs as a depth-first walk from the results meets them, and then the others by name."""
    visited: dict[Node, None] = {}
    pending = [graph.output_node()]
    while pending:
        node = pending.pop()
        if node not in visited:
            visited[node] = None
            pending += reversed(list(filter(_is_differentiable, node.all_input_nodes)))
    others = sorted(set(graph.find_nodes(op="placeholder")) - set(visited), key=lambda node: node.name)
    return [node for node in (*visited, *others) if node.op == "placeholder"]


def _arrange_inputs(module: Any, inputs: list[Node]) -> None:
    for node in reversed(inputs):
        first = next(iter(module.graph.nodes))
        if node is not first:
            first.prepend(node)
    module.recompile()


@contextlib.contextmanager
def inputs_in_gradient_order(module: Any) -> Iterator[list[int]]:
    """Reorders the graph's inputs for a while, and gives each one's former position.

    Dynamo lists them as the lines use them. They become the operands of one autograd node, so their order decides how
    the gradients that flow on from them add up.
    """
    before = [node for node in module.graph.nodes if node.op == "placeholder"]
    positions = {node: position for position, node in enumerate(before)}
    walked = _inputs_by_visit(module.graph)
    moving = iter(filter(_is_differentiable, walked))  # sizes stay ahead of the tensors that have them
    after = [next(moving) if _is_differentiable(node) else node for node in before]
    _arrange_inputs(module, after)
    try:
        yield [positions[node] for node in after]
    finally:
        _arrange_inputs(module, before)


@contextlib.contextmanager
def last_results_first(module: Any) -> Iterator[list[int]]:
    """Reorders the graph's results for a while, and gives each one's new position.

    They are the roots of the traced backward graph, whose order decides how its gradients add up. A model's loss comes
    before the caches and states that it is computed from, as it does when it is the only root.
    """
    output = module.graph.output_node()
    (before,) = output.args
    dependents: dict[Any, int] = collections.defaultdict(int)  # a bit for each result that is computed from the node
    for position, result in enumerate(before):
        dependents[result] |= 1 << position
    for node in reversed(module.graph.nodes):
        for source in node.all_input_nodes:
            dependents[source] |= dependents[node]
    order = sorted(range(len(before)), key=lambda position: dependents[before[position]].bit_count())
    output.args = (tuple(before[position] for position in order),)
    module.recompile()
    try:
        yield sorted(range(len(order)), key=order.__getitem__)
    finally:
        output.args = (before,)
        module.recompile()
