"""The other ways to run a script that `check` tries, chosen from the frameworks and settings of its first run."""

import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass, field

from samebits import _core
from samebits.debug._frameworks import Settings
from samebits.debug.search._passes import Pass

KINDS = ("repeat", "threads", "isa", "hash-seed", "mode", "names")

_MODES = ("lazy", "eager", "reference")
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_LACKING = "this machine lacks it"


@dataclass(frozen=True)
class Variation:
    kind: str
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    layer_names: str | None = None
    changes: tuple[tuple[str, str], ...] = ()  # the (framework, setting) pairs of which one should change
    obstacle: str = ""  # why it cannot be tried

    def lack_of_effect(self, first: Pass, varied: Pass) -> str:
        """Why the varied run was in truth run like the first, or "" if it was not."""
        if self.changes:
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


def variations(used: dict[str, Settings]) -> list[Variation]:
    """`used` has the settings of the first run. The slowest come last."""
    seeds = [seed for seed in "123" if int(seed) != int(first_hash_seed())][:2]
    return [
        Variation("repeat", "the same again"),
        *_thread_counts(used),
        *(_switch("hash-seed", "PYTHONHASHSEED", seed) for seed in seeds),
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
