"""Sorts every overload that PyTorch has into replaced, harmless or refused, and registers the kernels that follow."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from samebits.torch import _refusals, compat
from samebits.torch._overriding import quietly
from samebits.torch.dispatch import _decompositions, _derivatives, _half_numbers, _sparse
from samebits.torch.dispatch._kernels import (
    Kernel,
    converting_kernel,
    linear_kernel,
    lowered_kernel,
    original_kernel,
    refusing_kernel,
    zeroing_kernel,
)
from samebits.torch.dispatch._schemas import OVERLOADS, derive_forms

# By the name that `--allow` takes, the dispatch key of each other device.
DEVICES = {"cuda": "CUDA", "xpu": "XPU", "mps": "MPS", "hpu": "HPU", "mtia": "MTIA"}
_LAYOUTS = {
    "SparseCPU": "sparse",
    "SparseCsrCPU": "sparse",
    "MkldnnCPU": "mkldnn",
    "QuantizedCPU": "quantized",
    "NestedTensorCPU": "nested",
}
_EXPLICIT = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
_ZEROING = ("aten::empty.memory_format", "aten::empty_strided", "aten::resize_")
# PyTorch's own namespaces of kernels. The others forward to these, or belong to extensions.
NAMESPACES = frozenset(
    "aten c10d inductor mkl mkldnn mkldnn_prepacked onednn quantization quantized _quantized sparse".split()  # noqa: SIM905
)

_libraries: dict[str, Any] = {}


@functools.cache
def harmless() -> dict[str, set[str]]:
    """The overloads in harmless.txt, by section."""
    sections: dict[str, set[str]] = {}
    for line in Path(__file__).with_name("harmless.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            names = sections[line.strip("[]")] = set()
        elif not line.startswith("#"):
            for entry in line.split():
                base, _, overloads = entry.rstrip("}").partition("{")
                base = base if "::" in base else f"aten::{base}"
                names.update(f"{base}.{overload}".rstrip(".") for overload in overloads.split(","))
    return sections


def guarded_ops() -> list[str]:
    return [name for name in compat.all_overloads() if name.partition("::")[0] in NAMESPACES]


def _cpu_kernel(name: str, overload: str | None) -> Kernel | None:
    """What replaces the op's kernel for dense CPU tensors, if anything does."""
    is_own = compat.has_kernel(name, "CPU")
    is_explicit = any(compat.has_kernel(name, key) for key in _EXPLICIT)
    if name in _ZEROING:
        return zeroing_kernel(name)
    if name.startswith("c10d::"):
        from samebits.torch.distributed import reductions  # which a PyTorch without these ops cannot import

        if name in reductions.REDUCTIONS:
            return reductions.reducing_kernel(name, original_kernel(name))
        if name == reductions.BARRIER:
            return reductions.barrier_kernel(original_kernel(name))
    if name == "aten::_embedding_bag_backward":
        return _sparse.with_sparse_bags(lowered_kernel(name, name, original_kernel(name)))
    if overload is not None and OVERLOADS[overload].exactness != "always" and (is_own or is_explicit):
        return lowered_kernel(name, overload, original_kernel(name))
    if (
        name in harmless()["exact"]
        or name in _decompositions.DECOMPOSITIONS
        or (name in harmless()["composite"] and not is_own)
    ):
        return None
    return (
        refusing_kernel(name, "CPU")
        if is_own or is_explicit or compat.has_kernel(name, "CompositeImplicitAutograd")
        else None
    )


@functools.cache
def cpu_kernels() -> dict[str, Kernel]:
    """The kernel of each overload that is replaced or refused. The first call must come before any is registered."""
    names = guarded_ops()
    forms = derive_forms(names)
    return {name: kernel for name in names if (kernel := _cpu_kernel(name, forms.get(name))) is not None}


def _other_kernels() -> Iterator[tuple[str, str, Kernel]]:
    """Those for sparse tensors, and refusals for other layouts and devices, from the op that would make one on."""
    covered = {(name, key) for name in harmless()["sparse"] for key in (_sparse.COO, _sparse.COMPRESSED)}
    for name, key, kernel in _sparse.kernels():
        covered.add((name, key))
        yield name, key, kernel
    kinds = {key: f"for {layout} tensors" for key, layout in _LAYOUTS.items()}
    for device, key in DEVICES.items():
        if device not in _refusals.allowed:
            reason = f"for tensors on {device} (keep to the CPU, or allow every op there with `--allow {device}`)"
            kinds |= {prefix + key: reason for prefix in ("", "Sparse", "SparseCsr", "Quantized", "NestedTensor")}
    for key, reason in kinds.items():
        for name in compat.registered_for(key):
            if name.partition("::")[0] in NAMESPACES and compat.has_kernel(name, key) and (name, key) not in covered:
                yield name, key, refusing_kernel(name, key, reason)


def _library(namespace: str) -> Any:
    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "IMPL")
    return _libraries[namespace]


def _is_transparent(name: str) -> bool:
    return bool(compat.has_kernel(name, "CompositeImplicitAutograd") and not compat.has_kernel(name, "CPU"))


def install() -> None:
    """Replace the kernels for the rest of the process."""
    kernels = [(name, "CPU", kernel) for name, kernel in cpu_kernels().items()]
    # An op that autograd sees through is refused above autograd too, so that it keeps its gradient if it is allowed.
    kernels += [(name, "AutogradCPU", kernel) for name, _, kernel in kernels if _is_transparent(name)]
    kernels += _other_kernels()
    with quietly():
        for name, key, kernel in kernels:
            namespace, _, overload = name.partition("::")
            _library(namespace).impl(overload, kernel, key, allow_override=True)
        copy = cpu_kernels()["aten::copy_"]
        _library("aten").impl("_to_copy", converting_kernel(copy), "CPU", allow_override=True)
        _decompositions.register(_library("aten"))
        for key in ("AutogradCPU", "CPU"):
            _library("aten").impl("linear", linear_kernel(), key, with_keyset=True, allow_override=True)
        _derivatives.register(_library("aten"))
        if compat.VERSION < (2, 16):
            _half_numbers.install(_library("aten"))
