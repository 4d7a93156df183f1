"""Makes `torch.compile` trace the ops that uncompiled code runs under the bridge.

PyTorch's tracer prefers decompositions written in Python, which round differently from the kernels they stand for.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from samebits.torch import _activation, compat
from samebits.torch._overriding import quietly
from samebits.torch.dispatch import _decompositions, _derivatives, _guard

# Their Python decompositions round. The others in PyTorch move data, name another form of the op, or are refused.
_KEPT_WHOLE = """
    hardshrink softshrink multi_margin_loss multilabel_margin_loss_forward lstm.data gru.data
    rnn_relu.input rnn_relu.data rnn_tanh.input rnn_tanh.data
"""
_LOSSES_AND_SHRINKS = ("hardshrink", "softshrink", "multi_margin_loss", "multilabel_margin_loss")
_RESIZINGS = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d
    _upsample_bilinear2d_aa _upsample_bicubic2d_aa _upsample_lanczos2d_aa
"""
_Kernels = dict[Any, Callable[..., Any] | None]  # by dispatch key, with None for no kernel in Python


def _overload(name: str) -> Any:
    """None if this PyTorch lacks it."""
    base, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, base, None), overload or "default", None)


def _resizing(op: Any) -> Callable[..., Any]:
    """The form of `op` that takes sizes or factors. PyTorch's own, in C++, cannot take sizes that vary."""

    def resize(x: Any, sizes: Any, *rest: Any) -> Any:
        *options, factors = rest
        if factors is None:
            return op(x, sizes, *options)
        sizes = [torch.sym_int(size * factor) for size, factor in zip(x.shape[2:], factors, strict=True)]
        return op(x, sizes, *options, *factors)

    return resize


def _python_kernels() -> Iterator[tuple[str, _Kernels]]:
    def decomposed_by(formula: Callable[..., Any] | None) -> _Kernels:
        return {compat.DispatchKey.Autograd: None, compat.DispatchKey.CompositeImplicitAutograd: formula}

    for name in (*_KEPT_WHOLE.split(), *_RESIZINGS.split()):
        yield name, decomposed_by(None)
    for name, formula in _decompositions.DECOMPOSITIONS.items():  # inference mode looks for them here
        yield name, decomposed_by(formula)
    # PyTorch never traces the gradients of what it decomposes, so it may not know their shapes.
    for name in _RESIZINGS.split():
        yield f"{name}.vec", decomposed_by(_resizing(_overload(name)))
        yield f"{name}_backward", {compat.DispatchKey.Meta: lambda g, _sizes, shape, *_, **_named: g.new_empty(shape)}
    for name in _LOSSES_AND_SHRINKS:
        yield f"{name}_backward", {compat.DispatchKey.Meta: lambda _g, x, *_, **_named: x.new_empty(x.shape)}


@contextlib.contextmanager
def as_the_bridge() -> Iterator[None]:
    """Leaves PyTorch as it was."""
    with contextlib.ExitStack() as stack:
        for name, kernels in _python_kernels():
            if (op := _overload(name)) is not None:
                stack.callback(compat.swap_python_kernels, op, compat.swap_python_kernels(op, kernels))
        if not _activation.is_active:
            _guard.cpu_kernels()
            library = stack.enter_context(compat.temporary_library("aten"))
            with quietly():
                _decompositions.register(library)
                _derivatives.register(library)
        yield
