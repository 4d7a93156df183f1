"""`autograd.grad`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from samebits import _core
from samebits._core import Tensor

if TYPE_CHECKING:
    from samebits._types import Gradients, Tensors


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """Returns the gradients of `outputs` for `inputs`, and changes no `.grad`.

    An input that the outputs do not depend on is an error. It gives None with `allow_unused`, and zeros with
    `materialize_grads`.
    """
    if not only_inputs:
        raise NotImplementedError("grad: only_inputs=False is not supported; use backward to fill .grad")
    if not materialize_grads:
        return _core.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, allow_unused=allow_unused)
    if allow_unused is False:
        raise ValueError("grad: expected allow_unused to be True or None with materialize_grads=True, got False")
    inputs = tuple(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, Tensor) else (inputs,)
    gradients = _core.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, allow_unused=True)
    return tuple(
        _core.zeros_like(tensor, requires_grad=create_graph) if gradient is None else gradient
        for tensor, gradient in zip(inputs, gradients, strict=True)
    )
