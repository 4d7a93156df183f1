"""The graph that TensorFlow really runs for a function, after its optimizer, with each node's place in the program."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tensorflow.python.eager import context
from tensorflow.python.ops import summary_ops_v2

from samebits.debug.probes.keras._locations import Location, marks_of
from samebits.debug.probes.keras._signatures import Signature, signature_of

CONTROL = -1  # stands for an output or input on an edge that only orders two nodes

_INLINED_INTO = re.compile(r".*(PartitionedCall(_\d+)?|/(body|cond|then|else|branch\d+)/_\d+)/")
_REWRITTEN_BY = re.compile(r"ArithmeticOptimizer/[A-Za-z0-9]+_((Leaf|Internal)_\d+_)?|ConstantFolding/")


@dataclass(eq=False)
class GraphNode:
    definition: Any  # NodeDef
    index: int
    inputs: list[tuple["GraphNode", int]] = field(default_factory=list)  # producer and output; control edges last
    consumers: list[tuple[int, "GraphNode", int]] = field(default_factory=list)  # output, consumer and its input
    location: Location | None = None

    @functools.cached_property
    def op(self) -> str:
        return str(self.definition.op)

    @functools.cached_property
    def data_inputs(self) -> int:
        return sum(output != CONTROL for _, output in self.inputs)

    @functools.cached_property
    def signature(self) -> Signature:
        return signature_of(self.definition)


class Capture:
    """TensorFlow tells a function's final graph only while it first runs it, so every first call is captured."""

    def __init__(self) -> None:
        self._metadata: Any = None

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        if summary_ops_v2._current_trace_context is not None:  # the program collects the graphs for TensorBoard
            yield
            return
        context.enable_run_metadata()
        try:
            yield
        finally:
            self._metadata = context.export_run_metadata()
            context.disable_run_metadata()

    def graph(self, argument_types: list[int], results: int) -> Any:
        """The GraphDef, or None. Each eager op that ran meanwhile has left a graph too."""
        functions = self._metadata.function_graphs if self._metadata else []
        # Only the graph for one device has oneDNN's rewrites. With several devices, none of those is whole.
        partitions = [graph for function in functions for graph in function.partition_graphs]
        wholes = [function.post_optimization_graph for function in functions]
        for candidates in (partitions, wholes):
            if fitting := [graph for graph in candidates if _fits(graph, argument_types, results)]:
                chosen = type(fitting[0])()
                chosen.node.extend(max(fitting, key=lambda graph: len(graph.node)).node)
                return chosen
        return None


def _fits(graph: Any, argument_types: list[int], results: int) -> bool:
    found = sorted((node.attr["index"].i, node.attr["T"].type) for node in graph.node if node.op == "_Arg")
    ops = [node.op for node in graph.node]
    return found == list(enumerate(argument_types)) and ops.count("_Retval") == results and "_Recv" not in ops


def traced_marks(function: Any) -> dict[str, dict[str, Location]]:
    """The marks of a function and of those it calls, by their names."""
    marks: dict[str, dict[str, Location]] = {}
    pending = [function]
    while pending:
        function = pending.pop()
        if (name := function.name.decode()) not in marks:
            graph = function._cached_graph
            marks[name] = {} if graph is None else marks_of(graph)
            pending += [*function.children, *(() if graph is None else graph._functions.values())]
    return marks


def nodes_of(graph: Any, marks: dict[str, dict[str, Location]]) -> list[GraphNode]:
    nodes = {definition.name: GraphNode(definition, index) for index, definition in enumerate(graph.node)}
    for node in nodes.values():
        for position, edge in enumerate(node.definition.input):
            name, _, number = edge.removeprefix("^").partition(":")
            output = CONTROL if edge.startswith("^") else int(number or 0)
            node.inputs.append((nodes[name], output))
            nodes[name].consumers.append((output, node, CONTROL if output == CONTROL else position))
    # If only the node's name is known and several functions have it, take the largest function's.
    by_name = {name: location for table in sorted(marks.values(), key=len) for name, location in table.items()}
    for node in nodes.values():
        node.location = _traced_location(node.definition, marks, by_name)
    _infer_locations(list(nodes.values()))
    return list(nodes.values())


def _traced_location(
    definition: Any, marks: dict[str, dict[str, Location]], by_name: dict[str, Location]
) -> Location | None:
    origin = definition.experimental_debug_info
    name = _REWRITTEN_BY.sub("", _INLINED_INTO.sub("", definition.name))
    tables = [marks[function] for function in origin.original_func_names if function in marks]
    names = [name, *origin.original_node_names, name.rpartition("/")[0]]
    return next((table[each] for each in names for table in (*tables, by_name) if each in table), None)


def _infer_locations(nodes: list[GraphNode]) -> None:
    """Gives each node that the graph optimizer added the location of its nearest consumer, or else producer."""
    for is_upstream in (True, False):
        placed = [node for node in nodes if node.location is not None]
        for node in placed:
            edges = node.inputs if is_upstream else [(consumer, output) for output, consumer, _ in node.consumers]
            for neighbour, output in edges:
                if output != CONTROL and neighbour.location is None:
                    neighbour.location = node.location
                    placed.append(neighbour)
