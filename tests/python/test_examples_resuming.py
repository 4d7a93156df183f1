"""The training examples, stopped, killed and resumed in new processes."""

import contextlib
import gzip
import itertools
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

import samebits
from test_examples import COMMANDS, ENVIRONMENT, SMALL_CNN, SMALL_GPT, assert_refused, each_twin, output_of, run


@pytest.fixture
def checkpoint(tmp_path):
    (tmp_path / "rün 1").mkdir()
    return tmp_path / "rün 1" / "state"


@pytest.fixture
def cnn(tmp_path):
    """Flags for 90 different images, so that an epoch has five batches. The labels are gzipped."""
    folder, numbers = tmp_path / "däta set", random.Random(0)
    folder.mkdir()
    for split in ("train", "t10k"):
        images = bytes([0, 0, 8, 3, 0, 0, 0, 90, 0, 0, 0, 28, 0, 0, 0, 28]) + numbers.randbytes(90 * 28 * 28)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
        labels = bytes([0, 0, 8, 1, 0, 0, 0, 90, *range(10)] + [3] * 80)
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return [*SMALL_CNN, "--data", folder]


def resumed(example, *flags, **variables):
    result = run(example, *flags, **variables)
    assert result.returncode == 0 and result.stderr.startswith("resuming after step"), result.stderr
    return result.stdout


def test_each_language_resumes_the_others_run_mid_epoch(cnn, checkpoint, tmp_path):
    flags = [*cnn, "--steps", "30", "--checkpoint"]
    expected = output_of("fashion.py", *flags, tmp_path / "whole")
    assert "stopped after step 2 of 30" in output_of("fashion.cpp", *flags, checkpoint, "--stop-after", "2")
    assert "stopped after step 11 of 30" in resumed("fashion.py", *flags, checkpoint, "--stop-after", "11")
    assert "stopped after step 20 of 30" in resumed("fashion.cpp", *flags, checkpoint, "--stop-after", "20")
    assert resumed("fashion.py", *flags, checkpoint) == expected
    assert checkpoint.read_bytes() == (tmp_path / "whole").read_bytes()
    assert resumed("fashion.cpp", *flags, checkpoint) == expected


def is_saving(process, folder):
    with contextlib.suppress(OSError):
        names = [Path(os.readlink(link)) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(name.parent == folder and name.name != "state" for name in names)
    return False


def stop_in_mid_save(process, folder):
    while process.poll() is None:
        if is_saving(process, folder):
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if is_saving(process, folder):
                return True
            process.send_signal(signal.SIGCONT)
    return False


def kill_and_resume(example, flags, checkpoint, kills):
    def saved_state():
        return samebits.load_metadata(checkpoint) if checkpoint.exists() else None

    expected = output_of(example, *flags, SAMEBITS_THREADS="1")
    command = [*COMMANDS[example], *flags, "--checkpoint", checkpoint, "--save-every", "1"]
    moments, killed_saving = random.Random(1), 0
    for kill, threads in zip(range(kills), itertools.cycle("231")):
        before = saved_state()
        environment = ENVIRONMENT | {"SAMEBITS_THREADS": threads}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
            try:
                while saved_state() == before and process.poll() is None:
                    time.sleep(0.002)
                time.sleep(moments.uniform(0, 0.01))
                if kill % 2 == 0:
                    killed_saving += stop_in_mid_save(process, checkpoint.parent)
            finally:
                process.kill()
        assert process.returncode in (-signal.SIGKILL, 0)
    assert killed_saving > 0
    assert resumed(example, *flags, "--checkpoint", checkpoint, SAMEBITS_THREADS="4") == expected
    assert os.listdir(checkpoint.parent) == [checkpoint.name]


@pytest.mark.parametrize("example", COMMANDS)
@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.sweep)])
def test_a_killed_run_ends_in_the_same_digest(example, kills, cnn, checkpoint):
    flags = [*(SMALL_GPT if example == "gpt.py" else cnn), "--steps", str(kills * 40)]
    kill_and_resume(example, flags, checkpoint, kills)


@each_twin
def test_no_failure_touches_the_last_good_checkpoint(example, cnn, checkpoint):
    flags = [*cnn, "--checkpoint", checkpoint]
    output_of("fashion.cpp", *flags, "--stop-after", "3")
    good = checkpoint.read_bytes()
    assert_refused(run(example, *flags, "--steps", "13"), "--steps is 12 in the checkpoint, but 13 in this run")
    (cnn[-1] / "train-labels-idx1-ubyte.gz").rename(cnn[-1] / "kept")
    (cnn[-1] / "train-labels-idx1-ubyte").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 90] + [3] * 90))
    assert_refused(run(example, *flags), "the digest of --data is")
    (cnn[-1] / "kept").rename(cnn[-1] / "train-labels-idx1-ubyte.gz")

    full_disk = subprocess.run(
        [*COMMANDS[example], *flags],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2, len(good) // 2)),
    )
    assert_refused(full_disk, f"{checkpoint}: File too large")
    assert checkpoint.read_bytes() == good and os.listdir(checkpoint.parent) == [checkpoint.name]

    checkpoint.write_bytes(good[:-1])
    assert_refused(run(example, *flags), f"{checkpoint}: the file is cut short")
    assert checkpoint.read_bytes() == good[:-1]
    assert_refused(run(example, *cnn, "--checkpoint", checkpoint.parent / "absent" / "state"), "No such file")


@each_twin
def test_a_folders_name_is_no_checkpoint(example, cnn, checkpoint):
    result = run(example, *cnn, "--checkpoint", f"{checkpoint}/")
    assert result.returncode == 2 and "expected a file's name" in result.stderr and not checkpoint.exists()


def test_a_text_may_be_gzipped_but_not_changed(checkpoint, tmp_path):
    text, zipped = tmp_path / "téxt 1", tmp_path / "text.gz"
    text.write_text("Any text of some length will do.")
    zipped.write_bytes(gzip.compress(text.read_bytes()))
    flags = [*SMALL_GPT, "--checkpoint", checkpoint, "--text"]
    output_of("gpt.py", *flags, text, "--stop-after", "5")
    assert resumed("gpt.py", *flags, zipped) == output_of("gpt.py", *SMALL_GPT, "--text", text)
    text.write_text("Any text of some length will do!")
    assert_refused(run("gpt.py", *flags, text), "the digest of --text is")
    zipped.write_bytes(zipped.read_bytes()[:-3])
    assert_refused(run("gpt.py", *flags, zipped), f"{zipped}: the compressed data is damaged")
