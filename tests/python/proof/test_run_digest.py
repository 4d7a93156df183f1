"""What a run's digest covers, and what it does not depend on."""

import json
from pathlib import Path

import pytest

from commands import Folder

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    done = Folder(tmp_path_factory.mktemp("scenarios")).samebits(
        "run", Path(__file__).with_name("scenarios.py"), status=0
    )
    found = json.loads(done.stdout)
    assert None not in found.values(), done.stderr
    return found


@pytest.mark.parametrize(
    "name",
    [
        *("resumed", "copied", "under a dead wrapper", "nested steps", "compiled step", "in a child"),
        *("unsaved buffer", "other layout", "with a subclass", "beside placeholders"),
    ],
)
def test_the_same_weights_have_one_digest(outcomes, name):
    assert outcomes[name]["digest"] == outcomes["plain"]["digest"]
    assert outcomes[name]["steps"] == (1 if name == "resumed" else 3)
    assert outcomes[name]["unvouched"] == outcomes["plain"]["unvouched"]


def test_every_part_of_the_final_state_counts(outcomes):
    names = ["plain", "weight", "frozen weight", "buffer", "assigned buffer", "moment", "step count", "view", "sweep"]
    names += ["assigned weight", "other assigned weight", "average", "other average", "forgotten average"]
    assert len({outcomes[name]["digest"] for name in names}) == len(names)


def test_a_resumed_moving_average_has_the_whole_runs_digest(outcomes):
    assert outcomes["resumed average"]["digest"] == outcomes["average"]["digest"]


@pytest.mark.parametrize(
    "names",
    [
        ("sweep", "kept sweep"),
        ("view", "view of a dead model"),
        ("threads 1, 2", "threads 2, 1"),
        ("no workers", "workers"),
        ("read in compiled code", "read uncompiled"),
    ],
)
def test_lifetimes_threads_and_workers_change_nothing(outcomes, names):
    first, second = (outcomes[name] for name in names)
    assert first == second
    assert first["steps"] or first["reads"]


def test_a_script_that_trains_nothing_is_known_by_what_it_read(outcomes):
    names = ["nothing", "1, 2", "2, 1", "threads 1, 2", "threads 1, 3", "workers", "every reader", "saved"]
    assert len({outcomes[name]["digest"] for name in names}) == len(names)
    assert [outcomes[name]["reads"] for name in names] == [0, 2, 2, 2, 2, 2, 10, 2]


def test_what_the_digest_leaves_out_is_named(outcomes):
    assert outcomes["in a pool"]["steps"] == 0
    assert (
        "scenarios.py:"
        in outcomes["in a pool"]["unvouched"]["training in a child process, which the digest leaves out"]
    )
    assert "optimizer state of the class object, which the digest leaves out" in outcomes["odd state"]["unvouched"]
