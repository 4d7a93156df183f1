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


# The script changes PyTorch before the recorder needs that part of it.
AFTER_ONE_STEP = """
    import torch
    {change}
    try:
        torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()
    except Exception:
        pass
    print("went on")
    """

BATCH_NORM = """
    import sys, keras, numpy as np
    from keras import layers
    keras.utils.set_random_seed(0)
    x, y = np.random.default_rng(0).normal(size=(24, 8, 8, 1)).astype("float32"), np.arange(24) % 3
    norm = layers.BatchNormalization(momentum=float(sys.argv[1]))
    stack = [layers.Conv2D(4, 3), norm, layers.ReLU(), layers.Dropout(0.2), layers.Flatten(), layers.Dense(3)]
    model = keras.Sequential([keras.Input((8, 8, 1)), *stack])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    model.fit(x, y, batch_size=8, verbose=0)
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
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("torch._C._dispatch_isTensorSubclassLike = lambda tensor: True", "with other bits, while it is recorded"),
        pytest.param("del torch._C._dispatch_get_all_op_names", "_dispatch_get_all_op_names", marks=pytest.mark.slow),
    ],
)
def test_a_pytorch_that_cannot_be_recorded_faithfully_stops_the_script(folder, change, message):
    script = folder.write("job.py", AFTER_ONE_STEP.format(change=change))
    done = folder.samebits("record", "-o", "t", "--steps", "1:", script, status=2)
    assert done.stdout == "" and "Traceback" not in done.stderr
    assert "could not record the ops of PyTorch" in done.stderr and message in done.stderr
    folder.samebits("diff", "t", "t", status=2)


@pytest.mark.parametrize("command", [("record", "-o", "t"), ("check",), ("compare", "job.py")])
def test_a_framework_that_cannot_be_hooked_stops_the_script_at_its_import(folder, command):
    folder.write("keras.py", "__version__ = '3.99'")
    message = folder.refusal(*command, folder.write("job.py", "import keras; open('went on', 'w')"))
    assert "could not record this version of keras" in message and "'backend'" in message
    assert not (folder / "went on").exists()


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


@pytest.mark.slow
@pytest.mark.skipif(not keras_runs.PYTHON.exists(), reason="`scripts/setup.sh keras` installs TensorFlow")
def test_diff_and_compare_name_another_momentum(folder):
    folder.interpreter = keras_runs.PYTHON
    script = folder.write("job.py", BATCH_NORM)
    for momentum in ("0.99", "0.9"):
        folder.samebits("record", "-o", momentum, "--values", script, momentum, status=0)
    for words in (("diff", "0.99", "0.9"), ("compare", "job.py 0.99", "job.py 0.9")):
        report = folder.json(*words, status=1)
        assert ([run["steps"] for run in report["runs"].values()], report["notes"]) == ([3, 3], [])
        origins = {(origin["cause"], origin["a"]["line"]) for origin in report["origins"]}
        assert origins == {("another constant or attribute", folder.line_of(script, "momentum="))}
        difference = report["origins"][0]["difference"]
        assert (float(difference["a"]), float(difference["b"])) == pytest.approx((0.99, 0.9))
