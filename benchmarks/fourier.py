"""Times Fourier transforms under the bridge and in plain PyTorch, in two processes that take turns."""

import functools
import statistics
import time
from typing import Any

import taking_turns

# Each row's title, the input's maker and shape, the call, and whether it has a target.
ROWS = [
    *(
        (f"`{name}` of 2^{power}", maker, (2**power,), f"torch.fft.{name}(x)", True)
        for name, maker in (("fft", "complex64"), ("rfft", "float32"))
        for power in range(10, 21, 2)
    ),
    ("`fft` of 2^16, complex128", "complex128", (2**16,), "torch.fft.fft(x)", True),
    ("`irfft` to 2^16", "complex64", (2**15 + 1,), "torch.fft.irfft(x)", True),
    ("`fft` of 256 x 2^10", "complex64", (256, 2**10), "torch.fft.fft(x)", True),
    ("`fft` of 100,000", "complex64", (100_000,), "torch.fft.fft(x)", False),
    ("`fft` of the prime 65,537", "complex64", (65_537,), "torch.fft.fft(x)", False),
    ("`rfft` of 3,000 x 400", "float32", (3000, 400), "torch.fft.rfft(x)", False),
    ("`rfft2` of 128 x 64 x 64", "float32", (128, 64, 64), "torch.fft.rfft2(x)", False),
    ("`x * x` of 2^18", "complex64", (2**18,), "x * x", False),
]
ROUNDS, TURN_SECONDS = 7, 0.015
TARGET = 1.5


def microseconds(dtype: str, shape: tuple[int, ...], expression: str, torch: Any) -> float:
    torch.set_num_threads(2)
    x, call = torch.randn(shape, dtype=getattr(torch, dtype)), eval(f"lambda x: {expression}", {"torch": torch})
    times: list[float] = []
    while len(times) < 4 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        call(x)
        times.append(time.perf_counter() - start)
    time.sleep(0.005)  # until this side's threads have stopped spinning
    return statistics.median(times[1:]) * 1e6


if __name__ == "__main__":
    rows = [
        taking_turns.Row(title, TARGET if has_target else None, functools.partial(microseconds, dtype, shape, call))
        for title, dtype, shape, call, has_target in ROWS
    ]
    taking_turns.main(rows, ROUNDS, "{:,.1f} µs")
