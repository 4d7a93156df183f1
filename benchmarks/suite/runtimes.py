"""The runtimes that are measured, each peer with the settings that were fastest for it."""

import platform
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / ".venv/peers"
PEERS_PYTHON = PEERS / "bin/python"
LIBRARIES_PYTHON = ROOT / ".venv/libraries/bin/python"
LLAMA_CPP = PEERS / "llama.cpp"

# glibc keeps what is freed and asks for huge pages, so that a steady step has no page faults and few TLB misses.
KEEP_MEMORY = {
    "GLIBC_TUNABLES": f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**34}:glibc.malloc.arena_max=1"
    ":glibc.malloc.hugetlb=1"
}
OPENMP = KEEP_MEMORY | {"OMP_PROC_BIND": "true"}
# Loaded first, it takes MKL's place under PyTorch. On AMD's processors it is mostly the faster.
OPENBLAS = [*(PEERS / "openblas/lib").glob("libopenblas.so.0")]
PROCESSOR = Path("/proc/cpuinfo").read_text().split()
IS_INTEL = "GenuineIntel" in PROCESSOR
# OpenBLAS gives a processor that it does not know its AVX2 kernels, which can be half as fast.
WIDEST_KERNELS = {"OPENBLAS_CORETYPE": "SkylakeX"} if "avx512vl" in PROCESSOR else {}
ON_OPENBLAS = OPENMP | WIDEST_KERNELS | {"LD_PRELOAD": ":".join(map(str, OPENBLAS))}
XLA = KEEP_MEMORY | {"XLA_FLAGS": "--xla_cpu_prefer_vector_width=512"}


@dataclass(frozen=True)
class Runtime:
    title: str
    maker: str  # a class, after its module in this package
    settings: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    python: Path = Path(sys.executable)
    launcher: tuple[str, ...] = ()  # what stands between Python and the worker


TORCH = "on_tensors.Torch"
TUNED = {"fused": True, "channels_last": True}
RUNTIMES = {
    "samebits": Runtime("samebits", "on_tensors.Samebits"),
    "eager": Runtime("PyTorch eager", TORCH, TUNED, OPENMP),
    "eager-openblas": Runtime("eager on OpenBLAS", TORCH, TUNED, ON_OPENBLAS),
    "inductor": Runtime("Inductor", TORCH, TUNED | {"backend": "inductor"}, OPENMP if IS_INTEL else ON_OPENBLAS),
    "jax": Runtime("JAX", "on_jax.Jax", {}, XLA, PEERS_PYTHON),
    "openblas": Runtime(
        "OpenBLAS", "on_blas.Blas", {"library": "openblas"}, KEEP_MEMORY | WIDEST_KERNELS, PEERS_PYTHON
    ),
    "mkl": Runtime("MKL", "on_blas.Blas", {"library": "mkl"}, OPENMP, PEERS_PYTHON),
    # Here the optimizer is PyTorch's own code, so it is the one that the peers have.
    "backend": Runtime("back end alone", TORCH, {"backend": "samebits", "fused": True}),
}


def for_libraries(runtime: Runtime) -> Runtime:
    return replace(runtime, maker="on_libraries.Libraries", python=LIBRARIES_PYTHON)


# `samebits run` gets no tuning: it is measured as an unchanged script meets it.
RUN = Runtime("`samebits run`", TORCH, launcher=("-m", "samebits", "run"))
RUNTIMES |= {
    "run": for_libraries(RUN),
    "run-compiled": for_libraries(replace(RUN, settings={"backend": "inductor"})),
    **{f"library-{name}": for_libraries(RUNTIMES[name]) for name in ("eager", "eager-openblas", "inductor")},
    "library-inductor-mkl": for_libraries(replace(RUNTIMES["inductor"], title="Inductor on MKL", environment=OPENMP)),
    "llama.cpp": Runtime("llama.cpp", "on_llama_cpp.LlamaCpp", python=LIBRARIES_PYTHON),
}
if not LLAMA_CPP.exists():
    del RUNTIMES["llama.cpp"]
if platform.machine() != "x86_64":
    del RUNTIMES["mkl"]
if not OPENBLAS:
    del RUNTIMES["eager-openblas"], RUNTIMES["library-eager-openblas"]
