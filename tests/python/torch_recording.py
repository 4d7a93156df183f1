"""Records a PyTorch program in this process, and reads its trace back."""

import gc
import hashlib
import json
import linecache
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from samebits import _core
from samebits.debug.probes._common import Writer
from samebits.debug.probes.torch._probe import TorchProbe
from samebits.debug.probes.torch._reproducer import write_reproducer

SOURCES = {"data", "weights", "opaque", "carried"}
SINKS = {"output", "state", "variable"}


def source_line(op):
    return linecache.getline(op["file"], op["line"]).strip()


@dataclass
class Recording:
    path: Path
    result: object

    def __post_init__(self):
        self.run = json.loads(_core.describe_trace(str(self.path)))
        self.notes = [note["text"] for note in self.run["notes"]]
        self.ops = json.loads(_core.trace_ops(str(self.path)))

    def where(self, **fields):
        return [op for op in self.ops if all(op[name] == value for name, value in fields.items())]

    def one(self, **fields):
        (op,) = self.where(**fields)
        return op

    def sources(self):
        """The values that no recorded op explains."""
        return [(op["role"], source_line(op)) for op in self.ops if op["role"] in SOURCES]

    def elements(self, value):
        dtype = "uint16" if value["dtype"] == "bfloat16" else value["dtype"]
        return np.frombuffer(_core.trace_elements(str(self.path), value["hash"]) or b"", dtype).reshape(value["shape"])

    def save_operands(self, op, side):
        paths = [self.path.with_name(f"{side}_input_{index}.npy") for index in range(len(op["operands"]))]
        for path, value in zip(paths, op["operands"], strict=True):
            np.save(path, self.elements(value))
        return paths

    def assert_replays(self):
        """Each op, run again on what the trace says it read, gives what the trace says it gave."""
        ops = [op for op in self.ops if op["replay"] and op["role"] != "random"]
        assert ops
        for op in ops:
            files = self.save_operands(op, "a")
            origin = {"a": op, "b": op, "environments": {"a": {}, "b": {}}}
            script = {"__name__": "reproducer", "__file__": str(self.path)}
            exec(write_reproducer(origin, {"a": files, "b": files}), script)
            for tensor, value in zip(script["tensors"](script["a"]()), op["outputs"], strict=True):
                assert bytes_of(tensor) == self.elements(value).tobytes(), (op["op"], source_line(op))


def record(path, program, *, steps=(0, None)):
    """Runs `program()`. If it returns a dict, that stands for a script's variables."""
    writer = Writer(str(path), *steps, values="all")
    probe, result = TorchProbe(writer), None
    gc.freeze()  # the probe collects garbage at the end, and need not look through all of PyTorch for it
    try:
        torch.manual_seed(0)
        result = program()
    finally:
        writer.finish(*probe.finish(result if isinstance(result, dict) else {}), 0)
        gc.unfreeze()
    recording = Recording(path, result)
    assert not [note for note in recording.notes if "could not be recorded" in note]
    return recording


def diff(a, b):
    return json.loads(_core.diff_traces(str(a.path), str(b.path)))


def bytes_of(tensor):
    plain = tensor.detach().resolve_conj().clone(memory_format=torch.contiguous_format)
    return plain.view(-1).view(torch.uint8).numpy().tobytes()


def digest(tensors):
    return hashlib.sha256(b"".join(map(bytes_of, tensors))).hexdigest()
