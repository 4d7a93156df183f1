"""Time and peak memory of diffing two traces, as they grow to a million ops.

The traces are written straight through the writer: a chain of layers, each a product with its own weight, an
activation and a residual sum. In the differing pair a constant changes near the start, so every later value differs,
and the second run has a harmless op in each layer. With a tolerance, the same pair has all its values.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from samebits import _core

OPS_IN_LAYER = 4
MEASURE = """
import json, resource, sys, time
from samebits import _core
start = time.perf_counter()
report = json.loads(_core.diff_traces(*sys.argv[1:3], *map(float, sys.argv[3:])))
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps([seconds, usage.ru_maxrss, len(report["origins"])]))
"""


def write_trace(path: Path, ops: int, ops_in_step: int, faulty: bool, values: str) -> None:
    writer = _core.TraceWriter(str(path), values=values)
    role, element = _core.TraceRole, np.zeros(1, np.float32)
    address = element.ctypes.data

    def add(kind: str, operands: list[_core.TraceValue], number: int, attributes: str = "") -> _core.TraceValue:
        element[0] = -number if faulty and operands else number
        result = writer.describe(address, "float32", (1,), (1,))
        site = ("model.py", len(kind), "blocks")
        writer.op(
            role.Compute if operands else role.Data,
            _core.TracePhase.Forward,
            kind,
            attributes,
            "",
            "",
            site,
            operands,
            [result],
        )
        return result

    x = add("mul", [add("input", [], 1)], 2, "other=3" if faulty else "other=2")
    for first in range(8, ops + 8, OPS_IN_LAYER):
        hidden = add("relu", [add("matmul", [x, add("weight", [], first)], first + 1)], first + 2)
        if faulty:
            add("mean", [hidden], first + 4 * ops)
        x = add("add", [x, hidden], first + 3)
        if first % ops_in_step == 0:
            writer.end_step([("x", x)], ("train.py", 1, ""))
    writer.output(x, ("train.py", 2, ""))
    writer.finish([], [], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ops", type=int, nargs="+", default=[250_000, 1_000_000])
    sizes = parser.parse_args().ops
    print("| Ops | In a step | Runs | Seconds | Peak MiB | Bytes an op |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        a, b = Path(folder, "a"), Path(folder, "b")
        for ops in sizes:
            for ops_in_step in (1000, ops):
                write_trace(a, ops, ops_in_step, faulty=False, values="none")
                write_trace(b, ops, ops_in_step, faulty=True, values="none")
                for name, other, expected, *rtol in (
                    ("equal", a, 0),
                    ("differing", b, 1),
                    ("with `--rtol`", b, 1, "1e-9"),
                ):
                    if rtol:
                        write_trace(a, ops, ops_in_step, faulty=False, values="all")
                        write_trace(b, ops, ops_in_step, faulty=True, values="all")
                    output = subprocess.check_output([sys.executable, "-c", MEASURE, a, other, *rtol])
                    seconds, kib, origins = json.loads(output)
                    if origins != expected:
                        sys.exit(f"expected {expected} origins, got {origins}")
                    size = a.stat().st_size / ops
                    print(f"| {ops:,} | {ops_in_step:,} | {name} | {seconds:.1f} | {kib / 1024:.0f} | {size:.0f} |")


if __name__ == "__main__":
    main()
