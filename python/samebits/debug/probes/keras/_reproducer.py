"""Writes a standalone script that runs a differing TensorFlow op as each run did. Imports no framework.

A trace may come from anyone, so its text reaches the script only as checked names and as literals.
"""

import json
import math
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The variables that choose TensorFlow's kernels, and what each run's settings are called in its trace.
_SWITCH = re.compile(
    r"(ONEDNN|DNNL)_(MAX_CPU_ISA|DEFAULT_FPMATH_MODE)|OMP_NUM_THREADS"
    r"|TF_(ENABLE_ONEDNN_OPTS|DETERMINISTIC_OPS|NUM_INT(RA|ER)OP_THREADS|SET_ONEDNN_FPMATH_MODE)"
)
_SETTINGS = {
    "tensorflow threads": "TF_NUM_INTRAOP_THREADS",
    "tensorflow oneDNN": "TF_ENABLE_ONEDNN_OPTS",
    "tensorflow op determinism": "TF_DETERMINISTIC_OPS",
}
_NAME = re.compile(r"[A-Za-z][A-Za-z_0-9]*")
_GROUPING = re.compile(r"(t\d+|[()]| [-+*/] )+")

_SCRIPT = '''\
"""Runs one op as two recorded runs did, each with that run's settings, and compares the results."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

VARIABLES = {variables}


def a():
{a}


def b():
{b}


def load(name, dtype):
    values = tf.constant(np.load(Path(__file__).with_name(name)))
    return tf.bitcast(values, tf.bfloat16) if dtype == "bfloat16" else values


def digest(results):
    return hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest()[:16]


def run_here(name):
    global tf
    for variable in {{*VARIABLES["a"], *VARIABLES["b"]}}:
        os.environ.pop(variable, None)
    os.environ.update(VARIABLES[name])  # TensorFlow reads them as it is imported
    import tensorflow as tf

    tensors = tf.nest.flatten({{"a": a, "b": b}}[name]())
    results = [np.asarray(tf.cast(t, tf.float32) if t.dtype == tf.bfloat16 else t) for t in tensors]
    print(f"{{name}}: {{digest(results)}}  (TensorFlow {{tf.__version__}})", flush=True)
    return results


def run_in_new_process(name):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "results.npz")
        subprocess.run([sys.executable, __file__, name, path], check=True)
        with np.load(path) as saved:
            return list(saved.values())


def compare(first, second):
    if digest(first) == digest(second):
        print("The results are the same bits here. The runs may have differed in machine or version.")
        return
    print("The results differ.")
    for number, (x, y) in enumerate(zip(first, second)):
        if x.shape == y.shape and (unequal := (x != y) & ((x == x) | (y == y))).any():
            index = tuple(np.argwhere(unequal)[0].tolist())
            print(f"result {{number}}: {{unequal.sum()}} of {{x.size}} elements", end=", ")
            print(f"first at {{list(index)}}: {{x[index]!s}} against {{y[index]!s}}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        np.savez(sys.argv[2], *run_here(sys.argv[1]))
    else:
        run = run_here if VARIABLES["a"] == VARIABLES["b"] else run_in_new_process
        compare(run("a"), run("b"))
'''
# Ops that touch files or the process have no place in a script written from someone else's trace.
_ACTS_ON_THE_WORLD = re.compile("File|Save|Restore|Checkpoint|Summary|Dataset|Reader|Py|Print|Abort|Debug|Immutable")


class _CannotRepeatError(Exception):
    pass


def write_reproducer(origin: Json, inputs: dict[str, list[Path]]) -> str | None:
    """The script's text, or None for a source, a region, or an op with state or without a public spelling."""
    try:
        bodies = {side: _body(origin, side, inputs[side]) for side in "ab"}
    except _CannotRepeatError:
        return None
    variables = "".join(f"    {side!r}: {_variables(origin['environments'][side])!r},\n" for side in "ab")
    return _SCRIPT.format(variables=f"{{\n{variables}}}", **bodies)


def _variables(environment: dict[str, str]) -> dict[str, str]:
    variables = {name: str(value) for name, value in environment.items() if _SWITCH.fullmatch(name)}
    for setting, variable in _SETTINGS.items():
        if setting in environment:
            variables[variable] = {"True": "1", "False": "0"}.get(environment[setting], str(environment[setting]))
    return variables


def _body(origin: Json, side: str, files: list[Path]) -> str:
    op, terms = origin[side], origin.get("terms")
    if len(files) != len(op["operands"]):
        raise _CannotRepeatError
    lines = [
        f"t{number} = load({file.name!r}, {str(value['dtype'])!r})"
        for number, (file, value) in enumerate(zip(files, op["operands"], strict=True), 1)
    ]
    if not terms:
        lines += _calls(op["replay"], len(files))
    elif _GROUPING.fullmatch(terms[side]):
        lines.append(f"return {terms[side]}  # eager ops are never regrouped")
    else:
        raise _CannotRepeatError
    return "\n".join(f"    {line}".rstrip() for line in lines)


def _calls(replay: str, operands: int) -> list[str]:
    framework, _, text = replay.partition(":")
    if framework != "keras" or not (calls := json.loads(text)):
        raise _CannotRepeatError

    def operand(reference: Any) -> str:
        if isinstance(reference, list):
            return f"[{', '.join(map(operand, reference))}]"
        if reference is not None and reference not in range(operands):
            raise _CannotRepeatError
        return "result" if reference is None else f"t{int(reference) + 1}"

    lines = []
    for op, tensors, attributes in calls:
        if _ACTS_ON_THE_WORLD.search(op):
            raise _CannotRepeatError
        arguments = [f"{_name(name)}={operand(reference)}" for name, reference in dict(tensors).items()]
        arguments += [f"{_name(name)}={_literal(value)}" for name, value in dict(attributes).items()]
        lines.append(f"result = tf.raw_ops.{_name(op)}({', '.join(arguments)})")
    if len(lines) == 1:
        return [*lines, "return result"]
    parameters = ", ".join(f"t{number + 1}" for number in range(operands))
    return [
        "",
        "@tf.function  # whose optimizer fuses these into one op again",
        f"def fused({parameters}):",
        *(f"    {line}" for line in [*lines, "return result"]),
        "",
        f"return fused({parameters})",
    ]


def _name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise _CannotRepeatError
    return text


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)
