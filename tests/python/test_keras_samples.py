"""What can be checked without TensorFlow: two recorded runs of the class-name example, and the probe's front."""

import ast
import json
import sys
import types
from pathlib import Path

import pytest

from keras_runs import EXAMPLE, SAMPLES, diff, kept, line_of
from samebits import _core
from samebits.keras import _names, _probe
from samebits.keras._reproducer import write_reproducer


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


@pytest.mark.parametrize(
    ("version", "backend", "note"),
    [
        ("3.15.1", "jax", "the jax back end is not recorded"),
        ("3.15.1", "torch", "only PyTorch's ops"),
        ("2.15.0", "tensorflow", "expected Keras 3"),
        ("3.15.1", "tensorflow", "could not record this version of TensorFlow"),
    ],
)
def test_what_cannot_be_recorded_gets_a_note(tmp_path, monkeypatch, version, backend, note):
    keras = types.SimpleNamespace(__version__=version, backend=types.SimpleNamespace(backend=lambda: backend))
    monkeypatch.setitem(sys.modules, "keras", keras)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    writer = _core.TraceWriter(tmp_path / "trace")
    writer.finish(*_probe.attach(writer).finish({}), 0)
    overview = json.loads(_core.describe_trace(tmp_path / "trace"))
    assert [note in entry["text"] for entry in overview["notes"]] == [True]
    assert overview["environment"] == {"keras": version, "keras back end": backend}
    assert not diff(tmp_path / "trace", tmp_path / "trace")["identical"]


def test_an_unknown_variant_of_names_is_refused():
    with pytest.raises(ValueError, match="'first'; expected 'early' or 'late'"):
        _names.vary("first")
