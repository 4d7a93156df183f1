"""What PyTorch's schemas say about an overload's arguments, and which overloads are forms of one op."""

from collections.abc import Iterable, Sequence
from typing import Any

from samebits import _core
from samebits.torch import compat

# The overloads that samebits computes. Their in-place and `out=` forms follow from them.
OVERLOADS = _core._overloads()


def _is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and bool(parameter.alias_info.is_write)


def _is_out(parameter: Any) -> bool:
    return bool(parameter.kwarg_only and _is_written(parameter))


class Schema:
    """One form of an overload, as its kernel in C++ needs to know it. A position past the end stands for none."""

    def __init__(self, name: str) -> None:
        schema = compat.schema_of(name)
        parameters, types = schema.arguments, [str(parameter.type) for parameter in schema.arguments]
        self.names = tuple(parameter.name for parameter in parameters)
        self.defaults = tuple(parameter.default_value for parameter in parameters)
        self.first_out = next((i for i, p in enumerate(parameters) if _is_out(p)), len(parameters))
        self.generator_position = next((i for i, kind in enumerate(types) if "Generator" in kind), len(parameters))
        self.tensor_positions = [i for i, kind in enumerate(types) if kind == "Tensor" and not parameters[i].kwarg_only]
        self.input_count = len(parameters) if name in OVERLOADS else self.first_out
        self.written = [i for i, parameter in enumerate(parameters) if _is_written(parameter)]
        self.return_count = len(schema.returns)
        self.returns_list = self.return_count == 1 and str(schema.returns[0].type) == "List[Tensor]"

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """All the arguments, by position."""
        rest = zip(self.names[len(args) :], self.defaults[len(args) :], strict=True)
        return [*args, *(kwargs.get(name, default) for name, default in rest)]


def _family(name: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """What the forms of one op have in common: its name without the in-place underscore, and its inputs."""
    base = name.partition(".")[0]
    inputs = (p for p in compat.schema_of(name).arguments if not _is_out(p))
    return base if base.endswith("__") else base.removesuffix("_"), tuple((p.name, str(p.type)) for p in inputs)


def _is_functional(name: str) -> bool:
    return not name.partition(".")[0].endswith("_") and not any(map(_is_out, compat.schema_of(name).arguments))


def derive_forms(names: Iterable[str]) -> dict[str, str]:
    """For each of `names` that is in OVERLOADS, or is the in-place or `out=` form of an op there, its name there."""
    names = list(names)
    forms = {name: name for name in names if name in OVERLOADS}
    functional = {_family(name): name for name in forms if _is_functional(name)}
    bases = {base for base, _ in functional}
    for name in names:
        if name not in forms and name.partition(".")[0].removesuffix("_") in bases and _family(name) in functional:
            forms[name] = functional[_family(name)]
    return forms
