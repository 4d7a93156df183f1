"""A sample of `make test-ports`: the debugger passes correct ports, and names the line of a slip."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.libraries

SWEEP = Path(__file__).with_name("sweep.py")


def sweep(*words):
    return subprocess.run([sys.executable, SWEEP, *words], capture_output=True, text=True, timeout=900)


def test_correct_ports_pass_and_slips_are_named():
    slips = ["gpt2/exact_gelu", "bert/projection_loaded_transposed", "vit/unbiased_variance", "resnet/keras_eps"]
    done = sweep("*/correct", *slips)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "correct ports: 4 of 4 pass" in done.stdout and "named by the first origin: 4 of 4" in done.stdout
