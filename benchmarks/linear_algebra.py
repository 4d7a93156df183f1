"""Times `torch.linalg` under the bridge and in plain PyTorch, in two processes that take turns."""

import os
import statistics
import subprocess
import sys
import time
import timeit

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


def serve(side: str) -> None:
    import torch

    if side == "bridged":
        import samebits.torch

        samebits.torch.enable()
    names, made = dict(vars(torch.linalg)), None
    for line in sys.stdin:
        row, dtype = line.split()
        call, shape, _ = ROWS[int(row)]
        if made != (shape, dtype):
            a, made = torch.randn(shape, dtype=getattr(torch, dtype)), (shape, dtype)
            names |= {"a": a, "vector": a[0], "definite": a @ a.mT + torch.eye(shape[-1])}
        time.sleep(REST)
        print(min(timeit.repeat(call, number=1, repeat=2, globals=names)) * 1e3, flush=True)
    os._exit(0)  # without the bridge's last line


def start(side: str) -> subprocess.Popen[str]:
    return subprocess.Popen([sys.executable, __file__, side], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def milliseconds(worker: subprocess.Popen[str], row: int, dtype: str) -> float:
    assert worker.stdin is not None and worker.stdout is not None
    print(row, dtype, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    print("|  | Matrices | Under the bridge | PyTorch | Times PyTorch's | Target |\n|---|---|---|---|---|---|")
    with start("bridged") as bridged, start("plain") as plain:
        for dtype in DTYPES:
            for row, (call, shape, target) in enumerate(ROWS):
                rounds = [[milliseconds(side, row, dtype) for side in (bridged, plain)] for _ in range(ROUNDS)]
                ours, theirs = map(statistics.median, zip(*rounds, strict=True))
                low, ratio, high = statistics.quantiles(a / b for a, b in rounds)
                verdict = "" if target is None else f"{target} {'met' if ratio <= target else '**missed**'}"
                times = f"{ours:.1f} ms | {theirs:.1f} ms | {ratio:.2f} ({low:.2f} to {high:.2f})"
                print(f"| `{call}` | {' x '.join(map(str, shape))}, {dtype} | {times} | {verdict} |", flush=True)


if __name__ == "__main__":
    serve(sys.argv[1]) if len(sys.argv) > 1 else main()
