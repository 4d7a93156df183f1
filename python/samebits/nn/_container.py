"""Modules that only hold other modules, or parameters."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from samebits._core import Tensor
from samebits.nn._module import Module
from samebits.nn.parameter import Parameter


class _Numbered(Module):
    """A list whose items are registered under their positions."""

    def _table(self) -> dict[str, Any]:
        return self._modules

    def _checked(self, item: Any) -> Any:
        if item is not None and not isinstance(item, Module):
            raise TypeError(f"{type(self).__name__}: expected a Module, got {type(item).__name__}")
        return item

    def _store(self, name: str, item: Any) -> None:
        self._table()[name] = self._checked(item)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= index < len(self):
            raise IndexError(f"{type(self).__name__}: index {index} is out of range for {len(self)} items")
        return list(self._table())[index]

    def _renumber(self, items: list[Any]) -> None:
        self._table().clear()
        self.extend(items)

    def __len__(self) -> int:
        return len(self._table())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._table().values())

    def _sliced(self, index: slice) -> Module:
        return type(self)().extend(list(self)[index])

    def __getitem__(self, index: int | slice) -> Any:
        return self._sliced(index) if isinstance(index, slice) else self._table()[self._name_at(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._store(self._name_at(index), item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self, items: Iterable[Any]) -> Self:
        return self.extend(items)

    def append(self, item: Any, /) -> Self:
        # A slice keeps its names, so the next position may be taken.
        position = len(self)
        while str(position) in self._table():
            position += 1
        self._store(str(position), item)
        return self

    def extend(self, items: Iterable[Any], /) -> Self:
        for item in [self._checked(item) for item in items]:
            self.append(item)
        return self

    def insert(self, index: int, item: Any, /) -> Self:
        items = list(self)
        items.insert(index, self._checked(item))
        self._renumber(items)
        return self

    def pop(self, index: int | slice, /) -> Any:
        item = self[index]
        del self[index]
        return item


class Sequential(_Numbered):
    """Feeds each module's output to the next. Takes modules, or one mapping of names to modules."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(args)

    def _sliced(self, index: slice) -> Module:
        return Sequential(dict(list(self._table().items())[index]))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_Numbered):
    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)


class ParameterList(_Numbered):
    """A list of parameters. A plain tensor that is put in becomes one."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def _table(self) -> dict[str, Any]:
        return self._parameters

    def _checked(self, item: Any) -> Any:
        return item if item is None or isinstance(item, Parameter) else Parameter(item)

    def extra_repr(self) -> str:
        return "\n".join(
            f"({name}): {item.dtype} of shape {list(item.shape)}" for name, item in self.named_parameters()
        )


class ModuleDict(Module):
    """Modules by name, in the order of insertion."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: object) -> bool:
        return key in self._modules

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        return self._modules.items()

    def pop(self, key: str) -> Any:
        return self._modules.pop(key)

    def clear(self) -> None:
        self._modules.clear()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        for key, module in dict(modules).items():
            self[key] = module
