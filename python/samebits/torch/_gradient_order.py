"""Makes PyTorch's autograd add up gradients in the order of the numerics contract.

Its engine runs nodes from the highest sequence number down, and numbers them as they are made, so the order of a
script's lines decides the order of a sum. During a pass, the nodes swap numbers to be in depth-first post-order.
"""

import functools
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat


@dataclass(eq=False)
class _Pass:
    nodes: list[Any]
    own_numbers: list[int]  # which the nodes get back afterwards

    @functools.cached_property
    def displaced(self) -> dict[Any, int]:
        return dict(zip(self.nodes, self.own_numbers, strict=True))

    @functools.cached_property
    def uses(self) -> dict[tuple[Any, int], list[Any]]:
        """By edge, the nodes that send a gradient along it, from the last to do so to the first."""
        found: dict[tuple[Any, int], list[Any]] = {}
        for node in self.nodes:
            for edge in dict.fromkeys(node.next_functions):
                found.setdefault(edge, []).append(node)
        return found


_passes: list[_Pass] = []  # those under way in any thread, oldest first
_changed = threading.Condition()


def creation_number(node: Any) -> int:
    """The sequence number that the node has outside a pass."""
    for running in _passes.copy():
        if node in running.displaced:
            return running.displaced[node]
    return compat.sequence_number(node)


def come_first(nodes: set[Any], edge: tuple[Any, int]) -> bool:
    """Whether the pass that is under way takes these nodes' gradients for an edge before any other node's."""
    return any(nodes == set(running.uses.get(edge, ())[-len(nodes) :]) for running in _passes.copy()[-1:])


def _begin(outputs: Iterable[Any]) -> _Pass:
    nodes = _core._post_order([x.grad_fn if isinstance(x, torch.Tensor) else getattr(x, "node", None) for x in outputs])
    with _changed:
        # A node has one number, so passes that share nodes take turns. One inside another has its turn already.
        if _passes and not compat.is_in_backward():
            own = set(nodes)
            _changed.wait_for(lambda: all(own.isdisjoint(other.nodes) for other in _passes))
        begun = _Pass(nodes, _core._renumber(nodes))
        _passes.append(begun)
    return begun


def _end(ended: _Pass) -> None:
    with _changed:
        _core._restore_numbers(ended.nodes, ended.own_numbers)
        if ended in _passes:
            _passes.remove(ended)
        _changed.notify_all()


def _forget_other_threads() -> None:
    global _changed
    _changed = threading.Condition()
    _passes.clear()


def install() -> None:
    run_engine = compat.find(compat.RUN_BACKWARD[0])

    @functools.wraps(run_engine)
    def run_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
        begun = _begin(outputs)
        try:
            return run_engine(outputs, *args, **kwargs)
        finally:
            _end(begun)

    compat.skip_frames(run_backward, callees=False)
    compat.skip_frames(_begin, callees=True)
    compat.skip_frames(_end, callees=True)
    for path in compat.RUN_BACKWARD:
        compat.replace(path, run_backward)
    os.register_at_fork(after_in_child=_forget_other_threads)
