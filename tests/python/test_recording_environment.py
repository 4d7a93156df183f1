"""SAMEBITS_TRACE, for Python and C++ programs, and the reproducer's script."""

import subprocess
import sys

import numpy as np
import pytest

import samebits
from recorded import Trace, recording
from samebits.debug.probes.samebits._reproducer import call_of, write_reproducer
from test_examples import ENVIRONMENT, ROOT, SMALL_CNN, run, write_data


def run_python(folder, code, **variables):
    (folder / "script.py").write_text(code)
    command = [sys.executable, "script.py"]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)


@pytest.mark.parametrize("steps", ["", "1:2"])
def test_the_twins_traces_are_identical(tmp_path, steps):
    flags = [*SMALL_CNN, "--steps", "3", "--data", write_data(tmp_path, 40)]
    python, native = traces = [Trace(tmp_path / name) for name in ("fashion.py", "fashion.cpp")]
    for name, trace in zip(("fashion.py", "fashion.cpp"), traces, strict=True):
        assert run(name, *flags, SAMEBITS_TRACE=trace.path, SAMEBITS_TRACE_STEPS=steps).returncode == 0
    assert python.diff(native)["identical"]
    assert [op["module"] for op in native.find(kind="conv2d", step=1)] == ["0.0", "1.0"]
    if (loss := native.find(kind="cross_entropy", step=1)[0])["file"]:  # the build found libbacktrace
        assert loss["file"].endswith("train_fashion.cpp")
        assert "cross_entropy(" in (ROOT / "examples" / "train_fashion.cpp").read_text().splitlines()[loss["line"] - 1]


def test_a_script_is_recorded_with_its_status_and_its_children_are_not(tmp_path):
    code = """import os, subprocess, sys, samebits
os.chdir("/")
x = samebits.ones(2).exp()
subprocess.run([sys.executable, "-c", "import samebits; samebits.zeros(1)"], check=True, env=os.environ)
sys.exit(3)
"""
    assert run_python(tmp_path, code, SAMEBITS_TRACE="run.trace", SAMEBITS_TRACE_VALUES="none").returncode == 3
    trace = Trace(tmp_path / "run.trace")
    assert [(op["op"], op["line"], op["module"]) for op in trace.ops] == [
        ("ones", 3, ""),
        ("exp", 3, ""),
        ("variable", 0, "x"),
    ]
    assert trace.run["status"] == 3
    assert not trace.ops[1]["outputs"][0]["kept"]


def test_a_program_without_ops_leaves_the_file_alone(tmp_path):
    (tmp_path / "run.trace").write_text("earlier")
    assert run_python(tmp_path, "import samebits", SAMEBITS_TRACE="run.trace").returncode == 0
    assert (tmp_path / "run.trace").read_text() == "earlier"


@pytest.mark.parametrize(
    ("example", "variable", "value"),
    [
        *[("fashion.cpp", "SAMEBITS_TRACE_STEPS", value) for value in ("3", "5:3", "-1:2", "1:2:3", "a:b")],
        ("fashion.cpp", "SAMEBITS_TRACE_VALUES", "some"),
        ("fashion.cpp", "SAMEBITS_TRACE", "/no/such/folder/run.trace"),
        ("fashion.py", "SAMEBITS_TRACE_STEPS", "3"),
    ],
)
def test_a_bad_value_is_an_error(tmp_path, example, variable, value):
    variables = {"SAMEBITS_TRACE": str(tmp_path / "run.trace"), variable: value}
    result = run(example, "--data", write_data(tmp_path, 4), **variables)
    assert result.returncode == 1
    assert variable in result.stderr.splitlines()[-1] and value in result.stderr.splitlines()[-1]
    assert not (tmp_path / "run.trace").exists()


def test_the_reproducer_shows_the_difference(tmp_path):
    x, ops = np.array([[1, 2, 4]], np.float32), {}
    for side, eps in (("a", 1e-5), ("b", 0.5)):
        with recording(tmp_path / f"{side}.trace") as trace:
            results = samebits.nn.functional.layer_norm(samebits.from_numpy(x), (3,), eps=eps)
        ops[side] = trace.find(kind="layer_norm")[0]
    np.save(tmp_path / "x.npy", x)
    origin = {**ops, "environments": {"a": trace.run["environment"], "b": {"mode": "reference"}}}
    output = run_python(tmp_path, write_reproducer(origin, {side: [tmp_path / "x.npy"] for side in "ab"})).stdout
    assert f"b: {samebits.digest([results])}" in output and "result 0: 3 of 3 elements" in output


@pytest.mark.parametrize("attributes", ["dim=print(1)", "dim=os", "dim=1)+f(", "**{'dim': 1}", "dim=x0.y"])
def test_a_reproducer_takes_only_literals_from_a_trace(attributes):
    op = {"kind": "softmax", "replay": "samebits:x0", "operands": [{}]}
    assert call_of({**op, "attributes": "dim=1"}) == "x0.softmax(1)"
    assert call_of({**op, "attributes": attributes}) is None
