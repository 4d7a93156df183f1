"""What earlier versions stored opens whole. sample_runs.py says how the samples were made."""

import json
import pickle
import shutil

import pytest

import samebits
from commands import Folder
from keras_runs import kept
from recorded import Trace
from samebits import _core
from sample_runs import SAMPLES, Accumulating, one_of_each_layer, things_to_pickle

RELEASED_CHECKPOINT = SAMPLES / "checkpoint-v1-shards.safetensors"
RELEASED_TRACE = SAMPLES / "native-v1.trace"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_a_released_checkpoint_resumes_and_says_once_that_the_numerics_are_newer(tmp_path, capsys):
    expected = Accumulating().train(0, 15)
    path = shutil.copy(RELEASED_CHECKPOINT, tmp_path / "run")
    run = Accumulating(seed=2)
    with pytest.raises(ValueError, match="seed is 1"):
        samebits.load_checkpoint(vars(run), path, {"seed": 2})
    assert capsys.readouterr().err == ""
    for _ in range(2):
        assert samebits.load_checkpoint(vars(run), path, {"seed": 1}) == {"batches": 6}
    (notice,) = capsys.readouterr().err.splitlines()
    assert f"{path} was saved under numerics version 1, and the run goes on in version 2" in notice
    assert run.train(6, 15) == expected

    samebits.save_checkpoint(vars(run), tmp_path / "later")
    samebits.load_checkpoint(vars(run), tmp_path / "later")
    assert capsys.readouterr().err == ""


def test_format_two_resumes_in_the_middle_of_an_accumulation():
    path = SAMPLES / "checkpoint-v2.safetensors"
    assert samebits.load_metadata(path)["samebits.format"] == "2"
    expected, layers, run = Accumulating().train(0, 15), one_of_each_layer(), Accumulating(seed=2)
    assert samebits.load_checkpoint(vars(run) | {"layers": layers}, path, {"seed": 1}) == {"batches": 5}
    assert run.train(5, 15) == expected


def test_a_checkpoint_of_a_later_numerics_version_is_refused():
    path, weight = SAMPLES / "checkpoint-later-numerics.safetensors", samebits.zeros(1)
    with pytest.raises(ValueError, match='numerics version "9", and this samebits has version 2'):
        samebits.load_checkpoint({"weight": weight}, path)
    assert (weight.tolist(), samebits.load(path)["weight/value"].tolist()) == ([0], [1])


@pytest.mark.parametrize("name", ["tensors-v1.pickle", "tensors-v2.pickle"])
def test_stored_pickles_load(name):
    found, expected = pickle.loads((SAMPLES / name).read_bytes()), things_to_pickle()
    assert samebits.digest(found) == samebits.digest(expected)
    weight = found["layer"].weight
    assert (type(weight), weight.requires_grad, weight.note) == (samebits.nn.Parameter, True, "kept")
    assert found["layer"](samebits.ones(2)).tolist() == [6]


def test_a_released_trace_has_its_ops_and_values():
    trace = Trace(RELEASED_TRACE)
    assert (trace.run["complete"], trace.run["steps"], trace.run["environment"]["numerics"]) == (True, 2, "1")
    assert (len(trace.ops), len(trace.find(kind="sgd"))) == (24, 2)
    product = trace.find(kind="mul", phase="forward")[0]
    assert (product["file"], product["line"]) == ("/project/traced_job.py", 8)
    assert kept(RELEASED_TRACE, product["outputs"][0]).tolist() == [0, 2, 6]


def test_a_trace_of_format_2_has_its_draws_and_lines_and_joins_its_resume():
    """The samples train a PyTorch model through a library: for three steps, and for the last from its weights."""
    original, resumed = Trace(SAMPLES / "original-v2.trace"), Trace(SAMPLES / "resumed-v2.trace")
    (draw, *_) = original.find(kind="bernoulli")
    assert (draw["seed"], draw["class"], draw["file"]) == ("7", "Dropout", "/project/train.py")
    assert draw["library"] == {"file": "/site-packages/fitting.py", "line": 4}
    report = original.diff(resumed)
    assert (report["resume"]["step"], report["distances"]["steps"][0]["gradients"] > 0) == (2, True)
    assert [entry["what"] for entry in report["resume"]["not_restored"]] == ["optimizer state", "generator"]


def test_diff_says_when_the_numerics_versions_differ(folder):
    job = (SAMPLES / "traced_job.py").read_text()
    same, other = folder.record("same", job, "--values"), folder.record("other", job.replace("0.1", "0.2"), "--values")
    entry = {"name": "numerics", "a": "1", "b": "2"}
    agreeing = folder.json("diff", RELEASED_TRACE, same, status=0)
    assert (agreeing["verdict"], agreeing["environment"][0]) == ("identical", entry)

    sentence = "A ran under numerics version 1 and B under version 2"
    text = folder.samebits("diff", RELEASED_TRACE, other, "--html", "page.html", status=1).stdout
    assert text.index(f"Warning: {sentence}") < text.index("1. In step 0")
    assert sentence in (folder / "page.html").read_text()
    result = json.loads(_core.diff_traces(str(RELEASED_TRACE), str(folder / other)))
    assert (result["verdict"], result["environment"][0]) == ("different", entry) and sentence in result["problems"][0]
    assert json.loads(_core.diff_traces(str(folder / same), str(folder / other)))["problems"] == []


def test_diff_knows_the_numerics_version_of_pytorch_under_the_bridge(folder):
    """The sample is the release's `samebits record --run` of this program with 1.0 for 2.0."""
    bridged = folder.record("bridged", "import torch\nprint(torch.full((2,), 2.0).sum().item())\n", "--run")
    result = folder.json("diff", SAMPLES / "bridge-v1.trace", bridged, status=1)
    assert "A ran under numerics version 1 and B under version 2" in result["problems"][0]
