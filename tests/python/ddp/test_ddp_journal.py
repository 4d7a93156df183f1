"""How the events of several ranks become one run's steps and last line."""

import hashlib

import pytest

from samebits._proof.outcome import Outcome
from samebits._proof.ranks import Step, StepOrderError, Steps


def joined(process, rank, ranks=2, job="job", slot=None):
    return {"kind": "rank", "process": process, "job": job, "rank": rank, "ranks": ranks, "slot": slot}


def step(process, after, before=None):
    return {"kind": "step", "process": process, "optimizer": 0, "before": before, "after": after}


def trained(process, steps, *weights):
    return {"kind": "trained", "process": process, "steps": steps, "weights": weights}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_a_step_waits_for_every_rank_that_may_still_take_it():
    steps = Steps(expects_ranks=True)

    def add(*events):
        return list(steps.add(list(events), is_last=False))

    assert add(step("y", "b1", "b0")) == add(joined("y", 1), step("y", "b2")) == []
    assert add(joined("x", 0), step("x", "a1", "a0")) == [Step(0, sha256("a0,b0"), sha256("a1,b1"))]
    assert add(trained("x", 1)) == [Step(0, None, sha256(",b2"))]


def test_one_rank_has_the_steps_of_a_plain_process():
    for events in ([], [joined("x", 0, ranks=1)]):
        assert list(Steps(expects_ranks=False).add([*events, step("x", "1", "0")], is_last=False)) == [(0, "0", "1")]


@pytest.mark.parametrize("other", [[], [joined("y", 1, job="another")]])
def test_steps_outside_the_job_have_no_order(other):
    with pytest.raises(StepOrderError):
        list(Steps(expects_ranks=True).add([joined("x", 0), *other, step("x", "a"), step("y", "b")], is_last=True))


def test_the_last_line_counts_a_jobs_steps_once_and_names_missing_ranks():
    events = [joined("x", 0, 4), joined("y", 2, 4), trained("x", 5, "b"), trained("y", 4, "a"), trained("z", 1, "c")]
    outcome = Outcome.of(events)
    assert outcome.claim() == f"digest {sha256('abc')[:32]} of the weights and optimizer state after 6 steps on 4 ranks"
    assert "cannot vouch for ranks 1, 3, which did not report, and which the digest leaves out" in outcome.caveats()


def test_a_failed_attempt_is_left_out():
    first, second = ([joined(name, 0, 1, name, "slot"), trained(name, 2, name)] for name in "xy")
    assert Outcome.of(first + second) == Outcome.of(second)
