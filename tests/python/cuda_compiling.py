"""Compiles kernels with NVIDIA's own compiler, which needs no GPU, and reads the PTX for what could move a bit."""

import ctypes
import functools
import hashlib
import os
import re
import sysconfig
from collections import defaultdict
from pathlib import Path

# scripts/setup.sh installs these.
TOOLKIT = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "samebits" / "nvrtc"
UNIT_KERNELS = 100

FLOAT_TYPE = re.compile(r"(b?f16(x2)?|tf32|f32(x2)?|f64)")
# Instructions that round. Without `.rn` the assembler may contract one, or it rounds another way, or is approximate.
ROUNDING = {"add", "sub", "mul", "mad", "fma", "div", "sqrt", "rcp"}
TENSOR_CORE = {"mma", "wmma", "wgmma", "tcgen05"}


def instructions(ptx):
    """Each one's name and modifiers, such as ["add", "rn", "f32"]. Inline assembly may have several in a line."""
    for statement in re.split(r"[;{}\n]", re.sub(r"//.*", "", ptx)):
        if found := re.match(r"\s*(?:[\w$]+:\s*)?(?:@!?%?\w+\s+)?([a-z]\w*(?:\.[\w:]+)+)", statement):
            yield found[1].split(".")


def fault_of(name, *modifiers):
    is_float = any(map(FLOAT_TYPE.fullmatch, modifiers))
    if "approx" in modifiers or "full" in modifiers:
        return "approximate"
    if "ftz" in modifiers:
        return "flush-to-zero"
    if is_float and name in ("atom", "red", "multimem"):
        return "floating-point atomic"
    if name in TENSOR_CORE:
        return "tensor core"
    if is_float and name in ROUNDING and "rn" not in modifiers:
        return "contractible"
    return None


def faults(ptx):
    """The instructions that break the contract, each with its kind of fault."""
    return {".".join(words): fault for words in set(map(tuple, instructions(ptx))) if (fault := fault_of(*words))}


@functools.cache
def nvrtc():
    assert (TOOLKIT / "lib").exists(), "NVRTC is missing: run scripts/setup.sh test"
    for builtins in (TOOLKIT / "lib").glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    return ctypes.CDLL(TOOLKIT / "lib" / "libnvrtc.so.13")


def c_strings(texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def compile_to_ptx(source, headers, options):
    """With a real architecture among the options, it also assembles the PTX."""
    library, program = nvrtc(), ctypes.c_void_p()

    def fetch(part):
        size = ctypes.c_size_t()
        assert getattr(library, f"nvrtcGet{part}Size")(program, ctypes.byref(size)) == 0
        text = ctypes.create_string_buffer(size.value)
        assert getattr(library, f"nvrtcGet{part}")(program, text) == 0
        return text.value.decode()

    texts, names = c_strings(headers.values()), c_strings(headers)
    assert library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"unit.cu", len(names), texts, names) == 0
    try:
        assert library.nvrtcCompileProgram(program, len(options), c_strings(options)) == 0, fetch("ProgramLog")[:4000]
        return fetch("PTX")
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def units_of(sources):
    """Groups of sources, each with one text that has all their kernels. The headers are then parsed only once."""
    by_preamble = defaultdict(list)
    for source in sources:
        by_preamble[source[: source.index("#include")]].append(source)
    for preamble, alike in by_preamble.items():
        for start in range(0, len(alike), UNIT_KERNELS):
            group, includes, bodies = alike[start : start + UNIT_KERNELS], {}, ""
            for number, source in enumerate(group):
                includes |= dict.fromkeys(re.findall(r"(?m)^#include.*\n", source))
                body = re.sub(r'(?m)^#include.*\n|extern "C"', "", source.removeprefix(preamble))
                bodies += f"namespace kernel_{number} {{\n{body}}}\n"
            yield group, preamble + "".join(includes) + bodies


class Recorded:
    """What samebits handed to the stand-in's NVRTC, under STAND_IN_SOURCES."""

    def __init__(self, folder):
        self.sources = [path.read_text() for path in sorted(folder.glob("*.cu"))]
        self.options = [option for option in (folder / "options").read_text().split() if "architecture" not in option]
        root = Path((folder / "header_folder").read_text())
        self.headers = {
            str(path.relative_to(root)): path.read_text() for path in sorted(root.rglob("*")) if path.is_file()
        }

    def check(self, sources, target):
        """Asserts that each source compiles to PTX without faults. Those that did are remembered by their content."""
        options = [*self.options, f"--gpu-architecture={target}"]
        compiler = (TOOLKIT / "lib" / "libnvrtc.so.13").stat().st_size
        context = hashlib.sha256(repr((self.headers, options, compiler, Path(__file__).read_text())).encode())
        record = CACHE / context.hexdigest()
        passed = set(record.read_text().split()) if record.exists() else set()
        names = {source: hashlib.sha256(source.encode()).hexdigest() for source in sources}
        for group, unit in units_of(source for source in sources if names[source] not in passed):
            ptx = compile_to_ptx(unit, self.headers, options)
            assert len(re.findall(r"\.entry\s", ptx)) == len(group)
            assert faults(ptx) == {}
            CACHE.mkdir(parents=True, exist_ok=True)
            with record.open("a") as file:
                file.write("".join(names[source] + "\n" for source in group))
