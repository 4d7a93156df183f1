"""Walks a graph as TensorFlow's executor does, loops and branches included, one node at a time and in tracing order.

An edge carries one token in each iteration of its loop. The branch not taken carries dead ones, written None here.
"""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from samebits.debug.probes.keras._graph import CONTROL, GraphNode

Token = Any
Run = Callable[[GraphNode, list[Token]], list[Token]]


@dataclass(eq=False)
class _Loop:
    """One execution of a loop."""

    outer: "_Iteration | None"
    iterations: list["_Iteration"] = field(default_factory=list)
    invariants: list[tuple[GraphNode, list[Token] | None]] = field(default_factory=list)
    is_alive: bool = False


@dataclass(eq=False)
class _Arrivals:
    tokens: list[Token]
    missing: int
    missing_control: int
    is_dead: bool = False
    is_started: bool = False


@dataclass(eq=False)
class _Iteration:
    loop: _Loop
    number: int
    serial: int
    arrivals: dict[GraphNode, _Arrivals] = field(default_factory=dict)
    inner_loops: dict[bytes, _Loop] = field(default_factory=dict)


class Executor:
    """`run` computes a node's outputs, `choose` reads a predicate or a branch index, and `index` makes one a token."""

    def __init__(self, run: Run, choose: Callable[[Token], int], index: Callable[[int], Token]) -> None:
        self._run, self._choose, self._index = run, choose, index
        self._serials = itertools.count()
        self._ready: list[tuple[int, int, int, GraphNode, _Iteration, list[Token] | None]] = []

    def walk(self, nodes: list[GraphNode]) -> None:
        root = self._iteration(_Loop(None), 0)
        for node in nodes:
            if not node.inputs:
                self._start(node, root, [])
        while self._ready:
            self._process(*heapq.heappop(self._ready)[3:])

    def _start(self, node: GraphNode, iteration: _Iteration, inputs: list[Token] | None) -> None:
        order = node.location.order if node.location else 0
        heapq.heappush(self._ready, (iteration.serial, order, node.index, node, iteration, inputs))

    def _process(self, node: GraphNode, iteration: _Iteration, inputs: list[Token] | None) -> None:
        loop, attributes = iteration.loop, node.definition.attr
        if node.op == "Enter":
            inner = iteration.inner_loops.setdefault(attributes["frame_name"].s, _Loop(iteration))
            first = self._iteration(inner, 0)
            is_invariant = "is_constant" in attributes and attributes["is_constant"].b
            if is_invariant:
                inner.invariants.append((node, inputs))
            for each in inner.iterations if is_invariant else [first]:
                self._send(node, each, inputs)
        elif node.op == "Exit":
            # Dead in each iteration but the last, which matters outside only if the whole loop is dead.
            if loop.outer is not None and (inputs is not None or not loop.is_alive):
                self._send(node, loop.outer, inputs)
        elif node.op == "NextIteration":
            if inputs is not None:
                self._send(node, self._iteration(loop, iteration.number + 1), inputs)
        else:
            loop.is_alive |= node.op == "LoopCond" and inputs is not None
            self._send(node, iteration, None if inputs is None else self._outputs(node, inputs))

    def _outputs(self, node: GraphNode, inputs: list[Token]) -> list[Token]:
        if node.op in ("Switch", "_SwitchN"):
            count = 2 if node.op == "Switch" else node.definition.attr["num_outs"].i
            taken = self._choose(inputs[1])
            taken = taken if 0 <= taken < count else count - 1
            return [inputs[0] if branch == taken else None for branch in range(count)]
        if node.op == "Merge":
            position = next(i for i, token in enumerate(inputs) if token is not None)
            is_asked = any(output == 1 for output, _, _ in node.consumers)
            return [inputs[position], self._index(position) if is_asked else None]
        return inputs if node.op == "LoopCond" else self._run(node, inputs)

    def _iteration(self, loop: _Loop, number: int) -> _Iteration:
        if number == len(loop.iterations):
            loop.iterations.append(_Iteration(loop, number, next(self._serials)))
            for node, tokens in loop.invariants:
                self._send(node, loop.iterations[number], tokens)
        return loop.iterations[number]

    def _send(self, node: GraphNode, iteration: _Iteration, outputs: list[Token] | None) -> None:
        for output, consumer, position in node.consumers:
            if (arrivals := iteration.arrivals.get(consumer)) is None:
                data = consumer.data_inputs
                arrivals = iteration.arrivals[consumer] = _Arrivals([None] * data, data, len(consumer.inputs) - data)
            if arrivals.is_started:
                continue
            is_merge = consumer.op == "Merge"
            if output == CONTROL:
                arrivals.missing_control -= 1
                arrivals.is_dead |= outputs is None and not is_merge
            else:
                token = arrivals.tokens[position] = None if outputs is None else outputs[output]
                arrivals.missing -= 1
                if not is_merge:
                    arrivals.is_dead |= token is None
                elif token is not None or node.op == "Enter":  # a loop's other input comes only in later iterations
                    arrivals.missing = 0
            if arrivals.missing <= 0 and arrivals.missing_control == 0:
                tokens, arrivals.tokens, arrivals.is_started = arrivals.tokens, [], True
                is_dead = all(token is None for token in tokens) if is_merge else arrivals.is_dead
                self._start(consumer, iteration, None if is_dead and consumer.op != "ControlTrigger" else tokens)
