"""The commands on PyTorch and Keras, whose differences are real ones."""

import importlib.util

import pytest

import keras_runs
from commands import Folder, training

needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="PyTorch is not installed")

LINE_ORDER = """
    import sys, torch
    torch.manual_seed(0)
    x = torch.randn(4, 8, requires_grad=True)
    weights = {name: torch.randn(8, 8) / 3 for name in "qkv"}
    parts = {name: x @ weights[name] for name in sys.argv[1]}
    ((parts["q"] @ parts["k"].T).softmax(-1) @ parts["v"]).square().sum().backward()
    """

# Each thread sums its own rows' share of the weight's gradient.
LAYER_NORM = """
    import torch
    torch.manual_seed(0)
    norm = torch.nn.LayerNorm(64)
    norm(torch.randn(256, 64)).sin().sum().backward()
    print(norm.weight.grad.tolist())
    """


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@needs_torch
def test_a_script_can_set_variables_before_it_imports_pytorch(folder):
    script = """
        import os
        os.environ["ATEN_CPU_CAPABILITY"] = "default"
        import torch
        print(torch.backends.cpu.get_cpu_capability(), type(torch.__loader__).__name__, torch.ones(2).sum())
        """
    done = folder.samebits("record", "-o", "t", folder.write("job.py", script), status=0)
    assert (done.stdout, done.stderr) == ("DEFAULT SourceFileLoader tensor(2.)\n", "")


@needs_torch
@pytest.mark.slow
def test_line_order_is_found_and_its_reproducer_runs(folder):
    folder.write("job.py", LINE_ORDER)
    (origin,) = folder.json("compare", "job.py qkv", "job.py vkq", "--repro", "out", status=1)["origins"]
    assert (origin["cause"], origin["a"]["kind"]) == ("same terms in another order or grouping", "add")
    assert "The results differ" in folder.python("out/repro.py").stdout


@needs_torch
@pytest.mark.slow
def test_check_names_the_op_that_depends_on_the_threads_and_the_bridge_mends_it(folder):
    script = folder.write("job.py", LAYER_NORM)
    report = folder.json("check", "--only", "threads", script, status=1)
    assert list(report["frameworks"]) == ["torch"]
    origins = [row["origin"] for row in report["variations"] if row["kind"] == "threads"]
    assert [(origin["a"]["kind"], origin["cause"]) for origin in origins] == 2 * [
        ("native_layer_norm_backward", "same op and inputs but another result")
    ]
    bridged = folder.json("check", "--run", "--only", "threads", script, status=0)
    assert [row["result"] for row in bridged["variations"] if row["kind"] == "threads"] == ["held", "held"]
    assert set(bridged["frameworks"]) == {"torch", "samebits"}


@needs_torch
@pytest.mark.slow
def test_a_pytorch_script_is_stopped_at_its_step(folder):
    script = folder.write("job.py", training("print(step, file=open('log', 'a'))", framework="torch"))
    assert folder.json("check", "--steps", "2", "--only", "repeat", script, status=0)["steps"] == 2
    assert (folder / "log").read_text().split() == list("0101")


@pytest.mark.slow
@pytest.mark.skipif(not keras_runs.PYTHON.exists(), reason="`scripts/setup.sh keras` installs TensorFlow")
def test_check_finds_the_class_name_fault_from_one_script(folder):
    folder.interpreter = keras_runs.PYTHON
    report = folder.json("check", "--only", "names", keras_runs.EXAMPLE, status=1)
    (row,) = [row for row in report["variations"] if row["result"] == "differs"]
    assert (row["kind"], row["origin"]["step"]) == ("names", 0)
    assert row["origin"]["cause"] == "same terms in another order or grouping"
