"""TensorFlow's ops in the trace's terms: a neutral kind, a role, and attributes free of names."""

import enum
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from samebits import _core

Role = _core.TraceRole


class Effect(enum.Enum):
    COMPUTES = enum.auto()  # and writes whichever variables it is given
    PASSES_ON = enum.auto()
    READS_VARIABLE = enum.auto()
    SETS_VARIABLE = enum.auto()
    CONSULTS_VARIABLES = enum.auto()


@dataclass(frozen=True)
class Signature:
    kind: str
    role: Role
    attributes: str = ""
    name: str = ""
    replay: str = ""
    effect: Effect = Effect.COMPUTES
    scratch_outputs: frozenset[int] = frozenset()  # a kernel's private memory, partly uninitialised


# Any other op's kind is its name in snake case, without a version.
_KINDS = {
    "AddN": "add",
    "AssignAddVariableOp": "add",
    "AssignSubVariableOp": "sub",
    "BatchMatMul": "bmm",
    "BroadcastTo": "expand",
    "Cast": "to",
    "Concat": "cat",
    "Conv2D": "conv2d",
    "ExpandDims": "unsqueeze",
    "FusedMatMul": "addmm",
    "MatMul": "mm",
    "Max": "amax",
    "Min": "amin",
    "Pack": "stack",
    "RealDiv": "div",
    "Reshape": "view",
    "ResourceGather": "gather",
    "Select": "where",
    "StridedSlice": "slice",
    "Transpose": "permute",
    "Unpack": "unbind",
}
_MOVES = re.compile(
    "BroadcastTo|Concat|ExpandDims|(Resource)?Gather(Nd)?|Pack|Reshape|Reverse|(Strided)?Slice|SplitV?|Squeeze|Tile"
    "|Transpose|Unpack|TensorList(Concat|Gather|GetItem|PopBack|Stack)"
)
_EFFECTS = {
    **dict.fromkeys(["Identity", "IdentityN", "Snapshot", "StopGradient", "EnsureShape"], Effect.PASSES_ON),
    **dict.fromkeys(["ResourceGather", "ResourceGatherNd", "VariableShape"], Effect.CONSULTS_VARIABLES),
    "VarIsInitializedOp": Effect.CONSULTS_VARIABLES,
    "ReadVariableOp": Effect.READS_VARIABLE,
    "AssignVariableOp": Effect.SETS_VARIABLE,
}
_FUSED_ATTRIBUTES = {b"FusedBatchNorm": "epsilon", b"LeakyRelu": "leakyrelu_alpha"}
_UNPACKS_BATCHES = ("DeserializeSparse", "RaggedTensorFromVariant")
_SCRATCH_OUTPUTS = ("workspace", "reserve_space_3")
# These name something, or only hint at how to compute.
_LEFT_OUT = re.compile(
    "container|shared_name|debug_name|message|metadata|token|grad_[abxy]|is_(filter|weight|bias)_const"
    "|use_cudnn_on_gpu|use_locking|validate_(indices|shape)|workspace_enabled"
)


def signature_of(node: Any) -> Signature:
    """For a NodeDef."""
    definition = op_def_registry.get(node.op)
    op = _plain_name(node.op)
    base = re.sub(r"V\d$", "", op)
    settings = dict(_settings(node, definition))
    if base == "BiasAdd" and not settings:
        kind = "add"
    else:
        kind = _KINDS.get(base) or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=D)(?=[A-Z])", "_", base).lower()
    outputs = [argument.name for argument, types in arguments(node, definition.output_arg) for _ in types]
    return Signature(
        kind,
        _role(base),
        ", ".join(f"{name}={value}" for name, value in sorted(settings.items())),
        node.op,
        "keras:" + json.dumps(_recipe(node, op, settings), separators=(",", ":")),
        _EFFECTS.get(op, Effect.COMPUTES),
        frozenset(i for i, name in enumerate(outputs) if name in _SCRATCH_OUTPUTS or op == "Empty"),
    )


def arguments(node: Any, declared: Any) -> Iterator[tuple[Any, list[int]]]:
    """Each of an op's declared inputs or outputs, with the types of the tensors that it stands for in this node."""

    def attribute(name: str) -> Any:
        if name in node.attr:
            return node.attr[name]
        return next(entry.default_value for entry in op_def_registry.get(node.op).attr if entry.name == name)

    for argument in declared:
        if argument.type_list_attr:
            yield argument, list(attribute(argument.type_list_attr).list.type)
        else:
            dtype = attribute(argument.type_attr).type if argument.type_attr else argument.type
            yield argument, [dtype] * (attribute(argument.number_attr).i if argument.number_attr else 1)


def _plain_name(op: str) -> str:
    """oneDNN's version of an op is the same op."""
    return re.sub("^_(Mkl(Native)?)?", "", op)


def _role(op: str) -> Role:
    if op in _UNPACKS_BATCHES:
        return Role.Data
    if re.search("Random|TruncatedNormal|Multinomial|^Stateful(Uniform|StandardNormal)", op):
        return Role.Random
    return Role.Move if _MOVES.fullmatch(op) else Role.Compute


def _settings(node: Any, definition: Any) -> Iterator[tuple[str, Any]]:
    """The attributes that are neither at their defaults nor implied by the operands."""
    implied = {name for a in definition.input_arg for name in (a.type_attr, a.type_list_attr, a.number_attr)}
    if node.op.startswith("Assign") or node.op == "ResourceGather":
        implied.add("dtype")
    if "fused_ops" in node.attr:  # such an op has the attributes of everything that it could have fused
        implied |= {name for op, name in _FUSED_ATTRIBUTES.items() if op not in node.attr["fused_ops"].list.s}
    for entry in definition.attr:
        if entry.name in node.attr and entry.name not in implied and not _LEFT_OUT.fullmatch(entry.name):
            value = _plain_value(node.attr[entry.name], entry.type)
            if not entry.HasField("default_value") or value != _plain_value(entry.default_value, entry.type):
                yield entry.name, value


def _plain_value(attribute: Any, declared_type: str) -> Any:
    is_list = declared_type.startswith("list(")
    element_type = declared_type.removeprefix("list(").removesuffix(")")
    if element_type not in _READERS:
        return None  # a function or a tensor
    field, convert = _READERS[element_type]
    if is_list:
        return [convert(item) for item in getattr(attribute.list, field)]
    return convert(getattr(attribute, field))


_READERS: dict[str, tuple[str, Any]] = {
    "bool": ("b", bool),
    "int": ("i", int),
    "float": ("f", lambda number: float(str(np.float32(number)))),
    "string": ("s", lambda text: text.decode(errors="replace")),
    "type": ("type", lambda dtype: tf.as_dtype(dtype).name if dtype else None),
    "shape": ("shape", lambda shape: None if shape.unknown_rank else [dim.size for dim in shape.dim]),
}


def _recipe(node: Any, op: str, settings: dict[str, Any]) -> list[list[Any]]:
    """Calls of tf.raw_ops as [op, inputs, attributes], where an input is an operand's index, a list of such, or None
    for the previous call's result. Empty if there are none that do the same."""
    fused = settings.get("fused_ops", [])
    op = op.removeprefix("Fused") if fused else op
    if not hasattr(tf.raw_ops, op) or (definition := op_def_registry.get(op)).is_stateful:
        return []
    if any(_is_unreadable(node, argument) for argument in definition.input_arg):
        return []
    inputs: dict[str, Any] = {}
    count = 0
    for argument, types in arguments(node, definition.input_arg):
        is_list = argument.number_attr or argument.type_list_attr
        inputs[argument.name] = list(range(count, count + len(types))) if is_list else count
        count += len(types)
    calls = [[op, inputs, {entry.name: settings[entry.name] for entry in definition.attr if entry.name in settings}]]
    for step in fused:
        if step == "BiasAdd":
            calls.append([step, {"value": None, "bias": count}, {}])
        elif step in ("Relu", "Relu6", "Elu", "Tanh", "Sigmoid"):
            calls.append([step, {op_def_registry.get(step).input_arg[0].name: None}, {}])
        else:
            return []
    return calls


def _is_unreadable(node: Any, argument: Any) -> bool:
    """Whether the trace's operands are something other than this input's elements."""
    if argument.type_attr and argument.type_attr not in node.attr:
        return False
    [(_, types)] = arguments(node, [argument])
    return any(tf.as_dtype(dtype) in (tf.string, tf.variant, tf.resource) for dtype in types)
