"""Sizes at which the CUDA back end chooses kernels that the op table never reaches, against the CPU.

tests/cuda/kernels forces those choices at small sizes, but needs a build. The stand-in would take hours over these, so
there each case runs in a small size, which checks only the case itself.
"""

import functools

import cuda_stand_in
import samebits
import samebits.nn.functional as F
from op_table.running import Failures


def with_gradients(function, *inputs):
    result = function(*(x.requires_grad_() for x in inputs))
    return result, samebits.autograd.grad(result, inputs, samebits.randn_like(result))


def ragged_tiles(n):
    """One operand's rows are whole packs that start at a misaligned address."""
    return with_gradients(
        lambda a, b: (a[:, 1 : n + 2] @ b).relu(), samebits.randn(n + 3, n + 4), samebits.randn(n + 1, n + 4)
    )


def parallel_chunks(n):
    return samebits.randn(70, n) @ samebits.randn(n, 33)


def strided_convolution(n):
    convolve = functools.partial(F.conv2d, stride=2, padding=1, groups=2)
    return with_gradients(convolve, samebits.randn(n, 2 * n, n + 1, n + 2), samebits.randn(4 * n, n, 3, 3))


def long_attention(n):
    attend = functools.partial(F.scaled_dot_product_attention, is_causal=True)
    return with_gradients(attend, *(samebits.randn(1, 2, n, 24) for _ in range(3)))


def decoding(n):
    """A window within a cache, for 12 heads."""
    query, key, value = (samebits.randn(1, 12, rows, 64) for rows in (1, n, n))
    places = samebits.arange(n)[None]
    return F.scaled_dot_product_attention(query, key, value, attn_mask=(places > n // 5) & (places < n - n // 3))


def long_lines(n):
    x = samebits.randn(n)
    return x.sum(), x.argmax(), x.cumsum(0), x.softmax(0), x[: n // 16].round().sort().indices


def crowded_scatter(n):
    return with_gradients(functools.partial(F.embedding, samebits.randint(50, (n,))), samebits.randn(50, 65))


def wide_indices(n):
    x = (samebits.arange(n) % 251).to(samebits.uint8)
    square = x[:, None] * x[None] + x[None]
    samebits.sync()
    return square.T.contiguous(), square.amax(0), square[-2:].float().sum(1)


def extreme_floats(n):
    """Zeros, subnormals, infinities and NaNs that the GPU's own arithmetic made, whose NaN is not the CPU's."""
    x = samebits.randn(n) * samebits.randint(-160, 135, (n,)).float().exp2()
    x = samebits.where(samebits.rand(n) < 0.01, x * 0 / 0, x)
    y = x.flip(0)
    return x.sin(), x.exp(), x.log(), x.sqrt(), x.erf(), x / y, x**y, x.maximum(y), x.half(), x.bfloat16(), x.long()


# Each with its size for the stand-in and for a GPU.
SIZES = {
    ragged_tiles: (4, 2048),
    parallel_chunks: (5, 100_001),
    strided_convolution: (2, 48),
    long_attention: (9, 6001),
    decoding: (5, 30_001),
    long_lines: (100, 2**24 + 5),  # three levels of sums
    crowded_scatter: (40, 200_000),
    wide_indices: (5, 2**15 + 1),  # over 2^30 elements
    extreme_floats: (2000, 2**24),
}


def digest_on(device, case):
    samebits.manual_seed(5)
    with samebits.device(device):
        return samebits.digest(case(SIZES[case][0 if cuda_stand_in.is_in_use() else 1]))


def check_large():
    cuda_stand_in.rehearsed(functools.partial(digest_on, "cuda", case) for case in SIZES)
    with Failures() as failures:
        for case in SIZES:
            with failures.of(case.__name__):
                assert digest_on("cuda", case) == digest_on("cpu", case), "the digests differ"
    print(f"{len(SIZES)} large cases equal the CPU's")
