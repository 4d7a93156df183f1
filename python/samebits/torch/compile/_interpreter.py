"""Runs the forward and backward graphs of `torch.compile` as samebits graphs.

Each call records the graph's lowerings lazily, and the runtime fuses them and finds the plan in its cache. An op
without a lowering cuts the graph there: what is pending is computed, and the op runs as it does uncompiled. A graph
that is not cut, and draws nothing, is recorded only once for each layout of its inputs.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.node import Node, map_arg

import samebits as sb
from samebits import Tensor, _core
from samebits.torch import _activation, _refusals, compat
from samebits.torch.compile import _threads
from samebits.torch.compile._program import Order, Program, Role, Step, Stretch
from samebits.torch.dispatch import _guard
from samebits.torch.dispatch._kernels import original_kernel


@functools.lru_cache(maxsize=4096)
def _strides(shape: tuple[int, ...], order: Order) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for d in reversed(order if order is not None and len(order) == len(shape) else range(len(shape))):
        strides[d], step = step, step * max(shape[d], 1)
    return tuple(strides)


class _Run:
    """One call of a program. A value is known as samebits' lazy tensor, as PyTorch's, or as both."""

    def __init__(self, program: Program) -> None:
        self._program, self._steps = program, program.steps
        self._lazy: dict[Node, Any] = {}
        self._real: dict[Node, Any] = {}
        self._position = 0
        self._has_computed = False
        self._recorded: list[Node] = []  # what the program's call cache is computing

    def outputs(self, inputs: list[Any]) -> Any:
        self._real.update(zip(self._program.placeholders, inputs, strict=True))
        served = None if self._program.calls is None else self._program.calls.run(inputs, self._record_for_cache)
        inputs.clear()
        if served is None:
            self._record()
        else:
            note, tensors = served
            nodes, numbers = note or (self._recorded, {})
            self._real.update(numbers)
            self._real.update(zip(nodes, tensors, strict=True))
        return map_arg(self._program.nodes[-1].args[0], self._real_value)

    def _record(self) -> None:
        for item in self._program.work:
            if isinstance(item, Stretch):
                self._cross(item)
            else:
                self._advance(item)
        self._position = len(self._program.nodes) - 1

    def _record_for_cache(self, borrowed: list[Any]) -> tuple[list[Any], list[tuple[int, ...]], Any]:
        """The note has the nodes that the plan computes, and the other values that the outputs may need."""
        self._lazy.update(zip(self._program.placeholders, borrowed, strict=True))
        self._record()
        self._recorded, values, strides = self._take_pending()
        numbers = {node: x for node, x in self._real.items() if node.op != "placeholder"}
        is_whole = not self._has_computed and all(x is None or isinstance(x, int | float) for x in numbers.values())
        return values, strides, (self._recorded, numbers) if is_whole else None

    def _cross(self, stretch: Stretch) -> None:
        def record() -> list[Any]:
            for position in stretch.positions:
                self._advance(position)
            return [self._lazy.get(node, NotImplemented) for node in stretch.results]

        self._position = stretch.positions.start
        inputs = [self._lazy_value(node) for node in stretch.sources]
        results = stretch.replayer.replay([*inputs, id(torch.get_default_dtype())], record)
        if results is not None:
            self._lazy.update(zip(stretch.results, results, strict=True))

    def _advance(self, position: int) -> None:
        self._position, node = position, self._program.nodes[position]
        step = self._steps[node]
        if node.op == "get_attr":
            self._real[node] = operator.attrgetter(node.target)(self._program.module)
            return
        if step.role is Role.VIEW:
            return
        if step.role is Role.SIZE:
            source, dim = node.args
            self._real[node] = (self._real[source] if source in self._real else self._lazy_value(source)).shape[dim]
            return
        if step.role is Role.PART and node.args[0] in self._lazy:
            self._lazy[node] = self._as_traced(step, self._lazy[node.args[0]][node.args[1]])
            return
        if step.role is Role.LOWERED:
            try:
                self._lazy[node] = self._lowered(step)
                return
            except _core._NotCovered:
                pass  # the eager kernel refuses it, or runs it if it is allowed
        if compat.is_mutable(node.target) or compat.is_higher_order(node.target):
            self._compute_pending()  # it may change memory that pending values read
        self._real[node] = _conformed(self._called(node), step.order if step.role is not Role.PART else None)

    def _called(self, node: Node) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self._real_value)
        if _activation.is_active or self._steps[node].role is Role.VIEW:
            return node.target(*args, **kwargs)
        with _BridgedKernels():
            return node.target(*args, **kwargs)

    def _lowered(self, step: Step) -> Any:
        assert step.lowering is not None
        results = step.lowering.apply([self._argument(x) for x in step.arguments])
        return results if step.order is None else self._as_traced(step, results[0])

    def _argument(self, x: Any) -> Any:
        if type(x) is Node:
            return self._lazy_value(x)
        return [self._argument(item) for item in x] if isinstance(x, list | tuple) else x

    @staticmethod
    def _as_traced(step: Step, value: Tensor | None) -> Tensor | None:
        """Tracing may take the statistics of a norm for halves, but they keep float32, as they do uncompiled."""
        is_half = step.dtype in (sb.float16, sb.bfloat16)
        if value is None or step.dtype in (None, value.dtype) or (value.dtype == sb.float32 and is_half):
            return value
        return value.to(step.dtype)

    def _lazy_value(self, node: Node) -> Any:
        if node in self._lazy:
            return self._lazy[node]
        step = self._steps[node]
        if step.role is Role.VIEW and node.target is operator.getitem:
            value = self._lazy_value(node.args[0])[node.args[1]]
        elif step.role is Role.VIEW and step.lowering is not None:
            value = self._lowered(step)
        else:
            value = _borrowed(self._real_value(node))
        self._lazy[node] = value
        return value

    def _real_value(self, node: Node) -> Any:
        if node not in self._real:
            step = self._steps[node]
            if step.method is not None:
                self._real[node] = step.method(self._real_value(node.args[0]))
            elif step.role is Role.VIEW:
                self._real[node] = self._called(node)
            else:
                self._compute_pending()
        return self._real[node]

    def _take_pending(self) -> tuple[list[Node], list[Any], list[tuple[int, ...]]]:
        """Every recorded value that is still needed, with the strides that it is to have."""
        pending, parts = {}, {}
        for node, value in self._lazy.items():
            step = self._steps[node]
            if step.role is Role.VIEW or node in self._real or step.last_use < self._position:
                continue
            if type(value) is list:  # not all of its parts have been taken yet
                parts[node] = value
            elif value is None:
                self._real[node] = None
            else:
                pending[node] = value
        strides = [_strides(tuple(value.shape), self._steps[node].order) for node, value in pending.items()]
        self._lazy = parts
        return list(pending), list(pending.values()), strides

    def _compute_pending(self) -> None:
        """In one plan."""
        nodes, values, strides = self._take_pending()
        self._real.update(zip(nodes, _core._compute_into_new(values, strides), strict=True))
        self._has_computed = True
        self._real = {node: x for node, x in self._real.items() if self._steps[node].last_use >= self._position}


def _borrowed(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _core._borrow(value.resolve_neg())
    return [_borrowed(item) for item in value] if isinstance(value, list | tuple) else value


def _conformed(value: Any, order: Order) -> Any:
    """An eager result with the order in memory that the graph's views of it assume."""
    if order is None or not isinstance(value, torch.Tensor) or value.dim() != len(order) or not value.is_cpu:
        return value
    strides = [value.stride(d) for d in order if value.shape[d] > 1]
    if strides == sorted(strides, reverse=True):
        return value
    return value.new_empty_strided(value.shape, _strides(tuple(value.shape), order)).copy_(value)


class _BridgedKernels(compat.DispatchMode):  # type: ignore[misc]
    """Gives a graph's eager ops the bridge's kernels and refusals, in a process where the bridge is not enabled."""

    supports_higher_order_operators = True

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if compat.is_higher_order(op):
            raise _refusals.refusal(op.name(), "unless the bridge is enabled")
        for x in compat.tree_leaves((args, kwargs)):
            place = x.device if isinstance(x, torch.Tensor) else x
            if isinstance(place, torch.device) and place.type != "cpu":
                raise _refusals.refusal(op.name(), f"for tensors on {place.type}")
            if isinstance(x, torch.Tensor) and x.layout is not torch.strided:
                raise _refusals.refusal(op.name(), f"for tensors of layout {x.layout}")
        if op.namespace not in _guard.NAMESPACES:
            return op(*args, **kwargs)
        with self:
            return (_guard.cpu_kernels().get(op.name()) or original_kernel(op.name()))(*args, **kwargs)


def compile_module(module: Any) -> Callable[[list[Any]], Any]:
    program = Program(module)

    def call(inputs: list[Any]) -> Any:
        return _threads.call_lazily(_Run(program).outputs, inputs)

    return compat.boxed(call)
