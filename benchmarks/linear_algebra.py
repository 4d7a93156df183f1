"""Times `torch.linalg` under the bridge and in plain PyTorch, in two processes that take turns."""

import functools
import time
import timeit
from typing import Any

import taking_turns

# The call, the shape of its matrices, and the most that it may take as a multiple of PyTorch's time.
ROWS = [
    ("cholesky(definite)", (1024, 1024), 1.5),
    ("solve(a, vector)", (1024, 1024), 1.5),
    ("solve(a, a)", (1024, 1024), 1.5),
    ("qr(a)", (1024, 1024), 1.5),
    ("eigh(definite)", (512, 512), 3),
    ("svd(a)", (512, 512), 3),
    ("inv(a)", (4096, 4, 4), None),
    ("svd(a)", (4096, 3, 3), None),
]
DTYPES = ("float32", "float64")
ROUNDS = 5
REST = 0.02  # seconds, for the other side's idle threads to stop spinning


@functools.lru_cache(maxsize=1)
def names_for(shape: tuple[int, ...], dtype: str, torch: Any) -> dict[str, Any]:
    a = torch.randn(shape, dtype=getattr(torch, dtype))
    return {**vars(torch.linalg), "a": a, "vector": a[0], "definite": a @ a.mT + torch.eye(shape[-1])}


def milliseconds(call: str, shape: tuple[int, ...], dtype: str, torch: Any) -> float:
    names = names_for(shape, dtype, torch)
    time.sleep(REST)
    return min(timeit.repeat(call, number=1, repeat=2, globals=names)) * 1e3


if __name__ == "__main__":
    rows = [
        taking_turns.Row(
            f"`{call}` | {' x '.join(map(str, shape))}, {dtype}",
            target,
            functools.partial(milliseconds, call, shape, dtype),
        )
        for dtype in DTYPES
        for call, shape, target in ROWS
    ]
    taking_turns.main(rows, ROUNDS, "{:.1f} ms", headings=("", "Matrices"))
