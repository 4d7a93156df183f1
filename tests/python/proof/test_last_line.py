"""The end of `samebits run` and of `enable()`, and the command lines that `samebits run` takes."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from commands import Folder

torch = pytest.importorskip("torch")

NOTHING = "e3b0c44298fc1c149afbf4c8996fb924"  # SHA-256 of no bytes
OTHER = "0" * 32


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_an_expected_digest_is_always_checked(folder):
    folder.write("idle.py", "")
    folder.write("sudden.py", "import os\nos._exit(0)")
    folder.write("replaced.py", "import os, sys\nos.execl(sys.executable, 'python', '-c', '')")
    folder.write("fails.py", "raise SystemExit(5)")
    line = f"samebits: digest {NOTHING} of nothing: 0 steps, and no value read from PyTorch\n"
    for script in ("idle.py", "sudden.py"):
        done = folder.samebits("run", "--expect", OTHER, script, status=1)
        assert done.stderr == f"samebits: the digest DIFFERS: expected {OTHER}\n{line}"
    assert "nothing to check" in folder.refusal("run", "--expect", NOTHING, "idle.py")
    assert "replaces its own process" in folder.refusal("run", "--expect", OTHER, "replaced.py")
    assert "32 hex digits" in folder.refusal("run", "--expect", "", "idle.py")
    assert "no receipt" in folder.samebits("run", "--receipt", "r.json", "fails.py", status=5).stderr
    assert "cover nothing" in folder.refusal("run", "--receipt", "r.json", "idle.py")
    assert "refusing to overwrite" in folder.refusal("run", "--receipt", "idle.py", "idle.py")
    assert not (folder / "r.json").exists()


@pytest.mark.slow
def test_commands_and_a_leading_python(folder):
    folder.write("show.py", "import sys\nprint(sys.argv[1:], sys.flags.optimize)")
    for words in (["python", "show.py"], ["--", "python3", "-m", "show"]):
        assert folder.samebits("run", *words, "-O", status=0).stdout == "['-O'] 0\n"
    assert folder.samebits("run", "--expect", OTHER, "python", "-O", "show.py", "a", status=1).stdout == "['a'] 1\n"
    for name, text in {"tool": "#!/usr/bin/env python3\nprint(__name__)", "shell": "#!/bin/sh\necho"}.items():
        (folder / folder.write(f"bin/{name}", text)).chmod(0o755)
    assert folder.samebits("run", "tool", status=0, PATH=str(folder / "bin")).stdout == "__main__\n"
    assert "not a Python script" in folder.refusal("run", "shell", PATH=str(folder / "bin"))
    assert "`python -c`" in folder.refusal("run", "python", "-c", "pass")
    assert "`python -E`" in folder.refusal("run", "python", "-E", "show.py")


def test_a_survey_lists_every_line(folder):
    folder.write(
        "job.py",
        """
        import torch
        x = torch.ones(2)
        for _ in range(2):
            torch._add_relu(x, x)
        torch.batch_norm_update_stats(x[:, None], None, None, 0.1)
        print(torch._add_relu(x, x).sum().item() > 2)
        """,
    )
    done = folder.samebits("run", "--survey", "job.py", status=0)
    *survey, line = done.stderr.splitlines()
    assert done.stdout == "True\n"
    assert survey[:-1] == [
        *("samebits: survey: 2 things not covered", "  _add_relu", "    job.py:4", "    job.py:6"),
        *("  batch_norm_update_stats", "    job.py:5"),
    ]
    assert survey[-1].endswith("--allow _add_relu,batch_norm_update_stats")
    assert line.endswith(
        "of 1 value read from PyTorch, after 0 steps; the guarantee did not hold: "
        "PyTorch's own kernels ran for _add_relu (job.py:4), batch_norm_update_stats (job.py:5)"
    )


@pytest.mark.libraries  # for its length
def test_enable_and_a_launcher_give_the_commands_digest(folder):
    job = "import torch, samebits.torch\nsamebits.torch.enable(seed=0)\nprint(torch.randn(9).sin().sum().item())"
    folder.write("job.py", job)
    folder.write("launch.py", "import subprocess, sys\nsubprocess.run([sys.executable, 'job.py'], check=True)")
    line = folder.python("job.py").stderr
    claim, digest = re.match(r"(samebits: digest (\w+) of 1 value read from PyTorch, after 0 steps); ", line).groups()
    assert "cannot vouch for the order of sets of strings" in line
    for script in ("job.py", "launch.py"):
        assert folder.samebits("run", "--expect", digest.upper(), script, status=0).stderr == f"{claim}\n"


EXTENSION = """
#include <Python.h>
#include <torch/csrc/stable/library.h>

static void same(StableIValue*, uint64_t, uint64_t) {}
STABLE_TORCH_LIBRARY(mine, m) { m.def("used(Tensor x) -> Tensor"); m.def("unused(Tensor x) -> Tensor"); }
STABLE_TORCH_LIBRARY_IMPL(mine, CPU, m) { m.impl("used", &same); m.impl("unused", &same); }

static PyObject* echo(PyObject*, PyObject* x) { return Py_NewRef(x); }
static PyMethodDef functions[] = {{"echo", echo, METH_O, ""}, {"idle", echo, METH_O, ""}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "mine", "", -1, functions};
PyMODINIT_FUNC PyInit_mine() { return PyModule_Create(&module); }
"""


@pytest.mark.libraries  # for its length
def test_an_extensions_kernels_are_named_when_they_run(folder):
    home = Path(torch.__file__).parent
    flags = [f"-I{home}/include", f"-I{sysconfig.get_path('include')}", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib"]
    source = folder.write("mine.cpp", EXTENSION)
    command = ["c++", "-std=c++20", "-shared", "-fPIC", source, *flags, "-ltorch_cpu", "-o", "mine.so"]
    subprocess.run(command, cwd=folder.path, check=True)
    folder.write(
        "job.py",
        """
        import sys, torch
        if sys.argv[1:]:
            torch.ops.load_library("mine.so")
        else:
            import mine
            assert mine.echo(3) == 3

        @torch.library.custom_op("mine::in_python", mutates_args=())
        def in_python(x: torch.Tensor) -> torch.Tensor:
            return x + 1

        assert torch.ops.mine.used(in_python(torch.ones(2))).tolist() == [2, 2]
        """,
    )
    kernel, function = "kernel mine::used (job.py:12)", "function mine.echo (job.py:6)"
    for words, expected in ((["library"], [kernel]), ([], [function, kernel])):
        line = folder.samebits("run", sys.executable, "job.py", *words, status=0).stderr
        assert line.strip().split("; cannot vouch for the extension's ")[1:] == expected
