"""The Keras probe on real TensorFlow."""

import hashlib
import re
import subprocess

import numpy as np
import pytest

from keras_runs import CHEAP, EXAMPLE, PROGRAMS, PYTHON, Runner, diff, environment, kept, line_of
from samebits import _core
from samebits.cli import main
from samebits.debug.probes.keras._reproducer import write_reproducer

pytestmark = pytest.mark.slow

IN_TWOS = "scaled options={'steps_per_execution':2}"
EAGERLY = "scaled options={'run_eagerly':True}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("keras"))
    yield runner
    runner.close()


@pytest.fixture(scope="module")
def example(run):
    return lambda name, **options: run(f"{name} --steps 2", script=EXAMPLE, **options)


def first_origin(a, b):
    origin = diff(a, b)["origins"][0]
    return origin["step"], origin["cause"], origin["b"]["line"]


def digest(run):
    return run.printed.splitlines()[-1]


def test_a_class_name_regroups_a_product(example):
    regrouped = (0, "same terms in another order or grouping", line_of("approximate=True)", EXAMPLE))
    assert first_origin(example("Gbb"), example("Hbb")) == regrouped
    assert diff(example("Hbb"), example("SegManaged"))["identical"]
    assert re.fullmatch("digest: [0-9a-f]{32}", digest(example("Gbb")))
    assert digest(example("Gbb", detail=None)) == digest(example("Gbb")) != digest(example("Hbb"))
    assert digest(example("Hbb", detail=None)) == digest(example("Hbb"))


def test_other_automatic_names_show_the_fault_in_one_script(example):
    assert digest(example("Gbb", names="late", detail=CHEAP)) == digest(example("Hbb"))
    early = example("Hbb", names="early")
    assert digest(early) == digest(example("Gbb"))
    assert first_origin(example("Hbb"), early)[:2] == (0, "same terms in another order or grouping")


def test_the_reproducer_shows_the_difference(example, tmp_path):
    assert main(["diff", str(example("Gbb").trace), str(example("Hbb").trace), "--repro", str(tmp_path)]) == 1
    shown = subprocess.run([PYTHON, tmp_path / "repro.py"], env=environment(), capture_output=True, text=True).stdout
    differing = diff(example("Gbb"), example("Hbb"))["origins"][0]["difference"]["elements"]
    assert f"The results differ.\nresult 0: {differing} of 256 elements" in shown


def test_a_reproducer_gives_single_ops_their_recorded_results(run, example, tmp_path):
    recorded = example("Gbb")
    origin, inputs, results = {"environments": dict.fromkeys("ab", recorded.overview["environment"])}, {}, {}
    for side, kind in zip("ab", ("addmm", "mm"), strict=True):  # a fused op, and one with an attribute
        op = origin[side] = recorded.ops(kind=kind)[0]
        results[side] = hashlib.sha256(_core.trace_elements(recorded.trace, op["outputs"][0]["hash"])).hexdigest()
        inputs[side] = [tmp_path / f"{side}{index}.npy" for index, _ in enumerate(op["operands"])]
        for path, value in zip(inputs[side], op["operands"], strict=True):
            np.save(path, kept(recorded.trace, value))
    (tmp_path / "repro.py").write_text(write_reproducer(origin, inputs))
    shown = run("", script=tmp_path / "repro.py", detail=None).printed
    assert all(f"{side}: {result[:16]}" in shown for side, result in results.items())


@pytest.mark.parametrize(
    ("program", "steps", "kinds"),
    [
        ("standard", 3, {"addmm", "mean", "rsqrt", "sqrt", "stateless_random_uniform", "cat"}),
        ("on_batch", 3, {"tanh_grad"}),
        ("generator", 3, {"tanh_grad"}),
        ("custom_loop", 3, {"mm", "tanh_grad", "sqrt"}),
        ("custom_loop compiled=True", 3, {"tanh_grad", "sqrt"}),
        ("convolutional", 3, {"max_pool_grad"}),
        ("recurrent", 4, {"sigmoid_grad"}),
        ("attention", 3, {"gather", "softmax"}),
        ("printing", 3, {"tanh_grad"}),
    ],
)
def test_every_op_is_seen_and_no_bit_changes(run, program, steps, kinds):
    recorded = run(program)
    assert recorded.printed == run(program, detail=None).printed
    assert (recorded.overview["steps"], recorded.overview["complete"], recorded.notes) == (steps, True, [])
    ops = recorded.ops()
    assert kinds <= {op["kind"] for op in ops}
    assert {op["phase"] for op in ops} == {"forward", "backward", "update"}
    assert not {op["role"] for op in ops} & {"opaque", "carried"}
    assert {op["file"] for op in ops if op["role"] == "compute"} == {str(PROGRAMS)}


@pytest.mark.parametrize("program", ["scaled", "custom_loop", "custom_loop compiled=True"])
def test_ops_have_the_users_lines(run, program):
    def places(kind):
        return {(op["phase"], op["line"], op["module"]) for op in run(program).ops(kind=kind)}

    assert places("tanh") == {("forward", line_of("# tanh"), "scaled")}
    assert places("tanh_grad") == {("backward", line_of("# tanh"), "scaled")}
    assert places("bias_add_grad") == {("backward", line_of("# dense"), "scaled/dense")}
    assert ("forward", line_of("# made"), "scaled/dense/kernel") in places("weights")


def test_a_listed_layer_has_the_line_that_made_it(run):
    assert {op["line"] for op in run("standard").ops(kind="rsqrt")} == {line_of("# norm")}
    assert {op["line"] for op in run("standard").ops(role="random")} == {line_of("# dropout")}
    assert {op["line"] for op in run("recurrent").ops(kind="sigmoid_grad")} == {line_of("# recurrent layer")}


def test_loaded_weights_have_the_line_that_loaded_them(run):
    weights = run("saved", names="late").ops(role="weights")
    assert [op["line"] for op in weights].count(line_of("# loaded")) == 2


def test_the_state_and_the_outputs_are_covered(run):
    standard = run("standard")
    state = [op["module"] for op in standard.ops(role="state", step=0)]
    trained, moving = 6, 2  # Adam has two tensors for each trained one
    assert len(state) == 3 * trained + moving and not any("iteration" in label for label in state)
    outputs = [op["line"] for op in standard.ops(role="output")]
    assert [outputs.count(line_of(call)) for call in ("# fit", "# evaluate", "# predict")] == [3 * 2, 2, 1]
    assert line_of("# kernel") in {op["line"] for op in run("on_batch").ops(role="output")}
    settings = {"keras", "tensorflow", "tensorflow threads", "tensorflow oneDNN", "tensorflow op determinism"}
    assert settings <= standard.overview["environment"].keys()


def test_a_model_can_be_saved_and_looked_up_under_other_names(run):
    recorded = run("saved", names="late")
    assert recorded.notes == [] and recorded.printed == run("saved", detail=None).printed
    assert line_of("# called") in {op["line"] for op in recorded.ops(role="output")}


@pytest.mark.parametrize(
    ("program", "fault", "step", "cause", "comment"),
    [
        ("scaled", "scale=0.6", 0, "another constant or attribute", "# scaled"),
        ("scaled", "seed=1", 0, "other initial weights or random draw", "# made"),
        ("scaled", "bad_batch=2", 2, "other input data", "# fit"),
        ("scaled later=1", "later=2", 5, "other input data", "# later"),
        ("dropped", "dropout_seed=2", 0, "other initial weights or random draw", "# seeded"),
        ("custom_loop", "scale=0.6", 0, "another constant or attribute", "# scaled"),
    ],
)
def test_a_planted_fault_is_named(run, program, fault, step, cause, comment):
    assert first_origin(run(program), run(f"{program} {fault}")) == (step, cause, line_of(comment))


def test_the_cheap_mode_finds_the_step_and_a_range_gives_its_ops(run):
    cheap, one_step = run("scaled", detail=CHEAP), run("scaled bad_batch=2", detail=(2, 3))
    assert cheap.printed == run("scaled").printed
    assert cheap.overview["ops"] == 0 and diff(cheap, run("scaled"))["identical"]
    assert first_origin(cheap, one_step)[0] == 2
    assert {op["step"] for op in one_step.ops(role="compute")} == {2}
    assert first_origin(run("scaled", detail=(2, 3)), one_step) == (2, "other input data", line_of("# fit"))


def test_several_steps_in_one_execution_are_replayed_and_counted(run):
    in_twos = run(IN_TWOS)
    assert in_twos.printed == run("scaled").printed and in_twos.overview["steps"] == 5
    assert ["several optimizer steps" in note for note in in_twos.notes] == [True]
    assert [op["outputs"] for op in in_twos.ops(kind="tanh")] == [
        op["outputs"] for op in run("scaled").ops(kind="tanh")
    ]


def test_a_sum_has_the_order_that_tensorflow_really_used(run):
    recorded = run("shared_terms")
    makers = {op["outputs"][0]["hash"]: op["kind"] for op in recorded.ops(role="compute")}
    [total] = recorded.ops(op="AddN")
    first, *others = (makers[term["hash"]] for term in total["operands"])
    assert (first, set(others), recorded.notes) == ("tanh", {"sin", "cos"}, [])


def test_an_eager_fit_is_recorded(run):
    assert run(EAGERLY).notes == [] and len(run(EAGERLY).ops(kind="tanh_grad")) == 5
    assert run(EAGERLY).printed == run(EAGERLY, detail=None).printed


WRONG_KERNEL = """
from samebits.debug.probes.keras import _kernels
function_of = _kernels._function_of
def with_sine_for_tanh(node):
    return function_of(type(node)(op="Sin", attr={"T": node.attr["T"]}) if node.op == "Tanh" else node)
_kernels._function_of = with_sine_for_tanh
"""
WITHOUT_GRAPHS = "from tensorflow.python.eager import context; context.export_run_metadata = lambda: None"


@pytest.mark.parametrize(
    ("program", "prelude", "reason"),
    [
        ("scaled options={'jit_compile':True}", "", "compiled by XLA"),
        ("hidden_random", "", "draws from RandomStandardNormal"),
        ("scaled", WRONG_KERNEL, "ends in other bits"),
        ("scaled", WITHOUT_GRAPHS, "did not hand out"),
    ],
    ids=["XLA", "stateful draw", "wrong replay", "no graph"],
)
def test_a_step_that_cannot_be_replayed_is_one_opaque_op(run, program, prelude, reason):
    recorded = run(program, prelude=prelude)
    assert recorded.printed == run(program, detail=None).printed
    assert any(reason in note for note in recorded.notes) and not recorded.ops(kind="tanh")
    steps = recorded.ops(kind="compiled function")
    assert [op["step"] for op in steps] == list(range(recorded.overview["steps"])) != []
    inputs = [op["outputs"][0] for role in ("data", "weights") for op in recorded.ops(role=role, step=0)]
    assert len(inputs) == 4 and all(value in steps[0]["operands"] for value in inputs)
    assert all(op["operands"][0] in steps[0]["outputs"] for op in recorded.ops(role="state", step=0))


@pytest.mark.parametrize(
    ("prelude", "subject"),
    [
        ("from tensorflow.python.eager import backprop; del backprop._gradient_function", "the source lines of ops"),
        ("import keras; del keras.ops.convert_to_numpy", "the values that the program reads"),
        ("from tensorflow.python.eager import context; del context.enable_run_metadata", "the graph of a compiled"),
    ],
)
def test_a_hook_that_cannot_be_placed_stops_the_program(run, prelude, subject):
    stopped = run("scaled", prelude=prelude, status=2)
    assert (stopped.printed, stopped.overview["complete"]) == ("", False)
    assert [note.startswith(f"could not record {subject}") for note in stopped.notes] == [True]


def test_each_way_of_reading_a_tensor_is_one_output(run):
    outputs = run("reads", detail=CHEAP).ops(role="output")
    assert [op["operands"][0]["max"] for op in outputs] == [0, 1, 2, 3, 4]
    assert run("arrays").printed == run("arrays", detail=None).printed
