"""Calls every op with odd arguments: `python -m op_table.fuzz SEED COUNT`. Only a crash or a hang ends it early.

Each call is printed before it runs. Half are the table's cases with a number or an input changed, which get past the
first checks, and half are any op with any arguments.
"""

import contextlib
import dataclasses
import faulthandler
import random
import re
import resource
import sys
import warnings

import samebits

from . import CASES
from .case import ALL, EXTREME, ORDINARY, Case, real

MEMORY_BYTES = 2 << 30
SECONDS_A_CALL = 30
MOST_ELEMENTS_READ = 10**5
REFUSALS = RuntimeError, ValueError, IndexError, TypeError, OverflowError, MemoryError, AttributeError

SMALL = ["0", "1", "2", "3", "7", "64", "(-1)", "(-2)", "(-5)"]
HUGE = [f"({number})" for number in (10**12, 2**57, 2**62, 2**63 - 1, 2**64, -(2**63), -(10**12))]
REAL = ["0.5", "(-0.0)", "1e300", "inf", "(-inf)", "(inf - inf)"]
OTHER = ["None", "True", "'mean'", "()", "(1, 1)", "(0, -1)", "(2, 10**12)", "(1,) * 70", "[]", "[a, b]", "torch.int32"]
SHAPES = [(), (1,), (0,), (3,), (3, 0), (0, 3), (1, 1), (3, 3), (2, 3, 3), (1, 0, 1), (1, 3, 3, 3), (1,) * 9]
# No elements, but a loop over the other dimensions would never end.
SHAPES += [(10**12, 0), (0, 10**12), (1, 10**12, 0), (0, 3, 10**12), (1, 3, 10**12, 0), (0, 3, 3, 10**12)]
# Not the exponent of a literal, which Python itself would never finish raising.
NUMBER = re.compile(r"(?<![\w.'])(?<!e-)(?<!\*\*)\d+(\.\d+)?(?![\w.'])")


def public_ops():
    """Everything that the table calls, in each form that it has."""
    names = sorted({name for case in CASES for name in case.names()})
    owners = {"torch": samebits, "F": samebits.nn.functional, "a": samebits.Tensor}
    return [
        f"{prefix}.{name}"
        for prefix, owner in owners.items()
        for name in names + [f"{name}_" for name in names]
        if callable(getattr(owner, name, None))
    ]


def odd_input(rng):
    return real(*rng.choice(SHAPES), low=rng.choice([-3, 0]), high=2, dtype=rng.choice([None, None, "int64", *ALL]))


def any_call(rng, op):
    arguments = [
        rng.choice(rng.choice(["abc", "abc", SMALL, SMALL, HUGE, REAL, OTHER])) for _ in range(rng.randrange(4))
    ]
    if not op.startswith("a.") and rng.random() < 0.8:
        arguments.insert(0, "a")
    return Case(op, f"{op}({', '.join(arguments)})", tuple(odd_input(rng) for _ in range(3)), ALL)


def changed_case(rng, case):
    code, inputs = case.code, list(case.inputs)
    for _ in range(rng.choice([1, 1, 2])):
        numbers = list(NUMBER.finditer(code))
        if numbers and rng.random() < 0.5:
            number = rng.choice(numbers)
            code = code[: number.start()] + rng.choice(SMALL * 3 + HUGE + REAL) + code[number.end() :]
        elif inputs:
            i = rng.randrange(len(inputs))
            resized = tuple(size and rng.choice([size, size, 0, 1, 2]) for size in inputs[i].shape)
            inputs[i] = rng.choice([odd_input(rng), dataclasses.replace(inputs[i], shape=resized)])
    return dataclasses.replace(case, code=code, inputs=tuple(inputs))


def calls(seed, count):
    rng = random.Random(seed)
    ops = public_ops()
    for i in range(count):
        case = any_call(rng, ops[i // 2 % len(ops)]) if i % 2 else changed_case(rng, CASES[i // 2 % len(CASES)])
        yield case, rng.choice(case.dtypes), rng.choice([ORDINARY, EXTREME])


def attempt(case, dtype, values):
    """Whether the call was accepted. If it was, its results and their gradients can be computed."""
    tensors = [samebits.from_numpy(array) for array in case.arrays(dtype, values)]
    leaves = [
        tensor.requires_grad_()
        for tensor, spec in zip(tensors, case.inputs, strict=True)
        if tensor.is_floating_point() and not spec.constant
    ]
    try:
        results = case(samebits, dtype, [tensor.clone() for tensor in tensors])
    except REFUSALS:
        return False
    readable = [result for result in results if samebits.is_tensor(result) and result.numel() <= MOST_ELEMENTS_READ]
    samebits.digest(readable)
    if roots := [result for result in readable if result.requires_grad]:
        weights = [samebits.ones_like(root) for root in roots]
        # An operand that was broadcast against an empty one may have a gradient too large to form.
        with contextlib.suppress(samebits.OutOfMemoryError):
            gradients = samebits.autograd.grad(roots, leaves, weights, allow_unused=True)
            samebits.digest([gradient for gradient in gradients if gradient is not None])
    return True


def main(seed, count):
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    accepted = 0
    for case, dtype, values in calls(seed, count):
        print(case, [spec.dtype or dtype for spec in case.inputs], values, flush=True)
        faulthandler.dump_traceback_later(SECONDS_A_CALL, exit=True)
        accepted += attempt(case, dtype, values)
    print("accepted", accepted)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
