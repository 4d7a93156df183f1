"""Prints a hash of each of several things that plain Python computes differently from one machine to another."""

import cmath
import hashlib
import json
import math
import os
import random
import sys

import numpy as np


def loaded():
    import torch

    class Noisy(torch.utils.data.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return torch.rand(2) + index

    return torch.cat(list(torch.utils.data.DataLoader(Noisy(), 2, num_workers=len(os.sched_getaffinity(0)))))


def resized():
    import torch
    from torchvision.transforms import v2

    return v2.Resize((32, 32))(torch.from_numpy(counts[:183, :83].reshape(3, 61, 83) % 256).byte())


def products(x):
    narrow = x[:, :5].copy()
    pairs = [(x.T, x), (x, x[:300]), (x, x[0]), (x[:, 0], x), (narrow, x[0, :5]), (x[:, 0], narrow), (x[0], x[1])]
    return np.concatenate([np.ravel(a @ b) for a, b in pairs])


def elementary(x):
    functions = [np.exp, np.log, np.log1p, np.sin, np.tanh, np.arctan, np.cbrt, lambda x: x**1.7]
    return [function(x) for function in functions]


counts = np.random.default_rng(0).integers(0, 9999, (500, 300)).astype("float32")
fractions = (counts + 1) / 1000
# These hold on every architecture.
CASES = {
    "order of a set": lambda: [len(word) for word in {"a", "bb", "ccc", "dddd", "eeeee", "ffffff"}],
    "unseeded NumPy": lambda: np.random.permutation(64),
    "unseeded default_rng": lambda: np.random.default_rng().random(4),
    "unseeded random": random.random,
    "math": lambda: [math.cos(i / 7) * 0.999**i + math.exp(-i / 999) for i in range(20_000)],
    "NumPy's functions": lambda: [elementary(fractions[:40].astype(t)) for t in ("float16", "float32", "float64")],
    "NumPy's complex exp": lambda: np.exp(1j * counts[:50].astype("float64")),
    "NumPy's products": lambda: [products(fractions), products(fractions.astype("float64"))],
    "order of equal keys": lambda: [np.argsort(counts[0] // 999), np.argpartition(counts[0] // 999, 99)],
}
ON_ONE_ARCHITECTURE = {
    "cmath": lambda: [cmath.exp(i / 999 + 1j * i) for i in range(5000)],
    "gamma draws": lambda: np.random.default_rng(1).gamma(0.3, size=20_000),
    "complex product": lambda: (fractions + 1j) * (fractions[::-1] - 0.3j),
    "LAPACK": lambda: np.linalg.svd(fractions.astype("float64"), compute_uv=False),
}
GROUPS = {
    "numpy": CASES,
    "architecture": ON_ONE_ARCHITECTURE,
    "loader": {"a worker for each processor": loaded},
    "torchvision": {"uint8 resize": resized},
}

if __name__ == "__main__":
    cases = {name: case for group in sys.argv[1:] for name, case in GROUPS[group].items()}
    print(json.dumps({name: hashlib.sha256(np.asarray(f()).tobytes()).hexdigest()[:16] for name, f in cases.items()}))
