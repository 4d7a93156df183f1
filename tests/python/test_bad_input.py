"""Bad calls raise at the call, with a message that names the op, and odd ones neither crash nor hang."""

import math
import os
import re
import subprocess
import sys

import pytest

import samebits


def scope():
    ones = samebits.ones
    return {
        "torch": samebits,
        "F": samebits.nn.functional,
        "nan": math.nan,
        "inf": math.inf,
        "s": ones(()),
        "v": ones(4),
        "x": ones(2, 3),
        "cube": ones(2, 3, 4),
        "image": ones(1, 4, 5, 5),
        "kernel": ones(6, 4, 3, 3),
        "empty": ones(0, 3),
        "leaf": ones(3, requires_grad=True),
        "n": samebits.tensor([0, 1, 2]),
        "m": samebits.tensor([True, False, True]),
        # These hold four bytes, and would take terabytes if they were written out or multiplied together.
        "vast": ones(1, 1).expand(10**6, 10**6),
        "column": ones(1, 1).expand(10**6, 1),
        "row": ones(1, 1).expand(1, 10**6),
    }


def each(ops, *codes):
    return [code.replace("$", op) for op in ops.split() for code in codes]


BINARY = "add sub mul div floor_divide fmod remainder pow maximum minimum atan2 eq ne lt le gt ge isclose allclose"
REDUCTIONS = "sum prod mean var std logsumexp amax amin max min argmax argmin all any count_nonzero"
ALONG_DIM = "softmax log_softmax cumsum sort argsort squeeze unsqueeze unbind flip flatten"
DISTANCES = "mse_loss l1_loss smooth_l1_loss huber_loss"
POOLS = "max_pool2d avg_pool2d"

SHAPES = [
    *each(f"{BINARY} logical_and logical_or logical_xor add_ mul_ copy_ clamp matmul mv", "x.$(v)"),
    *each("lerp addcmul addcdiv", "x.$(x, v)", "x.$(v, x)"),
    *each("view reshape", "x.$(4)", "x.$(-1, -1)", "x.$(-2, -3)", "empty.$(0, -1)", "x.$(2**62, 4)", "s.$([1] * 99)"),
    *each("cat stack", "torch.$([x, v])", "torch.$([x, x.t()])"),
    *each("mm bmm dot outer", "x.$(x)", "s.$(s)"),
    *each(f"{DISTANCES} linear", "F.$(x, v)"),
    *each("tril triu diagonal", "v.$()"),
    *each("conv2d", "F.$(x, kernel)", "F.$(image, cube)", "F.$(image[:, :3], kernel)", "F.$(image, kernel, v)"),
    *each("layer_norm rms_norm", "F.$(x, (2,))", "F.$(x, ())", "F.$(x, (3,), v)"),
    *each(POOLS, "F.$(x, 1)", "F.$(image, 6)", "F.$(image[..., :0], 1)"),
    *each("scaled_dot_product_attention", "F.$(v, v, v)", "F.$(x, x.t(), x)", "F.$(x, x, x, v)"),
    *each("einsum", "torch.$('ij,jk', x, x)", "torch.$('i', x)", "torch.$('ii', x)", "torch.$('ij,j', x)"),
    *each("scatter scatter_add", "x.$(0, n[:2], x)", "x.$(1, n[None], x[:, :2])"),
    *each("nll_loss cross_entropy", "F.$(x, n)", "F.$(x, n[:2], v)", "F.$(s, n[0])"),
    *each("binary_cross_entropy binary_cross_entropy_with_logits", "F.$(x, x[0])", "F.$(x, x, v)"),
    "x[0].add_(x)", "x.fill_(v)", "x.t().view(6)", "x.expand(2, 4)", "x.expand(3)", "x.permute(0)", "cube.t()",
    "x.unflatten(1, (2, 2))", "x.split([1, 2])", "x.narrow(1, 2, 2)", "x.repeat(2)", "cube.diag()", "x.sum_to_size(2)",
    "x.roll((1, 2), 0)", "x.repeat_interleave(n, 0)", "torch.cat([s, s])", "torch.broadcast_tensors(x, v)",
    "torch.where(m, v, v)", "v.masked_fill(m, 0)", "v.masked_select(m)", "x.gather(0, n)", "x.index_add(1, n, v)",
    "x.take_along_dim(n, 0)", "v.addmm(x, x.t())", "x.addmm(x, x)", "F.linear(x, x, v)", "F.glu(x)",
    "F.conv2d(image[..., :2], kernel)", "F.conv1d(image, cube)", "F.batch_norm(x, v, v)", "F.group_norm(v, 1)",
    "F.batch_norm(x[:1], None, None, training=True)", "F.embedding(n, v)", "F.pad(v, (1, 1, 1, 1))", "F.pad(v, (1,))",
    "F.dropout2d(v)", "cube.multinomial(1)", "torch.normal(x, v)", "x.item()", "torch.fma(x, x, v)",
]  # fmt: skip
DIMS = [
    *each(f"{REDUCTIONS} {ALONG_DIM}", "x.$(3)", "x.$(-4)", "x.$(2**62)"),
    *each("sum mean amax var flip permute", "x.$((0, -2))"),
    *each("amax amin max min argmax argmin", "empty.$(0)", "empty.$()"),
    *each("cat stack", "torch.$([x, x], 3)"),
    *each("split chunk topk roll repeat_interleave norm transpose movedim", "x.$(1, 2)"),
    *each("gather index_select", "x.$(2, n)"),
    "s.unbind()", "s.select(0, 0)", "x.diagonal(0, 1, 1)", "x.flatten(1, 0)", "F.normalize(v)", "F.glu(v, 1)",
    "x.size(2)", "x.split_with_sizes([1], 2)", "s.roll(1, 0)",
]  # fmt: skip
DTYPES = [
    *each("mean var std norm frac exp_ uniform_ normal_ exponential_", "n.$()"),
    *each("neg abs floor round relu", "m.$()"),
    *each("sub fmod remainder floor_divide matmul", "m.$(m)"),
    *each("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "x.$(x)"),
    *each("gelu silu mish elu softplus logsigmoid leaky_relu relu6 hardtanh dropout", "F.$(n)"),
    *each("softmax log_softmax", "n.$(0)"),
    *each("rand randn", "torch.$(3, dtype=torch.int64)"),
    *each("gather index_select", "v.$(0, v)"),
    *each(DISTANCES, "F.$(n, n)"),
    "x.bitwise_not()", "n.add_(0.5)", "n.div_(2)", "n.add(n, alpha=0.5)", "x.matmul(x.t().double())", "n.addcdiv(n, n)",
    "torch.where(x, x, x)", "x.masked_fill(n, 0)", "x.masked_select(n)", "v.scatter(0, n, n)", "x.lerp(x.double(), 0)",
    "F.conv2d(image.double(), kernel)", "F.linear(x, x.double())", "F.embedding(v, x)", "F.one_hot(v)",
    "F.cross_entropy(x, v[:2])", "F.layer_norm(x, (3,), n)", "F.scaled_dot_product_attention(x, x, x.double())",
    "F.max_pool2d(image.long(), 2)", "torch.arange(3, dtype=torch.bool)", "n.requires_grad_()", "x.add('1')",
    "x.sum(0.5)", "torch.zeros(2.5)", "torch.cat(x, 0.5)", "torch.exp(None)", "x.isclose(n)", "m.addcmul(m, m)",
]  # fmt: skip
INDICES = [
    *each("gather index_select", "v.$(0, n + 2)", "v.$(0, n - 1)", "v.$(0, n + 2**62)", "v[:0].$(0, n)"),
    *each("scatter scatter_add scatter_ index_add", "v.$(0, n + 2, v[:3])"),
    *each("nll_loss cross_entropy", "F.$(x, n[1:] + 1)", "F.$(x, n[1:] - 2)"),
    "F.embedding(n, x)", "F.embedding(n - 1, x)", "F.embedding(n[:2], x, 2)", "F.one_hot(n, 2)", "F.one_hot(n - 1)",
    "x.select(0, 2)", "x.narrow(0, 3, 0)", "v.take_along_dim(n + 2)", "v.index_put_((n + 2,), s)",
    "v.index_put((n + 2,), s)",
]  # fmt: skip
OPTIONS = [
    *each("conv2d", *[f"F.$(image, kernel, {o})" for o in ("stride=0", "padding=-1", "dilation=0", "groups=0")]),
    *each("conv2d", *[f"F.$(image, kernel, {o})" for o in ("groups=4", "padding='full'", "stride=(1, 1, 1)")]),
    *each(POOLS, "F.$(image, 0)", "F.$(image, 2, 0)", "F.$(image, 2, padding=2)", "F.$(image, 2**62)"),
    *each("dropout dropout2d", "F.$(image, -0.1)", "F.$(image, 1.1)", "F.$(image, nan)"),
    *each("arange", "torch.$(0, 1, 0)", "torch.$(1, 0)", "torch.$(inf)", "torch.$(0, nan)"),
    *each("zeros ones empty rand randn randperm eye", "torch.$(-1)"),
    *each("split chunk", "x.$(0)", "x.$(-1)"),
    *each("repeat tile", "x.$((-1, 1))"),
    *each("einsum", "torch.$('i1', x)", "torch.$('ij->k', x)", "torch.$('ij->ii', x)", "torch.$('......', x)"),
    *each("cat stack", "torch.$([])"),
    *each("pad", "F.$(x, (-2, -2))", "F.$(x, (3, 0), 'reflect')", "F.$(x, (4, 0), 'circular')", "F.$(x, (1, 1), 'no')"),
    "F.conv2d(image, kernel, stride=2, padding='same')", "F.avg_pool2d(image, 2, divisor_override=0)", "x.clamp()",
    "F.adaptive_avg_pool2d(image, -1)", "x.topk(4)", "x.topk(-1)", "n.pow(-1)", "x.div(2, rounding_mode='up')",
    "F.gelu(x, approximate='erf')", "F.mse_loss(x, x, reduction='all')", "F.cross_entropy(x, x, label_smoothing=2)",
    "F.huber_loss(x, x, delta=0)", "F.smooth_l1_loss(x, x, beta=-1)", "F.binary_cross_entropy(x * 2, x)",
    "F.hardtanh(x, 1, 0)", "F.layer_norm(x, (3,), eps=-1)", "F.group_norm(image, 3)", "F.group_norm(image, 0)",
    "F.batch_norm(x, None, None)", "F.one_hot(n, 0)", "torch.linspace(0, 1, -1)", "torch.randint(3, 3, (1,))",
    "x.multinomial(0)", "x.multinomial(4)", "(-x).multinomial(1)", "(x * 2).bernoulli()", "x.uniform_(1, 0)",
    "x.normal_(0, -1)", "x.exponential_(0)", "x.repeat_interleave(-1)", "x.isclose(x, rtol=-1)", "x.norm(nan)",
    "F.scaled_dot_product_attention(x, x, x, dropout_p=2)", "F.pad(x, (1, 1), 'reflect', 2)", "x.sum(axes=1)",
    "n.byte().fill_(256)", "torch.full((1,), 2**40, dtype=torch.int32)", "n.masked_fill(m, nan)", "x.add(2**64)",
    "leaf.add_(1)", "leaf[1:].zero_()", "x[:1].expand(2, 3).add_(1)", "F.relu(leaf, inplace=True)",
]  # fmt: skip
SIZES = [
    code.replace("N", size)
    for size in ("2**62", "10**12")
    for code in (
        *each("zeros ones empty rand randn randperm arange eye", "torch.$(N)"),
        *each("repeat tile repeat_interleave diag", "v.$(N)"),
        *each("pad", "F.$(x, (0, N))", "F.$(x, (0, N), 'replicate')"),
        "torch.full((N,), 1)", "torch.zeros(N, N, 0)", "torch.linspace(0, 1, N)", "torch.randint(2, (N,))",
        "s.expand(N, N)", "F.one_hot(n, N)", "F.one_hot(n + N)", "v.multinomial(N, True)", "empty.chunk(N)",
        "F.conv2d(image, kernel, padding=N)", "F.adaptive_avg_pool2d(image, N)", "torch.normal(0, 1, (N,))",
        "x.repeat_interleave(n * N // 2, 1)",
    )
]  # fmt: skip
RESULTS_TOO_LARGE = [
    *each(f"{BINARY} matmul logical_and", "column.$(row)"),
    *each("exp neg sigmoid rsqrt sign square clone contiguous double nonzero numpy tolist tril isnan", "vast.$()"),
    *each("softmax cumsum sort argsort flip roll", "vast.$(1)"),
    *each("zeros_like rand_like relu", "torch.$(vast)"),
    *each("gelu silu dropout normalize", "F.$(vast)"),
    *each("cat stack", "torch.$([vast, vast])"),
    "column[:, 0].outer(row[0])", "F.linear(column, column)", "torch.einsum('ij,jk', column, row)",
    "F.embedding(n[:1].expand(10**6), row)", "F.conv2d(image, kernel, padding=10**6)", "vast.view(-1).unbind()",
    "row.index_select(0, n[:1].expand(10**6))", "F.scaled_dot_product_attention(column, s.view(1, 1), row)",
]  # fmt: skip
ZERO_DIVISORS = [
    *each("floor_divide fmod remainder floor_divide_", "n.$(0)", "n.$(n)", "n.byte().$(256)"),
    *each("div", "n.$(n, rounding_mode='trunc')", "n.$(0, rounding_mode='floor')"),
]
BAD_CALLS = SHAPES + DIMS + DTYPES + INDICES + OPTIONS + SIZES + RESULTS_TOO_LARGE + ZERO_DIVISORS
BAD_BRACKETS = ["2", "-3", "0, 0, 0", "..., ..., 0", "n", "m", "v", "n[:2], n", "0.5", "'a'", "2**62", "::0", "::-1"]


def op_called(code):
    """The last call that is not inside another's brackets, less the underscore of an in-place form."""
    depth, name = 0, None
    for token in re.findall(r"\w+\(|[()\[\]]", code):
        if depth == 0 and len(token) > 1:
            name = token[:-1]
        depth += -1 if token in ")]" else 1
    return name.rstrip("_")


@pytest.mark.parametrize("code", BAD_CALLS)
def test_a_bad_call_raises_and_changes_nothing(code):
    names = scope()
    small = [names[name] for name in ("s", "v", "x", "n", "leaf")]
    before = samebits.digest(small)
    with pytest.raises((RuntimeError, ValueError, IndexError, TypeError, OverflowError, MemoryError)) as raised:
        eval(code, names)
    assert re.match(rf"{op_called(code)}_?: ", str(raised.value)), raised.value
    assert samebits.digest(small) == before


@pytest.mark.parametrize("statement", ["x[{}]", "x[{}] = 0"])
@pytest.mark.parametrize("key", BAD_BRACKETS)
def test_bad_brackets_raise_and_change_nothing(statement, key):
    names = scope()
    with pytest.raises((IndexError, ValueError), match="index|slice|item"):
        exec(statement.format(key), names)
    assert names["x"].tolist() == [[1.0] * 3] * 2


@pytest.mark.parametrize(
    ("code", "kind", "details"),
    [
        ("x + v", RuntimeError, ["[2, 3]", "[4]"]),
        ("x.sum(5)", IndexError, ["5", "-2 to 1"]),
        ("F.cross_entropy(x, n[1:] * 7)", IndexError, ["7", "less than 3"]),
        ("F.dropout(x, 1.5)", ValueError, ["1.5", "0 to 1"]),
        ("torch.zeros(10**12)", samebits.OutOfMemoryError, ["4000000000000 bytes"]),
    ],
)
def test_a_message_has_the_values_and_what_was_expected(code, kind, details):
    with pytest.raises(kind) as raised:
        eval(code, scope())
    assert all(detail in str(raised.value) for detail in details), raised.value


@pytest.mark.parametrize(("seed", "count"), [(0, 15_000), pytest.param(1, 30_000, marks=pytest.mark.sweep)])
def test_odd_arguments_neither_crash_nor_hang(seed, count):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "op_table.fuzz", str(seed), str(count)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, check=False)
    last_line = done.stdout.strip().rpartition("\n")[2]
    assert done.returncode == 0, f"{last_line}\n{done.stderr}"
    assert count // 5 < int(last_line.removeprefix("accepted ")) < count * 4 // 5
