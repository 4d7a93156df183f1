"""`samebits record`: what it leaves, and what it leaves alone."""

import json
import resource
import signal

import pytest

from commands import Folder, training
from samebits import _core


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def described(folder, name):
    return json.loads(_core.describe_trace(str(folder / name)))


def steps_with_ops(folder, name):
    return {op["step"] for op in json.loads(_core.trace_ops(str(folder / name))) if op["kind"] == "tanh"}


@pytest.mark.parametrize(
    ("options", "steps"),
    [([], set(range(6))), (["--steps", "2:4"], {2, 3}), (["--steps=4:", "--values"], {4, 5}), (["--cheap"], set())],
)
def test_options_choose_the_steps_and_leave_the_bits(folder, options, steps):
    script = folder.write("job.py", training())
    recorded = folder.samebits("record", "-o", "t", *options, script, status=0)
    assert (recorded.stdout, recorded.stderr) == (folder.python(script).stdout, "")
    assert steps_with_ops(folder, "t") == steps
    assert described(folder, "t")["steps"] == 6


def test_a_failing_script_leaves_its_trace_and_status(folder):
    folder.samebits("record", "-o", "t", folder.write("job.py", training("if step == 2: sys.exit(5)")), status=5)
    run = described(folder, "t")
    assert (run["steps"], run["status"]) == (2, 5)


def test_a_killed_script_leaves_its_whole_steps(folder):
    script = folder.write("job.py", training("if step == 3: os.kill(os.getpid(), 9)"))
    folder.samebits("record", "-o", "t", script, status=-signal.SIGKILL)
    run = described(folder, "t")
    assert (run["steps"], run["complete"]) == (3, False)


def test_work_at_exit_is_recorded(folder):
    folder.record("late", "import atexit, samebits\natexit.register(lambda: samebits.ones(2).tanh().tolist())")
    assert steps_with_ops(folder, "late.trace") == {0}


def test_nothing_is_imported_before_the_script_can_set_its_variables(folder):
    script = folder.write("job.py", "import sys; print({'numpy', 'torch', 'keras', 'tensorflow'} & set(sys.modules))")
    done = folder.samebits("record", "-o", "t", script, status=0)
    assert done.stdout == "set()\n"
    assert "holds no ops" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "old", "missing.py"], "'missing.py': no such file"),
        (["-o", "old", "-m", "missing"], "no module named 'missing'"),
        (["-o", "old"], "expected a script"),
        (["-o", "old", "--steps", "4:2", "job.py"], "'4:2'"),
        (["-o", "old", "--cheap", "--values", "job.py"], "--cheap"),
        (["-o", "old", "--vlaues", "job.py"], "--vlaues"),
        (["-o", "old", "job.py", "old"], "refusing to overwrite"),
        (["-o", "link", "job.py"], "refusing to overwrite"),
        (["-o", "link", "-m", "job"], "refusing to overwrite"),
        (["-o", "nowhere/t", "job.py"], "no folder 'nowhere'"),
    ],
)
def test_bad_input_loses_nothing(folder, words, message):
    folder.write("old", "an earlier trace")
    (folder / "link").symlink_to(folder.write("job.py", "print('ran')"))
    assert message in folder.refusal("record", *words)
    assert (folder / "old").read_text() == "an earlier trace"
    assert (folder / "job.py").read_text() == "print('ran')"


def test_a_full_disk_lets_the_script_finish_and_is_trouble(folder):
    script = folder.write("job.py", training(tail="print('done')"))
    done = folder.samebits(
        "record", "-o", "t", script, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert done.stdout.endswith("done\n")
    assert "t is incomplete" in done.stderr
