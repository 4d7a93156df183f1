"""BatchNorm's composite nodes, and the ReLU and pooling that join them, against the formula written as single ops."""

import pytest

import samebits as sb
import samebits.nn.functional as F
from samebits.profiler import profile

pytestmark = pytest.mark.usefixtures("settings")

EPS = 1e-5


class SpelledOutNorm(sb.autograd.Function):
    """docs/reference/formulas.md, with each value computed before the next is recorded."""

    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.axes = (0, *range(2, x.dim()))
        ctx.count = x.numel() // x.shape[1]
        m = x.double().mean(ctx.axes, keepdim=True)
        if x.dtype == sb.float64:
            m = m + (x - m).mean(ctx.axes, keepdim=True)
        q = (x.double() - m).square().sum(ctx.axes, keepdim=True)
        d, r = x - m.to(x.dtype), (q / ctx.count + EPS).rsqrt().to(x.dtype)
        scale = r * weight.view(r.shape)
        ctx.save_for_backward(d, r, scale)
        y = d * scale + bias.view(r.shape)
        sb.sync()
        return y

    @staticmethod
    def backward(ctx, g):
        d, r, scale = ctx.saved_tensors
        dbias = g.sum(ctx.axes, keepdim=True)
        dweight = (g * d).sum(ctx.axes, keepdim=True) * r
        dx = (g - dbias / ctx.count - d * (dweight * r / ctx.count)) * scale
        return dx, dweight.flatten(), dbias.flatten()


def norm(x, weight, bias):
    return F.batch_norm(x, None, None, weight, bias, training=True, eps=EPS)


def pooled_with_a_second_use(y):
    y = F.relu(y)
    return F.max_pool2d(y, 2) + y[..., :4, :5]


# What follows the norm, and whether the pooling and its gradient then join it.
TAILS = {
    "nothing": (lambda y: y, False, False),
    "relu": (F.relu, False, False),
    "relu and pool": (lambda y: F.max_pool2d(F.relu(y), 2), True, True),
    "relu in place and pool": (lambda y: F.max_pool2d(F.relu(y, inplace=True), 2), True, True),
    "overlapping pool": (lambda y: F.max_pool2d(F.relu(y), 3, 2), False, False),
    "overhanging pool": (lambda y: F.max_pool2d(F.relu(y), 2, ceil_mode=True), False, False),
    "another floor": (lambda y: F.max_pool2d(sb.maximum(y, sb.tensor(0.5)), 2), False, False),
    "a second use": (pooled_with_a_second_use, True, False),
}


def train(norm, tail, read_first=False, spatial=(9, 10), dtype=sb.float32):
    """The result and all gradients of a convolution, `norm` and `tail`, and the names of the kernels."""
    sb.manual_seed(0)
    shapes = [(3, 2, *spatial), (5, 2, *[1] * len(spatial)), (5,), (5,), (5,)]
    x, kernel, offset, weight, bias = leaves = [sb.randn(shape, dtype=dtype).requires_grad_() for shape in shapes]
    convolve = F.conv2d if len(spatial) == 2 else F.conv1d
    with profile() as profiled:
        result = tail(norm(convolve(x, kernel, offset), weight, bias))
        loss = (result * sb.randn(result.shape, dtype=dtype)).sum()
        if read_first:
            loss.item()
        loss.backward()
    kernels = {row.kernel.split("+")[0] for row in profiled.rows("kernel")}
    return sb.digest([result, *(leaf.grad for leaf in leaves)]), kernels


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize("name", TAILS)
def test_what_joins_the_norm_changes_no_bit(name, read_first):
    tail, joins, gradient_joins = TAILS[name]
    digest, kernels = train(norm, tail, read_first)
    assert digest == train(SpelledOutNorm.apply, tail)[0]
    assert ("norm_relu_pool" in kernels) == joins
    if sb.get_isa() != "portable":
        assert {"batch_moments", "batch_norm_grad"} <= kernels
    if joins:
        assert ("max_pool_grad" not in kernels) == gradient_joins


@pytest.mark.parametrize("dtype", [sb.float32, sb.float64])
@pytest.mark.parametrize("mode", ["lazy", "eager", "reference"])
def test_sequences_and_modes(mode, dtype):
    expected = train(SpelledOutNorm.apply, F.relu, spatial=(37,), dtype=dtype)[0]
    sb.set_mode(mode)
    assert train(norm, F.relu, spatial=(37,), dtype=dtype)[0] == expected


def test_the_small_gradients_do_not_keep_the_large_one_alive():
    x = sb.randn(8, 4, 64, 64)
    conv, layer = sb.nn.Conv2d(4, 4, 1), sb.nn.BatchNorm2d(4)
    sb.sync()
    before = sb.metrics()["live_bytes"]
    layer(conv(x)).square().sum().backward()
    sb.sync()
    assert sb.metrics()["live_bytes"] - before < x.numel()
