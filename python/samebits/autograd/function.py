"""Ops whose derivatives the user writes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from samebits import _core
from samebits._core import Tensor
from samebits._grad_mode import no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]

_Slots: TypeAlias = tuple[Tensor | None, ...]
_Backward = TypeVar("_Backward", bound=Callable[..., Any])


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _tensor_slots(values: Iterable[object]) -> _Slots:
    return tuple(value if isinstance(value, Tensor) else None for value in values)


def _checked_slots(what: str, values: tuple[Any, ...]) -> _Slots:
    for position, value in enumerate(values):
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(f"{what}: expected a tensor or None at position {position}, got {type(value).__name__}")
    return values


class FunctionCtx:
    """What one call of a `Function` keeps for its derivatives. Plain data can go in any attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._marks: dict[str, _Slots] | None = {}  # None once the forward pass is over
        self._materialize_grads = True
        self._unpacked: dict[object, _Slots] = {}  # by running derivative, since passes can overlap

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def _open_marks(self, method: str) -> dict[str, _Slots]:
        if self._marks is None:
            raise RuntimeError(f"{method}: expected to be called from forward or setup_context")
        return self._marks

    def _mark(self, method: str, tensors: _Slots) -> None:
        self._open_marks(method)[method] = _checked_slots(method, tensors)

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Gives `backward` these as `saved_tensors`, with the values that they have when `forward` returns."""
        self._mark("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Gives `jvp` these as `saved_tensors`. Without this it gets those of `backward`."""
        self._mark("save_for_forward", tensors)

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declares the inputs that `forward` changed in place. It must return them."""
        self._mark("mark_dirty", tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declares results that carry no gradient. `backward` still takes an argument for each."""
        self._mark("mark_non_differentiable", tensors)

    def set_materialize_grads(self, value: bool) -> None:
        """With False, a missing gradient or tangent arrives as None instead of zeros."""
        self._open_marks("set_materialize_grads")
        self._materialize_grads = bool(value)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        for tensors in reversed(list(self._unpacked.values())):
            return tensors
        raise RuntimeError("saved_tensors: expected to be read from backward or jvp")

    def _derive(self, what: str, derivative: Callable[..., Any], saved: _Slots, given: _Slots) -> _Slots:
        run = object()
        self._unpacked[run] = saved
        try:
            return _checked_slots(what, _as_tuple(derivative(self, *given)))
        finally:
            del self._unpacked[run]


class _Call:
    """One call, as the tape holds it. It keeps no argument or result, so that they form no cycle with the tape."""

    def __init__(self, function: type[Function], inputs: _Slots) -> None:
        self.function = function
        self.is_tensor = [value is not None for value in inputs]
        self.ctx = FunctionCtx(tuple(value is not None and value.requires_grad for value in inputs))

    def forward(self, args: tuple[Any, ...]) -> Any:
        if not _overrides(self.function, "setup_context"):
            return self.function.forward(self.ctx, *args)
        result = self.function.forward(*args)
        self.function.setup_context(self.ctx, args, result)
        return result

    def take_marks(self) -> tuple[Any, ...]:
        marks, self.ctx._marks = self.ctx._marks or {}, None
        methods = ("save_for_backward", "save_for_forward", "mark_dirty", "mark_non_differentiable")
        return (*(marks.get(method, ()) for method in methods), self.ctx._materialize_grads)

    def backward(self, saved: _Slots, grads: _Slots) -> _Slots:
        what = f"{self.function.__name__}.backward"
        derivative = self.function.vjp if _overrides(self.function, "vjp") else self.function.backward
        results = self.ctx._derive(what, derivative, saved, grads)
        count = len(self.is_tensor)
        if all(extra is None for extra in results[count:]):  # they stand for optional arguments that were not given
            results = results[:count]
        for position, (is_tensor, result) in enumerate(zip(self.is_tensor, results, strict=False)):
            if result is not None and not is_tensor:
                raise RuntimeError(f"{what}: expected None as the gradient of input {position}, which is no tensor")
        return results

    def jvp(self, saved: _Slots, tangents: _Slots) -> _Slots:
        return self.ctx._derive(f"{self.function.__name__}.jvp", self.function.jvp, saved, tangents)


def _overrides(function: type[Function], method: str) -> bool:
    return getattr(function, method) is not getattr(Function, method)


def _positional(function: type[Function], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """All the arguments of `forward` but `ctx`, by position. `setup_context` is promised the defaults too."""
    separate_setup = _overrides(function, "setup_context")
    if not kwargs and not separate_setup:
        return args
    ctx = () if separate_setup else (None,)
    bound = inspect.signature(function.forward).bind(*ctx, *args, **kwargs)
    bound.apply_defaults()
    if bound.kwargs:
        raise TypeError(f"{function.__name__}.apply: forward cannot take keyword-only arguments: {list(bound.kwargs)}")
    return bound.args[len(ctx) :]


class Function:
    """Subclass it with the static methods `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Takes `ctx` and the inputs, or only the inputs if there is a `setup_context`. Nothing in it is recorded."""
        raise NotImplementedError("a Function must implement forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Fills `ctx` after a `forward` that does not take it."""
        raise NotImplementedError("this Function does not implement setup_context")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From one gradient a result, returns one an input, or None where there is none. `vjp` is another name."""
        raise NotImplementedError("a Function must implement backward or vjp to be differentiated in reverse mode")

    vjp = backward

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """From one tangent an input, returns one a result."""
        raise NotImplementedError("a Function must implement jvp to be differentiated in forward mode")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward` as one op. Autograd sees the tensors among its arguments and results, but no nested ones."""
        if _overrides(cls, "backward") and _overrides(cls, "vjp"):
            raise RuntimeError(f"{cls.__name__}: expected either backward or vjp, got both")
        args = _positional(cls, args, kwargs)
        inputs = _tensor_slots(args)
        call = _Call(cls, inputs)
        result: Any = None

        def forward() -> tuple[Any, ...]:
            nonlocal result
            result = call.forward(args)
            return _tensor_slots(_as_tuple(result)), *call.take_marks()

        recorded = _core._apply_function(cls.__name__, inputs, forward, call.backward, call.jvp)
        outputs = tuple(
            old if new is None or _core._is_same_tensor(old, new) else new
            for old, new in zip(_as_tuple(result), recorded, strict=True)
        )
        return outputs if isinstance(result, tuple) else outputs[0]


class OnceDifferentiable(Function):
    """Passes gradients on, tied to what they were computed from, so that differentiating them is an error."""

    @staticmethod
    def forward(ctx: Any, gradients: tuple[Any, ...], *sources: Any) -> Any:
        return gradients

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError("backward: cannot differentiate twice a function that is marked @once_differentiable")


def once_differentiable(fn: _Backward) -> _Backward:
    """Marks a `backward` that autograd cannot follow: a second derivative through it is an error, not a wrong value."""

    @functools.wraps(fn)
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            gradients = fn(ctx, *grads)
        if not _core.is_grad_enabled():
            return gradients
        tied = OnceDifferentiable.apply(_as_tuple(gradients), *grads, *ctx.saved_tensors)
        return tied if isinstance(gradients, tuple) else tied[0]

    return cast(_Backward, backward)
