"""Tuples, lists and dicts, nested to any depth. Anything else is a leaf."""

from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        mapped = tree.copy()
        mapped.update((key, map_leaves(function, item)) for key, item in tree.items())
        return mapped
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def with_leaves(tree: Any, values: Iterable[Any]) -> Any:
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), tree)


def leaves_like(what: str, tree: Any, model: Any) -> list[Any]:
    """The leaves of `tree` in the order of those of `model`, whose structure it must have."""
    if isinstance(model, dict):
        if isinstance(tree, dict) and tree.keys() == model.keys():
            return [leaf for key in model for leaf in leaves_like(what, tree[key], model[key])]
    elif isinstance(model, tuple | list):
        if isinstance(tree, tuple | list) and len(tree) == len(model):
            return [leaf for pair in zip(tree, model, strict=True) for leaf in leaves_like(what, *pair)]
    elif not isinstance(tree, dict | tuple | list):
        return [tree]
    expected, got = (map_leaves(lambda _: "*", each) for each in (model, tree))
    raise RuntimeError(f"{what}: expected the structure {expected}, got {got}")
