"""Runs the cases of overload_cases.py, forward and backward, on plain PyTorch and then under the bridge.

    python overloads.py check [PATTERN]     names what moved, what differs from PyTorch, and what no case reaches
    python overloads.py update [PATTERN]    rewrites overload_digests.txt, unless a case differs from PyTorch
    python overloads.py report              prints what `check` finds as JSON

PATTERN is a regular expression that picks cases.
"""

import contextlib
import functools
import hashlib
import json
import math
import re
import sys
import warnings
import zlib
from pathlib import Path

import native_twins
import numpy as np
import torch
from overload_cases import CASES, COARSE, NEWER, RANDOM
from overload_departures import DEPARTURES, FAULTS
from torch.utils._pytree import tree_leaves, tree_map

import samebits.torch

DIGESTS = Path(__file__).with_name("overload_digests.txt")
TOLERANCES = {"float32": 3e-5, "float64": 1e-10, "bfloat16": 4e-2}
ODD = [0.0, 0.25, 0.5, 1.0, 2.5, 3.0, 6.0, 41.75, math.inf, math.nan]


def lowered_overloads():
    """The overloads that the bridge computes outside compiled graphs, and that this PyTorch has."""
    from samebits.torch.dispatch._schemas import OVERLOADS

    names = {name for name, overload in OVERLOADS.items() if overload.exactness != "always"} - {
        "samebits::channel_norm"
    }
    return names & set(torch._C._dispatch_get_all_op_names())


def with_calls(function):
    """The function's result, and the overloads that it called. A dispatch mode would change which those are."""
    config = torch.profiler._ExperimentalConfig(capture_overload_names=True)
    with torch.autograd.profiler.profile(use_kineto=True, experimental_config=config) as profile:
        result = function()
    return result, {f"{e.name()}.{e.overload_name()}".rstrip(".") for e in profile.kineto_results.events()}


class Inputs:
    """Makes a case's tensors with NumPy alone, so that they are the same with any PyTorch, bridged or not."""

    def __init__(self, case, dtype, is_widened):
        self.random = np.random.RandomState(zlib.crc32(case.encode()))
        self.dtype, self.is_widened, self.leaves = dtype, is_widened, []

    def tensor(self, values, dtype=None):
        dtype = dtype or self.dtype
        values = np.array(values, np.float64 if dtype == torch.float64 else np.float32)
        if self.is_widened:
            values.view(np.uint32)[...] &= 0xFFFF0000
        if dtype == torch.bfloat16:
            return torch.from_numpy(np.array(values.view(np.uint32) >> 16, np.uint16)).view(dtype)
        return torch.from_numpy(values).to(dtype)

    def leaf(self, values):
        self.leaves.append(self.tensor(values).requires_grad_())
        return self.leaves[-1]

    def between(self, low, high, shape):
        return self.random.random_sample(shape) * (high - low) + low

    def names(self):
        return {
            "x": lambda *shape: self.leaf(self.between(-4, 4, shape)),
            "u": lambda *shape: self.leaf(self.between(0.01, 0.99, shape)),
            "pos": lambda *shape: self.leaf(self.between(0.25, 4, shape)),
            "cl": lambda n, c, *plane: self.leaf(self.between(-4, 4, (n, *plane, c))).movedim(-1, 1),
            "q": lambda *shape: self.leaf(self.random.randint(-6, 7, shape) / 2),
            "odd": lambda *shape: self.leaf(np.resize([*ODD, *(-value for value in ODD)], shape)),
            "c": lambda *shape: self.tensor(self.between(-4, 4, shape)),
            "z": lambda *shape: self.tensor(np.zeros(shape)),
            "mask": lambda *shape: torch.from_numpy(self.between(0, 1, shape) < 0.7),
            "i": lambda n, *shape: torch.from_numpy(self.random.randint(0, n, shape, np.int64)),
            "dtype": self.dtype,
        }


def after(function, *args, **kwargs):
    return function(*args, **kwargs), args


def second(function, x):
    y = function(x)
    return torch.autograd.grad(y, x, y.detach(), create_graph=True)


NAMES = vars(torch) | {"torch": torch, "A": torch.ops.aten, "F": torch.nn.functional}
NAMES["T"] = lambda *args, **kwargs: torch.tensor(*args, **kwargs)  # which the bridge may replace
NAMES |= {"after": after, "second": second, "scalars": lambda *values: [torch.tensor(float(v)) for v in values]}
NAMES |= {name: getattr(torch, name) for name in ("_weight_norm", "special", "linalg")}


def run(case, dtype, is_widened=False):
    """Widened inputs hold bfloat16's values."""
    return run_on(case, Inputs(case, getattr(torch, dtype), is_widened))


def run_on(case, inputs):
    """The results, and the inputs' gradients for a random weighting of them."""
    NAMES.update(inputs.names())
    torch.default_generator.manual_seed(5)
    results = [x for x in tree_leaves(eval(case, NAMES)) if isinstance(x, torch.Tensor)]
    roots = [x for x in results if x.grad_fn is not None]
    if case.startswith(("after(A.", "native_", "A._native")):  # their statistics have no derivative
        roots = roots[:1]
    weights = [inputs.tensor(inputs.between(-1, 2, tuple(x.shape)), x.dtype) for x in roots]
    gradients = torch.autograd.grad(roots, inputs.leaves, weights, allow_unused=True) if roots else ()
    return {"forward": [x.detach() for x in results], "backward": [x for x in gradients if x is not None]}


def run_oracle(case, dtype):
    """Where PyTorch has no good kernel for bfloat16, this rounds what its kernel for float32 gives."""
    if dtype != "bfloat16":
        return run(case, dtype)
    if case not in COARSE:
        with contextlib.suppress(NotImplementedError):
            return run(case, dtype)
    return tree_map(lambda x: x.bfloat16() if x.is_floating_point() else x, run(case, "float32", True))


def run_all(keys, run=run):
    """By case and dtype, what `run` gives, or its error."""
    outcomes = {}
    for key in keys:
        try:
            outcomes[key] = run(*key)
        except Exception as error:
            outcomes[key] = f"{type(error).__name__}: {error}"[:300]
    return outcomes


def raw(x):
    x = x.clone() if x._is_zerotensor() else x.resolve_neg()
    return (x.view(torch.int16) if x.dtype == torch.bfloat16 else x).numpy()


def numbers(x):
    if x.dtype == torch.bfloat16:
        return (raw(x).astype(np.int32) << 16).view(np.float32).astype(np.float64)
    return raw(x).astype(np.float64)


def digest(tensors):
    return hashlib.sha256(b"".join(raw(x).tobytes() for x in tensors)).hexdigest()[:8] if tensors else "-" * 8


def distribution_gap(a, b):
    """Kolmogorov and Smirnov's statistic, in units where chance exceeds 2.5 once in 100,000 times."""
    points = np.concatenate([a.ravel(), b.ravel()])
    first, second = (np.searchsorted(np.sort(x.ravel()), points, "right") for x in (a, b))
    return np.abs(first - second).max() / math.sqrt(2 * a.size)


def tensor_differences(ours, theirs, tolerance, is_random):
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        yield "type", f"{ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
        return
    if not ours.numel():
        return
    if any(size > 1 and a != b for size, a, b in zip(ours.shape, ours.stride(), theirs.stride(), strict=True)):
        yield "strides", f"{ours.stride()}, not {theirs.stride()}"
    a, b = numbers(ours), numbers(theirs)
    if is_random:
        if distribution_gap(a, b) > 2.5:
            yield "values", "another distribution"
        return
    tolerance = max(tolerance, TOLERANCES.get(str(ours.dtype).removeprefix("torch."), 0))
    tolerance *= ours.is_floating_point()
    sizes = np.abs(b[np.isfinite(b)])
    scale = max(np.median(sizes) * 4, sizes.max() / 4 if sizes.max() < 40 else 0, 0.01) if sizes.size else 0
    steps = 1 if ours.dtype == torch.uint8 else 0  # PyTorch resizes bytes in fixed point
    wrong = ~np.isclose(a, b, tolerance, tolerance * scale + steps, equal_nan=True)
    if wrong.any():
        yield "values", f"{a[wrong][:4]}, not {b[wrong][:4]}, at {np.flatnonzero(wrong)[:4]}"


def differences(case, dtype, ours, theirs):
    """Lines of the form `CASE: DTYPE DIRECTION KIND: details`."""
    for side, outcome in (("bridged", ours), ("plain", theirs)):
        if isinstance(outcome, str):
            yield f"{case}: {dtype} {side} error: {outcome}"
            return
    for direction in ours:
        if len(ours[direction]) != len(theirs[direction]):
            yield f"{case}: {dtype} {direction} count: {len(ours[direction])}, not {len(theirs[direction])}"
        for a, b in zip(ours[direction], theirs[direction], strict=False):
            for kind, details in tensor_differences(a, b, TOLERANCES[dtype], case in RANDOM):
                yield f"{case}: {dtype} {direction} {kind}: {details}"


COLUMNS = [(dtype, direction) for dtype in TOLERANCES for direction in ("forward", "backward")]


def stored_digests():
    rows = (line.split(maxsplit=len(COLUMNS)) for line in DIGESTS.read_text().splitlines() if line[0] != "#")
    return {row[-1]: row[:-1] for row in rows}


def examine(pattern):
    """Each case's digests, and the findings by kind."""
    absent = [case for name, case in NEWER.items() if not hasattr(torch.ops.aten, name)]
    cases = [case for case in CASES if re.search(pattern, case) and case not in absent]
    keys = [(case, dtype) for case in cases for dtype in TOLERANCES]
    theirs = run_all(keys, run_oracle)
    samebits.torch.enable()
    ours, called = with_calls(functools.partial(run_all, [key for key in keys if key[1] == "float32"]))
    unlike_native, also_called = with_calls(lambda: [] if pattern else list(native_twins.differences()))
    ours |= run_all(key for key in keys if key not in ours)

    def cell(case, dtype, direction):
        outcome = ours.get((case, dtype))
        return digest(outcome[direction] if isinstance(outcome, dict) else [])

    digests, stored = {case: [cell(case, *column) for column in COLUMNS] for case in cases}, stored_digests()
    moved = []
    for case, row in digests.items():
        old = stored.get(case, [None] * len(row))
        if columns := [" ".join(column) for column, a, b in zip(COLUMNS, row, old, strict=True) if a != b]:
            moved.append(f"{case}: {', '.join(columns) if case in stored else 'no stored digest'}")
    found = [line for key in keys for line in differences(*key, ours[key], theirs[key])]
    return digests, {
        "moved": moved,
        "different": [line for line in found if not re.search("|".join(DEPARTURES), line)],
        "unreached": [] if pattern else sorted(lowered_overloads() - called - also_called),
        "unlike the native op": unlike_native,
        "departures": found,
    }


def main(action, pattern=""):
    warnings.simplefilter("ignore")
    digests, findings = examine(pattern)
    departures = findings.pop("departures")
    if action == "report":
        print(json.dumps(findings))
        return 0
    for kind, found in findings.items():
        print("".join(f"{kind}: {line}\n" for line in found), end="")
    for known in () if pattern else FAULTS:
        if not any(re.search(known, line) for line in departures):
            print(f"mended, so remove it from overload_departures.py: {known}")
    if action == "update" and not findings["different"]:
        rows = stored_digests() | digests
        heading = f"# Written by `python overloads.py update`. Columns: {', '.join(map(' '.join, COLUMNS))}.\n"
        DIGESTS.write_text(heading + "".join(f"{' '.join(rows[case])} {case}\n" for case in CASES if case in rows))
        return 0
    return int(any(findings.values()))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in ("check", "update", "report"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
