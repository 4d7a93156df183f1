"""PyTorch's own OpInfo suite over the bridge, forward and backward."""

import json
import re

import pytest
from bridge_support import FASTEST, PLAINEST, ROOT, python

pytest.importorskip("expecttest")
pytestmark = pytest.mark.slow

# PyTorch's vectorised kernels that may run: those that move, select or compare, and those that only integers reach.
MOVING = "XXX"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opinfo")
    python("opinfo.py", "prepare", folder / "cases")
    for name, variables in (("fastest", FASTEST), ("plainest", PLAINEST)):
        python("opinfo.py", "check", folder / "cases", folder / name, **variables)
    return [json.loads((folder / name).read_text()) for name in ("fastest", "plainest")]


def named(report, verdict):
    return sorted(name for name, entry in report["entries"].items() if entry["verdict"] == verdict)


def test_none_is_wrong_and_enough_match(reports):
    assert {name: reports[0]["entries"][name]["why"] for name in named(reports[0], "wrong")} == {}
    assert len(named(reports[0], "matches")) >= 450
    assert all(name.startswith("jiterator") for name in named(reports[0], "untried"))  # which need a GPU


def test_each_has_one_digest_under_all_settings(reports):
    assert reports[0]["entries"] == reports[1]["entries"]


def test_no_kernel_that_rounds_ran_behind_the_dispatchers_back(reports):
    assert "copy_stub" in reports[0]["kernels"]
    assert {re.sub("_(stub|kernel).*", "", name) for name in reports[0]["kernels"]} <= set(MOVING.split())


def test_the_manual_has_the_counts_and_lists_the_refused(reports):
    manual = " ".join((ROOT / "docs/pytorch.md").read_text().split())
    counts = [len(named(reports[0], verdict)) for verdict in ("matches", "random", "refused")]
    assert re.search(r"(\d+) match .*? (\d+) draw .*? (\d+) are refused", manual).groups() == tuple(map(str, counts))
    listed = re.findall(r"`([^`]+)`", manual.partition("The refused entries")[2].partition("##")[0])
    assert sorted(listed) == named(reports[0], "refused")
