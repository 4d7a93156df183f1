"""What a checkpoint has to restore: an optimizer's parameters, state and hyper-parameters, and the generator."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Callable
from typing import Any

import torch

from samebits import _core
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._modules import kept_tensors

Value = _core.TraceValue


def generator_state(generator: Any) -> int:
    """A hash of it."""
    state = generator.get_state()
    return int.from_bytes(hashlib.sha1(ctypes.string_at(state.data_ptr(), state.nbytes)).digest()[:8])


def parameters_of(optimizer: Any) -> list[Any]:
    found = (parameter for group in optimizer.param_groups for parameter in group["params"])
    return [p for p in found if traits_of(p).has_values and not torch.nn.parameter.is_lazy(p)]


def facts_of(
    optimizer: Any, value_of: Callable[[Any], Value], gradients: list[tuple[str, Value]]
) -> _core.TraceStepFacts:
    parameters = parameters_of(optimizer)
    states = [optimizer.state.get(parameter) for parameter in parameters]
    kept = [tensor for state in states for _, tensor in kept_tensors(state)]
    # The parameters' step counters are alike, so one stands for all.
    kept += [state["step"] for state in states[:1] if isinstance(state, dict) and torch.is_tensor(state.get("step"))]
    return _core.TraceStepFacts(
        id(optimizer),
        [value_of(parameter) for parameter in parameters],
        [value_of(tensor) for tensor in kept if traits_of(tensor).has_values],
        generator_state(torch.default_generator),
        _schedule(optimizer),
        gradients,
    )


def _schedule(optimizer: Any) -> str:
    """The options that schedulers change. Their own entries, such as `initial_lr`, take no part in a step."""
    items = []
    for group in optimizer.param_groups:
        for name in ("lr", "momentum", "betas", "weight_decay", "eps"):
            value = group.get(name)
            if torch.is_tensor(value) and value.numel() == 1:
                value = value.item()
            if isinstance(value, int | float):
                items.append(f"{name}={float(value)!r}")
            elif isinstance(value, tuple | list) and all(isinstance(number, float) for number in value):
                items.append(f"{name}={list(value)}")
    return ", ".join(items)
