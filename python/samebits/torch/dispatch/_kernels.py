"""Makes the kernels that the bridge registers. All but a refusal are written in C++, and run no Python frame."""

from collections.abc import Callable
from typing import Any

from samebits import _core
from samebits.torch import _refusals, compat
from samebits.torch.dispatch._schemas import OVERLOADS, Schema

Kernel = Callable[..., Any]  # takes the op's arguments

_core._attach_pytorch(compat.names_for_kernels())


def original_kernel(name: str, key: str = "CPU") -> Kernel:
    """The kernel that is registered now."""
    kernel: Kernel = _core._original_kernel(compat.registered_kernel(name, key), Schema(name).tensor_positions)
    return kernel


def lowered_kernel(name: str, overload: str, original: Kernel | None) -> Kernel:
    """`name` is a form of `overload`. The original runs where it is exact, or where the user has allowed it."""

    def refuse(reason: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _refusals.refuse_or_run(name, reason, original, args, kwargs)

    schema = Schema(name)
    schema.written = [i for i in schema.written if i not in OVERLOADS[overload].writes]
    kernel: Kernel = _core._lowered_kernel(overload, schema, original, compat.skip_frames(refuse, callees=True))
    return kernel


def refusing_kernel(name: str, key: str, reason: str = "") -> Kernel:
    call_boxed = compat.registered_kernel(name, key)

    def original(*args: Any, **kwargs: Any) -> Any:  # reads the schema only if the op is allowed, since few ever are
        return _core._original_kernel(call_boxed, Schema(name).tensor_positions)(*args, **kwargs)

    def refuse(*args: Any, **kwargs: Any) -> Any:
        return _refusals.refuse_or_run(name, reason, original, args, kwargs)

    return compat.skip_frames(refuse, callees=True)


def converting_kernel(copy: Kernel) -> Kernel:
    """A kernel for `_to_copy`, which spares the zeros of the `empty` that PyTorch's own would call before `copy`."""
    kernel: Kernel = _core._converting_kernel(copy, original_kernel("aten::_to_copy"))
    return kernel


def linear_kernel() -> Kernel:
    """Takes a key set first. It computes the op whole where nothing would see its decomposition."""
    kernel: Kernel = _core._linear_kernel(lowered_kernel("aten::linear", "aten::linear.out", None))
    return kernel


def zeroing_kernel(name: str) -> Kernel:
    """A kernel for an op that obtains memory, which writes zeros to the new part of it."""
    kernel: Kernel = _core._zeroing_kernel(original_kernel(name), name == "aten::resize_")
    return kernel
