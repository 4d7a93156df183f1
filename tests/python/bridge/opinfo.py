"""Runs PyTorch's own OpInfo samples over the bridge.

    python opinfo.py prepare CASES [PATTERN [MOST]]    saves samples with what plain PyTorch makes of them
    python opinfo.py check CASES REPORT                runs them under the bridge, and writes each verdict and digest
    python opinfo.py audit CASES REPORT                runs them again, with tripwires on PyTorch's own kernels

The samples go through a file because PyTorch's own random numbers change with its instruction set.
"""

import contextlib
import hashlib
import io
import itertools
import json
import math
import pickle
import re
import sys
import warnings

import numpy as np
import torch
from stubs import set_tripwires
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, SampleInput, UnaryUfuncInfo
from torch.utils._pytree import tree_leaves, tree_map

import samebits.torch
from samebits.torch.dispatch import _guard
from samebits.torch.dispatch._schemas import OVERLOADS

# Their elements are not specified.
UNINITIALISED = re.compile(r"(new_)?empty|resize_")
MOST_SAMPLES = 24  # of an entry, evenly spread. Entries that a PATTERN picks keep them all, or MOST.
OTHER_DTYPES = [torch.bfloat16, torch.int8]
GRADIENT_DTYPES = [torch.float64, torch.complex64]
MOST_OTHER_SAMPLES = 4  # of those, unless a PATTERN picks the entry
# They move, select or compare, scale by a power of two, or step to the next number.
HARMLESS_KERNELS = """
    copy fill index index_fill index_copy index_put put take flip gather scatter scatter_fill cat_serial stack_serial
    masked_fill masked_scatter masked_select masked_select_serial where eq ne lt le gt ge isposinf isneginf signbit
    and or bitwise_and bitwise_or bitwise_xor bitwise_not logical_and logical_or logical_xor logical_not copysign
    heaviside frexp nan_to_num complex conj_physical isin_default pixel_shuffle pixel_unshuffle channel_shuffle
    max_unpool2d max_unpool3d reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
    replication_pad3d xor_sum gather_expanded_index ldexp nextafter
"""
# Whatever their entries say. Plain PyTorch empties the `out` of these two transforms when they take one dimension.
WITHOUT_OUT = {"_batch_norm_with_update", "histogramdd", "fft.ihfft2", "fft.ihfftn"}
FORMS_CHECKED = 4  # samples of each entry that also run in place and with out=


def entries():
    return {op.full_name: op for op in op_db if {torch.float32, torch.complex64} & op.supported_dtypes("cpu")}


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


def determined_part(op, results):
    """Takes from eigenvectors and singular vectors what each implementation chooses: their signs, and the vectors
    that only complete a basis."""
    if op.name in ("linalg.eigh", "linalg.eig"):
        return results[0], results[1].abs()
    if op.name in ("svd", "linalg.svd"):
        u, s, v = results
        return u[..., : s.shape[-1]].abs(), s, (v if op.name == "svd" else v.mT)[..., : s.shape[-1]].abs()
    return results


def results_of(op, arguments):
    """The results, and the gradients of the inputs for a fixed weighting of the results."""
    first, args, kwargs = copied(arguments)
    leaves = [x for x in tensors_in((first, args, kwargs)) if x.requires_grad]
    results = determined_part(op, op(first, *args, **kwargs))
    roots = [x for x in tensors_in(results) if x.requires_grad and x.layout is torch.strided]
    gradients = []
    if leaves and roots:
        weights = [((torch.arange(x.numel()) * 5 % 13 - 4) / 8).reshape(x.shape).to(x.dtype) for x in roots]
        gradients = torch.autograd.grad(roots, leaves, weights, allow_unused=True)
    return tree_map(lambda x: x.detach() if isinstance(x, torch.Tensor) else x, (tree_leaves(results), list(gradients)))


def special_samples(op, dtype):
    """For an elementwise op, every pair of awkward values, in arrays long enough to be vectorised."""
    if not isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo) or not dtype.is_floating_point:
        return []
    values = [math.nan, math.inf, 0.0, torch.finfo(dtype).tiny / 4, 0.3, 0.5, 1.0, 2.5, 3.0, 41.7]
    values = torch.tensor(values + [-value for value in values], dtype=torch.float64).to(dtype)
    first, second = (x.flatten() for x in torch.meshgrid(values, values, indexing="ij"))
    if isinstance(op, BinaryUfuncInfo):
        return [SampleInput(first, args=(second,), kwargs=op.sample_kwargs("cpu", dtype, first)[0])]
    model = next(iter(op.sample_inputs("cpu", dtype)))
    return [] if tensors_in(model.args) else [SampleInput(first, args=model.args, kwargs=model.kwargs)]


def spread(samples, most):
    samples = list(samples)
    return samples if len(samples) <= most else [samples[i * len(samples) // most] for i in range(most)]


def samples_by_case(name, op, most):
    """The entry itself, and as `name/dtype` a few samples of other dtypes and the special values."""

    def with_gradients(dtype):
        has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        return op.sample_inputs("cpu", dtype, requires_grad=has_gradient)

    if torch.float32 in op.supported_dtypes("cpu"):
        yield name, spread(with_gradients(torch.float32), most)
        yield f"{name}/special", special_samples(op, torch.float32)
    for dtype in filter(op.supported_dtypes("cpu").__contains__, GRADIENT_DTYPES):
        few = MOST_OTHER_SAMPLES if most == MOST_SAMPLES else max(1, most // 3)
        yield f"{name}/{dtype}", spread(itertools.islice(with_gradients(dtype), 3 * few), few)
    for dtype in filter(op.supported_dtypes("cpu").__contains__, OTHER_DTYPES):
        yield (
            f"{name}/{dtype}",
            spread(itertools.islice(op.sample_inputs("cpu", dtype), 6), 2) + special_samples(op, dtype),
        )


def prepare(path, pattern=None, most=None):
    most = int(most or (10**6 if pattern else MOST_SAMPLES))
    cases = {}
    for name, op in entries().items():
        torch.manual_seed(0)
        for case, samples in samples_by_case(name, op, most) if re.search(pattern or "", name) else ():
            cases[case] = []
            for sample in samples:
                try:
                    arguments = saved((sample.input, sample.args, sample.kwargs))
                    cases[case].append((arguments, saved(results_of(op, arguments))))
                except Exception as error:  # plain PyTorch fails on it
                    print(f"left out a sample of {case}: {error!r:.100}")
    with open(path, "wb") as file:
        pickle.dump(cases, file)


def bits(value):
    if not isinstance(value, torch.Tensor):
        return repr(value).encode()
    flat = (
        value.detach().to_dense().resolve_conj().resolve_neg().reshape(-1).clone(memory_format=torch.contiguous_format)
    )
    return flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""


def as_array(x):
    x = x.resolve_conj().resolve_neg()
    return (x.to(torch.complex128) if x.is_complex() else x.double() if x.is_floating_point() else x).numpy(force=True)


def compare(ours, theirs, with_values, is_scaled):
    if not isinstance(theirs, torch.Tensor):
        assert ours == theirs or abs(ours - theirs) < 1e-5, f"{ours} is not {theirs}"
        return
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"{ours.dtype}{ours.shape}, not {theirs.shape}"
    assert ours.layout == theirs.layout, f"{ours.layout}, not {theirs.layout}"
    ours, theirs = ours.to_dense(), theirs.to_dense()
    assert ours.is_contiguous() or not theirs.is_contiguous(), f"strides {ours.stride()}, not {theirs.stride()}"
    if with_values and theirs.numel():
        a, b = as_array(ours), as_array(theirs)
        if b.dtype.kind in "fc":
            scale = max(np.abs(b[np.isfinite(b)]).max(initial=0), 1)
            tolerance = 4e-2 if theirs.dtype == torch.bfloat16 else 1e-4
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * (scale if is_scaled else 1))
        else:
            np.testing.assert_array_equal(a, b)


def check_forms(op, arguments, functional):
    """The in-place and out= forms give the bits of the functional one."""
    first, args, kwargs = tree_map(lambda x: x.detach() if isinstance(x, torch.Tensor) else x, copied(arguments))
    takes_out = op.supports_out and not kwargs.get("as_tuple") and op.name not in WITHOUT_OUT
    if takes_out and functional and all(isinstance(x, torch.Tensor) for x in functional):
        results = op(first, *args, **kwargs)
        outs = [torch.empty(0, dtype=x.dtype) if x.layout is torch.strided else x * 2 for x in tree_leaves(results)]
        is_one = isinstance(results, torch.Tensor)
        op(first, *args, **kwargs, out=outs[0] if is_one else tuple(outs))
        assert list(map(bits, determined_part(op, outs))) == list(map(bits, functional)), "out= differs"
    fits = op.inplace_variant and isinstance(first, torch.Tensor) and len(functional) == 1
    if fits and (first.shape, first.dtype) == (functional[0].shape, functional[0].dtype):
        assert bits(op.inplace_variant(first.clone(), *args, **kwargs)) == bits(functional[0]), "in place differs"


def verdict_on(name, op, samples, has_drawn):
    digest = hashlib.sha256()
    is_random, faults, refusals = False, [], []
    for index, (arguments, expected) in enumerate(samples):
        try:
            has_drawn()
            ours = results_of(op, arguments)
            draws = has_drawn()
            is_random = is_random or draws
            is_determined = not draws and not UNINITIALISED.match(name)
            digest.update(b"".join(map(bits, tree_leaves(ours))))
            for a, b in zip(tree_leaves(ours), tree_leaves(copied(expected)), strict=True):
                compare(a, b, is_determined, "special" not in name)
            if is_determined and index < FORMS_CHECKED:
                check_forms(op, arguments, ours[0])
        except samebits.torch.UnsupportedOpError as error:
            refusals.append(re.search(r"cover (\S+?),? ", str(error))[1])
        except Exception as error:
            faults.append(f"sample {index}: {type(error).__name__}: {error}"[:600])
    found = {"wrong": faults, "refused": refusals, "random": is_random, "matches": samples, "untried": True}
    verdict = next(verdict for verdict, holds in found.items() if holds)
    return {"verdict": verdict, "why": "".join([*faults, *refusals][:1]), "digest": digest.hexdigest()}


def watch_draws():
    """A function that says whether anything drew since it was last called, which also seeds the generator again."""
    unused = {bits(torch.manual_seed(seed).get_state()) for seed in (42, 0)}
    seen, restore = set(), torch.set_rng_state

    def note_and_restore(state):  # some entries seed it with 42, and afterwards put it back
        seen.add(bits(torch.get_rng_state()))
        restore(state)

    def has_drawn():
        note_and_restore(torch.get_rng_state())
        torch.manual_seed(0)
        found = bool(seen - unused)
        seen.clear()
        return found

    torch.set_rng_state = note_and_restore
    return has_drawn


def check(path, report):
    with open(path, "rb") as file:
        cases = pickle.load(file)
    ops = entries()
    samebits.torch.enable()
    has_drawn = watch_draws()
    verdicts = {
        name: verdict_on(name, ops[name.partition("/")[0]], samples, has_drawn) for name, samples in cases.items()
    }
    with open(report, "w") as file:
        json.dump(verdicts, file, indent=1)


def audit(path, report):
    """Writes which entries ran a kernel of PyTorch's that rounds. The last, which is allowed to, must be among them."""
    with open(path, "rb") as file:
        cases = {name: samples for name, samples in pickle.load(file).items() if "/" not in name}
    ops, leaks = entries(), {}
    lowered = _guard.lowered_kernel  # integers take the kernels that floats do, so they are lowered here too
    _guard.lowered_kernel = lambda name, overload, original: lowered(
        name, overload, None if OVERLOADS[overload].exactness == "for integers" else original
    )
    samebits.torch.enable()
    tripped = set_tripwires(HARMLESS_KERNELS.split())
    for name, samples in cases.items():
        for arguments, _ in samples:
            with contextlib.suppress(samebits.torch.UnsupportedOpError):
                results_of(ops[name], arguments)
        if tripped:
            leaks[name], tripped[:] = list(tripped), []
    samebits.torch.enable(allow=["_add_relu"])
    torch._add_relu(torch.ones(1), 1)
    with open(report, "w") as file:
        json.dump(leaks | {"allowed": tripped}, file)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"prepare": prepare, "check": check, "audit": audit}[sys.argv[1]](*sys.argv[2:])
