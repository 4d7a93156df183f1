"""Runs the text of the self-test's cases under the bridge, where it must give the bits of the C++ ops."""

import re
import sys
from pathlib import Path

import torch

import samebits
from samebits import _core

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[3] / "benchmarks")]
import selftest_peer

# PyTorch composes these from other ops, in its own way.
COMPOSED = {"einsum", "normalize", "rms_norm"}


def differences():
    """The cases whose results differ, of those that call one op which the bridge maps. Call it under the bridge."""
    mapped = {entry["name"] for entry in _core._op_table() if entry["aten"]} - set(selftest_peer.TWINS) - COMPOSED
    for position, (name, text, dtypes) in enumerate(_core._selftest_cases()):
        called = re.findall(r"(\w+)\(", text)
        if samebits.float32 in dtypes and called and mapped.issuperset(called):
            inputs, results, _, _ = _core._selftest_evaluate(position, samebits.float32)
            inputs = [torch.from_numpy(x.detach().numpy().copy()) for x in inputs]
            bridged = selftest_peer.compute(text, inputs, torch.float32)
            if samebits.digest([samebits.tensor(x) for x in bridged]) != samebits.digest(results):
                yield name
