"""Fourier transforms: against NumPy's in extended precision and PyTorch's, and the same bits on every back end."""

import numpy as np
import pytest

import samebits
from op_table.running import computing_with

torch = pytest.importorskip("torch")

KINDS = "fft", "ifft", "rfft", "irfft", "hfft", "ihfft"
# Every radix, primes on both sides of the largest one, and lines that are matrices with ragged vectors.
LENGTHS = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 30, 49, 61, 64, 67, 134, 200, 256, 315, 400, 1000, 1009, 1024, 4100]


def sample(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    return (random.standard_normal(shape) + 1j * random.standard_normal(shape)).astype(dtype, casting="unsafe")


def real_or_complex(kind, shape, dtype):
    z = sample(shape, dtype)
    return z.real.copy() if kind.startswith(("rfft", "ihfft")) else z


def relative_error(found, exact):
    return float(np.linalg.norm((found - exact).ravel()) / np.linalg.norm(exact.ravel()))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft"])
def test_the_error_is_within_twice_pytorchs(kind, dtype):
    if dtype == np.complex128 and np.finfo(np.longdouble).eps > 1e-18:
        pytest.skip("no wider type to compare with")
    for n in [*LENGTHS[2:], 97, 127, 257, 10007, 2**14, 3**9, 65537]:
        x = real_or_complex(kind, (max(1, 4096 // n), n // 2 + 1 if kind == "irfft" else n), dtype)
        exact = getattr(np.fft, kind)(x.astype(np.clongdouble if np.iscomplexobj(x) else np.longdouble), n)
        ours, theirs = (getattr(module.fft, kind)(module.from_numpy(x), n).numpy() for module in (samebits, torch))
        assert relative_error(ours, exact) <= 2 * relative_error(theirs, exact), n


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft"])
def test_every_back_end_layout_and_batch_gives_the_same_bits(kind):
    function = getattr(samebits.fft, kind)
    for n in LENGTHS:
        x = samebits.from_numpy(real_or_complex(kind, (19, n), np.complex64 if n % 3 else np.complex128))
        with computing_with("reference"):
            expected = function(x[:2], n)
            digest = samebits.digest(expected)
        for isa in samebits.available_isas():
            with computing_with("lazy", isa):
                lines = [
                    function(x, n)[:2],
                    function(x.T.contiguous(), n, 0).T[:2],
                    function(x.T.contiguous().T, n)[:2],
                ]
                lines.append(samebits.stack([function(line, n) for line in x[:2]]))
                assert [samebits.digest(each) for each in lines] == [digest] * 4, (n, isa)


def test_a_long_line_has_the_same_bits_on_any_number_of_threads(settings):
    x = samebits.from_numpy(sample((3, 2**13 * 5), np.complex64))
    digests = set()
    for threads in (1, 2, 5):
        samebits.set_num_threads(threads)
        digests.add(samebits.digest([samebits.fft.fft(x), samebits.fft.ifft(x.T, dim=0), samebits.fft.rfft(x.real)]))
    assert len(digests) == 1


def values_and_gradient(module, function, x):
    leaf = module.from_numpy(x).requires_grad_()
    result = function(module, leaf)
    weights = sample(tuple(result.shape), np.complex128, 1)
    result.backward(module.from_numpy(weights if result.is_complex() else weights.real.copy()))
    return [each.detach().resolve_conj().numpy() for each in (result, leaf.grad)]


def assert_as_in_pytorch(function, x):
    for ours, theirs in zip(*(values_and_gradient(module, function, x) for module in (samebits, torch)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-11, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("", {}),
        ("", {"n": 9, "dim": 0, "norm": "ortho"}),
        ("", {"n": 4, "dim": 1, "norm": "forward"}),
        ("2", {}),
        ("2", {"s": (3, 8), "dim": (2, 0), "norm": "ortho"}),
        ("n", {"norm": "forward"}),
        ("n", {"s": (-1, 5)}),
    ],
)
def test_values_and_gradients_are_pytorchs(kind, suffix, options):
    x = real_or_complex(kind, (4, 6, 7), np.complex128)
    assert_as_in_pytorch(lambda module, x: getattr(module.fft, kind + suffix)(x, **options), x)
    assert_as_in_pytorch(lambda module, x: getattr(module.fft, kind + suffix)(x, **options), x.real.copy())


@pytest.mark.parametrize(
    "options",
    [
        {"return_complex": True},
        {"hop_length": 3, "center": False, "normalized": True, "return_complex": True},
        {"pad_mode": "constant", "onesided": False, "return_complex": True},
        {"pad_mode": "circular", "return_complex": False},
    ],
)
@pytest.mark.filterwarnings("ignore:stft with return_complex=False")
def test_stft_is_pytorchs(options):
    def transform(module, x):
        return module.stft(x, 14, win_length=9, window=module.hann_window(9, dtype=module.float64), **options)

    assert_as_in_pytorch(transform, sample((2, 50), np.complex128).real.copy())


@pytest.mark.parametrize(
    ("bins", "options"),
    [(8, {}), (8, {"length": 20, "normalized": True}), (8, {"length": 31}), (14, {"return_complex": True})],
)
@pytest.mark.filterwarnings("ignore:The length of signal")
def test_istft_is_pytorchs(bins, options):
    def transform(module, x):
        return module.istft(x, 14, 3, window=module.hamming_window(14, dtype=module.float64), **options)

    assert_as_in_pytorch(transform, sample((bins, 9), np.complex128))


def test_an_empty_batch_and_integers():
    assert samebits.fft.rfft(samebits.zeros(0, 8)).shape == (0, 5)
    assert samebits.fft.fft(samebits.tensor([1, 2, 3, 4])).tolist() == [10, -2 + 2j, -2, -2 - 2j]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fft.fft(x, 0)", "at least one data point"),
        ("fft.irfft(x[:1])", "at least one data point"),
        ("fft.rfft(x * 1j)", "expected a real tensor"),
        ("fft.fft2(x)", "too few dimensions"),
        ("fft.fftn(x, dim=(0, 0))", "more than once"),
        ("fft.fftn(x, (2, 2), (0,))", "a size for each"),
        ("fft.fft(x, norm='unit')", "norm"),
        ("fft.fft(x, 2**45)", "out of memory"),
        ("stft(x, 4)", "return_complex"),
        ("stft(x, 16, center=False, return_complex=True)", "at most the signal's length"),
        ("istft(ones(3, 4) * 1j, 4, 4, window=hann_window(4))", "gap"),
    ],
)
def test_bad_input_is_refused(text, message):
    with pytest.raises((RuntimeError, IndexError, ValueError, MemoryError), match=message):
        eval(text, vars(samebits) | {"x": samebits.ones(8)})
