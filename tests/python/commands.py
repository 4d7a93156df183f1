"""Runs the `samebits` command in a process of its own, on scripts that a test writes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import weakref
from pathlib import Path

# A job of six steps. FAULT runs at the top of each, and may change what the step does.
TRAINING = """
import os, sys
import {framework} as torch

torch.manual_seed({seed})
model = torch.nn.Linear(4, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.arange(20.0).view(5, 4).sin()
for step in range(6):
    scale = 0.5
    {fault}
    optimizer.zero_grad()
    y = model(x) * scale  # scaled
    loss = y.tanh().square().mean()
    {extra}
    loss.backward()
    optimizer.step()
    print(loss.item())
{tail}
"""


def training(fault="", extra="", tail="", seed=0, framework="samebits"):
    return TRAINING.format(fault=fault, extra=extra, tail=tail, seed=seed, framework=framework)


class Folder:
    """A working folder, with a temporary folder of its own."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        # multiprocessing puts sockets here, whose paths end at 108 bytes. Below pytest's folders, some would not fit.
        self.temporary = Path(tempfile.mkdtemp(dir="/tmp")).resolve()
        weakref.finalize(self, shutil.rmtree, self.temporary, ignore_errors=True)
        self.interpreter = sys.executable

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return name

    def line_of(self, name, text):
        (number,) = [n for n, line in enumerate((self / name).read_text().splitlines(), 1) if text in line]
        return number

    def environment(self, **variables):
        steering = ("SAMEBITS_", "OMP_", "MKL_", "ATEN_", "PYTHONHASHSEED", "NO_COLOR", "FORCE_COLOR")
        steering += ("PYTHONDONTWRITEBYTECODE",)  # with which every process would compile what it imports
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
        return inherited | {"TMPDIR": str(self.temporary), "SAMEBITS_THREADS": "1", "OMP_NUM_THREADS": "1"} | variables

    def python(self, *words, preexec_fn=None, **variables):
        return subprocess.run(
            [self.interpreter, *words],
            cwd=self.path,
            env=self.environment(**variables),
            preexec_fn=preexec_fn,
            capture_output=True,
            text=True,
            timeout=900,
        )

    def samebits(self, *words, status, **options):
        done = self.python("-m", "samebits", *words, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert not list(self.temporary.glob("samebits-*"))
        return done

    def json(self, command, *words, status, **options):
        return json.loads(self.samebits(command, "--json", *words, status=status, **options).stdout)

    def refusal(self, *words, **options):
        """The message of a command that ends in trouble."""
        done = self.samebits(*words, status=2, **options)
        assert not any(f"samebits/{package}" in done.stderr for package in ("cli", "debug", "_tooling"))
        return done.stderr

    def record(self, name, text, *options):
        """Write NAME.py and record it as NAME.trace."""
        self.samebits("record", "-o", f"{name}.trace", *options, self.write(f"{name}.py", text), status=0)
        return f"{name}.trace"
