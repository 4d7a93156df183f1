"""Runs the cases, and measures their errors. As a script under `samebits run`, it writes out every case's results."""

import pickle
import sys

import numpy as np


def run(case, namespace, dtype):
    """Each result, and then the gradient of each floating-point input, by name."""
    inputs = [namespace.from_numpy(case.sample(position, *spec)) for position, spec in enumerate(case.inputs)]
    inputs = [x.to(dtype).requires_grad_() if x.is_floating_point() else x for x in inputs]
    named = dict(zip("abc", inputs, strict=False))
    results = eval(case.code, {"torch": namespace, "F": namespace.nn.functional, **named})
    results = results if isinstance(results, tuple) else (results,)
    found = {f"result {position}": result for position, result in enumerate(results)}
    if results[0].requires_grad:
        leaves = {name: x for name, x in named.items() if x.requires_grad}
        seeds = [case.sample(10 + position, case.gradient, tuple(y.shape)) for position, y in enumerate(results)]
        seeds = [namespace.from_numpy(seed).to(dtype) for seed in seeds]
        gradients = namespace.autograd.grad(results, list(leaves.values()), seeds)
        found |= {f"gradient of {name}": gradient for name, gradient in zip(leaves, gradients, strict=True)}
    return {name: tensor.detach().numpy() for name, tensor in found.items()}


def error_in_ulps(found, exact):
    """The largest error, in float32's spacing at the largest element. Answers that float32 cannot hold do not count."""
    limits = np.finfo(np.float32)
    fits = abs(exact) <= limits.max
    if not fits.any():
        return 0.0
    found, exact = found[fits], exact[fits]
    if not np.isfinite(found).all():
        return np.inf
    _, exponent = np.frexp(max(abs(exact).max(), float(limits.tiny)))
    return abs(found - exact).max() / np.ldexp(float(limits.eps), exponent - 1)


if __name__ == "__main__":
    import torch

    from accuracy.cases import CASES

    # Under PYTHONUNBUFFERED a signal can cut a write to sys.stdout short, which pickle does not notice.
    with open(sys.stdout.fileno(), "wb", closefd=False) as results:
        for each in CASES:
            if each.op in sys.argv[1:]:
                pickle.dump(run(each, torch, torch.float32), results)
                results.flush()
