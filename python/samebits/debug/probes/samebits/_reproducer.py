"""Writes a standalone script that runs a differing samebits op as each run did.

A trace may come from anyone, so its text reaches the script only as literals and as names from the tables here.
"""

from __future__ import annotations

import ast
import functools
import re
from pathlib import Path
from typing import Any

from samebits import _core

Json = dict[str, Any]

_DTYPES = (
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64",
    "complex128",
)  # fmt: skip
_NAMES = {"inf": "samebits.inf", "nan": "samebits.nan"} | {name: f"samebits.{name}" for name in _DTYPES}
_TERM_TOKEN = re.compile(r"t\d+|\d+\.?\d*(?:e[-+]?\d+)?|[-+*/() ]")

# How to call the kinds of op that a trace does not describe as their entry in the op table declares them. {0}, {1} and
# so on are the inputs, {inputs} all of them, and the other names are attributes.
_CALLS = {
    kind: call.replace("$", kind)
    for kinds, call in {
        "clamp div": "samebits.$({inputs})",
        "gelu": "F.$({inputs})",
        "add sub": "samebits.$({inputs}, alpha={alpha})",
        "rsub": "{0} - {1}",
        "rdiv": "{0} / {1}",
        "pow": "samebits.pow({inputs}, {exponent})",
        "addcmul addcdiv": "samebits.$({inputs}, value={value})",
        "to": "{0}.to({dtype})",
        "contiguous": "{0}.contiguous()",
        "view": "{0}.reshape({shape})",
        "expand": "{0}.expand({shape})",
        "permute flip": "{0}.$({dims})",
        "select": "{0}.select({dim}, {index})",
        "slice": "{0}[(slice(None),) * {dim} + (slice({start}, {start} + {length} * {step}, {step}),)]",
        "diagonal": "{0}.diagonal({offset}, {dim1}, {dim2})",
        "split": "{0}.split({sizes}, {dim})",
        "unbind softmax log_softmax": "{0}.$({dim})",
        "cat stack": "samebits.$([{inputs}], {dim})",
        "gather": "{0}.gather({dim}, {1})",
        "scatter scatter_add": "{0}.$({dim}, {1}, {2})",
        "embedding": "F.embedding({inputs})",
        "sum mean": "{0}.$({dim}, {keepdim}, dtype={dtype})",
        "cumsum": "{0}.cumsum({dim}, dtype={dtype})",
        "amax amin logsumexp": "{0}.$({dim}, {keepdim})",
        "var std": "{0}.$({dim}, correction={correction}, keepdim={keepdim})",
        "norm": "{0}.norm({p}, {dim}, {keepdim})",
        "argmax argmin": "{0}.$(*({dim} if len({dim}) == 1 else [None]), {keepdim})",
        "argsort": "{0}.argsort({dim}, {descending})",
        "einsum": "samebits.einsum({equation}, {inputs})",
        "lu_factor": "samebits.linalg.lu_factor_ex({0}, pivot={pivot})",
        "linalg_polar": "samebits.linalg.polar({0})",
        "pinv": "samebits.linalg.pinv({0}, atol={1}, rtol={2}, hermitian={hermitian})",
        "lstsq": "(lambda x, _, *rest: (x, *rest))(*samebits.linalg.lstsq({0}, {1}, float({2}), "
        "driver='gels' if {driver} == 'gels' else 'gelsd'))",
        "dropout": "samebits.where({1}, {0} * {scale}, 0)",
        "conv1d conv2d": "F.$({inputs}, {stride}, {padding}, {dilation}, {groups})",
        "layer_norm": "F.layer_norm({0}, {normalized_shape}, {1}, {2}, {eps})",
        "rms_norm": "F.rms_norm({0}, {normalized_shape}, {1}, {eps})",
        "group_norm": "F.group_norm({0}, {num_groups}, {1}, {2}, {eps})",
        "scaled_dot_product_attention": "F.$({0}, {1}, {2}, {4}, is_causal={is_causal}, scale={3})",
        "mse_loss l1_loss": "F.$({inputs}, reduction={reduction})",
        "smooth_l1_loss": "F.$({inputs}, reduction={reduction}, beta={beta})",
        "huber_loss": "F.$({inputs}, reduction={reduction}, delta={delta})",
        "nll_loss": "F.$({inputs}, ignore_index={ignore_index}, reduction={reduction})",
        "cross_entropy": "F.$({inputs}, ignore_index={ignore_index}, reduction={reduction}, "
        "label_smoothing={label_smoothing})",
    }.items()
    for kind in kinds.split()
}
_DEFAULTS = {"alpha": "1", "dtype": "None", "exponent": ""}
_MODULES = {"function": "samebits", "functional": "F", "special": "samebits.special", "linalg": "samebits.linalg"}

_SCRIPT = '''\
"""Runs one op as two recorded runs did, each with that run's settings, and compares the results."""

from pathlib import Path

import numpy as np

import samebits
import samebits.nn.functional as F


def a():
{a}


def b():
{b}


def load(name, dtype):
    array = np.load(Path(__file__).with_name(name))
    if dtype == samebits.bfloat16:  # saved as its bits
        array = np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return samebits.from_numpy(array).to(dtype)


def use(mode, isa, threads):
    samebits.set_mode(mode)
    samebits.set_num_threads(threads)
    if isa in samebits.available_isas():
        samebits.set_isa(isa)
    else:
        print(f"This machine lacks the instruction set {{isa}}.")


def run(side):
    result = side()
    results = list(result) if isinstance(result, (tuple, list)) else [result]
    settings = f"{{samebits.get_mode()}}, {{samebits.get_isa()}}, threads: {{samebits.get_num_threads()}}"
    print(f"{{side.__name__}}: {{samebits.digest(results)}}  (samebits {{samebits.__version__}}, {{settings}})")
    return results


def compare(first, second):
    if samebits.digest(first) == samebits.digest(second):
        print("The results are the same bits here. The runs may have differed in machine or version.")
        return
    print("The results differ.")
    for number, (x, y) in enumerate(zip(first, second)):
        if x.shape == y.shape and (unequal := (x != y) & ((x == x) | (y == y))).any():
            index = tuple(unequal.nonzero()[0].tolist())
            print(f"result {{number}}: {{int(unequal.sum())}} of {{x.numel()}} elements", end=", ")
            print(f"first at {{list(index)}}: {{x[index].item()!r}} against {{y[index].item()!r}}")


if __name__ == "__main__":
    compare(run(a), run(b))
'''


def write_reproducer(origin: Json, inputs: dict[str, list[Path]]) -> str | None:
    """The script's text, or None for a draw, a source, an update, or an op with no public spelling."""
    bodies = {}
    for side in "ab":
        op, environment = origin[side], origin["environments"][side]
        terms = origin.get("terms")
        code = _grouping(terms[side]) if terms else call_of(op)
        if code is None or len(inputs[side]) != len(op["operands"]):
            return None
        mode, isa = environment.get("mode", "lazy"), environment.get("instruction set", "portable")
        lines = [f"use({mode!r}, {isa!r}, {int(environment.get('threads', 1))})"]
        for number, (file, value) in enumerate(zip(inputs[side], op["operands"], strict=True)):
            name = f"t{number + 1}" if terms else f"x{number}"
            lines.append(f"{name} = load({file.name!r}, {_NAMES[value['dtype']]})")
        bodies[side] = "\n".join(f"    {line}" for line in [*lines, f"return {code}"])
    return _SCRIPT.format(**bodies)


def _grouping(expression: str) -> str | None:
    return expression if "".join(_TERM_TOKEN.findall(expression)) == expression else None


def call_of(op: Json) -> str | None:
    """An expression for the op's results, over its operands x0, x1 and so on."""
    framework, _, positional = op["replay"].partition(":")
    if framework != "samebits" or not op["operands"]:
        return None
    try:
        call = ast.parse(f"f({positional}, {op['attributes']})", mode="eval").body
        if not isinstance(call, ast.Call):
            return None
        inputs = [_literal(argument) for argument in call.args]
        attributes = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
        if attributes.keys() & {"formula", "kept_scale"}:  # arguments that have no name, and attention's dropout
            return None
        if op["kind"] not in _CALLS:
            return _declared_call(op["kind"], inputs, attributes)
        return _CALLS[op["kind"]].format(*inputs, **_DEFAULTS | attributes | {"inputs": ", ".join(inputs)})
    except (SyntaxError, ValueError, LookupError, RecursionError):
        return None


@functools.cache
def _functions() -> dict[str, list[tuple[str, list[str]]]]:
    """By entry of the op table, each public function's name and parameters."""
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for entry in _core._op_table():
        for signature in entry["signatures"]:
            name, parameters = (
                re.split(r"[|(]", signature["declaration"])[0],
                signature["declaration"].partition("(")[2],
            )
            for module in [_MODULES[form] for form in signature["forms"] if form in _MODULES][:1]:
                names = re.findall(r"(?:^|, )\*?(\w+)", parameters)
                found.setdefault(entry["name"], []).append((f"{module}.{name}", names))
    return found


def _declared_call(kind: str, inputs: list[str], attributes: dict[str, str]) -> str | None:
    """None unless the trace has every argument. An op that only autograd calls has no public function."""
    for function, parameters in _functions().get(kind, []):
        if len(inputs) <= len(parameters) and set(parameters[len(inputs) :]) == set(attributes):
            return f"{function}({', '.join([*inputs, *(f'{name}={attributes[name]}' for name in attributes)])})"
    return None


def _literal(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name):
            return name if re.fullmatch(r"x[0-9]+", name) else _NAMES[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return f"(-{_literal(operand)})"
    return repr(ast.literal_eval(node))
