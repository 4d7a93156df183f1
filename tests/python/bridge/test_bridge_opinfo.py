"""PyTorch's own OpInfo suite over the bridge, forward and backward."""

import json
import re

import pytest
from bridge_support import FASTEST, PLAINEST, ROOT, python

pytest.importorskip("expecttest")

QUICK = (
    r"^nn\.functional\.(?!interpolate\.inter-area)|^(add|mul|div|pow|sum|mean|var|max|min|cum|sort|topk|matmul|bmm"
    r"|softmax|log_softmax|native_|index_|scatter|gather|cat$|clamp|to$)"
)
# Entries of several families, most of which QUICK leaves out.
SAMPLE = (
    r"^(linalg\.(solve|eigh|qr|norm)|fft\.(fft|irfft2)|special\.(erfcx|i1)|masked\.(mean|softmax)|sparse\.sampled_addmm"
    r"|atan2|lgamma|polar|cdist|einsum|quantile|histc|normal|grid_sampler_2d|nn\.functional\.(conv2d|ctc_loss))$"
)
# Where the special values or the other dtypes are meant to differ from plain PyTorch.
DEPARTURES = [
    r"(kthvalue|topk|sort|argsort)/torch",  # ties go to the first
    r"(byte|char|short|int|long)/(special|torch.bfloat16)",  # infinities saturate, and NaN gives 0
    r"(fmod|remainder|__rmod__)/(special|torch.bfloat16)",  # PyTorch's vector kernel gives NaN for a tiny divisor
    r"(special\.)?polygamma\S*/",  # the poles are infinite, not merely large
    r"igammac?/(special|torch.bfloat16)",  # NaN always propagates, and a subnormal shape is not 0
    r"special\.(zeta|bessel_y1|\w+_polynomial_\w+)/special",  # PyTorch's steps overflow before the result does
    r"grid_sampler_.d/torch.bfloat16",  # positions are worked out in float32
    r"matrix_exp/torch.bfloat16",  # PyTorch's is NaN
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    path = tmp_path_factory.mktemp("opinfo") / "cases"
    python("opinfo.py", "prepare", path)
    return path


def report(action, cases, **variables):
    python("opinfo.py", action, cases, cases.with_name("report"), **variables)
    return json.loads(cases.with_name("report").read_text())


@pytest.fixture(scope="module")
def verdicts(cases):
    return report("check", cases, **FASTEST)


def named(verdicts, verdict):
    """Of the float32 entries themselves."""
    return sorted(name for name, entry in verdicts.items() if entry["verdict"] == verdict and "/" not in name)


def faults(verdicts):
    wrong = {name: entry["why"] for name, entry in verdicts.items() if entry["verdict"] == "wrong"}
    return {name: why for name, why in wrong.items() if not re.match("|".join(DEPARTURES), name)}


def test_a_few_samples_of_the_common_entries_match(tmp_path):
    python("opinfo.py", "prepare", tmp_path / "cases", QUICK, 3)
    verdicts = report("check", tmp_path / "cases")
    assert faults(verdicts) == {}
    assert named(verdicts, "refused") == []
    assert len(named(verdicts, "matches")) >= 100


@pytest.mark.slow
def test_a_sample_of_the_other_entries_matches_with_one_digest_and_no_hidden_kernel(tmp_path):
    python("opinfo.py", "prepare", tmp_path / "cases", SAMPLE, 6)
    verdicts = report("check", tmp_path / "cases", **FASTEST)
    assert faults(verdicts) == {}
    assert len(named(verdicts, "matches")) >= 20
    assert report("check", tmp_path / "cases", **PLAINEST) == verdicts
    assert report("audit", tmp_path / "cases") == {"allowed": ["add_clamp"]}


@pytest.mark.sweep
def test_none_is_wrong_and_enough_match(verdicts):
    assert faults(verdicts) == {}
    assert len(named(verdicts, "matches")) >= 624
    assert all(name.startswith("jiterator") for name in named(verdicts, "untried"))  # which need a GPU


@pytest.mark.sweep
def test_the_other_dtypes_match_and_no_transform_is_refused(verdicts):
    for dtype, least in {"float64": 550, "bfloat16": 495, "complex64": 320}.items():
        found = [entry["verdict"] for name, entry in verdicts.items() if name.endswith(f"/torch.{dtype}")]
        assert found.count("matches") >= least, dtype
    refused = [name for name, entry in verdicts.items() if entry["verdict"] == "refused"]
    assert [name for name in refused if re.match("fft|i?stft|polar|complex|conj|view_as|angle|sgn", name)] == []


@pytest.mark.sweep
def test_each_has_one_digest_under_all_settings(cases, verdicts):
    others = report("check", cases, **PLAINEST)
    assert [name for name in verdicts if others[name] != verdicts[name]] == []


@pytest.mark.sweep
def test_no_kernel_that_rounds_runs_behind_the_dispatchers_back(cases):
    assert report("audit", cases) == {"allowed": ["add_clamp"]}


@pytest.mark.sweep
def test_the_manual_has_the_counts_and_lists_the_refused(verdicts):
    manual = " ".join((ROOT / "docs/guides/pytorch.md").read_text().split())
    counts = [len(named(verdicts, verdict)) for verdict in ("matches", "random", "refused")]
    assert re.search(r"(\d+) match .*? (\d+) draw .*? (\d+) (?:is|are) refused", manual).groups() == tuple(
        map(str, counts)
    )
    listed = re.findall(r"`([^`]+)`", manual.partition("The refused entries")[2].partition("##")[0])
    assert sorted(listed) == named(verdicts, "refused")
