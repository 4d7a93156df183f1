"""Operands of two dtypes are refused where plain PyTorch refuses them, and otherwise give its dtype."""

import json

import pytest
from bridge_support import bridged, python

pytest.importorskip("torch")


def test_each_mixture_has_pytorchs_outcome():
    expected, found = json.loads(python("mixed_dtypes.py")), bridged("mixed_dtypes.py")
    assert {"RuntimeError", "torch.bfloat16", "torch.float32"} <= set(expected.values())
    assert {call: (found[call], outcome) for call, outcome in expected.items() if found[call] != outcome} == {}


@pytest.mark.slow
def test_every_overloads_case_has_pytorchs_outcome_with_one_input_in_another_dtype():
    report = json.loads(python("mixed_overloads.py").splitlines()[-1])
    assert report["calls"] > 2000
    assert report["different"] == []
