"""The tutorial's commands print what it shows, and the README shows the same digest."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from commands import Folder

pytestmark = pytest.mark.libraries  # for its length

ROOT = Path(__file__).parents[3]


def test_the_tutorial(tmp_path):
    folder = Folder(tmp_path)
    shutil.copy(ROOT / "examples/plain_pytorch.py", folder / "train.py")
    page = (ROOT / "docs/guides/tutorial.md").read_text()
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    functions = f'python() {{ "{sys.executable}" "$@"; }}; samebits() {{ python -P -m samebits "$@"; }}; '
    outputs = []
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.MULTILINE):
        words = ["bash", "-c", f"{functions}{command} 2>&1"]
        done = subprocess.run(words, cwd=tmp_path, env=folder.environment(), capture_output=True, text=True)
        assert done.returncode == ("samebits" in command and "changed.py" in command), done.stdout
        assert done.stdout.endswith(shown), command
        outputs.append(done.stdout)
    assert outputs[0] != outputs[1]
    assert f"changed.py:{folder.line_of('changed.py', '3.0001')}" in outputs[-1]
    assert outputs[2].splitlines()[-1] in (ROOT / "README.md").read_text()
