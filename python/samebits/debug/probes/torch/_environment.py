"""What, beside the program, decides PyTorch's bits."""

from __future__ import annotations

import platform
import sys

import torch

from samebits.debug.probes._common import environment_variables
from samebits.debug.probes.torch._reproducer import VARIABLE_PREFIXES


def versions() -> dict[str, str]:
    """Safe at any time. Asking for more would fix choices that a script can still make after importing PyTorch."""
    return {
        "torch": str(torch.__version__),
        "python": platform.python_version(),
        "machine": platform.machine(),
        **environment_variables(*VARIABLE_PREFIXES, "PYTHONHASHSEED"),
    }


def settings() -> dict[str, str]:
    backends = torch.backends
    entries = {
        "kernels": "samebits" if _is_bridged() else "PyTorch",
        "threads": torch.get_num_threads(),
        "instruction set": torch._C._get_cpu_capability(),  # the bridge pins the public answer
        "deterministic algorithms": torch.are_deterministic_algorithms_enabled(),
        "default dtype": str(torch.get_default_dtype()).removeprefix("torch."),
        "MKL": backends.mkl.is_available(),
        "oneDNN": backends.mkldnn.is_available() and backends.mkldnn.enabled,
        "oneDNN deterministic": getattr(backends.mkldnn, "deterministic", False),
        "float32 matmul precision": _matmul_precision(),
        "flush denormals": sys.float_info.min / 2 == 0,  # the setting is the thread's, so Python's floats show it
        "attention fast path": backends.mha.get_fastpath_enabled(),
        "flash attention": backends.cuda.flash_sdp_enabled(),  # the CPU's too
    }
    if torch.cuda.is_initialized():
        entries |= {
            "GPU": torch.cuda.get_device_name(),
            "CUDA": torch.version.cuda,
            "cuDNN": backends.cudnn.enabled and backends.cudnn.version(),
            "cuDNN benchmark": backends.cudnn.benchmark,
            "cuDNN deterministic": backends.cudnn.deterministic,
        }
    return versions() | {name: str(value) for name, value in entries.items()}


def _is_bridged() -> bool:
    return bool(getattr(sys.modules.get("samebits.torch._activation"), "is_active", False))


def _matmul_precision() -> str:
    try:
        return str(torch.get_float32_matmul_precision())
    except RuntimeError:
        return "set for each back end"
