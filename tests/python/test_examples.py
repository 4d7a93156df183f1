"""The examples, run as a user runs them. The C++ twin comes from `make build`, or from $SAMEBITS_BUILD_DIR."""

import os
import pty
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import samebits
from samebits import nn

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SAMEBITS_BUILD_DIR", ROOT / "build" / "release"))
SMALL_CNN = ["--steps", "12", "--batch", "16", "--width", "4", "--test-images", "300"]
SMALL_GPT = ["--steps", "12", "--batch", "4", "--width", "16", "--context", "8", "--layers", "1", "--sample", "20"]
COMMANDS = {
    "fashion.py": [sys.executable, ROOT / "examples" / "train_fashion.py"],
    "fashion.cpp": [BUILD / "examples" / "train_fashion"],
    "gpt.py": [sys.executable, ROOT / "examples" / "train_gpt.py"],
}
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm"}
each_twin = pytest.mark.parametrize("example", ["fashion.py", "fashion.cpp"])


def run(example, *flags, **variables):
    return subprocess.run([*COMMANDS[example], *flags], capture_output=True, text=True, env=ENVIRONMENT | variables)


def output_of(example, *flags, **variables):
    result = run(example, *flags, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch("digest: [0-9a-f]{32}", result.stdout.splitlines()[-1])
    return result.stdout


def assert_refused(result, message):
    assert result.returncode in (1, 2)
    assert message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr and "digest" not in result.stdout


def write_data(folder, count, side=28, label=3):
    for split in ("train", "t10k"):
        pixels = bytes(i % 251 for i in range(count * side * side))
        (folder / f"{split}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, side, side) + pixels)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + bytes([label] * count))
    return folder


def test_the_twins_print_the_same():
    python = output_of("fashion.py", *SMALL_CNN, SAMEBITS_THREADS="1")
    assert output_of("fashion.cpp", *SMALL_CNN, SAMEBITS_THREADS="3") == python
    assert output_of("fashion.cpp", *SMALL_CNN, "--seed=1") != python


@pytest.mark.parametrize("count", [5, 40])
def test_the_twins_agree_over_several_epochs_of_other_data(tmp_path, count):
    flags = [*SMALL_CNN, "--steps", "7", "--data", write_data(tmp_path, count)]
    assert output_of("fashion.py", *flags) == output_of("fashion.cpp", *flags)


def test_the_gpt_and_its_sample_do_not_depend_on_settings():
    lazy = output_of("gpt.py", *SMALL_GPT)
    assert output_of("gpt.py", *SMALL_GPT, SAMEBITS_MODE="eager", SAMEBITS_ISA="portable") == lazy
    assert "sample:" in lazy


@each_twin
def test_bad_data_is_explained(example, tmp_path):
    assert_refused(run(example, "--data", tmp_path), "dataset-fashion-mnist")
    assert_refused(run(example, "--data", write_data(tmp_path, 2, side=5)), "[2, 5, 5]")
    assert_refused(run(example, *SMALL_CNN, "--data", write_data(tmp_path, 2, label=77)), "77")


@pytest.mark.parametrize("example", COMMANDS)
def test_bad_flags_are_explained(example):
    assert_refused(run(example, "--steps", "0"), "--steps")
    assert_refused(run(example, "--speed", "3"), "--speed")


def test_a_bad_text_is_explained(tmp_path):
    assert_refused(run("gpt.py", "--text", tmp_path / "text"), "No such file")
    (tmp_path / "text").write_text("")
    assert_refused(run("gpt.py", "--text", tmp_path / "text"), "has 0 bytes")
    (tmp_path / "text").write_text("12345678")
    assert_refused(run("gpt.py", *SMALL_GPT, "--text", tmp_path / "text"), "at least 9")


@pytest.mark.parametrize("example", COMMANDS)
def test_a_terminal_shows_progress_and_ctrl_c_ends_quietly(example):
    ours, terminal = pty.openpty()
    command = [*COMMANDS[example], *(SMALL_GPT if example == "gpt.py" else SMALL_CNN), "--steps", "100000000"]
    with (
        subprocess.Popen(command, stderr=terminal, env=ENVIRONMENT) as process,
        open(ours, "rb", buffering=0) as screen,
    ):
        os.close(terminal)
        shown = b""
        try:
            while not re.search(rb"loss \d", shown):
                shown += screen.read(4096)
            process.send_signal(signal.SIGINT)
            while b"interrupted" not in shown:
                shown += screen.read(4096)
            assert process.wait() == 130
        finally:
            process.kill()
    assert b"Traceback" not in shown


@pytest.mark.parametrize(
    ("flags", "percent"),
    [pytest.param(["--steps", "100"], 80, marks=pytest.mark.slow), pytest.param([], 90, marks=pytest.mark.sweep)],
)
def test_the_cnn_learns(flags, percent):
    accuracy = re.search(r"test accuracy: ([\d.]+)% of 10000 images", output_of("fashion.py", *flags))
    assert float(accuracy[1]) >= percent


def test_the_starter_is_the_guides_and_gives_pythons_digest():
    assert (ROOT / "examples/starter.cpp").read_text() in (ROOT / "docs/guides/cpp.md").read_text()
    samebits.manual_seed(0)
    model = nn.Sequential(nn.Linear(20, 64), nn.GELU(), nn.Linear(64, 3))
    optimizer = samebits.optim.AdamW(model.parameters(), lr=1e-2)
    for _ in range(100):
        x = samebits.randn(32, 20)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), x[:, :3].argmax(1)).backward()
        optimizer.step()
    assert subprocess.check_output([BUILD / "examples/starter"], text=True).split()[-1] == samebits.digest(model)
