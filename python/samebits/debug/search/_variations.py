"""The other ways to run a script that `check` tries, chosen from the frameworks and settings of its first run."""

import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass, field

from samebits import _core
from samebits.debug._frameworks import Settings
from samebits.debug.search._passes import PROCESSORS, Pass

KINDS = ("repeat", "threads", "processors", "isa", "numpy", "blas", "libm", "hash-seed", "mode", "names")

_MODES = ("lazy", "eager", "reference")
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_LACKING = "this machine lacks it"
_PINNED = "`samebits run` pins it"
# glibc before 2.33 has the second form of each name.
_NO_FMA = "glibc.cpu.hwcaps=" + ",".join(
    f"-{name}{form}" for form in ("", "_Usable") for name in ("AVX2", "FMA", "FMA4")
)


@dataclass(frozen=True)
class Variation:
    kind: str
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    layer_names: str | None = None
    changes: tuple[tuple[str, str], ...] = ()  # the (framework, setting) pairs of which one should change
    obstacle: str = ""  # why it cannot be tried
    choice: str = ""  # the entry of `Pass.choices` that should change

    def lack_of_effect(self, first: Pass, varied: Pass) -> str:
        """Why the varied run was in truth run like the first, or "" if it was not."""
        if self.choice:
            if first.choices.get(self.choice) == varied.choices.get(self.choice):
                return f"the {self.choice} stayed the same"
        elif self.changes:
            before, after = ([run.settings.get(f, {}).get(s) for f, s in self.changes] for run in (first, varied))
            if before == after:
                return f"the script or its framework keeps the {self.changes[0][1]} at {before[0]}"
        elif overridden := [name for name in self.variables if name in varied.overridden]:
            return f"the script sets {overridden[0]} itself"
        return ""


def _switch(kind: str, variable: str, value: str, *changes: tuple[str, str], obstacle: str = "") -> Variation:
    if not obstacle and not changes and os.environ.get(variable) == value:
        obstacle = "the first run had it too"
    return Variation(kind, f"{variable}={value}", {variable: value}, changes=changes, obstacle=obstacle)


def first_hash_seed() -> str:
    """Every run but those that vary it has one seed, so that no other variation gets the blame for it."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return seed if seed.isdecimal() else "0"


def variations(first: Pass) -> list[Variation]:
    """The slowest come last."""
    used, pinned = first.settings, _PINNED if first.program.bridge else ""
    seeds = [seed for seed in "123" if int(seed) != int(first_hash_seed())][:2]
    return [
        Variation("repeat", "the same again"),
        *_thread_counts(used),
        *(_switch("hash-seed", "PYTHONHASHSEED", seed, obstacle=pinned) for seed in seeds),
        *_library_variations(first.choices, pinned),
        *(_keras_variations(used["keras"]) if "keras" in used else ()),
        *(_torch_variations(used["torch"]) if "torch" in used else ()),
        *_onednn_variations(used),
        *(_samebits_variations(used["samebits"]) if "samebits" in used else ()),
    ]


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _thread_counts(used: dict[str, Settings]) -> Iterator[Variation]:
    """One thread, which splits nothing, and an odd count, which splits unevenly."""
    changes = tuple((name, "threads") for name in ("torch", "samebits") if name in used)
    present = {str(used[name][setting]) for name, setting in changes}
    names = ["SAMEBITS_THREADS"] if "samebits" in used else []
    fixed, obstacle = {}, ""
    if "torch" in used:
        names += ["OMP_NUM_THREADS", "MKL_NUM_THREADS"]
        fixed["MKL_DYNAMIC"] = "FALSE"  # or MKL takes no more threads than there are cores
    if "keras" in used:
        names += ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"]
        if pinned := used["keras"]["pinned threads"]:
            obstacle = "" if changes else f"the script keeps the threads at {pinned}"
        else:
            present.add(os.environ.get("TF_NUM_INTRAOP_THREADS", str(_processors())))
            changes = ()  # TensorFlow does not tell its count
    for count in [count for count in ("1", "3", "2", "5", "7") if count not in present][:2]:
        name = "1 thread" if count == "1" else f"{count} threads"
        yield Variation("threads", name, dict.fromkeys(names, count) | fixed, changes=changes, obstacle=obstacle)


def _library_variations(choices: dict[str, str], pinned: str) -> Iterator[Variation]:
    """`pinned` is the obstacle for those whose variables the bridge overrides."""
    alone = _LACKING if choices["processors"] == "1" else ""
    yield Variation("processors", "1 processor", {PROCESSORS: "1"}, obstacle=alone, choice="processors")
    if _IS_X86:
        variables = {"GLIBC_TUNABLES": _NO_FMA}
        obstacle = "" if "avx2" in _core.available_isas() else _LACKING
        yield Variation("libm", "C math library without FMA", variables, obstacle=obstacle, choice="C math library")
    if "NumPy kernels" not in choices:
        return
    disabled = ",".join(filter(None, [os.environ.get("NPY_DISABLE_CPU_FEATURES"), choices["NumPy kernels"]]))
    variables = {"NPY_DISABLE_CPU_FEATURES": disabled, "NPY_ENABLE_CPU_FEATURES": ""}
    obstacle = pinned or ("" if choices["NumPy kernels"] else "the first run had them too")
    yield Variation("numpy", "NumPy's baseline kernels", variables, obstacle=obstacle, choice="NumPy kernels")
    obstacle = pinned or ("" if "OpenBLAS kernels" in choices else "NumPy's BLAS is not OpenBLAS")
    core = "ARMV8" if not _IS_X86 else "Prescott" if choices.get("OpenBLAS kernels") == "Nehalem" else "Nehalem"
    threads = "2" if choices.get("OpenBLAS threads") == "1" else "1"
    for variable, value, choice in [
        ("OPENBLAS_CORETYPE", core, "OpenBLAS kernels"),
        ("OPENBLAS_NUM_THREADS", threads, "OpenBLAS threads"),
    ]:
        lacking = alone if value == "2" else ""
        yield Variation("blas", f"{variable}={value}", {variable: value}, obstacle=obstacle or lacking, choice=choice)


def _instruction_sets(variable: str, framework: str, settings: Settings, plainest: str) -> Iterator[Variation]:
    others = ["avx512", "avx2"] if _IS_X86 else ["neon"] if framework == "samebits" else []
    for name in [*others, plainest]:
        if name != settings["instruction set"]:
            obstacle = "" if name == plainest or name in _core.available_isas() else _LACKING
            yield _switch("isa", variable, name, (framework, "instruction set"), obstacle=obstacle)


def _samebits_variations(settings: Settings) -> Iterator[Variation]:
    yield from _instruction_sets("SAMEBITS_ISA", "samebits", settings, "portable")
    for mode in _MODES:
        if mode != settings["mode"]:
            yield _switch("mode", "SAMEBITS_MODE", mode, ("samebits", "mode"))


def _torch_variations(settings: Settings) -> Iterator[Variation]:
    yield from _instruction_sets("ATEN_CPU_CAPABILITY", "torch", settings, "default")
    # MKL honours its other code paths on Intel's processors only.
    path = "AUTO" if os.environ.get("MKL_CBWR", "").startswith("COMPATIBLE") else "COMPATIBLE"
    yield _switch("isa", "MKL_CBWR", path, obstacle="" if settings["MKL"] else "this PyTorch has no MKL")


def _onednn_variations(used: dict[str, Settings]) -> Iterator[Variation]:
    states = [settings["oneDNN"] for settings in used.values() if "oneDNN" in settings]
    if states and _IS_X86:
        available = _core.available_isas()
        obstacle = "oneDNN is off" if all(state is False for state in states) else ""
        older = "AVX2" if "avx512" in available else "SSE41"
        yield _switch(
            "isa", "ONEDNN_MAX_CPU_ISA", older, obstacle=obstacle or ("" if "avx2" in available else _LACKING)
        )


def _keras_variations(settings: Settings) -> Iterator[Variation]:
    for order in ("early", "late"):
        yield Variation("names", f"layer names that sort {order}", layer_names=order)
    if settings["oneDNN"] is None:
        yield from (_switch("mode", "TF_ENABLE_ONEDNN_OPTS", value) for value in "01")
    else:
        yield _switch("mode", "TF_ENABLE_ONEDNN_OPTS", "0" if settings["oneDNN"] else "1", ("keras", "oneDNN"))
