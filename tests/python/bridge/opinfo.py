"""Runs PyTorch's own OpInfo samples for float32 over the bridge.

    python opinfo.py prepare CASES [PATTERN]    saves samples with what plain PyTorch makes of them
    python opinfo.py check CASES REPORT         runs them under the bridge, and writes each entry's verdict and digest

The samples go through a file because PyTorch's own random numbers change with its instruction set.
"""

import hashlib
import io
import json
import pickle
import re
import sys
import warnings

import numpy as np
import torch
from stubs import kernels_that_ran
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import samebits.torch
from samebits import _core

# Their elements are not specified.
UNINITIALISED = re.compile(r"(new_)?empty|resize_")
MOST_SAMPLES = 24  # of an entry, evenly spread. Entries that a PATTERN picks keep them all.
FORMS_CHECKED = 4  # samples of each entry that also run in place and with out=


def entries():
    return {op.full_name: op for op in op_db if torch.float32 in op.supported_dtypes("cpu")}


def rebuilt(memory, dtype, layout, requires_grad):
    elements = torch.frombuffer(bytearray(memory), dtype=dtype).clone() if memory else torch.empty(0, dtype=dtype)
    return elements.as_strided(*layout).detach().requires_grad_(requires_grad)


class Pickler(pickle.Pickler):
    """Keeps strides and offsets, at a fraction of torch.save's cost."""

    def reducer_override(self, x):
        if not isinstance(x, torch.Tensor) or x.layout is not torch.strided or x.is_meta:
            return NotImplemented
        plain = torch.zeros(x.shape, dtype=x.dtype) if x._is_zerotensor() else x.detach().resolve_conj().resolve_neg()
        memory = torch.empty(0, dtype=torch.uint8).set_(plain.untyped_storage()).numpy().tobytes()
        return rebuilt, (memory, x.dtype, (plain.shape, plain.stride(), plain.storage_offset()), x.requires_grad)


def saved(value):
    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


copied = pickle.loads


def tensors_in(value):
    return [x for x in tree_leaves(value) if isinstance(x, torch.Tensor)]


def results_of(op, arguments):
    """The results, and the gradients of the inputs for a fixed weighting of the results."""
    first, args, kwargs = copied(arguments)
    leaves = [x for x in tensors_in((first, args, kwargs)) if x.requires_grad]
    results = op(first, *args, **kwargs)
    roots = [x for x in tensors_in(results) if x.requires_grad and x.layout is torch.strided]
    gradients = []
    if leaves and roots:
        weights = [((torch.arange(x.numel()) * 5 % 13 - 4) / 8).reshape(x.shape).to(x.dtype) for x in roots]
        gradients = torch.autograd.grad(roots, leaves, weights, allow_unused=True)
    return tree_map(lambda x: x.detach() if isinstance(x, torch.Tensor) else x, (tree_leaves(results), list(gradients)))


def prepare(path, pattern=None):
    cases = {}
    for name, op in entries().items():
        if not re.search(pattern or "", name):
            continue
        torch.manual_seed(0)
        has_gradient = op.supports_autograd and torch.float32 in op.supported_backward_dtypes("cpu")
        cases[name] = []
        samples = list(op.sample_inputs("cpu", torch.float32, requires_grad=has_gradient))
        if pattern is None and len(samples) > MOST_SAMPLES:
            samples = [samples[i * len(samples) // MOST_SAMPLES] for i in range(MOST_SAMPLES)]
        for sample in samples:
            try:
                arguments = saved((sample.input, sample.args, sample.kwargs))
                expected = results_of(op, arguments)
            except Exception as error:  # it cannot be saved, or plain PyTorch fails on it
                print(f"left out a sample of {name}: {error!r:.100}")
                continue
            cases[name].append((arguments, saved(expected)))
    with open(path, "wb") as file:
        pickle.dump(cases, file)


def bits(value):
    if not isinstance(value, torch.Tensor):
        return repr(value).encode()
    flat = value.detach().resolve_conj().resolve_neg().reshape(-1).clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""


def as_array(x):
    x = x.resolve_conj().resolve_neg()
    return (x.to(torch.complex64) if x.is_complex() else x.double() if x.is_floating_point() else x).numpy()


def compare(ours, theirs, with_values):
    if not isinstance(theirs, torch.Tensor):
        assert ours == theirs or abs(ours - theirs) < 1e-5, f"{ours} is not {theirs}"
        return
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"{ours.dtype}{ours.shape}, not {theirs.shape}"
    assert ours.is_contiguous() or not theirs.is_contiguous(), f"strides {ours.stride()}, not {theirs.stride()}"
    if with_values and theirs.numel():
        a, b = as_array(ours), as_array(theirs)
        if b.dtype.kind in "fc":
            scale = max(np.abs(b[np.isfinite(b)]).max(initial=0), 1)
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=3e-5 * scale)
        else:
            np.testing.assert_array_equal(a, b)


def check_forms(op, arguments, functional):
    """The in-place and out= forms give the bits of the functional one."""
    first, args, kwargs = tree_map(lambda x: x.detach() if isinstance(x, torch.Tensor) else x, copied(arguments))
    takes_out = op.supports_out and not kwargs.get("as_tuple") and op.name != "_batch_norm_with_update"
    if takes_out and functional and all(isinstance(x, torch.Tensor) for x in functional):
        outs = [torch.empty(0, dtype=x.dtype) for x in functional]
        is_one = isinstance(op(first, *args, **kwargs), torch.Tensor)
        op(first, *args, **kwargs, out=outs[0] if is_one else tuple(outs))
        assert list(map(bits, outs)) == list(map(bits, functional)), "out= differs"
    if op.inplace_variant and isinstance(first, torch.Tensor) and len(functional) == 1:
        if (first.shape, first.dtype) == (functional[0].shape, functional[0].dtype):
            assert bits(op.inplace_variant(first.clone(), *args, **kwargs)) == bits(functional[0]), "in place differs"


def verdict_on(name, op, samples, draws):
    digest = hashlib.sha256()
    is_random = False
    for index, (arguments, expected) in enumerate(samples):
        try:
            torch.manual_seed(0)
            draws.clear()
            ours = results_of(op, arguments)
            is_random = is_random or bool(draws)
            is_determined = not draws and not UNINITIALISED.match(name)
            for a, b in zip(tree_leaves(ours), tree_leaves(copied(expected)), strict=True):
                compare(a, b, is_determined)
                digest.update(bits(a))
            if is_determined and index < FORMS_CHECKED:
                check_forms(op, arguments, ours[0])
        except samebits.torch.UnsupportedOpError as error:
            return {"verdict": "refused", "why": re.search(r"cover (\S+?),? ", str(error))[1]}
        except Exception as error:
            return {"verdict": "wrong", "why": f"sample {index}: {type(error).__name__}: {error}"[:600]}
    return {"verdict": "untried" if not samples else "random" if is_random else "matches", "digest": digest.hexdigest()}


def check(path, report):
    with open(path, "rb") as file:
        cases = pickle.load(file)
    ops = entries()
    samebits.torch.enable()
    draws = []
    generator_at = _core._generator_at
    _core._generator_at = lambda *state: draws.append(state) or generator_at(*state)
    verdicts = {name: verdict_on(name, ops[name], samples, draws) for name, samples in cases.items()}
    with open(report, "w") as file:
        json.dump({"entries": verdicts, "kernels": kernels_that_ran()}, file, indent=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"prepare": prepare, "check": check}[sys.argv[1]](*sys.argv[2:])
