"""Every way to compute gives the reference's bits, in values and gradients, whatever the inputs' layout."""

import pytest

import samebits
from op_table import by_op
from op_table.running import Failures, assert_same_bits, computing_with, run, trials

GROUPS = by_op()
SETTINGS = [
    (mode, isa, threads)
    for isa in samebits.available_isas()
    for mode, threads in (("lazy", 1), ("lazy", 3), ("eager", 1))
]


@pytest.mark.parametrize("op", GROUPS)
def test_same_bits_as_the_reference(op):
    checks = []
    with Failures() as failures:
        with computing_with("reference"):
            for case in GROUPS[op]:
                for dtype in case.dtypes:
                    for values, layout, arrays in trials(case, dtype):
                        label = case, dtype, values, layout.__name__
                        with failures.of(*label, "reference"):
                            checks.append((label, (case, dtype, arrays, layout), run(samebits, case, dtype, arrays)))

        for setting in [("reference", None, 1), *SETTINGS]:
            with computing_with(*setting):
                for label, arguments, expected in checks:
                    with failures.of(*label, setting):
                        assert_same_bits(run(samebits, *arguments), expected)
