"""Works out, once for a graph of `torch.compile`, what each of its calls needs to know about each node."""

import enum
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.node import Node

import samebits as sb
from samebits import _core
from samebits.torch import compat
from samebits.torch.dispatch._schemas import OVERLOADS, Schema

aten = torch.ops.aten
_NAMES = ("bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64")
_OUR_DTYPES: dict[Any, sb.dtype] = {getattr(torch, name): getattr(sb, name) for name in _NAMES}
# On these, a lowering of an exact op is known to give what PyTorch's kernel does.
_PLAIN_DTYPES = frozenset((torch.bool, torch.int64, torch.float32, torch.float64))
# PyTorch parses a method's arguments several times faster than an overload's.
_VIEW_METHODS = {
    aten.t.default: "t",
    aten.view.default: "view",
    aten.transpose.int: "transpose",
    aten.permute.default: "permute",
    aten.expand.default: "expand",
    aten.unsqueeze.default: "unsqueeze",
    aten.detach.default: "detach",
}
_PERMUTATIONS = (aten.t.default, aten.transpose.int, aten.permute.default)
Order = tuple[int, ...] | None


class Role(enum.Enum):
    LOWERED = enum.auto()  # recorded, and computed only if PyTorch comes to need it
    PART = enum.auto()  # one of a lowered op's several results
    VIEW = enum.auto()  # taken when it is needed, of samebits' tensor or of PyTorch's
    SIZE = enum.auto()
    EAGER = enum.auto()


@dataclass
class Step:
    role: Role
    arguments: list[Any]  # for a lowering, all of them, with nodes for the graph's values
    lowering: _core._Overload | None = None
    method: Callable[[Any], Any] | None = None  # takes a view of PyTorch's tensor, if the other arguments are constants
    order: Order = None  # of the traced result's dimensions in memory, if it is one tensor
    dtype: sb.dtype | None = None  # of that tensor
    last_use: int = -1  # the position of the last node that needs it, directly or through views


def _traced(node: Node) -> Any:
    return node.meta.get("val")


def _tensors_of(node: Node) -> list[Any]:
    values = compat.tree_leaves([_traced(other) for other in (node, *node.all_input_nodes)])
    return [value for value in values if isinstance(value, torch.Tensor)]


def _memory_order(traced: Any) -> Order:
    if not isinstance(traced, torch.Tensor):
        return None
    strides = [stride if isinstance(stride, int) else stride.node.hint for stride in traced.stride()]
    dims = range(len(strides))
    return tuple(dims if None in strides else sorted(dims, key=lambda d: -strides[d]))


def _can_borrow(x: Any) -> bool:
    return bool(x.dtype in _OUR_DTYPES and x.is_cpu and x.layout is torch.strided and not x.is_neg())


def _usable_lowering(node: Node) -> _core._Overload | None:
    lowering = OVERLOADS.get(node.target.name())
    if lowering is None or lowering.is_eager_only or compat.is_mutable(node.target):
        return None
    tensors = _tensors_of(node)
    if not all(map(_can_borrow, tensors)):
        return None
    if lowering.exactness == "never" or lowering.sees_halves or all(x.dtype in _PLAIN_DTYPES for x in tensors):
        return lowering
    is_left_to_pytorch = lowering.exactness == "always" or not any(x.is_floating_point() for x in tensors)
    return None if is_left_to_pytorch else lowering


def _plan_step(node: Node, steps: dict[Node, Step]) -> Step:
    target = node.target
    if target is operator.getitem and (parent := steps.get(node.args[0])) is not None:
        return Step({Role.LOWERED: Role.PART, Role.VIEW: Role.VIEW}.get(parent.role, Role.EAGER), [])
    if not compat.is_overload(target):
        return Step(Role.EAGER, [])
    if target is aten.sym_size.int:
        return Step(Role.SIZE, [])
    lowering = _usable_lowering(node)
    is_view = target.is_view or target is aten._unsafe_view.default
    role = Role.VIEW if is_view else Role.EAGER if lowering is None else Role.LOWERED
    step = Step(role, [] if lowering is None else Schema(node.target.name()).bind(node.args, node.kwargs), lowering)
    if target in _VIEW_METHODS and len(node.all_input_nodes) == 1:
        step.method = operator.methodcaller(_VIEW_METHODS[target], *node.args[1:], **node.kwargs)
    return step


@dataclass
class Stretch:
    """Consecutive nodes that only record, so that later calls with alike inputs can skip their formulas."""

    positions: range
    sources: list[Node]  # what they need from before
    results: list[Node]  # those that are needed afterwards
    replayer: _core._Replayer


def _is_lazy_view(node: Node, step: Step) -> bool:
    return step.role is Role.VIEW and (step.lowering is not None or node.target is operator.getitem)


def _only_records(node: Node, steps: dict[Node, Step]) -> bool:
    """A guess, which the replayer checks: formulas read indices and labels, and draw only if PyTorch's op does."""
    step = steps[node]
    if step.role is Role.PART:
        return _only_records(node.args[0], steps)
    if step.role is not Role.LOWERED:
        return _is_lazy_view(node, step)
    has_integers = any(not x.is_floating_point() and x.dtype != torch.bool for x in _tensors_of(node))
    return not has_integers and torch.Tag.nondeterministic_seeded not in node.target.tags


def _only_rearranges(node: Node) -> bool:
    return node.target in _PERMUTATIONS or (node.target is aten.view.default and len(node.args[1]) <= 1)


class Program:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.nodes: list[Node] = list(module.graph.nodes)
        self.steps: dict[Node, Step] = {}
        for node in self.nodes:
            self.steps[node] = _plan_step(node, self.steps) if node.op == "call_function" else Step(Role.EAGER, [])
            self.steps[node].order = _memory_order(_traced(node))
            self.steps[node].dtype = _OUR_DTYPES.get(getattr(_traced(node), "dtype", None))
        self.calls = _core._GraphCalls() if all(map(self._fits_one_plan, self.nodes[:-1])) else None
        for node in self.nodes[-1].all_input_nodes if self.calls is not None else ():
            self._store_rearranged(node)
        for position, node in reversed(list(enumerate(self.nodes))):
            step = self.steps[node]
            for source in node.all_input_nodes:
                needed_until = step.last_use if step.role is Role.VIEW else position
                self.steps[source].last_use = max(self.steps[source].last_use, needed_until)
        self.placeholders = [node for node in self.nodes if node.op == "placeholder"]
        self.work = list(self._work())

    def _store_rearranged(self, node: Node) -> None:
        """An output that rearranges a value which nothing else uses is allocated as it is, and takes no view."""
        chain = []
        while _only_rearranges(node) and self.steps[node].lowering is not None and len(node.users) == 1:
            chain.append(self.steps[node])
            node = node.args[0]
        if self.steps[node].role is Role.LOWERED and len(node.users) == 1:
            for step in chain:
                step.role, step.method = Role.LOWERED, None

    def _fits_one_plan(self, node: Node) -> bool:
        if node.op == "placeholder":
            return all(map(_can_borrow, _tensors_of(node)))
        is_about_sizes = node.op == "call_function" and not compat.is_overload(node.target) and not _tensors_of(node)
        return self.steps[node].role is not Role.EAGER or (is_about_sizes and not compat.is_higher_order(node.target))

    def _work(self) -> Iterator[int | Stretch]:
        """What a call does in turn: stretches, and the positions of the other nodes."""
        positions = range(len(self.nodes) - 1)  # the last is the output
        for is_stretch, group in itertools.groupby(positions, lambda i: _only_records(self.nodes[i], self.steps)):
            members = list(group)
            if is_stretch:
                yield self._stretch(range(members[0], members[-1] + 1))
            else:
                yield from (i for i in members if self.nodes[i].op != "placeholder")

    def _stretch(self, positions: range) -> Stretch:
        own = [self.nodes[i] for i in positions if self.steps[self.nodes[i]].role is not Role.VIEW]
        seen, unvisited = set(own), own.copy()
        sources: list[Node] = []
        while unvisited:
            for source in unvisited.pop().all_input_nodes:
                if source not in seen:
                    seen.add(source)
                    (unvisited if _is_lazy_view(source, self.steps[source]) else sources).append(source)
        # Taking one of PyTorch's views computes what is pending, and so changes the other sources.
        sources.sort(key=lambda source: self.steps[source].role is not Role.VIEW)
        results = [node for node in own if self.steps[node].last_use >= positions.stop]
        return Stretch(positions, sources, results, _core._Replayer())
