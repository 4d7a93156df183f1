"""The base class of models and layers."""

from __future__ import annotations

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from samebits import _core, _types
from samebits._core import Tensor
from samebits.nn._state import Loading, collect_state
from samebits.nn.parameter import Buffer, Parameter

_Hook = Callable[..., Any]


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class RemovableHandle:
    """Takes a hook off its module, at `remove()` or at the end of a `with` block."""

    def __init__(self, hooks: OrderedDict[RemovableHandle, _Hook], hook: _Hook, prepend: bool) -> None:
        self._hooks = hooks
        hooks[self] = hook
        hooks.move_to_end(self, last=not prepend)

    def remove(self) -> None:
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module:
    """A tree of parameters, buffers and other modules, with PyTorch's meaning. Subclasses define `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers: set[str]
    _forward_pre_hooks: OrderedDict[RemovableHandle, _Hook]
    _forward_hooks: OrderedDict[RemovableHandle, _Hook]

    forward: Callable[..., Any]
    # The attributes that `extra_repr` shows.
    _shown: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.__dict__.update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers=set(),
            _forward_pre_hooks=OrderedDict(),
            _forward_hooks=OrderedDict(),
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._forward_pre_hooks and not self._forward_hooks:
            return self.forward(*args, **kwargs)
        for hook in list(self._forward_pre_hooks.values()):
            if (replaced := hook(self, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        output = self.forward(*args, **kwargs)
        for hook in list(self._forward_hooks.values()):
            if (replaced := hook(self, args, output)) is not None:
                output = replaced
        return output

    def register_forward_pre_hook(self, hook: _Hook, *, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`. A result other than None replaces the arguments."""
        return RemovableHandle(self._forward_pre_hooks, hook, prepend)

    def register_forward_hook(self, hook: _Hook, *, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`. A result other than None replaces the output."""
        return RemovableHandle(self._forward_hooks, hook, prepend)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register("_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds state that is not trained. Only a persistent buffer is part of `state_dict()`."""
        self._register("_buffers", Tensor, name, tensor)
        if persistent:
            self._non_persistent_buffers.discard(name)
        else:
            self._non_persistent_buffers.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register("_modules", Module, name, module)

    register_module = add_module

    def _register(self, table: str, kind: type, name: str, value: object, replace: bool = False) -> None:
        owner = type(self).__name__
        if table not in self.__dict__:
            raise AttributeError(f"{owner}: cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str):
            raise TypeError(f"{owner}: expected a string as a name, got {type(name).__name__}")
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"{owner}: expected a {kind.__name__} or None as {name!r}, got {type(value).__name__}")
        if not name or "." in name:
            raise KeyError(f"{owner}: expected a name that is not empty and has no dot, got {name!r}")
        if name not in self.__dict__[table] and hasattr(self, name):
            if not replace or hasattr(type(self), name):
                raise KeyError(f"{owner}: the attribute {name!r} already exists")
            delattr(self, name)
        if isinstance(old := self.__dict__[table].get(name), Tensor) and old is not value:
            _core._check_assignable(old)  # a shard may assign only to its own model
        self.__dict__[table][name] = value

    def __getattr__(self, name: str) -> Any:
        state = self.__dict__
        if "_modules" not in state:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}: Module.__init__() was not called")
        for table in ("_modules", "_parameters", "_buffers"):
            if name in state[table]:
                return state[table][name]
        if name == "forward":
            return self._missing_forward
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _missing_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define forward()")

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(value, Parameter) or name in state.get("_parameters", ()):
            self._register("_parameters", Parameter, name, value, replace=True)
        elif isinstance(value, Module) or name in state.get("_modules", ()):
            self._register("_modules", Module, name, value, replace=True)
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif name in state.get("_buffers", ()):
            self._register("_buffers", Tensor, name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for table in (self._parameters, self._buffers, self._modules):
            if name in table:
                del table[name]
                self._non_persistent_buffers.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = itertools.chain(super().__dir__(), self._parameters, self._buffers, self._modules)
        return [name for name in names if name.isidentifier()]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _each_once(self._modules.items())

    def children(self) -> Iterator[Module]:
        return (module for _, module in self.named_children())

    def named_modules(self, *, prefix: str = "", remove_duplicate: bool = True) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first."""
        return self._walk(prefix, set() if remove_duplicate else None)

    def _walk(self, prefix: str, seen: set[int] | None) -> Iterator[tuple[str, Module]]:
        if seen is not None:
            if id(self) in seen:
                return
            seen.add(id(self))
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child._walk(_join(prefix, name), seen)

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path."""
        module = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, Module):
                raise AttributeError(f"get_submodule: {name!r} in {target!r} is not a module")
        return module

    def _members(self, table: str, prefix: str, recurse: bool, once: bool) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(prefix=prefix, remove_duplicate=once) if recurse else [(prefix, self)]
        members = (
            (_join(path, name), member)
            for path, owner in owners
            for name, member in owner.__dict__[table].items()
            if member is not None
        )
        return _each_once(members) if once else members

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def state_dict(
        self, *, destination: OrderedDict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Tensor]:
        """Parameters and persistent buffers by name. They share the module's elements, so training changes them.

        It also holds what any module's `get_extra_state` returns, and a child's own `state_dict` decides its entries.
        """
        state = OrderedDict() if destination is None else destination
        collect_state(self, state, prefix, keep_vars)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Tensor], strict: bool = True) -> IncompatibleKeys:
        """Copies values in by name. If it raises, nothing has changed. A child's override gets its own entries."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a mapping, got {type(state_dict).__name__}")
        for name, value in state_dict.items():
            if not isinstance(name, str):
                raise TypeError(f"load_state_dict: expected tensors by name, got {type(value).__name__} for {name!r}")
        return IncompatibleKeys(*Loading(state_dict, bool(strict)).load_into(self))

    def get_extra_state(self) -> Any:
        """Override it and `set_extra_state` to put any other value into the state dict, as "_extra_state"."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Takes what `get_extra_state` gave."""
        raise NotImplementedError(f"{type(self).__name__} does not define set_extra_state()")

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Calls `fn` on every module of the tree, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        _core._zero_grad(list(self.parameters()), bool(set_to_none))

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Moves parameters and buffers, and converts floating-point ones, in place. Takes what `Tensor.to` takes."""
        _core.zeros((), device="cpu").to(*args, **kwargs)  # refuses bad arguments
        device, dtype = kwargs.get("device"), kwargs.get("dtype")
        for argument in (*args[:2], kwargs.get("other")):
            if isinstance(argument, Tensor):
                device, dtype = argument.device, argument.dtype
            elif isinstance(argument, _types.dtype):
                dtype = argument
            elif isinstance(argument, _types.device | str) or type(argument) is int:
                device = argument
        _core._convert_tensors([*self.parameters(), *self.buffers()], dtype, device)
        return self

    def cuda(self, device: _types.device | str | int | None = None) -> Self:
        return self.to(_core.zeros((), device="cpu").cuda(device).device)

    def cpu(self) -> Self:
        return self.to("cpu")

    def half(self) -> Self:
        return self.to(_types.float16)

    def bfloat16(self) -> Self:
        return self.to(_types.bfloat16)

    def float(self) -> Self:
        return self.to(_types.float32)

    def double(self) -> Self:
        return self.to(_types.float64)

    def extra_repr(self) -> str:
        """What `repr` shows of the module's own settings."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        if len(lines) <= 1 and not self._modules:
            return f"{type(self).__name__}({''.join(lines)})"
        for name, child in self._modules.items():
            lines += f"({name}): {child!r}".splitlines()
        return "\n".join([f"{type(self).__name__}(", *(f"  {line}" for line in lines), ")"])


def _each_once(members: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in members:
        if member is not None and id(member) not in seen:
            seen.add(id(member))
            yield name, member
