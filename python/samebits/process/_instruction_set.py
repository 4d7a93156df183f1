"""Gives libraries that ask PyTorch about the processor the same answer on every machine."""

import functools
import sys
from typing import Any

from samebits.process import unvouched
from samebits.process.imports import after_import

_ABSENT = ("avx512", "avx512_bf16", "vnni", "amx_tile", "amx_fp16")
# These choose or compile kernels of their own for the processor.
_WITH_OWN_KERNELS = ("cv2", "numba", "numexpr", "jaxlib", "tensorflow", "onnxruntime", "xgboost", "lightgbm", "faiss")


def install() -> None:
    after_import("torch", _answer_for_pytorch)
    for name in _WITH_OWN_KERNELS:
        after_import(name, functools.partial(unvouched.note, f"the kernels of {name}"))


def _answer_for_pytorch() -> None:
    """The answer is AVX2, because torchvision resizes bytes with that as it always does on AArch64."""
    torch: Any = sys.modules["torch"]
    torch.backends.cpu.get_cpu_capability = get_cpu_capability
    for feature in ("avx2", *_ABSENT):
        if hasattr(torch.cpu, f"_is_{feature}_supported"):
            setattr(torch.cpu, f"_is_{feature}_supported", _no if feature in _ABSENT else _yes)


def get_cpu_capability() -> str:
    """Under samebits every machine answers "AVX2"."""
    return "AVX2"


def _yes() -> bool:
    return True


def _no() -> bool:
    return False
