"""Applies a lowering with PyTorch's rules for dtypes. Eager kernels and compiled graphs both come here."""

from collections.abc import Sequence
from typing import Any

import torch

import samebits as sb
from samebits import Tensor
from samebits.torch._lowerings.table import Kind, Lowering
from samebits.torch._memory import HALVES, OUR_DTYPES


class Signature:
    """An overload's parameters, in the order that formulas take them."""

    def __init__(self, schema: Any) -> None:
        self.parameters = schema.arguments
        self._defaults = [parameter.default_value for parameter in self.parameters]
        self._positions = {parameter.name: i for i, parameter in enumerate(self.parameters)}

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        values = [*args, *self._defaults[len(args) :]]
        for name, value in kwargs.items():
            values[self._positions[name]] = value
        return values


def _promoted(tensors: Sequence[Tensor]) -> sb.dtype:
    dtype = tensors[0].dtype
    for tensor in tensors[1:]:
        dtype = sb.promote_types(dtype, tensor.dtype)
    return dtype


def _widened(value: Any) -> Any:
    if type(value) is Tensor:
        return value.float() if value.dtype in HALVES else value
    if type(value) is list:
        return [_widened(item) for item in value]
    return sb.float32 if type(value) is sb.dtype and value in HALVES else value


def _apply_to_halves(lowering: Lowering, arguments: list[Any]) -> list[Any]:
    """Computes in float32, and rounds once. Beside a result of a storage type, statistics may be wider."""
    results = _listed(lowering.formula(*map(_widened, arguments)))
    floats = [x for x in arguments if type(x) is Tensor and x.is_floating_point()]
    asked = [x for x in arguments if type(x) is sb.dtype]
    if asked:
        first = rest = asked[0]
    elif not floats:  # lists of tensors, each rounded as it is stored
        return results
    elif lowering.kind is Kind.POINTWISE:
        first = rest = _promoted([x for x in floats if x.dim()] or floats)
    else:
        first, rest = floats[0].dtype, _promoted(floats)
    return [
        x.to(rest if i else first) if type(x) is Tensor and x.dtype == sb.float32 else x for i, x in enumerate(results)
    ]


def _listed(results: Any) -> list[Any]:
    return [results] if type(results) is Tensor else list(results)


def apply(lowering: Lowering, arguments: list[Any], has_halves: bool) -> list[Any]:
    """The lazy results of the formula, for arguments that are already samebits' own."""
    if has_halves and lowering.kind not in (Kind.MOVING, Kind.RAW):
        return _apply_to_halves(lowering, arguments)
    results = _listed(lowering.formula(*arguments))
    default = torch.get_default_dtype()
    if default is torch.float32 or lowering.kind is not Kind.POINTWISE or not results[0].is_floating_point():
        return results
    if any(type(x) is Tensor and x.is_floating_point() for x in arguments):
        return results
    arguments = [x.to(OUR_DTYPES[default]) if type(x) is Tensor else x for x in arguments]  # where integers promote to
    return apply(lowering, arguments, OUR_DTYPES[default] in HALVES)
