"""Records source text within the test's own process, which is much quicker than `samebits record`."""

import gc
import importlib
import json
import textwrap

from samebits import _core
from samebits.debug.probes._common import Writer

PROBES = {"samebits": "samebits.debug.probes.samebits._probe", "torch": "samebits.debug.probes.torch"}


def run(source, path, framework="samebits", names=None):
    """Runs the source, as the file PATH.py, with the framework as `torch`. Returns its variables."""
    torch = importlib.import_module(framework)
    variables = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, **(names or {})}
    exec(compile(textwrap.dedent(source).lstrip("\n"), f"{path}.py", "exec"), variables)
    return variables


def record(source, path, framework="samebits", names=None, **options):
    importlib.import_module(framework)
    path.unlink(missing_ok=True)  # truncating makes some file systems flush
    writer = Writer(str(path), **options)
    probe = importlib.import_module(PROBES[framework]).attach(writer)
    variables = {}
    try:
        variables = run(source, path, framework, names)
    finally:
        gc.freeze()  # the PyTorch probe collects garbage, which takes long in a process with many objects
        writer.finish(*probe.finish(variables), 0)
        gc.unfreeze()
    return path


def diff(a, b, rtol=None):
    return json.loads(_core.diff_traces(str(a), str(b), rtol))


def line_of(source, text):
    lines = textwrap.dedent(source).lstrip("\n").splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if text in line]
    return number
