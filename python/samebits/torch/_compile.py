"""Runs the forward and backward graphs of `torch.compile` as samebits graphs.

Each call records the graph's lowerings lazily, and the runtime fuses them and finds the plan in its cache. An op
without a lowering cuts the graph there: what is pending is computed, and the op runs as it does uncompiled.
"""

import contextlib
import enum
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx.node import Node, map_arg
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from samebits import Tensor, _core, float32
from samebits.torch import _activation, _fast_paths, _guard, _refusals, _tracing
from samebits.torch._call import Signature, apply
from samebits.torch._errors import Unsupported
from samebits.torch._kernels import original_kernel
from samebits.torch._lowerings import TABLE
from samebits.torch._lowerings.table import Kind, Lowering, always
from samebits.torch._memory import HALVES, OUR_DTYPES, THEIR_DTYPES, allocate, borrow, row_major, store

aten = torch.ops.aten
# On these, a lowering of an exact op is known to give what PyTorch's kernel does.
_PLAIN_DTYPES = frozenset((torch.bool, torch.int64, torch.float32, torch.float64))


class _Role(enum.Enum):
    LOWERED = enum.auto()  # recorded, and computed only if PyTorch comes to need it
    PART = enum.auto()  # one of a lowered op's several results
    VIEW = enum.auto()  # taken when it is needed, of samebits' tensor or of PyTorch's
    SIZE = enum.auto()
    EAGER = enum.auto()


@dataclass
class _Step:
    role: _Role
    arguments: list[Any]  # for a lowering, all of them, with nodes for the graph's values
    lowering: Lowering | None = None
    has_halves: bool = False
    order: list[int] | None = None  # of the traced result's dimensions in memory, if it is one tensor
    last_use: int = -1  # the position of the last node that needs it, directly or through views


def _traced(node: Node) -> Any:
    return node.meta.get("val")


def _tensors_of(node: Node) -> list[Any]:
    values = tree_leaves([_traced(other) for other in (node, *node.all_input_nodes)])
    return [value for value in values if isinstance(value, torch.Tensor)]


def _memory_order(traced: Any) -> list[int] | None:
    if not isinstance(traced, torch.Tensor):
        return None
    strides = [stride if isinstance(stride, int) else stride.node.hint for stride in traced.stride()]
    return list(range(len(strides))) if None in strides else sorted(range(len(strides)), key=lambda d: -strides[d])


def _strides(shape: Sequence[int], order: list[int] | None) -> tuple[int, ...]:
    if order is None or len(order) != len(shape):
        return tuple(row_major(shape))
    by_dimension = dict(zip(order, row_major([shape[d] for d in order]), strict=True))
    return tuple(by_dimension[d] for d in range(len(shape)))


def _usable_lowering(node: Node, arguments: list[Any]) -> Lowering | None:
    lowering = TABLE.get(node.target.name())
    if lowering is None or lowering.kind is Kind.RAW or lowering.writes or node.target._schema.is_mutable:
        return None
    tensors = _tensors_of(node)
    if not all(x.dtype in OUR_DTYPES and x.is_cpu and x.layout is torch.strided and not x.is_neg() for x in tensors):
        return None
    if lowering.exact is None or lowering.kind is Kind.MOVING or all(x.dtype in _PLAIN_DTYPES for x in tensors):
        return lowering
    return None if lowering.exact is always or lowering.exact(*map_arg(arguments, _traced)) else lowering


def _plan_step(node: Node, steps: dict[Node, _Step]) -> _Step:
    target = node.target
    if target is operator.getitem and (parent := steps.get(node.args[0])) is not None:
        return _Step({_Role.LOWERED: _Role.PART, _Role.VIEW: _Role.VIEW}.get(parent.role, _Role.EAGER), [])
    if not isinstance(target, torch._ops.OpOverload):
        return _Step(_Role.EAGER, [])
    if target is aten.sym_size.int:
        return _Step(_Role.SIZE, [])
    arguments = Signature(target._schema).bind(node.args, node.kwargs)
    lowering = _usable_lowering(node, arguments)
    is_view = target.is_view or target is aten._unsafe_view.default
    return _Step(
        _Role.VIEW if is_view else _Role.EAGER if lowering is None else _Role.LOWERED,
        [OUR_DTYPES.get(x, x) if isinstance(x, torch.dtype) else x for x in arguments],
        lowering,
        any(OUR_DTYPES.get(x.dtype) in HALVES for x in _tensors_of(node)),
    )


class _Program:
    """One graph, with what each of its calls needs to know about each node."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.nodes: list[Node] = list(module.graph.nodes)
        self.steps: dict[Node, _Step] = {}
        for node in self.nodes:
            self.steps[node] = _plan_step(node, self.steps) if node.op == "call_function" else _Step(_Role.EAGER, [])
            self.steps[node].order = _memory_order(_traced(node))
        for position, node in reversed(list(enumerate(self.nodes))):
            step = self.steps[node]
            for source in node.all_input_nodes:
                needed_until = step.last_use if step.role is _Role.VIEW else position
                self.steps[source].last_use = max(self.steps[source].last_use, needed_until)


class _Run:
    """One call of a program. A value is known as samebits' lazy tensor, as PyTorch's, or as both."""

    def __init__(self, program: _Program) -> None:
        self._program, self._steps = program, program.steps
        self._lazy: dict[Node, Any] = {}
        self._real: dict[Node, Any] = {}
        self._position = 0

    def outputs(self, inputs: list[Any]) -> Any:
        *nodes, output = self._program.nodes
        self._real.update(zip((node for node in nodes if node.op == "placeholder"), inputs, strict=True))
        inputs.clear()
        for self._position, node in enumerate(nodes):
            if node.op == "get_attr":
                self._real[node] = operator.attrgetter(node.target)(self._program.module)
            elif node.op != "placeholder":
                self._advance(node, self._steps[node])
        self._position = len(nodes)
        return map_arg(output.args[0], self._real_value)

    def _advance(self, node: Node, step: _Step) -> None:
        if step.role is _Role.VIEW:
            return
        if step.role is _Role.SIZE:
            source, dim = node.args
            self._real[node] = (self._real[source] if source in self._real else self._lazy_value(source)).shape[dim]
            return
        if step.role is _Role.PART and node.args[0] in self._lazy:
            self._lazy[node] = self._as_traced(node, self._lazy[node.args[0]][node.args[1]])
            return
        if step.role is _Role.LOWERED:
            with contextlib.suppress(Unsupported):  # the eager kernel refuses it, or runs it if it is allowed
                self._lazy[node] = self._lowered(node, step)
                return
        schema = getattr(node.target, "_schema", None)
        if (schema is not None and schema.is_mutable) or isinstance(node.target, torch._ops.HigherOrderOperator):
            self._compute_pending()  # it may change memory that pending values read
        self._real[node] = _conformed(self._called(node), step.order if step.role is not _Role.PART else None)

    def _called(self, node: Node) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self._real_value)
        if _activation.is_active or self._steps[node].role is _Role.VIEW:
            return node.target(*args, **kwargs)
        with _BridgedKernels():
            return node.target(*args, **kwargs)

    def _lowered(self, node: Node, step: _Step) -> Any:
        assert step.lowering is not None
        results = apply(step.lowering, [self._argument(x) for x in step.arguments], step.has_halves)
        return results if step.order is None else self._as_traced(node, results[0])

    def _argument(self, x: Any) -> Any:
        if type(x) is Node:
            return self._lazy_value(x)
        return [self._argument(item) for item in x] if isinstance(x, list | tuple) else x

    @staticmethod
    def _as_traced(node: Node, value: Tensor | None) -> Tensor | None:
        """Tracing may take the statistics of a norm for halves, but they keep float32, as they do uncompiled."""
        traced = _traced(node)
        if value is None or traced is None or (value.dtype == float32 and OUR_DTYPES[traced.dtype] in HALVES):
            return value
        return value.to(OUR_DTYPES[traced.dtype])

    def _lazy_value(self, node: Node) -> Any:
        if node in self._lazy:
            return self._lazy[node]
        step = self._steps[node]
        if step.role is _Role.VIEW and node.target is operator.getitem:
            value = self._lazy_value(node.args[0])[node.args[1]]
        elif step.role is _Role.VIEW and step.lowering is not None:
            value = self._lowered(node, step)
        else:
            value = _borrowed(self._real_value(node))
        self._lazy[node] = value
        return value

    def _real_value(self, node: Node) -> Any:
        if node not in self._real:
            if self._steps[node].role is _Role.VIEW:
                self._real[node] = self._called(node)
            else:
                self._compute_pending()
        return self._real[node]

    def _compute_pending(self) -> None:
        """Compute, in one plan, every recorded value that is still needed."""
        values, tensors, parts = [], [], {}
        for node, value in self._lazy.items():
            step = self._steps[node]
            if step.role is _Role.VIEW or node in self._real or step.last_use < self._position:
                continue
            if type(value) is list:  # not all of its parts have been taken yet
                parts[node] = value
            elif value is None:
                self._real[node] = None
            else:
                shape = tuple(value.shape)
                self._real[node] = allocate(shape, _strides(shape, step.order), THEIR_DTYPES[value.dtype])
                values.append(value)
                tensors.append(self._real[node])
        store(values, tensors)
        self._lazy = parts
        self._real = {node: x for node, x in self._real.items() if self._steps[node].last_use >= self._position}


def _borrowed(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return borrow(value.resolve_neg())
    return [_borrowed(item) for item in value] if isinstance(value, list | tuple) else value


def _conformed(value: Any, order: list[int] | None) -> Any:
    """An eager result with the order in memory that the graph's views of it assume."""
    if order is None or not isinstance(value, torch.Tensor) or value.dim() != len(order) or not value.is_cpu:
        return value
    strides = [value.stride(d) for d in order if value.shape[d] > 1]
    if strides == sorted(strides, reverse=True):
        return value
    return allocate(tuple(value.shape), _strides(value.shape, order), value.dtype).copy_(value)


class _BridgedKernels(TorchDispatchMode):  # type: ignore[misc]
    """Gives a graph's eager ops the bridge's kernels and refusals, in a process where the bridge is not enabled."""

    supports_higher_order_operators = True
    _keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(op, torch._ops.HigherOrderOperator):
            raise _refusals.refusal(op.name(), "unless the bridge is enabled")
        for x in tree_leaves((args, kwargs)):
            place = x.device if isinstance(x, torch.Tensor) else x
            if isinstance(place, torch.device) and place.type != "cpu":
                raise _refusals.refusal(op.name(), f"for tensors on {place.type}")
            if isinstance(x, torch.Tensor) and x.layout is not torch.strided:
                raise _refusals.refusal(op.name(), f"for tensors of layout {x.layout}")
        if op.namespace not in _guard.NAMESPACES:
            return op(*args, **kwargs)
        with self:
            return (_guard.cpu_kernels().get(op.name()) or original_kernel(op.name()))(self._keys, *args, **kwargs)


def _compile_one(module: Any, _example_inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
    program = _Program(module)

    def call(inputs: list[Any]) -> Any:
        return _core._call_lazily(_Run(program).outputs, inputs)

    vars(call)["_boxed_call"] = True  # it takes one list, and may empty it
    return call


def _mention(*values: Any) -> Any:
    """An empty tensor that depends on `values` without needing their elements."""
    tensors = [x for x in tree_leaves(values) if isinstance(x, torch.Tensor) and x.is_cpu]
    return torch.cat([x.new_zeros(0, dtype=torch.float32) for x in tensors])


def _keep_unused_draws(module: Any) -> bool:
    """Tracing drops what is unused, and a dropped draw would renumber the later ones. True if this adds a result."""
    graph = module.graph
    unused = [
        node
        for node in graph.nodes
        if node.op.startswith("call_") and not node.users
        if any(isinstance(x, torch.Tensor) and x.is_cpu for x in tree_leaves(node.meta.get("example_value")))
    ]
    if unused:
        output = graph.output_node()
        with graph.inserting_before(output):
            output.args = ((*output.args[0], graph.call_function(_mention, tuple(unused))),)
        module.recompile()
    return bool(unused)


def compile_with_autograd(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    _fast_paths.write_out(graph)
    has_extra_result = _keep_unused_draws(graph)
    with _tracing.as_the_bridge():
        compiled: Callable[..., Any] = aot_autograd(fw_compiler=_compile_one)(graph, example_inputs)
    return (lambda *inputs: compiled(*inputs)[:-1]) if has_extra_result else compiled
