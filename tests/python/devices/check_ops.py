"""Every op of the table leaves its results and gradients on its inputs' device, whichever is the default one.

In reference mode, which needs no kernels. scripts/check_gpu.py runs the table on them.
"""

import functools
import types

import pytest
from device_support import CPU, GPU, traffic

import samebits
from op_table import CASES
from op_table.running import Failures, computing_with, is_differentiable

FACTORIES = "arange empty eye full linspace ones rand randint randn randperm tensor as_tensor zeros".split()  # noqa: SIM905
SMALLEST = {
    case.code: case
    for case in sorted(CASES, key=lambda case: -sum(abs(sum(spec.shape) - 6) for spec in case.inputs))
    if ".numpy(" not in case.code
}


def namespace_for(device):
    """samebits, as a program sees it that names the device in each call of a factory."""

    def normal(mean, *arguments, **options):
        return samebits.normal(mean, *arguments, **options, **({"device": device} if len(arguments) > 1 else {}))

    placed = {name: functools.partial(getattr(samebits, name), device=device) for name in FACTORIES}
    return types.SimpleNamespace(**vars(samebits) | placed | {"normal": normal})


def outcome(case, device):
    dtype = "float32" if "float32" in case.dtypes else case.dtypes[-1]
    inputs = [
        samebits.from_numpy(array).to(device).requires_grad_(is_differentiable(spec, array))
        for spec, array in zip(case.inputs, case.arrays(dtype), strict=True)
    ]
    samebits.manual_seed(7)
    results = [result for result in case(namespace_for(device), dtype, inputs) if samebits.is_tensor(result)]
    roots, leaves = ([tensor for tensor in group if tensor.requires_grad] for group in (results, inputs))
    if roots and leaves:
        seeds = [samebits.ones_like(root) for root in roots]
        results += samebits.autograd.grad(roots, leaves, seeds, materialize_grads=True)
    assert {result.device for result in results} <= {device}
    return samebits.digest(results)


@pytest.mark.parametrize(("device", "default"), [(GPU, CPU), (CPU, GPU)], ids=["gpu", "cpu"])
def test_results_stay_on_the_device(device, default):
    with Failures() as failures, computing_with("reference"), traffic() as seen:
        for case in SMALLEST.values():
            with failures.of(case):
                expected = outcome(case, CPU)
                with default:
                    assert outcome(case, device) == expected
    assert (seen.uploads > 0) == (device == GPU)
