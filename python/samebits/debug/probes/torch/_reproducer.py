"""Writes a standalone script that runs a differing op as each run did. Imports no framework.

A trace may come from anyone, so its text reaches the script only as checked names and as literals.
"""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

VARIABLE_PREFIXES = (
    *("ATEN_", "MKL_", "ONEDNN_", "DNNL_", "OMP_", "GOMP_", "KMP_", "OPENBLAS_"),
    *("TORCH_MKLDNN_", "TORCH_LINEAR_", "CUBLAS_"),
)
_CAPABILITIES = {"DEFAULT": "default", "NO AVX": "default", "AVX2": "avx2", "AVX512": "avx512"}
_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")
_TERM_TOKEN = re.compile(r"t\d+|\d+\.?\d*(?:e[-+]?\d+)?|[-+*/() ]")

_SCRIPT = '''\
"""Runs one op as two recorded runs did, each in a process with that run's settings, and compares the results."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

VARIABLES = {variables}
RUNS_HERE = {{"AVX2": ["avx2"], "AVX512": ["avx2", "avx512"]}}


def a():
{a}


def b():
{b}


def load(name, dtype, strides=None):
    """The saved elements, laid out as they were: a kernel may choose its order by the strides."""
    values = torch.from_numpy(np.load(Path(__file__).with_name(name)))
    values = values.view(dtype) if dtype == torch.bfloat16 else values
    if strides is None or values.numel() == 0:
        return values.clone()
    size = 1 + sum((length - 1) * stride for length, stride in zip(values.shape, strides))
    memory = np.zeros((size, values.element_size()), np.uint8)
    where = torch.arange(size).as_strided(values.shape, strides).flatten()
    memory[where.numpy()] = values.reshape(-1).view(torch.uint8).numpy().reshape(-1, values.element_size())
    return torch.from_numpy(memory).flatten().clone().view(dtype).as_strided(values.shape, strides)


def tensors(result):
    if isinstance(result, (tuple, list)):
        return [tensor for item in result for tensor in tensors(item)]
    return [result.clone(memory_format=torch.contiguous_format)] if isinstance(result, torch.Tensor) else []


def digest(results):
    return hashlib.sha256(b"".join(t.view(-1).view(torch.uint8).numpy().tobytes() for t in results)).hexdigest()[:16]


def run_in_this_process(name, path):
    results = tensors({{"a": a, "b": b}}[name]())
    torch.save(results, path)
    capability, threads = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    print(f"{{name}}: {{digest(results)}}  (PyTorch {{torch.__version__}}, {{capability}}, threads: {{threads}})")


def run_in_new_process(name):
    others = {{key: value for key, value in os.environ.items() if not key.startswith({prefixes})}}
    variables = others | VARIABLES[name]
    here = torch.backends.cpu.get_cpu_capability()
    if variables.get("ATEN_CPU_CAPABILITY") not in (None, "default", *RUNS_HERE.get(here, ())):
        print(f"{{name}} ran on {{variables.pop('ATEN_CPU_CAPABILITY')}}, but {{here}} is the most that there is here")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "results.pt")
        subprocess.run([sys.executable, __file__, name, path], env=variables, check=True)
        return torch.load(path)


def compare(first, second):
    if digest(first) == digest(second):
        print("The results are the same bits here. The runs may have differed in machine or version.")
        return
    print("The results differ.")
    for number, (x, y) in enumerate(zip(first, second)):
        if x.shape == y.shape and (unequal := (x != y) & ((x == x) | (y == y))).any():
            index = tuple(unequal.nonzero()[0].tolist())
            print(f"result {{number}}: {{int(unequal.sum())}} of {{x.numel()}} elements", end=", ")
            print(f"first at {{list(index)}}: {{x[index].item()!r}} against {{y[index].item()!r}}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        run_in_this_process(*sys.argv[1:])
    else:
        compare(run_in_new_process("a"), run_in_new_process("b"))
'''


class _CannotRepeatError(Exception):
    pass


def write_reproducer(origin: Json, inputs: dict[str, list[Path]]) -> str | None:
    """The script's text, or None for a draw, a source, a region, or an op that is not PyTorch's own."""
    environments = origin["environments"]
    try:
        bodies = {side: _body(origin, side, inputs[side]) for side in "ab"}
    except _CannotRepeatError:
        return None
    variables = "".join(f"    {side!r}: {_variables(environments[side])!r},\n" for side in "ab")
    return _SCRIPT.format(variables=f"{{\n{variables}}}", prefixes=repr(VARIABLE_PREFIXES), **bodies)


def _variables(environment: dict[str, str]) -> dict[str, str]:
    variables = {name: str(value) for name, value in environment.items() if name.startswith(VARIABLE_PREFIXES)}
    if capability := _CAPABILITIES.get(environment.get("instruction set", "").upper()):
        variables["ATEN_CPU_CAPABILITY"] = capability
    return variables


def _settings(environment: dict[str, str]) -> list[str]:
    lines = ["import samebits.torch", "samebits.torch.enable()"] if environment.get("kernels") == "samebits" else []
    if environment.get("threads", "").isdecimal():
        lines.append(f"torch.set_num_threads({int(environment['threads'])})")
    if (precision := environment.get("float32 matmul precision")) in ("high", "medium"):
        lines.append(f"torch.set_float32_matmul_precision({precision!r})")
    for name, value, line in (
        ("deterministic algorithms", "True", "torch.use_deterministic_algorithms(True)"),
        ("oneDNN", "False", "torch.backends.mkldnn.enabled = False"),
        ("oneDNN deterministic", "True", "torch.backends.mkldnn.deterministic = True"),
        ("flush denormals", "True", "torch.set_flush_denormal(True)"),
        ("default dtype", "float64", "torch.set_default_dtype(torch.float64)"),
    ):
        if environment.get(name) == value:
            lines.append(line)
    return lines


def _body(origin: Json, side: str, files: list[Path]) -> str:
    op = origin[side]
    if len(files) != len(op["operands"]):
        raise _CannotRepeatError
    loads = [
        f"load({file.name!r}, torch.{_name(value['dtype'])}" for file, value in zip(files, op["operands"], strict=True)
    ]
    lines = _grouping(origin["terms"][side], loads) if origin.get("terms") else _call(op, loads)
    return "\n".join(f"    {line}" for line in [*_settings(origin["environments"][side]), *lines])


def _grouping(expression: str, loads: list[str]) -> list[str]:
    if "".join(_TERM_TOKEN.findall(expression)) != expression:
        raise _CannotRepeatError
    return [*(f"t{number} = {load})" for number, load in enumerate(loads, 1)), f"return {expression}"]


def _call(op: Json, loads: list[str]) -> list[str]:
    framework, _, text = op["replay"].partition(":")
    if framework != "torch" or op["role"].lower() not in ("compute", "move", "constant"):
        raise _CannotRepeatError
    recipe = json.loads(text)
    namespace, name, overload = map(_name, recipe["op"].split("."))
    if recipe["version"] != 1 or namespace != "aten":
        raise _CannotRepeatError
    lines = ["arguments = {", *(f"    {key!r}: {_code(value, loads)}," for key, value in recipe["args"].items()), "}"]
    written = "".join(f", arguments[{key!r}]" for key in recipe["written"])
    call = f"torch.ops.aten.{name}.{overload}(**arguments)"
    # An op that returns what it wrote would count twice.
    if written and len(recipe["written"]) == len(op["outputs"]):
        return [*lines, call, f"return {written.removeprefix(', ')}"]
    return [*lines, f"return {call}{written}"]


def _name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise _CannotRepeatError
    return text


def _code(value: Any, loads: list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_code(item, loads) for item in value)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if not isinstance(value, dict):
        return repr(value)
    if "constant" in value:
        return f"torch.{_name(value['constant'])}"
    if "complex" in value:
        return f"complex(*{_code(value['complex'], loads)})"
    if value.get("strides") is None:
        raise _CannotRepeatError
    strides = _code(value["strides"], loads)
    if "operand" in value:
        return f"{loads[value['operand']]}, strides={strides})"
    return f"torch.empty_strided({_code(value['shape'], loads)}, {strides}, dtype=torch.{_name(value['blank'])})"
