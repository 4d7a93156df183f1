"""What the table is written in: descriptions of inputs, and lines of code that use them."""

import ast
import functools
import zlib
from dataclasses import dataclass

import numpy as np

FLOATS = ("float32", "float64")
INTEGERS = ("uint8", "int32", "int64")
NUMBERS = FLOATS + INTEGERS
BITS = ("bool", *INTEGERS)
ALL = ("bool", *NUMBERS)

# The kinds of values that a case is run on.
ORDINARY = "ordinary"  # random, so away from every tie and kink
TIES = "ties"  # a few round numbers, so on them
SPECIAL = "special"  # NaN, infinities, signed zeros, subnormals and the integers' limits
EXTREME = "extreme"  # those and the largest floats, with which the order of operations decides what overflows


def special_values(dtype, values):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, limits.max, 0, 1, limits.bits, max(limits.min, -1)], dtype)
    limits = np.finfo(dtype)
    large = limits.max if values == EXTREME else 2
    sizes = np.array([0, limits.smallest_subnormal, limits.tiny / 3, limits.tiny, 1, large, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    low: float = -3
    high: float = 3
    dtype: str | None = None  # None follows the dtype that the case is run in
    bounded: bool = False  # the op refuses values outside [low, high]
    divisor: bool = False  # keeps away from 0, and as an integer from -1, on which PyTorch's division can trap
    distinct: bool = False  # along the last dimension
    constant: bool = False  # takes no gradient

    def sample(self, rng, dtype, values):
        dtype = self.dtype or dtype
        if dtype == "bool":
            return np.asarray(rng.random(self.shape) < 0.6)
        if self.distinct:
            return rng.random((*self.shape[:-1], self.high + 1)).argsort()[..., : self.shape[-1]].astype(dtype)
        if dtype in FLOATS:
            array = np.asarray(rng.uniform(self.low, self.high, self.shape))
            if self.divisor:
                array = array + np.copysign(0.25, array)
            if values == TIES:
                array = np.clip(array.round() + 0.0, self.low, self.high)
        else:
            low = max(int(self.low), np.iinfo(dtype).min)
            array = rng.integers(low, int(self.high), self.shape, endpoint=True)
        array = np.array(array, dtype)
        if values in (SPECIAL, EXTREME) and not self.bounded:
            # Denser towards the end, so that some rows stay finite and some have several.
            chosen = rng.random(array.size) < np.linspace(0, 1, array.size + 1)[1:] ** 2
            array.reshape(-1)[chosen] = np.resize(rng.permutation(special_values(dtype, values)), chosen.sum())
        if self.divisor and dtype in INTEGERS:
            array[np.isin(array, (0, -1))] = 2
        return array


def real(*shape, **options):
    return Input(shape, **options)


def positive(*shape, **options):
    return Input(shape, low=0.25, high=3, **options)


def probability(*shape, **options):
    return Input(shape, low=0, high=1, bounded=True, **options)


def mask(*shape):
    return Input(shape, dtype="bool")


def indices(*shape, below, low=0, dtype="int64", distinct=False):
    return Input(shape, low, below - 1, dtype, bounded=True, distinct=distinct)


@functools.cache
def compiled(code):
    statements, _, expression = code.rpartition("; ")
    return compile(statements, code, "exec"), compile(expression, code, "eval")


@dataclass(frozen=True)
class Case:
    """`code` is statements and a last expression, over the inputs a, b, c, ..., `torch`, `F` and `dtype`."""

    op: str
    code: str
    inputs: tuple[Input, ...]
    dtypes: tuple[str, ...] = FLOATS
    peer_code: str | None = None  # how PyTorch spells it, if differently
    random: bool = False  # draws from the default generator, so PyTorch has other values
    true_gradient: bool = True  # False where the gradient is by definition not the derivative

    def __str__(self):
        return f"{self.code} on {[list(spec.shape) for spec in self.inputs]}"

    def __call__(self, namespace, dtype, tensors):
        """The results as a list. `namespace` is samebits or torch."""
        scope = {"torch": namespace, "F": namespace.nn.functional, "dtype": getattr(namespace, dtype)}
        scope.update(zip("abcde", tensors, strict=False), inf=np.inf)
        statements, expression = compiled((namespace.__name__ == "torch" and self.peer_code) or self.code)
        exec(statements, scope)
        return flattened(eval(expression, scope))

    def arrays(self, dtype, values=ORDINARY):
        rng = np.random.default_rng(zlib.crc32(str(self).encode()))
        return [spec.sample(rng, dtype, values) for spec in self.inputs]

    def names(self):
        """The functions and methods that the code uses, with brackets under their special methods' names."""
        nodes = list(ast.walk(ast.parse(self.code)))
        brackets = {type(node.ctx) for node in nodes if isinstance(node, ast.Subscript)}
        return {node.attr for node in nodes if isinstance(node, ast.Attribute)} | {
            "__setitem__" if use is ast.Store else "__getitem__" for use in brackets
        }


def flattened(result):
    return [leaf for item in result for leaf in flattened(item)] if isinstance(result, list | tuple) else [result]


class Table(list):
    def add(self, ops, codes, *input_sets, **options):
        """A case for every op, line of code and set of inputs. `$` in the code stands for the op's name."""
        for op in ops.split():
            for code in [codes] if isinstance(codes, str) else codes:
                for inputs in input_sets or [()]:
                    specs = (inputs,) if isinstance(inputs, Input) else tuple(inputs)
                    self.append(Case(op, code.replace("$", op), specs, **options))
