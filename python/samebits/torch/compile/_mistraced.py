"""Finds the graphs and the calls for which PyTorch's tracing gives other results than uncompiled code."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from samebits.torch import compat
from samebits.torch.compile._graph_edits import example, is_checkpoint, name_of

_POWERS = ("pow", "pow_", "ipow", "float_power", "float_power_", "__pow__", "__rpow__", "__ipow__")
_LOSSES_OF_THE_INPUTS_DTYPE = ("huber_loss", "binary_cross_entropy", "soft_margin_loss")
_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "addbmm")
_PROMOTING = ("cat", "stack", "index_copy")  # autocast leaves their operands alone if those have one dtype


class MistracedError(Exception):
    """The graph must run uncompiled. The message says why."""


def check_powers(graph: Any) -> None:
    """With an integer that varies, the derivative of a power has another formula, or cannot be traced."""
    for node in graph.nodes:
        is_power = name_of(node) in _POWERS and isinstance(example(node), torch.Tensor)
        if is_power and any(isinstance(example(x), torch.SymInt) for x in node.all_input_nodes):
            raise MistracedError("it takes a power with an integer that varies")


def check_losses(graph: Any) -> None:
    """Tracing promotes these losses' operands, and their kernels do not. Autocast widens halves in both cases."""
    for node in graph.nodes:
        if name_of(node) in _LOSSES_OF_THE_INPUTS_DTYPE and isinstance(loss := example(node), torch.Tensor):
            x = example(node.args[0] if node.args else node.kwargs["input"])
            if loss.dtype != x.dtype and not (torch.is_autocast_enabled("cpu") and loss.dtype == torch.float32):
                raise MistracedError(f"it takes a {name_of(node)} of {x.dtype} with an operand of {loss.dtype}")


def _draws(node: Any) -> bool:
    op: Any = getattr(torch.ops.aten, name_of(node), None) if node.op.startswith("call_") else None
    names = op.overloads() if hasattr(op, "overloads") else []
    return any(torch.Tag.nondeterministic_seeded in getattr(op, name).tags for name in names)


def check_inner_draws(module: Any) -> None:
    """Tracing drops a draw that no result needs, which renumbers the later ones.

    The outer graph and checkpoints keep theirs by returning one more result. A custom function or a branch cannot.
    """
    for part in module.modules():
        if part is module or not isinstance(part, torch.fx.GraphModule):
            continue
        needed = {part.graph.output_node()}
        for node in reversed(part.graph.nodes):
            if node in needed:
                needed.update(node.all_input_nodes)
            elif _draws(node):
                raise MistracedError(f"a custom function or a branch in it leaves the result of {name_of(node)} unused")


def check_floats(graph: Any) -> None:
    """Arithmetic on floats that vary gets rearranged. Call this after tracing, which fixes some."""
    for node in graph.nodes:
        if node.users and isinstance(example(node), torch.SymFloat):
            raise MistracedError("it computes with a Python float that varies")


def check_autocast(backward: Any, autocast_dtype: Any) -> None:
    """One traced backward graph must serve whether or not `backward()` is called under autocast."""
    for node in backward.nodes:
        dtype = getattr(node.meta.get("val"), "dtype", None)
        if compat.has_autocast_rule(node.target) and name_of(node) not in _PROMOTING:
            is_product = name_of(node) in _PRODUCTS
            if dtype == (torch.float32 if is_product else autocast_dtype):
                raise MistracedError(f"autocast would change a {name_of(node)} of {dtype} in its gradient")


def check_checkpoints(written: Iterable[Any]) -> None:
    """Uncompiled, a checkpoint repeats its writes in the backward pass. Traced, it makes them only once.

    `written` has the graph's inputs that are changed in place.
    """
    if torch.is_grad_enabled() and any(is_checkpoint(user) for node in written for user in node.users):
        raise MistracedError("it writes to a tensor that a checkpoint uses, such as BatchNorm's running statistics")


def is_written_memory_shared(inputs: Sequence[Any], is_written: Sequence[bool]) -> bool:
    """Whether a write to one input could show in another. A traced graph makes its writes last."""
    spans = []
    for x, writes in zip(inputs, is_written, strict=True):
        if isinstance(x, torch.Tensor) and compat.is_ordinary(x) and x.numel():
            storage = x.untyped_storage()
            spans.append((storage.data_ptr(), storage.data_ptr() + storage.nbytes(), writes))
    end = written_end = 0
    for start, stop, writes in sorted(spans):
        if start < (end if writes else written_end):
            return True
        end = max(end, stop)
        written_end = max(written_end, stop) if writes else written_end
    return False
