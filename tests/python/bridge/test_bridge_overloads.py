"""Every overload that the bridge computes has stored digests, and agrees with plain PyTorch."""

import json

import pytest
from bridge_support import FASTEST, OLDER_PYTHON, PLAINEST, python

pytest.importorskip("torch")

needs_older = pytest.mark.skipif(not OLDER_PYTHON.exists(), reason="`scripts/setup.sh older` makes it")
SETTINGS = [
    pytest.param(FASTEST, id="fastest"),
    pytest.param(PLAINEST, id="plainest", marks=pytest.mark.slow),
    pytest.param({"interpreter": OLDER_PYTHON}, id="oldest-pytorch", marks=[pytest.mark.slow, needs_older]),
]


@pytest.fixture(scope="module", params=SETTINGS)
def findings(request):
    return json.loads(python("overloads.py", "report", **request.param).splitlines()[-1])


def expect_none(found, heading):
    if found:
        pytest.fail("\n  ".join([heading, *found]), pytrace=False)


def test_no_digest_has_moved(findings):
    advice = "If that is meant, run `python tests/python/bridge/overloads.py update` and name the ops in CHANGELOG.md."
    expect_none(findings["moved"], f"These cases give other bits than the stored ones. {advice}")


def test_values_dtypes_shapes_and_strides_are_pytorchs(findings):
    expect_none(findings["different"], "These differ from plain PyTorch, and are not in overload_departures.py:")


def test_the_self_tests_cases_have_the_native_bits(findings):
    expect_none(findings["unlike the native op"], "Under the bridge these give other bits than in C++:")


def test_every_overload_has_a_case(findings):
    expect_none(findings["unreached"], "No case of the self-test or of overload_cases.py reaches these:")
