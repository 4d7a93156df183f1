"""Times Fourier transforms under the bridge and in plain PyTorch, in two processes that take turns."""

import os
import statistics
import subprocess
import sys
import time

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


def serve(side: str) -> None:
    import torch

    if side == "bridged":
        import samebits.torch

        samebits.torch.enable()
    torch.set_num_threads(2)
    inputs = [torch.randn(shape, dtype=getattr(torch, dtype)) for _, dtype, shape, _, _ in ROWS]
    for line in sys.stdin:
        x, call = inputs[int(line)], eval(f"lambda x: {ROWS[int(line)][3]}", {"torch": torch})
        times: list[float] = []
        while len(times) < 4 or sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            call(x)
            times.append(time.perf_counter() - start)
        time.sleep(0.005)  # until this side's threads have stopped spinning
        print(statistics.median(times[1:]) * 1e6, flush=True)
    os._exit(0)  # without the bridge's last line


def start(side: str) -> subprocess.Popen[str]:
    return subprocess.Popen([sys.executable, __file__, side], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def microseconds(worker: subprocess.Popen[str], row: int) -> float:
    assert worker.stdin is not None and worker.stdout is not None
    print(row, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    print("|  | Under the bridge | PyTorch | Times PyTorch's | Target |\n|---|---|---|---|---|")
    with start("bridged") as bridged, start("plain") as plain:
        for row, (title, *_, has_target) in enumerate(ROWS):
            rounds = [(microseconds(bridged, row), microseconds(plain, row)) for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            low, ratio, high = statistics.quantiles(a / b for a, b in rounds)
            verdict = f"{TARGET} {'met' if ratio <= TARGET else '**missed**'}" if has_target else ""
            print(
                f"| {title} | {ours:,.1f} µs | {theirs:,.1f} µs | {ratio:.2f} ({low:.2f} to {high:.2f}) | {verdict} |"
            )


if __name__ == "__main__":
    serve(sys.argv[1]) if len(sys.argv) > 1 else main()
