"""A resumed run is compared from the step that it joins, and the report names what its checkpoint left out."""

import copy

import numpy as np
import pytest

from commands import Folder
from recorded_source import diff, line_of, record

PARTS = ("optimizer", "schedule", "generator", "position", "buffers")
UNRESTORED = "a value that the resumed run did not restore"
JOB = """
torch.manual_seed(len(saved))
model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.3), nn.Linear(6, 1))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
data = torch.from_numpy(np.random.default_rng(0).random((40, 4), dtype=np.float32))
step = position = ticks = 0
if saved:
    weights = saved["model"] if "buffers" in restores else model.state_dict() | saved["parameters"]
    model.load_state_dict(weights)
    step = saved["step"]
    if "optimizer" in restores:
        optimizer.load_state_dict(saved["optimizer"])
    if "generator" in restores:
        torch.set_rng_state(saved["generator"])
    ticks, position = step * ("schedule" in restores), step * ("position" in restores)
total = torch.zeros(())
while step < last:
    if step == 2:
        now = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "generator": torch.get_rng_state()}
        checkpoint.update(copy.deepcopy(now), step=step)
        checkpoint["parameters"] = {name: checkpoint["model"][name] for name, _ in model.named_parameters()}
    optimizer.param_groups[0]["lr"] = 0.1 / (1 + ticks)
    optimizer.zero_grad()
    loss = model(data[5 * position : 5 * position + 5]).square().mean()
    loss.backward()
    optimizer.step()
    total = total + loss.detach()
    total.item()
    step, position, ticks = step + 1, position + 1, ticks + 1
"""


@pytest.fixture(params=["samebits", "torch"])
def resume(request, tmp_path):
    def record_both(restores=PARTS, last=5, tail="", job=JOB, first_last=5, **options):
        checkpoint = {}
        names = {"np": np, "copy": copy, "restores": restores, "checkpoint": checkpoint}
        for folder in "ab":
            (tmp_path / folder).mkdir(exist_ok=True)
        first = {"saved": {}, "last": first_last}
        original = record(job + tail, tmp_path / "a/job", request.param, names | first, **options)
        again = {"saved": checkpoint, "checkpoint": {}, "last": last}
        return original, record(job + tail, tmp_path / "b/job", request.param, names | again, **options)

    return record_both


def without(part):
    return [other for other in PARTS if other != part]


@pytest.mark.parametrize("options", [{}, {"end_step": 0}])
def test_an_exact_resume_is_identical_from_its_step(resume, options):
    original, resumed = resume(**options)
    report = diff(original, resumed)
    assert (report["verdict"], report["resume"]) == ("identical", {"run": "b", "step": 2, "not_restored": []})
    assert (report["ending"]["state"], report["harmless"]) == ("equal", [])
    assert [(steps["first"], steps["state"]) for steps in report["steps"]] == [(0, "only a"), (2, "same")]
    assert [(run["first_step"], run["steps"]) for run in report["runs"].values()] == [(0, 5), (2, 3)]
    turned = diff(resumed, original)
    assert (turned["verdict"], turned["resume"]["run"]) == ("identical", "a")


@pytest.mark.parametrize("last", [3, 7])
def test_a_resumed_run_may_end_sooner_or_later(resume, last):
    report = diff(*resume(last=last))
    assert (report["verdict"], report["ending"]["state"]) == ("identical", "equal")
    assert report["ending"]["step"] == min(last, 5) - 1


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ("optimizer", "optimizer state"),
        ("schedule", "schedule"),
        ("generator", "generator"),
        ("position", "data position"),
    ],
)
def test_what_was_not_restored_is_named(resume, part, named):
    report = diff(*resume(without(part)))
    assert (report["verdict"], report["origins"][0]["step"], report["ending"]["state"]) == ("different", 2, "apart")
    assert [entry["what"] for entry in report["resume"]["not_restored"]] == [named]


@pytest.mark.parametrize("kind", ["AdamW(", "SGD(momentum=0.9, params="])
def test_an_optimizer_without_its_state_is_one_origin(resume, kind):
    job = JOB.replace("AdamW(", kind)
    (origin,) = diff(*resume(without("optimizer"), job=job))["origins"]
    assert (origin["cause"], origin["b"]["line"]) == (UNRESTORED, line_of(job, "optimizer.step()"))


def logging(update):
    """The job with a line that logs `shown`, which starts at 0 in each run, and is changed so in each step."""
    job = JOB.replace("total = torch.zeros(())", "total, shown, seen = torch.zeros(()), torch.zeros(()), 0")
    return job.replace("    total.item()", f"    seen += 1; shown = {update}\n    total.item(), shown.item()")


@pytest.mark.parametrize(
    "update",
    ["loss.detach()", "0.9 * shown + 0.1 * loss.detach()", "total / seen", "shown * (step % 4 > 0) + loss.detach()"],
)
def test_a_total_that_starts_anew_is_no_difference_without_detail(resume, update):
    assert diff(*resume(job=logging(update), last=7, first_last=7, end_step=0))["verdict"] == "identical"


@pytest.mark.parametrize(
    ("update", "step"), [("loss.detach() * (2 if saved else 1)", 3), ("loss.detach() + (bool(saved) and step == 3)", 4)]
)
def test_another_logged_number_counts_without_detail(resume, update, step):
    job = logging(update)
    (origin,) = diff(*resume(job=job, last=7, first_last=7, end_step=0))["origins"]
    assert (origin["step"], origin["b"]["line"]) == (step, line_of(job, "shown.item()"))


def test_the_schedule_is_named_by_the_number_that_differs(resume):
    (entry,) = diff(*resume(without("schedule"), end_step=0))["resume"]["not_restored"]
    assert entry["evidence"] == f"In step 2, A has lr={0.1 / 3}; B has lr=0.1."


def test_buffers_that_were_not_restored_are_an_origin(resume):
    report = diff(*resume(without("buffers")))
    assert (report["origins"][0]["cause"], report["resume"]["not_restored"]) == (UNRESTORED, [])


@pytest.mark.parametrize("options", [{}, {"end_step": 0}])
@pytest.mark.parametrize(
    "tail",
    [
        "model.train(bool(saved))\nmodel(data).mean().item()",
        "with torch.no_grad(): model[3].bias.mul_(2 if saved else 1)",
        "(total * data).tolist()",
    ],
)
def test_what_a_resumed_run_ends_with_counts(resume, tail, options):
    assert diff(*resume(tail=tail, **options))["verdict"] == "different"


def test_weights_that_stand_still_are_no_resume(tmp_path):
    warming_up = JOB.replace("0.1 / (1 + ticks)", "rate * ticks")
    names = {"np": np, "copy": copy, "saved": {}, "checkpoint": {}, "last": 3}
    a, b = (record(warming_up, tmp_path / str(rate), "torch", names | {"rate": rate}) for rate in (0.1, 0.2))
    report = diff(a, b)
    assert (report["resume"], report["origins"][0]["step"]) == (None, 1)


def test_compare_follows_a_resumed_run(tmp_path):
    folder = Folder(tmp_path)
    script = f"""
import copy, os, sys
import numpy as np
import samebits as torch
from samebits import nn
restores, last, checkpoint = sys.argv[1:], 5, {{}}
saved = __import__("pickle").load(open("saved", "rb")) if restores else {{}}
{JOB}
if not restores:
    __import__("pickle").dump(checkpoint, open("saved", "wb"))
"""
    folder.write("job.py", script)
    done = folder.samebits("compare", "job.py", f"job.py {' '.join(PARTS)}", status=0)
    assert done.stdout.startswith("Identical from step 2 on") and "from A's step 2" in done.stdout
    done = folder.samebits("compare", "job.py", f"job.py {' '.join(without('position'))}", status=1)
    assert done.stdout.startswith("The final weights are up to")
    assert "The data position. The runs take other samples in step 2." in done.stdout
    assert f"job.py:{line_of(script, '5 * position')}" in done.stdout
