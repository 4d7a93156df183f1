"""Every op that accumulates, rescales or subtracts, on hard inputs."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .inputs import RANGES, SCORES, TERMS, around, between, constant, dominant, labels, normal


@dataclass(frozen=True)
class Case:
    """`code` is an expression over the inputs a, b, c, ..., `torch` and `F`."""

    op: str
    code: str
    kind: str
    inputs: tuple[tuple[Callable, tuple[int, ...]], ...]  # each one's kind and shape
    gradient: Callable = normal  # the kind of the result's gradient
    native: bool = True  # False for an op that only `samebits run` has

    def __str__(self):
        return f"{self.code} on {self.kind} {[list(shape) for _, shape in self.inputs]}"

    def sample(self, position, kind, shape):
        array = np.asarray(kind(np.random.default_rng([zlib.crc32(str(self).encode()), position]), shape))
        return array.astype(np.float32) if array.dtype.kind == "f" else array


CASES = []


def add(ops, code, kinds, *shapes, others=(), **options):
    """A case for every op, kind and shape of the first input. `$` in the code stands for the op's name.

    `others` has the further inputs, each as a kind, or None for the first's, and a function of the first's shape.
    """
    for op in ops.split():
        for name, kind in kinds.items():
            for shape in shapes:
                inputs = ((kind, shape), *((own or kind, shape_of(shape)) for own, shape_of in others))
                CASES.append(Case(op, code.replace("$", op), name, inputs, **options))


def same(shape):
    return shape


def last(shape):
    return shape[-1:]


def only(kinds, *names):
    return {name: kinds[name] for name in names}


ROWS = (16, 50), (16, 2352), (6, 70_000)
LONGEST = (4, 1_000_000)
ORDINARY = only(TERMS, "normal", "mean 1", "dominant", "large mean", "constant")

# Elementwise ops. Beside the largest floats, a gradient above 1 would overflow in one order of factors or another.
ELEMENTS = (500,)


def elementwise(ops, code, kinds=RANGES, **options):
    add(ops, code, kinds, ELEMENTS, gradient=between(-1, 1), **options)


FUNCTIONS = """exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal square frac sin cos tan asin acos atan
               sinh cosh tanh asinh acosh atanh erf erfc sigmoid"""
elementwise(FUNCTIONS, "a.$()")
elementwise("gelu silu mish elu softplus logsigmoid leaky_relu glu", "F.$(a)")
elementwise("gelu", "F.gelu(a, approximate='tanh')")
elementwise("softplus", "F.softplus(a, 0.3, 50)")
for exponent in (3, -2, 0.5, -0.5, 1.5, 0.3):
    elementwise("pow", f"a.pow({exponent})")
PAIR = [(None, same)]
elementwise("div atan2 fmod remainder", "a.$(b)", others=PAIR)
elementwise("pow", "a.abs().pow(b)", others=[(between(-1, 1), same)])
elementwise("add sub", "a.$(b, alpha=0.3)", others=PAIR)
elementwise("sub", "a.sub(b, alpha=0.999)", others=PAIR)
elementwise("lerp", "a.lerp(b, 0.01), a.lerp(b, 0.99), a.lerp(b, c)", others=[*PAIR, (between(0, 1), same)])
elementwise("addcmul addcdiv", "a.$(b, c, value=-0.3)", others=PAIR * 2)
elementwise("erfinv lgamma logit sinc", "a.$()")
elementwise("digamma", "torch.where(a < -1e5, -a, a).digamma()")  # large negative floats are poles
elementwise("erfcx log_ndtr ndtri entr", "torch.special.$(a)")
elementwise("ndtr", "torch.special.$(a)", native=False)
elementwise("selu celu hardswish hardsigmoid softshrink", "F.$(a)")
elementwise("softsign tanhshrink", "F.$(a)", native=False)
elementwise("hypot logaddexp logaddexp2 xlogy", "a.$(b)", others=PAIR)

# Reductions and scans.
add("sum mean var std norm cumsum", "a.$(dim=-1)", TERMS, *ROWS)
add("sum mean var std cumsum", "a.t().contiguous().$(dim=0)", ORDINARY, ROWS[1])
add("sum mean var std norm cumsum", "a.$(dim=-1)", only(TERMS, "mean 1", "constant"), LONGEST, gradient=around(1))
add("var", "a.var(-1)", {"near the end": around(0, 1e19)}, *ROWS)
for order in (1, 3, 0.5):
    add("norm", f"a.norm({order}, -1)", TERMS, *ROWS)
add("normalize", "F.normalize(a)", TERMS, *ROWS)
FACTORS = {"near 1": around(1, 1e-3), "constant": lambda rng, shape: 1 + constant(1e-4)(rng, shape)}
add("prod", "a.prod(-1)", FACTORS, *ROWS)
add("cumprod", "a.cumprod(-1)", FACTORS, *ROWS[:2])
add("var_mean std_mean", "torch.$(a, -1)", TERMS, ROWS[1])
add("nansum", "a.$(-1)", ORDINARY, ROWS[1])
add("nanmean", "a.$(-1)", ORDINARY, ROWS[1], native=False)
add("renorm", "a.renorm(2, 0, 0.5)", TERMS, ROWS[1])
add("softmax log_softmax logsumexp", "a.$(-1)", SCORES, *ROWS)
add("softmax log_softmax", "a.t().contiguous().$(0)", SCORES, ROWS[1])
for name, kind in SCORES.items():  # on huge scores PyTorch's gradient cancels in float64 too, so it is no oracle
    add("logcumsumexp", "a.logcumsumexp(-1)", {name: kind}, *ROWS[:2], native=name != "huge")
PLACES = [(labels(3), last)]
add("index_add", "a[:, :3].index_add(1, b, a)", ORDINARY, ROWS[1], others=PLACES)
add("scatter_add", "a[:, :3].scatter_add(1, b.expand(a.shape), a)", ORDINARY, ROWS[1], others=PLACES)
add("sum_to_size", "a.sum_to_size(16, 1)", ORDINARY, ROWS[1])
# Copies whose gradients are sums.
ONE_KIND, SUMMED = only(TERMS, "normal"), {"gradient": around(1)}
add("expand", "a.expand(16, 5000)", ONE_KIND, (16, 1), **SUMMED)
add("repeat", "a.repeat(1, 2000)", ONE_KIND, (16, 3), **SUMMED)
add("tile", "a.tile((1, 2000))", ONE_KIND, (16, 3), **SUMMED)
add("repeat_interleave", "a.repeat_interleave(2000, 1)", ONE_KIND, (16, 3), **SUMMED)
add("pad", "F.pad(a, (2000, 2000), 'replicate')", ONE_KIND, (16, 3), **SUMMED)
add("gather", "a.gather(1, b)", ONE_KIND, (16, 3), others=[(labels(3), lambda _: (16, 5000))], **SUMMED)
add("take_along_dim", "a.$(b, 1)", ONE_KIND, (16, 3), others=[(labels(3), lambda _: (16, 5000))], **SUMMED)
add("index_select", "a.$(1, b)", ONE_KIND, (16, 3), others=[(labels(3), lambda _: (5000,))], **SUMMED)
add("embedding", "F.$(b, a)", ONE_KIND, (3, 16), others=[(labels(3), lambda _: (20_000,))], **SUMMED)
add("max_pool1d", "F.$(a, 500, 1)", ONE_KIND, ROWS[1], **SUMMED)
add("max_pool2d", "F.$(a, 15, 1)", ONE_KIND, (1, 4, 40, 40), **SUMMED)
add("outer", "a.outer(b)", ONE_KIND, (16,), others=[(around(1), lambda _: (5000,))], **SUMMED)
add("embedding_bag", "F.embedding_bag(b[None], a.t())", ORDINARY, ROWS[1], others=[(labels(2352), last)])

# Norms. Each is also given a gradient with a large mean, which all but cancels.
AFFINE = [(around(1, 0.1), last), (normal, last)]
PER_CHANNEL = [(around(1, 0.1), lambda shape: shape[1:2]), (normal, lambda shape: shape[1:2])]
PLANES = (1, 16, 2352), (1, 6, 70_000), (8, 16, 50)
for gradient, kinds in ((normal, TERMS), (around(100), {"normal, offset gradient": normal})):
    add("layer_norm", "F.$(a, a.shape[-1:]) + 1", kinds, *ROWS, gradient=gradient)
    add("layer_norm", "F.$(a, a.shape[-1:], b, c)", kinds, ROWS[1], others=AFFINE, gradient=gradient)
    add("rms_norm", "F.$(a, a.shape[-1:], b)", kinds, *ROWS, others=AFFINE[:1], gradient=gradient)
    add("group_norm", "F.$(a, a.shape[1], b, c)", kinds, *PLANES, others=PER_CHANNEL, gradient=gradient)
    add("batch_norm", "F.$(a, None, None, b, c, True)", kinds, *PLANES, others=PER_CHANNEL, gradient=gradient)
    add("batch_norm", "F.$(a.t(), None, None, training=True) + 1", kinds, ROWS[1], gradient=gradient)
    add("instance_norm", "F.$(a) + 1", kinds, *PLANES, gradient=gradient, native=False)
RUNNING = "(m := a.new_zeros(16), v := a.new_ones(16), F.batch_norm(a.detach(), m, v, training=True))[:2]"
add("batch_norm", RUNNING, TERMS, PLANES[0])
add("weight_norm", "torch._weight_norm(a, b, 0)", TERMS, ROWS[1], others=[(normal, lambda _: (16, 1))], native=False)

# Products, convolution and pooling.
WEIGHTS = [(between(0.5, 1), lambda shape: (24, shape[-1]))]
add("matmul", "a @ b.t()", ORDINARY, *ROWS, others=WEIGHTS)
add("linear", "F.linear(a, b, c)", ORDINARY, ROWS[1], (5000, 20), others=[*WEIGHTS, (normal, lambda _: (24,))],
    gradient=around(1))  # fmt: skip
add("addmm", "torch.addmm(a[:, :24], a, b.t(), beta=0.3, alpha=-2)", ORDINARY, ROWS[1], others=WEIGHTS)
add("mm", "a.mm(b.t())", ORDINARY, ROWS[1], others=WEIGHTS)
add("bmm", "a[None].bmm(b.t()[None])", ORDINARY, ROWS[1], others=WEIGHTS)
add("einsum", "torch.einsum('ik,jk->ij', a, b)", ORDINARY, ROWS[1], others=WEIGHTS)
add("mv", "a.mv(b)", ORDINARY, ROWS[1], others=[(between(0.5, 1), last)])
add("dot", "torch.stack([row.dot(b) for row in a])", ORDINARY, ROWS[1], others=[(between(0.5, 1), last)])
add("conv1d", "F.conv1d(a, b)", ORDINARY, (4, 8, 3000), others=[(between(0.5, 1), lambda _: (8, 8, 70))])
add("conv2d", "F.conv2d(a, b, c, padding=1)", ORDINARY, (4, 64, 24, 24),
    others=[(between(0.5, 1), lambda _: (16, 64, 3, 3)), (normal, lambda _: (16,))], gradient=around(1))  # fmt: skip
add("avg_pool1d", "F.$(a, 700, 100)", ORDINARY, ROWS[1])
add("adaptive_avg_pool1d", "F.$(a, 3)", ORDINARY, ROWS[1])
add("avg_pool2d", "F.$(a, 7, 2)", ORDINARY, (2, 8, 56, 56))
add("adaptive_avg_pool2d", "F.$(a, 1), F.$(a, 3)", ORDINARY, (2, 8, 56, 56))
add("interpolate", "F.$(a, (90, 33), mode='bilinear'), F.$(a, (9, 70), mode='bicubic')", ORDINARY, (1, 2, 56, 56))
add("cosine_similarity pairwise_distance", "F.$(a, b)", TERMS, ROWS[1], others=PAIR, native=False)

# Losses.
FIRST_CLASS = [(labels(1), lambda shape: shape[:1])]
ANY_CLASS = [(labels(20), lambda shape: shape[:1])]
add("cross_entropy", "F.$(a, b, reduction='none')", SCORES, *ROWS, others=FIRST_CLASS)
add("cross_entropy", "F.$(a, b), F.$(a, b, label_smoothing=0.1)", SCORES, ROWS[1], (20_000, 20), others=ANY_CLASS)
add("cross_entropy", "F.$(a, b, reduction='none')", SCORES, ROWS[1], others=[(between(0, 1e-3), same)])
add("nll_loss", "F.$(a, b)", ORDINARY, (20_000, 20), others=ANY_CLASS)
add("mse_loss l1_loss smooth_l1_loss huber_loss", "F.$(a, b)", TERMS, ROWS[1], others=PAIR)
elementwise("smooth_l1_loss", "F.$(a, b, reduction='none', beta=0.3)", others=PAIR)
PROBABILITIES = {"ordinary": between(0, 1), "tiny": between(1e-25, 2e-25), **only(RANGES, "below 1")}
for name, target in (("soft", between(0, 1)), ("0", constant(0)), ("1", between(1, 1))):
    kinds = {f"{kind}, target {name}": make for kind, make in PROBABILITIES.items()}
    elementwise("binary_cross_entropy", "F.$(a, b, reduction='none')", kinds, others=[(target, same)])
    kinds = {f"{kind}, target {name}": make for kind, make in RANGES.items()}
    elementwise("binary_cross_entropy_with_logits", "F.$(a, b, reduction='none')", kinds, others=[(target, same)])
add("kl_div", "F.$(a.log_softmax(1), b.softmax(1), reduction='none')", SCORES, ROWS[1], others=PAIR, native=False)
add("ctc_loss", "F.$(a.log_softmax(2), b + 1, [200] * 4, [20] * 4, reduction='none')",
    only(SCORES, "normal", "dominant"), (200, 4, 10), others=[(labels(9), lambda _: (4, 20))])  # fmt: skip


# Attention. Every query is (8, 0, 0, ...), so that a key's score is its first element.
def along_first_axis(rng, shape):
    return np.broadcast_to(8.0 * (np.arange(shape[-1]) == 0), shape)


def keys_scoring(gap, count):
    def make(rng, shape):
        keys = normal(rng, shape)
        keys[..., 0] /= 2
        keys[..., :count, 0] = gap
        return keys

    return make


def down_the_rows(kind):
    return lambda rng, shape: kind(rng, (*shape[:-2], shape[-1], shape[-2])).swapaxes(-1, -2)


def attention(name, queries, keys, query=normal, key=normal, value=normal, gradient=normal, options=""):
    inputs = (query, (1, 2, queries, 64)), (key, (1, 2, keys, 64)), (value, (1, 2, keys, 64))
    op = "scaled_dot_product_attention"
    CASES.append(Case(op, f"F.{op}(a, b, c{options})", name, inputs, gradient))


SAME_ROWS = down_the_rows(constant(1.1))
for keys in (200, 4096, 32_768):
    attention("normal", 4, keys)
    attention("mean 1", 4, keys, value=around(1))
    attention("large mean", 4, keys, value=around(1e3))
    attention("equal scores and values", 4, keys, query=constant(0), value=SAME_ROWS)
    for gap, count in ((17, 1), (17, 4), (12, 1), (25, 1)):
        sinks = {"query": along_first_axis, "key": keys_scoring(gap, count)}
        attention(f"{count} at {gap}", 4, keys, **sinks)
        attention(f"{count} at {gap}, mean 1", 4, keys, **sinks, value=around(1))
for queries in (200, 4096, 32_768):
    attention("gradient of mean 1", queries, 8, query=around(1), gradient=around(1))
    attention("equal queries and gradients", queries, 8, query=SAME_ROWS, gradient=SAME_ROWS)
    attention("dominant gradient", queries, 8, gradient=down_the_rows(dominant(1, between(1e-8, 5e-8))))
WINDOW = ", torch.ones(2048, 2048, dtype=torch.bool).tril().triu(-700)"
for options in (", is_causal=True", WINDOW):
    attention("mean 1", 2048, 2048, value=around(1), gradient=around(1), options=options)
    attention("1 at 17", 2048, 2048, along_first_axis, keys_scoring(17, 1), gradient=around(1), options=options)

# The products and windows that are built on the ones above.
add("conv3d", "F.$(a, b)", ORDINARY, (1, 16, 6, 6, 6), others=[(None, lambda _: (4, 16, 3, 3, 3))])
for rank in (1, 2, 3):
    KERNEL = [(None, lambda shape: (32, 2, *[3] * (len(shape) - 2)))]
    add(f"conv_transpose{rank}d", "F.$(a, b, stride=2)", ORDINARY, (1, 32, *[5] * rank), others=KERNEL)
add("adaptive_avg_pool3d avg_pool3d", "F.$(a, 3)", ORDINARY, (1, 4, 15, 15, 15))
