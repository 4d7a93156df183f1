"""Operands of two dtypes are refused where plain PyTorch refuses them, and otherwise give its dtype."""

import json

import pytest
from bridge_support import bridged, python

pytest.importorskip("torch")


def test_each_mixture_has_pytorchs_outcome():
    expected, found = json.loads(python("mixed_dtypes.py")), bridged("mixed_dtypes.py")
    assert {"RuntimeError", "torch.bfloat16", "torch.float32"} <= set(expected.values())
    assert {call: (found[call], outcome) for call, outcome in expected.items() if found[call] != outcome} == {}
