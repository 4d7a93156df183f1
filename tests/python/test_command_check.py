"""`samebits check` on samebits' own scripts, in which faults have to be planted."""

import os

import pytest

import samebits
from commands import Folder, training


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def results(report):
    return {row["name"]: row["result"] for row in report["variations"]}


def test_a_plain_job_holds_under_every_switch_of_its_own_framework(folder):
    tail = "print(torch.get_num_threads(), torch.get_isa(), torch.get_mode(), file=open('log', 'a'))"
    report = folder.json("check", folder.write("job.py", training(tail=tail)), status=0)
    assert report["held"]
    assert list(report["frameworks"]) == ["samebits"]
    assert {row["remark"] for row in report["variations"] if row["result"] != "held"} <= {"this machine lacks it"}
    assert {"1", "2", "3", "portable", "lazy", "eager", "reference"} <= set((folder / "log").read_text().split())


def test_the_table_names_the_op_that_depends_on_the_threads(folder):
    script = folder.write("job.py", training("if step == 4: scale = 1 / torch.get_num_threads()"))
    out = folder.samebits("check", "--only", "threads", script, status=1).stdout
    rows = {" ".join(line.split()) for line in out.splitlines()}
    assert {"the same again held", "SAMEBITS_MODE=eager not run left out by --only"} <= rows
    assert any(row.startswith("3 threads differs step 4, mul at job.py:12") for row in rows)
    assert "y = model(x) * scale" in out
    assert folder.json("check", "--only", "threads", "--steps", "4", script, status=0)["stopped"]


def test_the_hash_seed_alone_gets_the_blame_for_the_order_of_a_set(folder):
    script = folder.write("job.py", training("scale = int(''.join(set('123456789'))) / 1e9"))
    report = folder.json("check", "--only", "hash-seed,threads", script, status=1)
    assert {row["kind"] for row in report["variations"] if row["result"] == "differs"} == {"hash-seed"}


def test_a_script_that_differs_from_itself_is_not_varied(folder):
    report = folder.json("check", folder.write("job.py", training(seed="os.getpid()")), status=1)
    again, *others = report["variations"]
    assert again["origin"]["cause"] == "other initial weights or random draw"
    assert {row["result"] for row in others} == {"not run"}


def test_pinned_settings_and_failures_are_not_called_held(folder):
    script = folder.write("job.py", training("torch.set_num_threads(1); assert torch.get_mode() != 'eager', 'no!'"))
    report = folder.json("check", "--only", "threads,mode", script, status=2)
    found = results(report)
    assert (found["3 threads"], found["SAMEBITS_MODE=eager"], report["held"]) == ("no effect", "failed", False)
    assert any("AssertionError: no!" in row["remark"] for row in report["variations"])


def test_a_time_limit_says_how_far_it_got_and_is_no_pass(folder):
    words = ["--only", "mode", "--seconds", "1e-9", folder.write("job.py", training())]
    assert (
        "Cannot tell whether the bits hold, with 2 reruns cut short"
        in folder.samebits("check", *words, status=2).stdout
    )
    report = folder.json("check", *words, status=2)
    assert not report["held"]
    assert [(row["result"], row["steps"], row["partial"]) for row in report["variations"] if row["steps"]] == [
        ("held", 6, False),
        ("cut short", 1, True),
        ("cut short", 1, True),
    ]


@pytest.mark.slow
@pytest.mark.skipif("avx2" not in samebits.available_isas(), reason="the plainer kernels must differ from the usual")
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("numpy", "np.exp(np.linspace(0, 1, 999, dtype='float32'))"),
        ("blas", "(m := np.arange(1, 9001).reshape(10, 900) / 7) @ m.T"),
        ("libm", "np.array([math.cos(i / 7) for i in range(20_000)])"),
        ("processors", "np.array([os.cpu_count(), len(os.sched_getaffinity(0))])"),
    ],
)
def test_each_library_around_the_script_gets_its_own_blame(folder, kind, value):
    if kind == "processors" and len(os.sched_getaffinity(0)) == 1:
        pytest.skip("there is no other count to try")
    fault = f"import math, zlib, numpy as np; scale = zlib.crc32(({value}).tobytes()) / 2**32"
    kinds = ",".join({kind, "processors"})
    report = folder.json("check", "--only", kinds, "--steps", "1", folder.write("job.py", training(fault)), status=1)
    assert {row["kind"] for row in report["variations"] if row["result"] == "differs"} == {kind}


def test_a_library_setting_that_the_script_overrides_has_no_effect(folder):
    script = "import os\nos.environ.pop('NPY_DISABLE_CPU_FEATURES', None)\nimport numpy\n" + training()
    report = folder.json("check", "--only", "numpy", folder.write("job.py", script), status=0)
    (row,) = [row for row in report["variations"] if row["kind"] == "numpy"]
    assert (row["result"], row["remark"]) == ("no effect", "the NumPy kernels stayed the same")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.py"], "no such file"),
        (["idle.py"], "nothing to check"),
        (["idle.py", "fail"], "exit status 1"),
        (["--steps", "0", "idle.py"], "--steps"),
        (["--only", "moon", "idle.py"], "'moon'"),
    ],
)
def test_bad_input_is_trouble(folder, words, message):
    folder.write("idle.py", "import sys; assert not sys.argv[1:]")
    assert message in folder.refusal("check", *words)
