"""Every op of the table, recorded: the bits stay, the dataflow is whole, and the attributes say everything."""

import ast
import contextlib
import dataclasses
import functools
import itertools

import numpy as np
import pytest

import samebits
from op_table import CASES
from op_table.running import Failures, assert_same_bits, contiguous, run, transposed
from recorded import hashes, recording
from samebits import _core
from samebits.debug.probes._common import describe_numpy
from samebits.debug.probes.samebits._reproducer import call_of
from samebits.profiler import record_function

SOURCES = ("data", "weights", "carried")


def small_cases():
    """Each line of code once, on the first of its inputs that are small but not trivial."""
    chosen = {}
    for case in CASES:
        if all(1 < np.prod(spec.shape) < 1000 for spec in case.inputs[:1]):
            chosen.setdefault(case.code, case)
    return list(chosen.values())


def dtype_of(case):
    return "float32" if "float32" in case.dtypes else case.dtypes[-1]


def with_other_arguments(case):
    """The case with each of its literals changed in turn."""
    statements = [ast.parse(statement) for statement in case.code.split("; ")]
    for node in (node for tree in statements for node in ast.walk(tree)):
        if isinstance(node, ast.Constant) and isinstance(value := node.value, int | float):
            node.value = not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value / 2
            yield dataclasses.replace(case, code="; ".join(map(ast.unparse, statements)))
            node.value = value


def run_seeded(case, **options):
    samebits.manual_seed(7)
    return run(samebits, case, dtype_of(case), case.arrays(dtype_of(case)), **options)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The trace's path, and each case with its outcome and its ops."""
    cases, outcomes = small_cases(), []
    with recording(tmp_path_factory.mktemp("ops") / "table.trace", values="all") as trace:
        for number, case in enumerate(cases):
            with record_function(str(number)):
                outcomes.append(run_seeded(case))
    by_case = {}
    for op in trace.ops:
        by_case.setdefault(op["module"], []).append(op)
    return trace.path, [(case, outcomes[i], by_case.get(str(i), [])) for i, case in enumerate(cases)]


def test_recording_changes_no_bit(table):
    with Failures() as failures:
        for case, outcome, _ in table[1]:
            with failures.of(case):
                assert_same_bits(outcome, run_seeded(case))


def test_only_the_inputs_come_from_outside(table):
    """So no value that the library makes on the way breaks the dataflow."""
    with Failures() as failures:
        for case, _, ops in table[1]:
            if not any(literal in case.code for literal in ("tensor(", "from_numpy(", "[[")):
                with failures.of(case):
                    lines = {op["file"].rpartition("/")[2] for op in ops if op["role"] in SOURCES}
                    assert lines <= {"running.py"}


def test_the_same_kind_attributes_and_operands_give_the_same_result(table, tmp_path):
    """Across cases that differ in one argument. So every argument that matters is in the attributes or the operands."""
    with recording(tmp_path / "variants.trace", values="none") as trace:
        for case, _, _ in table[1]:
            arrays = case.arrays(dtype_of(case))
            for variant in with_other_arguments(case):
                samebits.manual_seed(7)
                no_longer_valid = contextlib.suppress(RuntimeError, ValueError, IndexError, TypeError, ArithmeticError)
                with record_function(f"{variant.code} for {case.code}"), no_longer_valid:
                    variant(samebits, dtype_of(case), [samebits.from_numpy(array) for array in arrays])

    def identity(values):
        return [(value["hash"], value["shape"]) for value in values]

    first, repeats = {}, 0
    all_ops = [op for _, _, ops in table[1] for op in ops] + trace.ops
    with Failures() as failures:
        for _, ops in itertools.groupby(all_ops, lambda op: op["module"]):
            draws = itertools.count()
            for op in ops:
                # Literals and tables of positions stand for their own values.
                if op["outputs"] and (op["operands"] or op["attributes"]):
                    draw = next(draws) if op["role"] == "random" else None
                    key = repr((op["kind"], op["attributes"], identity(op["operands"]), draw))
                    earlier = first.setdefault(key, op)
                    repeats += earlier is not op
                    with failures.of(key, earlier["module"], op["module"]):
                        assert identity(op["outputs"]) == identity(earlier["outputs"])
    assert repeats > 1000


def test_a_reproducers_call_gives_the_recorded_result(table, tmp_path):
    writer = _core.TraceWriter(str(tmp_path / "hashes.trace"), values="none")
    elements = functools.cache(lambda digest: _core.trace_elements(table[0], digest) or b"")
    samples = {(op["kind"], op["attributes"].count("=")): op for _, _, ops in table[1] for op in ops if op["operands"]}
    calls = [(op, code) for op in samples.values() if (code := call_of(op)) is not None]
    assert len({op["kind"] for op, _ in calls}) > 80
    with Failures() as failures:
        for op, code in calls:
            with failures.of(code):
                scope = {"samebits": samebits, "F": samebits.nn.functional}
                for number, value in enumerate(op["operands"]):
                    array = np.frombuffer(elements(value["hash"]), value["dtype"])
                    scope[f"x{number}"] = samebits.from_numpy(array.reshape(value["shape"]))
                result = eval(code, scope)
                results = result if isinstance(result, tuple | list) else [result]
                assert [describe_numpy(writer, each.numpy()).hash for each in results] == hashes(op["outputs"])


def test_attributes_do_not_depend_on_the_layout(tmp_path):
    cases = [case for case in small_cases() if case.op in ("mse_loss", "softplus", "glu", "sum", "normalize", "conv2d")]
    found = []
    for layout in (contiguous, transposed):
        with recording(tmp_path / "layout.trace") as trace:
            for case in cases:
                run(samebits, case, "float32", case.arrays("float32"), layout, gradients=False)
        found.append([(op["kind"], op["attributes"], hashes(op["outputs"])) for op in trace.find(role="compute")])
    assert found[0] == found[1]
    assert any("formula=" in attributes for _, attributes, _ in found[0])
