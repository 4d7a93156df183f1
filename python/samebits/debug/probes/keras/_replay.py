"""Runs an optimised graph again, op by op and on copies of its variables, to see the values inside it.

Fetching them from the real step would change it: the optimizer regroups only what nothing else reads.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import op_def_registry

from samebits.debug.probes._common import Site
from samebits.debug.probes.keras import _tensors
from samebits.debug.probes.keras._dataflow import Dataflow, Literal, Phase, Role, remember
from samebits.debug.probes.keras._executor import Executor
from samebits.debug.probes.keras._graph import CONTROL, GraphNode
from samebits.debug.probes.keras._kernels import Kernel
from samebits.debug.probes.keras._signatures import Effect
from samebits.debug.probes.keras._tensors import Tensor

_HARMLESS = ("CheckNumerics", "CheckNumericsV2", "LookupTableFindV2", "LookupTableSizeV2", "Empty")
_SHARES_ITS_INPUT = ("Identity", "Reshape", "Squeeze", "ExpandDims", "Switch", "Merge")
_HELD_ELSEWHERE = ("Const", "_Arg", "Enter", "ReadVariableOp")


class Unreplayable(Exception):
    """A graph cannot be replayed. The message is the reason, worded to follow "it", as in "uses XLA"."""


class Replay:
    """Replays one graph, and can be run any number of times."""

    def __init__(self, nodes: list[GraphNode], flow: Dataflow) -> None:
        self._nodes, self._flow = nodes, flow
        self._kernels: dict[GraphNode, Kernel] = {}
        self._constants: dict[GraphNode, Tensor] = {}
        self._reused = {node: first for node in nodes if node.op == "AddN" and (first := _first_unshared(node)) > 1}

    @property
    def sums_may_be_reordered(self) -> bool:
        return bool(self._reused)

    def run(self, arguments: list[Tensor], own: set[int], site: Site, reorders_sums: bool) -> list[Tensor]:
        """Records the ops and returns the results. Of the resources, only those whose id is in `own` are changed."""
        results: dict[int, Tensor] = {}

        def run_node(node: GraphNode, inputs: list[Tensor]) -> list[Tensor]:
            if node.op == "_Arg":
                return [arguments[node.definition.attr["index"].i]]
            if node.op == "_Retval":
                results[node.definition.attr["index"].i] = inputs[0]
                return []
            if reorders_sums and (first := self._reused.get(node)):
                inputs[0], inputs[first] = inputs[first], inputs[0]
            return self._compute(node, inputs, own, site)

        Executor(run_node, lambda token: int(_tensors.elements(token)), _index).walk(self._nodes)
        if len(results) < sum(node.op == "_Retval" for node in self._nodes):
            raise Unreplayable("has control flow that the replay could not follow")
        return [results[index] for index in range(len(results))]

    def _compute(self, node: GraphNode, inputs: list[Tensor], own: set[int], site: Site) -> list[Tensor]:
        if node.op in ("NoOp", "ControlTrigger"):
            return []
        if node.op in ("Const", "HostConst"):
            if node not in self._constants:
                self._constants[node] = _constant(node.definition)
            return [self._constants[node]]
        if not _must_run(node, inputs, own):
            return []
        if node.signature.effect is Effect.PASSES_ON:
            return inputs
        if node not in self._kernels:
            self._kernels[node] = Kernel(node.definition)
        outputs = self._kernels[node](inputs)
        phase, site = (node.location.phase, node.location.site) if node.location else (Phase.Forward, site)
        self._flow.record(node.signature, phase, site, inputs, outputs)
        return outputs


def refuse_xla(attributes: Any, op: str = "") -> None:
    """Given those of a function or of a node."""
    if op.startswith(("_Xla", "Xla")) or ("_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b):
        raise Unreplayable("is compiled by XLA; jit_compile=False shows its ops")


def _must_run(node: GraphNode, inputs: list[Tensor], own: set[int]) -> bool:
    """False for an op that only acts on the world, as printing does. Raises for one that cannot be run twice."""
    definition = op_def_registry.get(node.op)
    refuse_xla(node.definition.attr, node.op)
    if definition is None or any(entry.type in ("func", "list(func)") for entry in definition.attr):
        raise Unreplayable(f"runs another function through {node.op if definition else 'a call'}")
    if "PyFunc" in node.op:
        raise Unreplayable("calls back into Python")
    if not definition.is_stateful or node.op in _HARMLESS:
        return True
    handles = [tensor for tensor in inputs if tensor.dtype == tf.resource]
    if handles and all(id(handle) in own for handle in handles):
        return True
    if not definition.output_arg:
        return False
    if node.signature.role == Role.Random:
        raise Unreplayable(f"draws from {node.op}, whose state is hidden; keras.random's draws can be replayed")
    raise Unreplayable(f"uses {node.op}, whose state cannot be copied")


def _first_unshared(node: GraphNode) -> int:
    """AddN starts from the first term whose memory it may overwrite, which is surely one that nothing else reads."""

    def is_unshared(producer: GraphNode, output: int) -> bool:
        while sum(used == output for used, _, _ in producer.consumers) == 1 and producer.op not in _HELD_ELSEWHERE:
            if producer.op not in _SHARES_ITS_INPUT or producer.op == "Merge":
                return True
            producer, output = producer.inputs[0]
        return False

    return next((i for i, edge in enumerate(node.inputs) if edge[1] != CONTROL and is_unshared(*edge)), 0)


def _constant(definition: Any) -> Tensor:
    if definition.attr["dtype"].type in (tf.variant.as_datatype_enum, tf.resource.as_datatype_enum):
        return Kernel(definition)([])[0]
    tensor = _new_tensor(tf.make_ndarray(definition.attr["value"].tensor), definition.attr["dtype"].type)
    remember(tensor, Literal())
    return tensor


def _index(position: int) -> Tensor:
    return _new_tensor(np.array(position, np.int32), tf.int32.as_datatype_enum)


def _new_tensor(array: Any, dtype: int) -> Tensor:
    return tf.__internal__.EagerTensor(array, context.context().device_name, dtype)
