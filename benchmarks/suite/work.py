"""What a worker times, and the data that every runtime starts from, so that their results can be compared."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

import jobs

Floats = NDArray[np.float32]

CHECKED_STEPS = 3  # the third loss depends on two updates, and so on the optimizer's state
LEARNING_RATE, WEIGHT_DECAY, NORM_EPSILON = 1e-3, 1e-2, 1e-5  # those of jobs.py


def sample(result: Any) -> list[float]:
    """Up to 256 elements from all over a result: a number, an array or a tensor."""
    flat = np.asarray(result.detach().numpy() if hasattr(result, "detach") else result).reshape(-1)
    chosen = flat if flat.size <= 256 else flat[np.random.RandomState(0).randint(flat.size, size=256)]
    return [float(value) for value in chosen]


@dataclass(frozen=True)
class Work:
    """`run` returns when all is computed. What it returns the first `checked_calls` times is compared."""

    run: Callable[[], Any]
    checked_calls: int = 1
    counts_its_model: bool = True  # in its peak memory. If not, the peak is of what the calls add
    times_itself: bool = False  # and `run` returns the seconds


def empty(*shape: int) -> Floats:
    """Aligned to a cache line, as BLAS likes it."""
    raw = np.empty(math.prod(shape) + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def uniform(seed: int, *shape: int, bound: float = 1.0) -> Floats:
    values = empty(*shape)
    np.random.default_rng(seed).random(dtype=np.float32, out=values)
    values -= 0.5
    values *= 2 * bound
    return values


def weight(index: int, shape: Sequence[int]) -> Floats:
    """A model's `index`th parameter of two or more axes, in PyTorch's layout. Biases start at 0 and scales at 1."""
    return uniform(index, *shape, bound=math.prod(shape[1:]) ** -0.5)


def batches(spec: jobs.Spec) -> Iterator[jobs.Batch]:
    """A few of the job's batches over and over, so that making them is not timed."""
    return cycle(list(islice(jobs.MODELS[spec.model][1](spec, np.random.RandomState(0)), 8)))


def factors(m: int, k: int, n: int, layout: str) -> tuple[Floats, Floats]:
    """The two matrices of a product as they lie in memory. Each letter of `layout` is `n`, or `t` for transposed."""
    return uniform(1, *((k, m) if layout[0] == "t" else (m, k))), uniform(2, *((n, k) if layout[1] == "t" else (k, n)))


def op_operands(op: str, rows: int, columns: int) -> list[Floats]:
    if op == "adamw":  # a parameter small enough that its updates show, and its gradient
        return [uniform(1, rows, columns, bound=LEARNING_RATE), uniform(2, rows, columns)]
    return [uniform(1, rows, columns, bound=4), *([uniform(2, columns), uniform(3, columns)] * (op == "layer_norm"))]
