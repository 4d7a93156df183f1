"""Checks derivatives against central differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from samebits import _core
from samebits._core import Tensor
from samebits._grad_mode import enable_grad
from samebits._numpy import np
from samebits._types import float64
from samebits.autograd import forward_ad
from samebits.autograd._grad import grad

if TYPE_CHECKING:
    from numpy.typing import NDArray

# By the positions of an output and an input. A row is an element of the output, and a column one of the input.
Jacobians: TypeAlias = "dict[tuple[int, int], NDArray[np.float64]]"


class GradcheckError(RuntimeError):
    """A derivative differs from its finite differences."""

    __module__ = "samebits.autograd"


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _floating(values: Any) -> dict[int, Tensor]:
    return {i: x for i, x in enumerate(_as_tuple(values)) if isinstance(x, Tensor) and x.is_floating_point()}


def _tracked(values: Any) -> dict[int, Tensor]:
    return {i: x for i, x in _floating(values).items() if x.requires_grad}


def _flat(tensor: Tensor) -> NDArray[np.float64]:
    return tensor.detach().double().numpy(force=True).ravel()


def _basis(like: Tensor) -> Iterator[Tensor]:
    positions = _core.arange(like.numel(), device=like.device).view(like.shape)
    return ((positions == position).to(like.dtype) for position in range(like.numel()))


class _Problem:
    """A function at a point, and three ways to its Jacobians."""

    def __init__(self, func: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.func, self.args = func, args
        self.inputs = _tracked(args)
        if not self.inputs:
            raise ValueError("gradcheck: expected at least one input that requires grad")
        for position, tensor in self.inputs.items():
            if any(size > 1 and stride == 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True)):
                raise RuntimeError(f"gradcheck: the elements of input {position} share memory; pass a contiguous copy")
            if tensor.dtype != float64:
                message = f"gradcheck: input {position} is {tensor.dtype}; finite differences need float64"
                warnings.warn(message, stacklevel=4)
        outputs = _floating(func(*args))
        if not outputs:
            raise ValueError("gradcheck: expected the function to return at least one floating-point tensor")
        # Outputs marked as not differentiable are left out. If all are, the function has to be constant.
        self.outputs = {i: y for i, y in outputs.items() if y.requires_grad} or outputs

    def _zeros(self) -> Jacobians:
        return {
            (o, i): np.zeros((y.numel(), x.numel())) for o, y in self.outputs.items() for i, x in self.inputs.items()
        }

    def _shifted(self, tensor: Tensor, index: tuple[int, ...], step: float) -> dict[int, NDArray[np.float64]]:
        """The outputs with one element moved. It moves in place, for functions that reach it through a closure."""
        elements = tensor.detach()
        original = elements[index].clone()
        elements[index] = original + step
        try:
            return {o: _flat(y) for o, y in _floating(self.func(*self.args)).items()}
        finally:
            elements[index] = original

    def by_differences(self, eps: float) -> Jacobians:
        jacobians = self._zeros()
        for i, tensor in self.inputs.items():
            for column, index in enumerate(np.ndindex(*tensor.shape)):
                above, below = self._shifted(tensor, index, eps), self._shifted(tensor, index, -eps)
                for o in self.outputs:
                    jacobians[o, i][:, column] = (above[o] - below[o]) / (2 * eps)
        return jacobians

    def by_reverse_mode(self) -> Jacobians:
        jacobians = self._zeros()
        for o, output in self.outputs.items():
            for row, seed in enumerate(_basis(output) if output.requires_grad else ()):
                gradients = grad(output, self.inputs.values(), seed, retain_graph=True, materialize_grads=True)
                for i, gradient in zip(self.inputs, gradients, strict=True):
                    jacobians[o, i][row] = _flat(gradient)
        return jacobians

    def by_forward_mode(self) -> Jacobians:
        jacobians = self._zeros()
        for i, tensor in self.inputs.items():
            for column, direction in enumerate(_basis(tensor)):
                with forward_ad.dual_level():
                    dual = forward_ad.make_dual(tensor, direction)
                    outputs = _as_tuple(self.func(*(dual if arg is tensor else arg for arg in self.args)))
                    for o in self.outputs:
                        if (tangent := forward_ad.unpack_dual(outputs[o]).tangent) is not None:
                            jacobians[o, i][:, column] = _flat(tangent)
        return jacobians


def _first_mismatch(mode: str, found: Jacobians, expected: Jacobians, atol: float, rtol: float) -> str | None:
    for (o, i), jacobian in found.items():
        wrong = np.argwhere(~np.isclose(jacobian, expected[o, i], rtol=rtol, atol=atol))
        if len(wrong) > 0:
            row, column = wrong[0]
            return (
                f"Jacobian mismatch for output {o} with respect to input {i}: for output element {row} and input "
                f"element {column}, {mode} mode gives {jacobian[row, column]} but finite differences give "
                f"{expected[o, i][row, column]}; {len(wrong)} of {jacobian.size} entries differ"
            )
    return None


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
) -> bool:
    """Compares the whole Jacobian of `func`, for the inputs that require grad, with central differences of step `eps`.

    A mismatch raises `GradcheckError`, or returns False without `raise_exception`. The inputs should be float64.
    """
    if not check_forward_ad and not check_backward_ad:
        raise ValueError("gradcheck: expected at least one mode to check")
    if not eps > 0:
        raise ValueError(f"gradcheck: expected a positive eps, got {eps}")
    problem = _Problem(func, _as_tuple(inputs))
    expected = problem.by_differences(eps)
    modes = (
        ("reverse", check_backward_ad, problem.by_reverse_mode),
        ("forward", check_forward_ad, problem.by_forward_mode),
    )
    for mode, wanted, compute in modes:
        if wanted and (mismatch := _first_mismatch(mode, compute(), expected, atol, rtol)):
            if raise_exception:
                raise GradcheckError(f"gradcheck: {mismatch}")
            return False
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
) -> bool:
    """Runs `gradcheck` on the backward pass of `func`, as a function of `inputs` and `grad_outputs`.

    By default `grad_outputs` are random numbers from a generator of their own.
    """
    args = _as_tuple(inputs)
    if grad_outputs is None:
        generator = _core.Generator()
        grad_outputs = [
            (2 * _core.rand(y.shape, dtype=y.dtype, device=y.device, generator=generator) - 1).requires_grad_()
            for y in _tracked(func(*args)).values()
        ]

    def gradients(*values: Any) -> tuple[Tensor, ...]:
        point, seeds = values[: len(args)], values[len(args) :]
        outputs = _tracked(func(*point)).values()
        found = grad(outputs, _tracked(point).values(), seeds, create_graph=True, materialize_grads=True)
        # A gradient that has lost its history must fail the check, not drop out of it.
        return tuple(gradient.requires_grad_() for gradient in found)

    return gradcheck(
        gradients,
        (*args, *_as_tuple(grad_outputs)),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
    )
