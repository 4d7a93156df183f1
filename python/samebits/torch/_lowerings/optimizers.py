"""The fused optimizers, and the gradient scaler that can come before them. Each step is one pass over a parameter."""

from collections.abc import Iterable
from typing import Any

import samebits as sb
from samebits import Tensor
from samebits.torch._lowerings.table import Kind, define, lowers, require

Tensors = list[Tensor]
Updates = list[list[Tensor | None]]


def _columns(rows: Iterable[tuple[Tensor | None, ...]], *lists: Tensors) -> Updates:
    """From each parameter's new values to each list's. A list that the options leave unused is empty."""
    table = list(rows)
    return [[row[column] for row in table] if tensors else [] for column, tensors in enumerate(lists)]


def _unchanged(*lists: Tensors) -> Updates:
    return [[None] * len(tensors) for tensors in lists]


def _gradients(p: Tensor, g: Tensor, scale: Tensor | None, maximize: bool) -> tuple[Tensor | None, Tensor]:
    """The gradient to store, if unscaling changes it, and the one to descend."""
    require(p.shape == g.shape and p.dtype == g.dtype, f"expected a gradient of {p.dtype}{p.shape}, got {g.shape}")
    g = g if scale is None else g / float(scale)
    return None if scale is None else g, -g if maximize else g


def _is_set(flag: Tensor | None) -> bool:
    return flag is not None and bool(flag)


def _power(base: float, exponent: Tensor) -> Tensor:
    return sb.pow(base, exponent.double())


def _adam(decouples_decay: bool) -> Any:
    def formula(
        parameters: Tensors,
        grads: Tensors,
        averages: Tensors,
        squares: Tensors,
        peaks: Tensors,
        steps: Tensors,
        rate: Any,
        beta1: float,
        beta2: float,
        decay: float,
        eps: float,
        amsgrad: bool,
        maximize: bool,
        scale: Tensor | None,
        found_inf: Tensor | None,
    ) -> Updates:
        if _is_set(found_inf):
            return _unchanged(parameters, grads, averages, squares, peaks)
        rate = float(rate)

        def update(i: int) -> tuple[Tensor | None, ...]:
            p = parameters[i]
            stored, g = _gradients(p, grads[i], scale, maximize)
            step_size = (-rate / (1 - _power(beta1, steps[i]))).to(p.dtype)
            correction = (1 - _power(beta2, steps[i])).rsqrt().to(p.dtype)
            if decay and not decouples_decay:
                g = sb.fma(decay, p, g)
            average = sb.fma(beta1, averages[i], (1 - beta1) * g)
            square = sb.fma((1 - beta2) * g, g, beta2 * squares[i])
            peak = sb.maximum(peaks[i], square) if amsgrad else None
            ratio = average / sb.fma(correction, (square if peak is None else peak).sqrt(), eps)
            decayed = (1 - rate * decay) * p if decay and decouples_decay else p
            return sb.fma(step_size, ratio, decayed), stored, average, square, peak

        return _columns(map(update, range(len(parameters))), parameters, grads, averages, squares, peaks)

    return formula


define(
    {"_fused_adam_ _fused_adam_.tensor_lr": _adam(False), "_fused_adamw_ _fused_adamw_.tensor_lr": _adam(True)},
    Kind.ARRANGED,
)


@lowers("_fused_sgd_ _fused_sgd_.tensor_lr", Kind.ARRANGED)
def _sgd(
    parameters: Tensors,
    grads: Tensors,
    velocities: Tensors,
    decay: float,
    momentum: float,
    rate: Any,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    scale: Tensor | None,
    found_inf: Tensor | None,
) -> Updates:
    if _is_set(found_inf):
        return _unchanged(parameters, grads, velocities)

    def update(i: int) -> tuple[Tensor | None, ...]:
        p, velocity = parameters[i], None
        stored, g = _gradients(p, grads[i], scale, maximize)
        g = sb.fma(decay, p, g) if decay else g
        if momentum:
            velocity = g if is_first_step else sb.fma(momentum, velocities[i], (1 - dampening) * g)
            g = sb.fma(momentum, velocity, g) if nesterov else velocity
        return sb.fma(-float(rate), g, p), stored, velocity

    return _columns(map(update, range(len(parameters))), parameters, grads, velocities)


def _adagrad(
    parameters: Tensors,
    grads: Tensors,
    totals: Tensors,
    steps: Tensors,
    rate: Any,
    rate_decay: float,
    decay: float,
    eps: float,
    maximize: bool,
    scale: Tensor | None,
    found_inf: Tensor | None,
) -> Updates:
    if _is_set(found_inf):
        return _unchanged(parameters, grads, totals)

    def update(i: int) -> tuple[Tensor | None, ...]:
        p = parameters[i]
        stored, g = _gradients(p, grads[i], scale, maximize)
        g = sb.fma(decay, p, g) if decay else g
        total = sb.fma(g, g, totals[i])
        return (
            sb.fma(-float(rate) / (1 + (float(steps[i]) - 1) * rate_decay), g / (total.sqrt() + eps), p),
            stored,
            total,
        )

    return _columns(map(update, range(len(parameters))), parameters, grads, totals)


define(
    {
        "_fused_adagrad_.tensor_lr": _adagrad,
        "_fused_adagrad_": lambda *arguments: _adagrad(*arguments) + _unchanged(arguments[3]),
    },
    Kind.ARRANGED,
)


@lowers("_amp_foreach_non_finite_check_and_unscale_", Kind.ARRANGED)
def _unscale(grads: Tensors, found_inf: Tensor, inverse_scale: Tensor) -> tuple[Tensors, Tensor]:
    for g in grads:
        found_inf = sb.where(g.isfinite().all(), found_inf, 1)
    return [g * inverse_scale.reshape([]) for g in grads], found_inf


@lowers("_amp_update_scale_")
def _update_scale(
    scale: Tensor, successes: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> tuple[Tensor, Tensor]:
    if _is_set(found_inf):
        return scale * backoff, sb.zeros_like(successes)
    if int(successes) + 1 != interval:
        return scale, successes + 1
    return sb.where((scale * growth).isfinite(), scale * growth, scale), sb.zeros_like(successes)
