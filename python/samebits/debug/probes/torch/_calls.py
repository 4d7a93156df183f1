"""One call's arguments, sorted into operands, written tensors, attributes and a recipe for repeating it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import torch

from samebits.debug.probes.torch._elements import dtype_name, traits_of
from samebits.debug.probes.torch._overloads import Argument, Overload, Role
from samebits.debug.probes.torch._training import generator_state

Bound = list[tuple[Argument, Any]]

_Tensor = torch.Tensor
_STATISTICS = ("running_mean", "running_var")
_ENUMERATIONS = (torch.dtype, torch.layout, torch.memory_format)


def bind(overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    bound = list(zip(overload.arguments, args, strict=False))
    if kwargs:
        bound += [(overload.argument_named[name], value) for name, value in kwargs.items()]
    return bound


def split_lists(bound: Bound) -> Iterator[Bound]:
    """The arguments of a _foreach_ or _fused_ op, for one tensor at a time."""
    for index in range(len(bound[0][1])):
        yield [(argument, value[index : index + 1] if argument.is_list else value) for argument, value in bound]


def tensors_within(value: Any) -> list[Any]:
    if isinstance(value, _Tensor):
        return [value]
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_within(item)]
    return []


def _text(value: Any) -> str:
    if type(value) is float:
        return repr(value).removesuffix(".0")
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if value is None or isinstance(value, int | complex | str):
        return str(value)
    if isinstance(value, _ENUMERATIONS):
        return str(value).removeprefix("torch.")
    return "tensor" if isinstance(value, _Tensor) else type(value).__name__


def _as_json(value: Any) -> Any:
    if isinstance(value, _ENUMERATIONS):
        return {"constant": str(value).removeprefix("torch.")}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    return {"unknown": type(value).__name__}


_encode = json.JSONEncoder(default=_as_json, separators=(",", ":"), check_circular=False).encode


class OpCall:
    """Made before the op runs. With `is_one_of_many`, each list holds one element, which stands for itself."""

    __slots__ = ("_attributes", "_recipe", "_written_names", "draw", "operands", "overload", "values", "written")

    def __init__(self, overload: Overload, bound: Bound, is_one_of_many: bool = False) -> None:
        self.overload = overload
        self.operands: list[Any] = []
        self.written: list[Any] = []
        self._attributes: dict[str, str] = {}
        self._recipe: dict[str, Any] = {}
        self._written_names: list[str] = []
        self.values = {argument.name: value for argument, value in bound}
        self.draw = "", 0  # the generator's seed and state
        if overload.role is Role.Random:
            generator = self.values.get("generator") or torch.default_generator
            self.draw = str(generator.initial_seed()), generator_state(generator)
        for argument, value in bound:
            if argument.takes_tensors:
                self._recipe[argument.name] = self._take_tensors(argument, value)
                if isinstance(value, _Tensor) or (type(value) is list and not any(item is None for item in value)):
                    continue
            elif argument.name not in ("device", "generator", "pin_memory"):
                self._recipe[argument.name] = value
            if is_one_of_many and argument.is_list and value:
                value = value[0]
            if argument.label and not argument.is_default(value):
                self._attributes[argument.label] = _text(value)

    def _take_tensors(self, argument: Argument, value: Any) -> Any:
        if type(value) is list:
            return [self._take_tensors(argument, item) for item in value]
        if not isinstance(value, _Tensor):
            return value
        if argument.is_written or (argument.name in _STATISTICS and self._updates_statistics()):
            self.written.append(value)
            self._written_names.append(argument.name)
        strides = value.stride() if traits_of(value).is_strided else None
        if not argument.is_read:
            return {
                "blank": dtype_name(value.dtype),
                "shape": None if strides is None else value.shape,
                "strides": strides,
            }
        self.operands.append(value)
        return {"operand": len(self.operands) - 1, "strides": strides}

    def _updates_statistics(self) -> bool:
        return self.overload.updates_statistics and bool(self.values.get("training", True))

    def role(self, output: Any) -> Any:
        role = self.overload.role
        if role is Role.Random:
            # Attention and recurrent layers are tagged as random whether or not they drop anything.
            can_drop = self.overload.argument_named.keys() & {"dropout_p", "dropout", "train"}
            drops = all(self.values.get(name) not in (0, None) for name in can_drop)
            return role if drops or self.overload.kind == "native_dropout" else Role.Compute
        if not self.operands:
            return Role.Constant
        return Role.Compute if role is Role.Move and self.converts(output) else role

    def converts(self, output: Any) -> bool:
        return self.overload.kind in ("to", "copy") and bool(self.operands) and output.dtype != self.operands[0].dtype

    def attributes(self, output: Any) -> str:
        """The same text whether a dtype or size was given, implied, or taken from another tensor."""
        attributes = self._attributes
        if isinstance(output, _Tensor):
            if self.overload.ignores_self or not self.operands:
                size = {} if output.is_nested else {"size": _text(output.shape)}
                others = {name: text for name, text in attributes.items() if name not in ("size", "dtype")}
                attributes = {**size, **others, "dtype": dtype_name(output.dtype)}
            elif self.overload.kind == "to":
                attributes = {"dtype": dtype_name(output.dtype)}
        return ", ".join([f"{name}={text}" for name, text in attributes.items()])

    def replay(self) -> str:
        """What `_reproducer` reads."""
        written = list(dict.fromkeys(self._written_names))
        return "torch:" + _encode({"version": 1, "op": self.overload.name, "args": self._recipe, "written": written})
