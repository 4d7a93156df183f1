"""Runs the cases of overload_cases.py with one input in another dtype, on plain PyTorch and then under the bridge.

Prints as JSON where the two differ, other than as overload_departures.py says. An argument is a regular expression
that picks cases.
"""

import itertools
import json
import re
import sys
import warnings

import overloads
import torch
from overload_cases import CASES, RANDOM
from overload_departures import FAULTS, OF_MIXTURES

import samebits.torch

MIXTURES = [("float32", "bfloat16"), ("bfloat16", "float32"), ("float32", "float64"), ("float64", "float32")]
MOST_INPUTS = 6


class MixedInputs(overloads.Inputs):
    """The input at `position` has the dtype `odd`."""

    def __init__(self, case, usual, odd, position):
        super().__init__(case, getattr(torch, usual), is_widened=False)
        self.odd, self.position, self.count = getattr(torch, odd), position, 0

    def tensor(self, values, dtype=None):
        if dtype is None:
            dtype = self.odd if self.count == self.position else self.dtype
            self.count += 1
        return super().tensor(values, dtype)


def run(case, *mixture):
    return overloads.run_on(case, MixedInputs(case, *mixture))


def input_count(case):
    inputs = MixedInputs(case, "float32", "float32", 0)
    overloads.run_on(case, inputs)
    return inputs.count


def differences(case, ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        if not isinstance(theirs, str):
            yield f"refused: {ours}"
        elif not isinstance(ours, str):
            yield f"accepted: {theirs}"
        return
    for direction in ours:
        for a, b in zip(ours[direction], theirs[direction], strict=True):
            for kind, details in overloads.tensor_differences(a, b, overloads.TOLERANCES["bfloat16"], case in RANDOM):
                yield f"{direction} {kind}: {details}"


def main(pattern=""):
    warnings.simplefilter("ignore")
    counts = overloads.run_all([(case,) for case in CASES if re.search(pattern, case)], input_count)
    counts = {case: min(count, MOST_INPUTS) for (case,), count in counts.items() if isinstance(count, int)}
    keys = [
        (case, *mixture, position)
        for (case, count), mixture in itertools.product(counts.items(), MIXTURES)
        for position in range(count if count > 1 else 0)
    ]
    theirs = overloads.run_all(keys, run)
    samebits.torch.enable()
    ours = overloads.run_all(keys, run)
    found = [
        "{}: {} with {} at {} ".format(*key) + line
        for key in keys
        for line in differences(key[0], ours[key], theirs[key])
    ]
    different = [line for line in found if not re.search("|".join(FAULTS + OF_MIXTURES), line)]
    print(json.dumps({"calls": len(keys), "different": different}))


if __name__ == "__main__":
    main(*sys.argv[1:])
