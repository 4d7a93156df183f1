"""Complex tensors in the native API, against PyTorch."""

import contextlib
import copy
import pickle

import numpy as np
import pytest

import samebits
from op_table.running import computing_with
from samebits import _core

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

UNARY = """abs angle sgn conj neg square reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos
           atan sinh cosh tanh asinh acosh atanh sigmoid sinc sum mean prod var std norm trace tril clone real imag
           view_as_real"""
FUNCTIONS = "abs sqrt exp expm1 log log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
# a and b are complex matrices, and r is a real one.
EXPRESSIONS = [
    *(f"torch.{name}(a)" for name in UNARY.split()),
    *"""
    a + b; a - r; r * b; a / b; r / b; a ** b; a ** 3; a ** -1.5; a ** 0.5j; 2j ** r; 2 ** a; r * (1 - 2j); a @ b
    torch.add(a, b, alpha=2 + 1j); torch.addmm(a, a, b, beta=1j, alpha=0.5); torch.addcmul(a, b, r, value=2j)
    torch.addcdiv(a, r, b, value=0.5); torch.lerp(a, b, 0.3j); torch.lerp(a, b, a * b); torch.vdot(a[0], b[:, 1])
    torch.outer(a[0], b[1]); torch.einsum('ij,kj->ik', a, b); torch.nn.functional.linear(a, b, a[0]); a.mH @ b
    torch.complex(r, r[0]); torch.polar(r.abs(), r.T); torch.view_as_complex(r[:, 2:]); a.real * b.imag
    a.cumsum(0); a.cumprod(1); a.prod(1, True); a[:0].prod(0); a.sum(0); torch.var_mean(a, 1)[1]; a.std(0)
    torch.cat([a, r], 1); torch.stack([a, b.T]); a[1:, ::2]; a[[2, 0, 2]]; a[r > 0]; a.flip(0); a.roll(1, 1)
    a.T.reshape(-1); a.diagonal(); a[0].expand(3, 4); torch.where(r > 0, a, 1j); a.masked_fill(r > 0, 2j)
    torch.nn.functional.pad(a, (1, 2)); a.index_add(0, torch.tensor([1, 1, 0, 2]), b); a.to(torch.complex64).cdouble()
    a.clone().mul_(b); a.clone().index_put_((r > 0,), b[0, 0]); r.to(torch.complex128); a.double()
    """.replace("\n", ";").split(";"),
]
EXPRESSIONS = [text.strip() for text in EXPRESSIONS if text.strip()]


def inputs(module):
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 4, 4)) + 1j * random.standard_normal((2, 4, 4))
    arrays = {"a": a, "b": b, "r": random.standard_normal((4, 4))}
    return {name: module.from_numpy(array).requires_grad_() for name, array in arrays.items()}


def results(module, text):
    """The value, the gradients, and the gradients of those."""
    leaves = inputs(module)
    found = [eval(text, {"torch": module, **leaves})]
    for _ in range(2):
        loss = sum(((x * (0.5 + 0.25j) - 1).abs() ** 2).sum() for x in found[-3:])
        gradients = module.autograd.grad(loss, list(leaves.values()), create_graph=True, allow_unused=True)
        found += [x * 0 if g is None else g for g, x in zip(gradients, leaves.values(), strict=True)]
    return found


def array(x):
    return x.detach().resolve_conj().resolve_neg().numpy()


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_values_and_two_orders_of_gradients_are_pytorchs(text):
    tolerance = 1e-6 if "complex64" in text else 1e-11
    found = results(samebits, text)
    for ours, theirs in zip(found, map(array, results(torch, text)), strict=True):
        scale = np.abs(theirs).max(initial=1)
        np.testing.assert_allclose(array(ours), theirs, rtol=tolerance, atol=tolerance * scale, strict=True)
    with computing_with("reference"):
        assert samebits.digest(results(samebits, text)) == samebits.digest(found)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_a_function_is_accurate_at_all_sizes_and_on_both_sides_of_its_cuts(name, dtype):
    mpmath = pytest.importorskip("mpmath")
    sizes = [1e-20, 1e-4, 0.3, 0.999, 1.5, 30.0] + ([] if name[0] in "ect" or name[:3] == "sin" else [1e25])
    parts = [sign * size for size in [0.0, *sizes] for sign in (1, -1)]
    z = np.array([complex(x, y) for x in parts for y in parts if x or y], dtype)
    function = abs if name == "abs" else getattr(mpmath, name)
    with mpmath.workdps(130):  # mpmath has no signed zero, so a tiny number stands in for one
        points = [mpmath.mpc(*(float(part) or np.copysign(1e-80, float(part)) for part in (w.real, w.imag))) for w in z]
        exact = np.array([complex(function(point)) for point in points])
    errors = np.abs(getattr(samebits, name)(samebits.from_numpy(z)).numpy() - exact) / np.abs(exact)
    assert errors.max() <= (1 if dtype == np.complex64 else 4) * np.finfo(dtype).eps, z[errors.argmax()]


def test_no_op_silently_drops_imaginary_parts():
    """Each function of one or two tensors refuses complex ones, or gives what PyTorch does."""
    declarations = (s["declaration"] for entry in _core._op_table() for s in entry["signatures"] if s["forms"])
    names = {text.partition("(")[0].partition("|")[0] for text in declarations}
    names.remove("cholesky_inverse")  # LAPACK takes the diagonal for real, as that of a true factor is
    compared = 0
    for name in sorted(name for name in names if not name.startswith(("rand", "empty", "drop", "normal"))):
        for path in ("", "nn.functional.", "special.", "linalg."):
            for arguments in ("a", "a, b", "a, 1"):
                text, ours = f"torch.{path}{name}({arguments})", None
                with contextlib.suppress(RuntimeError, TypeError, AttributeError, IndexError, ValueError):
                    ours = eval(text, {"torch": samebits, **inputs(samebits)})
                if not isinstance(ours, samebits.Tensor):
                    continue
                try:
                    theirs = eval(text, {"torch": torch, **inputs(torch)})
                except (TypeError, AttributeError, NotImplementedError):  # PyTorch lacks this form
                    continue
                np.testing.assert_allclose(
                    array(ours), array(theirs), rtol=1e-10, atol=1e-10, strict=True, err_msg=text
                )
                compared += 1
    assert compared > 80


def test_promotion_is_pytorchs():
    names = "bool uint8 int8 int16 int32 int64 float32 float64 complex64 complex128".split()  # noqa: SIM905
    for first in names:
        for second in names:
            for shape in [(), (1,)]:
                ours, theirs = (
                    [(x * y).dtype for y in (module.ones(shape, dtype=getattr(module, second)), 1j)]
                    for module in (samebits, torch)
                    for x in [module.ones(1, dtype=getattr(module, first))]
                )
                assert str(ours).replace("samebits", "torch") == str(theirs)


def test_real_and_complex_views_share_their_elements():
    z = samebits.tensor([1 + 2j, 3 + 4j])
    parts, imaginary = samebits.view_as_real(z), z.imag
    z.mul_(1j)
    assert (parts.tolist(), imaginary.tolist()) == ([[-2, 1], [-4, 3]], [1, 3])
    imaginary[1] = 7
    z.real = 5
    assert (z.tolist(), parts.tolist()) == ([5 + 1j, 5 + 7j], [[5, 1], [5, 7]])

    odd = samebits.arange(5.0)
    samebits.view_as_complex(odd[2:4]).mul_(1j)
    assert odd.tolist() == [0, 1, -3, 2, 4]
    with pytest.raises(RuntimeError, match="offset even"):
        samebits.view_as_complex(odd[1:3])


def test_autograd_refuses_a_write_that_it_cannot_follow():
    z = samebits.ones(2, dtype=samebits.complex64, requires_grad=True) * 2
    with pytest.raises(RuntimeError, match="both as real and as complex"):
        z.real.mul_(2)
    with pytest.raises(RuntimeError, match="only a real root"):
        z.sum().backward()
    assert z.tolist() == [2, 2]


def test_forward_mode_is_pytorchs():
    def tangent(module):
        a, b, _ = (x.detach() for x in inputs(module).values())
        return array(module.func.jvp(lambda z: module.fft.fft(z.exp() * z.conj()) / z.abs(), (a,), (b,))[1])

    np.testing.assert_allclose(tangent(samebits), tangent(torch), rtol=1e-11)


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("AdamW", {"amsgrad": True})])
def test_optimizers_and_clipping_follow_pytorch(name, options):
    def trained(module):
        a, b, _ = inputs(module).values()
        optimizer = getattr(module.optim, name)([a], lr=0.1, weight_decay=0.1, **options)
        for _ in range(4):
            optimizer.zero_grad()
            (a @ a - b).abs().sum().backward()
            module.nn.utils.clip_grad_norm_([a], 2.0)
            optimizer.step()
        return array(a)

    np.testing.assert_allclose(trained(samebits), trained(torch), rtol=1e-9)


def test_random_numbers_are_pairs_of_real_ones():
    samebits.manual_seed(1)
    z = samebits.randn(20000, dtype=samebits.complex64)
    assert abs(z.var().item() - 1) < 0.03 and abs(z.real.var().item() - 0.5) < 0.02
    samebits.manual_seed(1)
    uniform = samebits.rand(5, dtype=samebits.complex128)
    samebits.manual_seed(1)
    assert samebits.equal(samebits.view_as_real(uniform), samebits.rand(5, 2, dtype=samebits.float64))


def test_exchange_and_printing():
    values = [[1.5 - 2j, 0.25j], [-30.0, complex(7, 1)]]
    z = samebits.tensor(values)
    assert (z.dtype, z.tolist(), z[0, 0].item(), complex(z[1, 1])) == (samebits.complex64, values, 1.5 - 2j, 7 + 1j)
    assert repr(z) == repr(torch.tensor(values))
    assert torch.from_dlpack(z.T).tolist() == samebits.from_dlpack(torch.tensor(values).T).tolist() == z.T.tolist()
    assert pickle.loads(pickle.dumps(z)).tolist() == copy.deepcopy(z).tolist() == values
    with pytest.raises(RuntimeError, match="does not fit"):
        samebits.tensor(values, dtype=samebits.float32)
    with pytest.raises(RuntimeError, match="not defined for complex64"):
        z.max()
