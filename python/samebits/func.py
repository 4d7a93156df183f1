"""Derivatives as functions of functions.

They compose, except that `jvp` does not nest in itself, and they change no `.grad`. Wherever a tensor may stand, so may
tuples, lists and dicts of tensors. A result requires grad only if grad mode is on and it depends on a tensor that did.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from samebits import _core, _tree, autograd
from samebits._core import Tensor
from samebits._grad_mode import enable_grad, inference_mode, no_grad, set_forward_grad_enabled, set_grad_enabled
from samebits.autograd import forward_ad

__all__ = ["grad", "grad_and_value", "jvp", "vjp"]

# The recordings whose functions are running.
_enclosing: ContextVar[tuple[_Recording, ...]] = ContextVar("samebits.recordings", default=())


def _tensors(what: str, leaves: list[Any]) -> list[Tensor]:
    if not leaves:
        raise RuntimeError(f"{what}: expected at least one tensor")
    for leaf in leaves:
        if not isinstance(leaf, Tensor) or not (leaf.is_floating_point() or leaf.is_complex()):
            got = leaf.dtype if isinstance(leaf, Tensor) else type(leaf).__name__
            raise RuntimeError(f"{what}: expected floating-point tensors, got {got}")
    return leaves


def _map_tensors(function: Callable[[Tensor], Tensor], tree: Any) -> Any:
    return _tree.map_leaves(lambda leaf: function(leaf) if isinstance(leaf, Tensor) else leaf, tree)


def _split_aux(name: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(f"{name}: with has_aux=True, expected the function to return a tuple (output, aux)")
    return result


@contextlib.contextmanager
def _outside_inference_mode() -> Iterator[None]:
    """A transform works in any mode. To it, inference mode means only that its results are not tracked."""
    if _core.is_inference_mode_enabled():
        with inference_mode(False), no_grad():
            yield
    else:
        yield


class _Recording:
    """One call of a function on the tape, with variables of its own in place of the primals."""

    def __init__(self, name: str, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool) -> None:
        self.structure = _tree.map_leaves(lambda _: None, primals)
        self.private: list[Tensor] = []  # its variables, and those of the transforms within it
        given = _tensors(f"{name}'s inputs", _tree.leaves(primals))
        with _outside_inference_mode():
            # A copy keeps the primal's history and tangent, for the transforms around this one.
            self.variables = [primal.clone().requires_grad_() for primal in given]
            with self._running(), enable_grad():
                # Copies again, which `func` may write to.
                args = _tree.with_leaves(primals, (variable.clone() for variable in self.variables))
                self.output, self.aux = _split_aux(name, func(*args), has_aux)
        self.outputs = _tensors(f"{name}'s outputs", _tree.leaves(self.output))

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        recordings = (*_enclosing.get(), self)
        for recording in recordings:
            recording.private += self.variables
        token = _enclosing.set(recordings)
        try:
            yield
        finally:
            _enclosing.reset(token)

    def _matter_outside(self, tensors: list[Tensor]) -> bool:
        return _core._reaches_other_leaves(tensors, self.private)

    def release(self, tree: Any, tracked: bool) -> Any:
        """Drops the histories that serve only this recording."""

        def released(tensor: Tensor) -> Tensor:
            if not tensor.requires_grad:
                return tensor
            with set_grad_enabled(tracked and self._matter_outside([tensor])):
                return tensor.clone()

        return _map_tensors(released, tree)

    def results(self) -> tuple[Any, Any]:
        output, aux = self.release((self.output, self.aux), _core.is_grad_enabled())
        return output, aux

    def pull_back(self, cotangents: list[Tensor], retain_graph: bool | None, create_graph: bool) -> tuple[Any, ...]:
        create_graph = create_graph and self._matter_outside([*self.outputs, *cotangents])
        pairs = [(y, seed) for y, seed in zip(self.outputs, cotangents, strict=True) if y.requires_grad]
        if pairs:
            roots, seeds = zip(*pairs, strict=True)
            with _outside_inference_mode():
                found = autograd.grad(roots, self.variables, seeds, retain_graph, create_graph, materialize_grads=True)
        else:
            found = tuple(_core.zeros_like(variable) for variable in self.variables)
        return tuple(_tree.with_leaves(self.structure, self.release(found, create_graph)))


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns `func(*primals)`, a function from its cotangents to those of `primals`, and with `has_aux` the aux."""
    recording = _Recording("vjp", func, primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> tuple[Any, ...]:
        seeds = _tensors("vjp's cotangents", _tree.leaves_like("vjp's cotangents", cotangents, recording.output))
        tracked = _core.is_grad_enabled() if create_graph is None else create_graph
        return recording.pull_back(seeds, retain_graph, tracked)

    output, aux = recording.results()
    return (output, pull_back, aux) if has_aux else (output, pull_back)


def _positions(argnums: int | tuple[int, ...], count: int) -> list[int]:
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not numbers or not all(isinstance(number, int) and -count <= number < count for number in numbers):
        raise RuntimeError(f"grad: expected argnums to name some of the {count} positional arguments, got {argnums!r}")
    positions = [number % count for number in numbers]
    if len(set(positions)) != len(positions):
        raise RuntimeError(f"grad: expected argnums to name each argument at most once, got {argnums}")
    return positions


def grad_and_value(
    func: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns `(gradient, value)`, or `(gradient, (value, aux))`."""

    @functools.wraps(func)
    def wrapper(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))

        def of_chosen(*chosen: Any) -> Any:
            replaced = dict(zip(positions, chosen, strict=True))
            return func(*(replaced.get(position, arg) for position, arg in enumerate(args)), **kwargs)

        recording = _Recording("grad", of_chosen, tuple(args[position] for position in positions), has_aux)
        output = recording.output
        if not isinstance(output, Tensor) or output.dim() != 0:
            got = f"shape {list(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
            raise RuntimeError(f"grad: expected the function to return a scalar tensor, got {got}; see vjp")
        gradients = recording.pull_back([_core.ones_like(output)], None, _core.is_grad_enabled())
        value, aux = recording.results()
        return gradients if isinstance(argnums, tuple) else gradients[0], (value, aux) if has_aux else value

    return wrapper


def grad(func: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the gradient of the scalar `func` for the arguments at `argnums`, even under `no_grad`.

    With `has_aux`, `func` returns `(output, aux)` and the new function `(gradient, aux)`.
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        gradient, value = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return wrapper


def jvp(
    func: Callable[..., Any], primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """Returns `func(*primals)`, its derivative along `tangents`, and with `has_aux` the aux.

    An output that does not depend on the primals has a tangent of zeros, or is an error if `strict`.
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: expected primals to be a tuple, got {type(primals).__name__}")
    points = _tensors("jvp's primals", _tree.leaves(primals))
    directions = _tensors("jvp's tangents", _tree.leaves_like("jvp's tangents", tangents, primals))

    def primal_of(tensor: Tensor) -> Tensor:
        return forward_ad.unpack_dual(tensor).primal

    def tangent_of(tensor: Tensor) -> Tensor:
        tangent = forward_ad.unpack_dual(tensor).tangent
        if tangent is None and strict:
            raise RuntimeError("jvp: an output is independent of the primals, which strict=True refuses")
        return _core.zeros_like(tensor) if tangent is None else tangent

    with _outside_inference_mode(), set_forward_grad_enabled(True), forward_ad.dual_level():
        duals = _tree.with_leaves(primals, map(forward_ad.make_dual, points, directions))
        output, aux = _split_aux("jvp", func(*duals), has_aux)
        if not all(isinstance(leaf, Tensor) for leaf in _tree.leaves(output)):
            raise RuntimeError("jvp: expected the function to return tensors; other results need has_aux=True")
        results = _map_tensors(primal_of, output), _map_tensors(tangent_of, output)
        return (*results, _map_tensors(primal_of, aux)) if has_aux else results
