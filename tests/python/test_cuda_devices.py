"""Runs the checks in devices/, and the examples, on the stand-in for a GPU, in processes of their own."""

import subprocess
import sys
from pathlib import Path

import pytest

import cuda_stand_in
from test_examples import SMALL_CNN, SMALL_GPT, assert_refused, output_of, run, write_data

CHECKS = Path(__file__).parent / "devices"


@pytest.mark.parametrize("name", ["semantics", "ops", "training", "several_gpus", "work"])
def test_checks(name):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", CHECKS / f"check_{name}.py"]
    environment = cuda_stand_in.environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", STAND_IN_GPUS="3")
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr


# Reference mode places every tensor but compiles nothing.
@pytest.mark.parametrize("mode", ["reference", pytest.param("lazy", marks=pytest.mark.slow)])
@pytest.mark.parametrize("example", ["fashion.py", "fashion.cpp", "gpt.py"])
def test_an_example_prints_what_it_does_on_the_cpu(example, mode, tmp_path):
    sizes = [*SMALL_GPT, "--sample", "2"] if example == "gpt.py" else [*SMALL_CNN, "--data", write_data(tmp_path, 4)]
    flags = [*sizes, "--steps", "2", "--shards", "2"]
    on_gpu = output_of(example, *flags, "--device", "cuda", **cuda_stand_in.variables(), SAMEBITS_MODE=mode)
    assert on_gpu == output_of(example, *flags)
    assert_refused(run(example, *flags, "--device", "cuda", CUDA_VISIBLE_DEVICES=""), "cannot use the device 'cuda'")
    assert_refused(run(example, "--device", "gpu"), "--device: expected 'cpu' or 'cuda', got 'gpu'")
