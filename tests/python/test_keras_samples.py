"""What can be checked without TensorFlow: two recorded runs of the class-name example, and the probe's front."""

import ast
import json
import sys
import types
from pathlib import Path

import pytest

from keras_runs import EXAMPLE, SAMPLES, diff, kept, line_of
from samebits import _core
from samebits.debug.probes._common import Writer
from samebits.debug.probes.keras import _layer_names, _probe
from samebits.debug.probes.keras._reproducer import write_reproducer


@pytest.fixture
def origin():
    result = diff(SAMPLES["Gbb"], SAMPLES["Hbb"])
    assert (result["verdict"], result["problems"]) == ("different", [])
    return result["origins"][0] | {"environments": {side: result["runs"][side]["environment"] for side in "ab"}}


def test_the_class_name_regroups_gelus_product(origin):
    assert (origin["step"], origin["cause"]) == (0, "same terms in another order or grouping")
    gelu = line_of("approximate=True)", EXAMPLE)
    for side, label in zip("ab", ("gbb", "hbb"), strict=True):
        op = origin[side]
        assert (op["op"], op["file"], op["line"], op["module"]) == ("Mul", f"examples/{EXAMPLE.name}", gelu, label)


def test_numpy_gets_each_runs_product_from_its_grouping(origin):
    products = []
    for side, trace in zip("ab", SAMPLES.values(), strict=True):
        terms = {f"t{number}": kept(trace, value) for number, value in enumerate(origin[side]["operands"], 1)}
        products.append(eval(origin["terms"][side], terms))
        assert products[-1].tobytes() == kept(trace, origin[side]["outputs"][0]).tobytes()
    assert products[0].tobytes() != products[1].tobytes()


def test_a_sample_equals_itself():
    assert diff(SAMPLES["Hbb"], SAMPLES["Hbb"])["identical"]


def reproducer(origin, **changes):
    inputs = {side: [Path(f"{side}{i}.npy") for i, _ in enumerate(origin[side]["operands"])] for side in "ab"}
    return write_reproducer(origin | changes, inputs)


def test_the_reproducer_has_both_groupings(origin):
    script = reproducer(origin)
    ast.parse(script)
    assert all(f"return {grouping}" in script for grouping in origin["terms"].values())


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [["Mul(); print", {"x": 0, "y": 1}, {}]],
        [["Mul", {"x=print(), y": 0}, {}]],
        [["Mul", {"x": 0, "y": 7}, {}]],
        [["WriteFile", {}, {"filename": "a", "contents": "b"}]],
    ],
)
def test_a_strange_recipe_makes_no_script(origin, calls):
    op = origin["a"] | {"replay": "keras:" + json.dumps(calls)}
    assert "tf.raw_ops.Mul(x=t1, y=t2)" in reproducer(origin, terms=None)
    assert reproducer(origin, terms=None, a=op) is None


def test_a_strange_grouping_makes_no_script(origin):
    assert reproducer(origin, terms={"a": "t1 * print(t2)", "b": "t1 * t2"}) is None


def attached(tmp_path, monkeypatch, version, backend):
    """A stand-in for Keras, with the probe attached, and its writer."""

    class Layer:
        def __init__(self):
            pass

    keras = types.SimpleNamespace(__version__=version, backend=types.SimpleNamespace(backend=lambda: backend))
    keras.layers = types.SimpleNamespace(Layer=Layer)
    monkeypatch.setitem(sys.modules, "keras", keras)
    writer = Writer(tmp_path / "trace")
    _probe.attach(writer)
    return keras, writer


@pytest.mark.parametrize(
    ("version", "backend", "reason"),
    [("3.16.0", "jax", "the jax back end is not recorded"), ("2.15.0", "tensorflow", "expected Keras 3")],
)
def test_a_keras_that_cannot_be_recorded_stops_at_its_first_layer(tmp_path, monkeypatch, version, backend, reason):
    keras, writer = attached(tmp_path, monkeypatch, version, backend)
    assert writer.probe_failure == ""
    with pytest.raises(SystemExit, match="2"):
        keras.layers.Layer()
    assert reason in writer.probe_failure


def test_keras_on_pytorch_is_left_to_pytorchs_probe(tmp_path, monkeypatch):
    keras, writer = attached(tmp_path, monkeypatch, "3.16.0", "torch")
    keras.layers.Layer()
    writer.finish([], [], 0)
    overview = json.loads(_core.describe_trace(tmp_path / "trace"))
    assert ["only PyTorch's ops" in entry["text"] for entry in overview["notes"]] == [True]
    assert overview["environment"] == {"keras": "3.16.0", "keras back end": "torch"}


def test_an_unknown_variant_of_names_is_refused():
    with pytest.raises(ValueError, match="'first'; expected 'early' or 'late'"):
        _layer_names.vary("first")
