"""Records a piece of a test in its own process, as `samebits record` records a script."""

import contextlib
import json

from samebits import _core
from samebits.debug.probes.samebits import _probe


class Trace:
    def __init__(self, path):
        self.path = str(path)
        self.variables = {}

    @property
    def ops(self):
        return json.loads(_core.trace_ops(self.path))

    @property
    def run(self):
        return json.loads(_core.describe_trace(self.path))

    def find(self, **fields):
        """The ops with these fields. Roles and phases are given in lower case."""
        return [op for op in self.ops if all(str(op[key]).lower() == str(fields[key]).lower() for key in fields)]

    def diff(self, other):
        return json.loads(_core.diff_traces(self.path, other.path))


@contextlib.contextmanager
def recording(path, **options):
    trace = Trace(path)
    writer = _core.TraceWriter(trace.path, **options)
    probe = _probe.attach(writer)
    try:
        yield trace
    finally:
        writer.finish(*probe.finish(trace.variables), 0)


def hashes(values):
    return [value["hash"] for value in values]
