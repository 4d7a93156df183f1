"""Runs one node of a graph on eager tensors, with the very kernel that the graph uses."""

import itertools
from collections.abc import Sequence
from typing import Any

from tensorflow.core.framework import function_pb2
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context
from tensorflow.python.framework import op_def_registry

from samebits.debug.probes.keras._signatures import arguments
from samebits.debug.probes.keras._tensors import Tensor, execute

_ABOUT_THE_GRAPH = ("_class", "_output_shapes", "_has_manual_control_dependencies", "_read_only_resource_inputs")

_numbers = itertools.count()
_functions: dict[bytes, str] = {}


class Kernel:
    """A function of that one node, since plain eager execution cannot choose a kernel by its label."""

    def __init__(self, node: Any) -> None:
        function = _function_of(node)
        # Such a kernel keeps its first weights, so it can serve no other node.
        keeps_weights = any(
            name.startswith("is_") and name.endswith("_const") and node.attr[name].b for name in node.attr
        )
        key = function.SerializeToString(deterministic=True)
        if keeps_weights or key not in _functions:
            function.signature.name = f"__samebits_replay_{next(_numbers)}"
            context.context().add_function_def(function)
            if not keeps_weights:
                _functions[key] = function.signature.name
        self._name = function.signature.name or _functions[key]
        self._outputs = len(function.signature.output_arg)
        self._config = _without_optimizer(context.context().function_call_options.config_proto_serialized)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return execute(self._name, inputs, self._outputs, executor_type="", config_proto=self._config)


def _without_optimizer(serialized: bytes) -> bytes:
    config = config_pb2.ConfigProto.FromString(serialized)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return bytes(config.SerializeToString(deterministic=True))


def _function_of(node: Any) -> Any:
    definition = op_def_registry.get(node.op)
    function = function_pb2.FunctionDef()
    signature = function.signature
    body = function.node_def.add(name="op", op=node.op, device=node.device)
    for name, value in node.attr.items():
        if name not in _ABOUT_THE_GRAPH:
            body.attr[name].CopyFrom(value)
    for _, types in arguments(node, definition.input_arg):
        for dtype in types:
            body.input.append(signature.input_arg.add(name=f"x{len(body.input)}", type=dtype).name)
    for argument, types in arguments(node, definition.output_arg):
        for index, dtype in enumerate(types):
            result = signature.output_arg.add(name=f"y{len(function.ret)}", type=dtype)
            function.ret[result.name] = f"op:{argument.name}:{index}"
    if definition.is_stateful:
        signature.is_stateful = True
        signature.control_output.append("op")
        function.control_ret["op"] = "op"
    return function
