"""One table of op cases. It says what to compute; the test_op_*.py files say what must hold of the results."""

from . import elementwise, indexing, network, products, random, reductions, shapes
from .case import Case

CASES: list[Case] = [
    case for family in (elementwise, reductions, shapes, indexing, products, network, random) for case in family.CASES
]


def by_op(keep=lambda case: True):
    """The cases that `keep` accepts, grouped by the op that they are about."""
    groups = {}
    for case in filter(keep, CASES):
        groups.setdefault(case.op, []).append(case)
    return groups
