"""What an op's schema says about how to record it, worked out once for each overload."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

import torch

from samebits import _core

Role = _core.TraceRole


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Arguments that choose where or how an op runs, and do not describe its result.
_IRRELEVANT_ARGUMENTS = _names("device layout pin_memory memory_format generator non_blocking implicit")
# These read no more than the shape and dtype of `self`. So do the ops called *_like and new_*.
_OVERWRITES = _names(
    "copy_ fill_ zero_ uniform_ normal_ bernoulli_ random_ exponential_ cauchy_ geometric_ log_normal_"
)
_UNDECLARED_VIEWS = _names("_unsafe_view unsafe_split unsafe_split_with_sizes")
_MOVES = _names(
    "clone copy to cat stack index index_select gather embedding take masked_select flip roll repeat "
    "select_backward slice_backward select_scatter slice_scatter"
)
_RESHAPES = _names("view squeeze unsqueeze clone copy to")
_KINDS = {"unsafe_view": "view", "reshape_alias": "view", "to_copy": "to", "zero": "zeros", "fill": "full"}
_KINDS_OF_LISTS = {"norm": "linalg_vector_norm"}
_UNINITIALISED = _names("empty empty_strided empty_permuted")
# Outputs that serve only the op's gradient, and that its kernel may leave partly unwritten.
_SCRATCH_OUTPUTS = {
    "mkldnn_rnn_layer": (3,),
    "cudnn_rnn": (3,),
    "cudnn_batch_norm": (3,),
    "ctc_loss": (1,),
    "embedding_bag": (1, 2, 3),
    "embedding_bag_forward_only": (1, 2, 3),
}
_NO_DEFAULT = object()


class Form(enum.Enum):
    ORDINARY = enum.auto()
    EACH = enum.auto()  # _foreach_ and _fused_: the same op on each tensor of its lists
    VIEW = enum.auto()
    EMPTY = enum.auto()
    RESIZE = enum.auto()
    ADOPT = enum.auto()  # shows PyTorch memory that was filled elsewhere
    READ = enum.auto()  # hands an element to the host
    QUERY = enum.auto()  # neither writes nor returns a tensor


_FORMS = {
    "lift_fresh": Form.ADOPT,
    "set": Form.ADOPT,
    "resize": Form.RESIZE,
    "resize_as": Form.RESIZE,
    "resize_output": Form.RESIZE,
    "local_scalar_dense": Form.READ,
    "equal": Form.ORDINARY,
}


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    label: str  # its name among the attributes; empty if it is not one
    default: Any
    takes_tensors: bool
    is_list: bool
    is_read: bool
    is_written: bool

    def is_default(self, value: Any) -> bool:
        if self.default is None or self.default is _NO_DEFAULT:
            return value is self.default  # a script object, such as a process group, refuses to be compared
        return bool(value == self.default)


class Overload:
    def __init__(self, op: Any) -> None:
        schema = op._schema
        self.op = op
        self.name = str(op)
        namespace, _, base = schema.name.partition("::")
        own = namespace == "aten"
        takes_lists = bool(schema.arguments) and str(schema.arguments[0].type) == "List[Tensor]"
        is_each = own and takes_lists and base.startswith(("_foreach_", "_fused_"))
        single = base.removeprefix("_foreach_") if is_each else base
        self.ignores_self = own and (single in _OVERWRITES or single.startswith("new_") or single.endswith("_like"))
        kind = single.strip("_").removeprefix("new_").removesuffix("_like")
        kind = (_KINDS_OF_LISTS if is_each else {}).get(kind) or _KINDS.get(kind, kind)
        self.kind = kind if own else schema.name
        self.arguments = [self._argument(argument, is_each) for argument in schema.arguments]
        self.argument_named = {argument.name: argument for argument in self.arguments}

        self.makes_view = any(a.alias_info is not None and not a.alias_info.is_write for a in schema.arguments)
        self.changes_layout = torch.Tag.inplace_view in op.tags
        self.form = self._form(schema, is_each, is_view=own and (op.is_view or base in _UNDECLARED_VIEWS))
        if torch.Tag.nondeterministic_seeded in op.tags:
            self.role = Role.Random
        else:
            moves = self.form is Form.VIEW or self.kind in _MOVES or (own and torch.Tag.view_copy in op.tags)
            self.role = Role.Move if moves else Role.Compute
        self.is_reshape = self.kind in _RESHAPES
        self.scratch_outputs = _SCRATCH_OUTPUTS.get(self.kind, ())
        self.is_collective = namespace.lstrip("_").startswith("c10d")
        self.updates_statistics = own and "batch_norm" in base and not {"backward", "no"} & set(base.split("_"))

        self._name_in_dispatcher = op.name()
        self._is_composite = self._has_kernel("CompositeImplicitAutograd")
        self._redispatch = op._handle.redispatch_boxed
        self._takes_numbers = own and torch._C._should_allow_numbers_as_tensors(base)
        self._tensor_positions = [i for i, argument in enumerate(schema.arguments) if str(argument.type) == "Tensor"]

    def _argument(self, argument: Any, is_each: bool) -> Argument:
        name, type_name = argument.name, str(argument.type)
        label = "" if name in _IRRELEVANT_ARGUMENTS or argument.is_out else name
        if self.kind in ("add", "mul") and name == "self":
            label = "other"  # they commute
        elif is_each and name in ("scalar", "scalars"):
            label = "value" if self.kind.startswith("addc") else "other"
        return Argument(
            name=name,
            label=label,
            default=argument.default_value if argument.has_default_value() else _NO_DEFAULT,
            takes_tensors="Tensor" in type_name,
            is_list=type_name.startswith("List["),
            is_read=not (argument.is_out or (self.ignores_self and name == "self")),
            is_written=argument.alias_info is not None and argument.alias_info.is_write,
        )

    def _form(self, schema: Any, is_each: bool, is_view: bool) -> Form:
        if self.kind in _FORMS:
            return _FORMS[self.kind]
        if self.kind in _UNINITIALISED:
            return Form.EMPTY
        if is_each:
            return Form.EACH
        if is_view or self.changes_layout:
            return Form.VIEW
        gives_tensors = any("Tensor" in str(result.type) for result in schema.returns)
        may_write = "::" in self.kind or any(argument.is_written for argument in self.arguments)
        return Form.ORDINARY if gives_tensors or may_write else Form.QUERY

    def _has_kernel(self, key: str) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(self._name_in_dispatcher, key))

    def decomposes(self) -> bool:
        """Whether it only calls other ops. Such an op gets below autograd in inference mode alone."""
        return self._is_composite and not self._has_kernel("CPU")

    def run_below(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Goes on with a call from the dispatch keys that remain."""
        for position in self._tensor_positions:
            if position < len(args) and isinstance(args[position], int | float | complex):
                # A scalar operand, like the 2 of x * 2, arrives as a number. Only a new call makes it a tensor again.
                if self._takes_numbers:
                    return self.op(*args, **kwargs)
                number = args[position]
                dtype = {float: torch.float64, complex: torch.complex128}.get(type(number))
                args = (*args[:position], torch.tensor(number, dtype=dtype), *args[position + 1 :])
        return self._redispatch(keys, *args, **kwargs)

    def run_from(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Like `run_below`, while the hook is on. A new call would come back to it, so this enters at the next key."""
        if not (self._takes_numbers and any(isinstance(value, int | float | complex) for value in args)):
            return self.run_below(keys, *args, **kwargs)
        key = torch._C.DispatchKey.CompositeImplicitAutograd if self.decomposes() else keys.highestPriorityTypeId()
        return self.op._op_dk(key, *args, **kwargs)


_overloads: dict[str, Overload] = {}


def overload_named(name: str) -> Overload:
    """For a name of the dispatcher's, such as aten::add.Tensor."""
    overload = _overloads.get(name)
    if overload is None:
        namespace, _, rest = name.partition("::")
        base, _, suffix = rest.partition(".")
        packet = getattr(getattr(torch.ops, namespace), base)
        overload = _overloads[name] = Overload(getattr(packet, suffix or "default"))
    return overload


def forget_overload(name: str) -> None:
    _overloads.pop(name, None)
