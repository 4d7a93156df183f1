"""The frameworks that can be recorded, and the settings that each ended up with in this process."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from samebits import _core

Settings = dict[str, str | int | bool | None]


@dataclass(frozen=True)
class Framework:
    probe: str  # the module with `attach`
    reproducer: str  # the module with `write_reproducer`
    settings: Callable[[], Settings]  # once it is imported; empty if the program did not use it


def _samebits_settings() -> Settings:
    metrics = _core.metrics()  # the command itself imports samebits, so only work shows that the script uses it
    if not metrics["kernels"] and not metrics["cache_entries"]:
        return {}
    return {"threads": _core.get_num_threads(), "instruction set": _core.get_isa(), "mode": _core.get_mode()}


def _torch_settings() -> Settings:
    torch = sys.modules["torch"]
    return {
        "threads": torch.get_num_threads(),
        "instruction set": torch._C._get_cpu_capability().lower(),  # the bridge pins the public answer
        "MKL": torch.backends.mkl.is_available(),
        "oneDNN": torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled,
    }


def _keras_settings() -> Settings:
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow is None or sys.modules["keras"].backend.backend() != "tensorflow":
        return {}
    port = sys.modules.get("tensorflow.python.util._pywrap_util_port")  # private, so it may go
    return {
        "pinned threads": tensorflow.config.threading.get_intra_op_parallelism_threads(),
        "oneDNN": port.IsMklEnabled() if port and hasattr(port, "IsMklEnabled") else None,
    }


# By the name of the module, which also starts the `replay` of the framework's ops.
FRAMEWORKS = {
    "samebits": Framework(
        "samebits.debug.probes.samebits._probe", "samebits.debug.probes.samebits._reproducer", _samebits_settings
    ),
    "torch": Framework("samebits.debug.probes.torch", "samebits.debug.probes.torch._reproducer", _torch_settings),
    "keras": Framework(
        "samebits.debug.probes.keras._probe", "samebits.debug.probes.keras._reproducer", _keras_settings
    ),
}
