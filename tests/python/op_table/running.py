"""Runs a case on samebits or on PyTorch, and gives its values and gradients as NumPy arrays."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np

import samebits

from .case import EXTREME, FLOATS, ORDINARY, SPECIAL, TIES


class Outcome(NamedTuple):
    values: list
    gradients: list  # one for each input, None where there is none


def contiguous(namespace, array):
    return namespace.from_numpy(array.copy())


def transposed(namespace, array):
    return namespace.from_numpy(array.T.copy()).permute(tuple(reversed(range(array.ndim))))


def sliced(namespace, array):
    """Every other element of a larger tensor, from an offset."""
    surroundings = np.full([size and 2 * size + 1 for size in array.shape], 77).astype(array.dtype)
    part = (slice(1, None, 2),) * array.ndim
    surroundings[part] = array
    return namespace.from_numpy(surroundings)[part]


def first_repeated(array):
    """An array that `expanded` can lay out."""
    return np.broadcast_to(array[:1], array.shape).copy() if array.ndim else array


def expanded(namespace, array):
    return namespace.from_numpy(array[:1].copy() if array.ndim else array).expand(array.shape)


FLOAT_TRIALS = [
    (ORDINARY, contiguous),
    (ORDINARY, transposed),
    (ORDINARY, expanded),
    (TIES, sliced),
    (SPECIAL, contiguous),
    (EXTREME, sliced),
]
INTEGER_TRIALS = [(SPECIAL, contiguous), (ORDINARY, transposed), (SPECIAL, sliced)]


def trials(case, dtype):
    """The kind of values, the layout and the arrays of each run."""
    pairs = FLOAT_TRIALS if dtype in FLOATS else INTEGER_TRIALS
    for values, layout in pairs if case.inputs else pairs[:1]:
        arrays = case.arrays(dtype, values)
        yield values, layout, [first_repeated(array) for array in arrays] if layout is expanded else arrays


def is_differentiable(spec, array):
    return array.dtype.kind == "f" and not spec.constant


@functools.cache
def cotangent(position, shape):
    """The weights of one result's elements in the sum that is differentiated. They are exact in float32."""
    return np.asarray(np.random.default_rng(position).uniform(-2, 2, shape), np.float32)


def to_array(result):
    if hasattr(result, "detach"):
        return np.array(result.detach().cpu().numpy())
    return np.array(result if isinstance(result, bool | int | float) else str(result).rpartition(".")[2])


def run(namespace, case, dtype, arrays, layout=contiguous, gradients=True):
    tensors = [layout(namespace, array) for array in arrays]
    wanted = [i for i, array in enumerate(arrays) if gradients and is_differentiable(case.inputs[i], array)]
    for i in wanted:
        tensors[i] = tensors[i].detach().requires_grad_()
    if case.random:
        namespace.manual_seed(7)
    results = case(namespace, dtype, tensors)

    roots = {i: result for i, result in enumerate(results) if getattr(result, "requires_grad", False)}
    found = {}
    if roots and wanted:
        arrange = contiguous if layout is expanded else layout
        weights = [arrange(namespace, cotangent(i, tuple(root.shape))).to(root.dtype) for i, root in roots.items()]
        grads = namespace.autograd.grad(list(roots.values()), [tensors[i] for i in wanted], weights, allow_unused=True)
        found = {i: to_array(grad) for i, grad in zip(wanted, grads, strict=True) if grad is not None}
    return Outcome([to_array(result) for result in results], [found.get(i) for i in range(len(arrays))])


def assert_same_bits(actual, expected):
    for kind, ours, theirs in zip(Outcome._fields, actual, expected, strict=True):
        for i, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            if a is None or b is None:
                assert a is b, f"{kind}[{i}] exists on one side only"
            elif (a.dtype, a.shape, a.tobytes()) != (b.dtype, b.shape, b.tobytes()):
                np.testing.assert_array_equal(a, b, strict=True, err_msg=f"{kind}[{i}]")
                raise AssertionError(f"{kind}[{i}] differs in the sign of a zero or in the bits of a NaN")


@contextlib.contextmanager
def computing_with(mode, isa=None, threads=1):
    before = samebits.get_mode(), samebits.get_isa(), samebits.get_num_threads()
    setters = samebits.set_mode, samebits.set_isa, samebits.set_num_threads
    try:
        for setter, value in zip(setters, (mode, isa or before[1], threads), strict=True):
            setter(value)
        yield
    finally:
        for setter, value in zip(setters, before, strict=True):
            setter(value)


class Failures(contextlib.AbstractContextManager):
    """Lets a test go through all of an op's cases, and then report every one that failed."""

    def __init__(self):
        self.messages = []

    @contextlib.contextmanager
    def of(self, *labels):
        try:
            yield
        except Exception as error:
            self.messages.append(f"{', '.join(map(str, labels))}: {type(error).__name__}: {error}")

    def __exit__(self, error_type, *_):
        if self.messages and error_type is None:
            raise AssertionError(f"{len(self.messages)} failed:\n\n" + "\n\n".join(self.messages))
