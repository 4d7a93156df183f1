"""Names, arguments, result types and aliasing, against PyTorch."""

import itertools

import pytest

import samebits
from snippets import check, check_error, for_each_line, run

DTYPES = ["bool", "uint8", "int32", "int64", "float32", "float64"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<", "=="]


def check_or_both_refuse(snippet):
    try:
        run(pytest.importorskip("torch"), snippet)
    except (RuntimeError, TypeError):
        with pytest.raises((RuntimeError, TypeError)):
            run(samebits, snippet)
    else:
        check(snippet)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion(dtype, operator):
    vector = f"torch.tensor([3, 2], dtype=torch.{dtype})"
    tensors = [f"torch.tensor({data}, dtype=torch.{other})" for data in ("[1, 2]", "2") for other in DTYPES]
    for other in [*tensors, "2", "2.5", "True"]:
        if (dtype, operator, other) != ("bool", "**", "True"):  # the one power of bools that PyTorch allows
            check_or_both_refuse(f"{vector} {operator} {other}")
        check_or_both_refuse(f"{other} {operator} {vector}")


@pytest.mark.parametrize(("dtype", "operator"), list(itertools.product(DTYPES, "+*/")))
def test_in_place_promotion(dtype, operator):
    for other in [*(f"torch.tensor([1, 2], dtype=torch.{other})" for other in DTYPES), "2", "2.5"]:
        check_or_both_refuse(f"a = b = torch.tensor([3, 2], dtype=torch.{dtype}); a {operator}= {other}; a, a is b")


@for_each_line("""
    -x, +x, abs(x), ~m, ~n, x @ y.T, v @ v, n << 2, n >> 1, 1 << n.abs(), x != y, x >= 1, 1 >= x, 2 ** x
    x * np.float32(2), np.float32(2) * x, np.float64(2) - x, n + np.int16(1), np.int64(3) % n
    x + np.ones(3, np.float32)
    x == None, x != None, x == "text"
    a = n; n //= 2; n %= 3; n **= 2; n <<= 2; n >>= 1; n |= 8; n &= 13; n ^= 1; n -= 1; a, a is n
    a = x; x @= y.T; a, x
    len(x), list(x), list(x[:0]), reversed(v), 3.0 in v, 7 in v, {x: 1}[x], hash(x) == hash(x.view(2, 3))
    bool(v[0]), bool(m[0, 1:2]), int(x[0, 1]), float(n[0, 0]), [10, 11, 12][n[0, 2]], int(m[0, 0])
    f"{x[0, 1]:.3f} {n[0, 0]:04d} {v[0]} {v}"
    x.shape, x.size(), x.size(-1), x.ndim, x.dim(), x.numel(), torch.numel(x), x.T.stride(), x.stride(0)
    x.shape[1:], x.shape[0], x.shape + (1,), (1,) + x.shape, x.shape.numel(), x.shape == (2, 3), repr(x.shape)
    x.dtype, x.device, str(x.device), x.device.type, x.device == torch.device("cpu"), x.is_cuda, x.element_size()
    x.is_contiguous(), x.T.is_contiguous(), x[1].storage_offset(), x.is_floating_point(), torch.is_tensor(x)
    torch.float, torch.double, torch.int, torch.long, torch.bool, torch.get_default_dtype(), torch.pi, torch.inf
    [(d.is_floating_point, d.is_signed, d.itemsize) for d in (torch.bool, torch.uint8, torch.int64, torch.float32)]
    [(i.bits, i.eps, i.tiny, i.min, i.max, i.resolution, i.dtype) for i in map(torch.finfo, (x.dtype, torch.double))]
    [(i.bits, i.min, i.max, i.dtype) for i in map(torch.iinfo, (torch.uint8, torch.int32, torch.int64))]
    torch.zeros(1, dtype=int), x.to(float), x.to(bool), x.size(None), x[None, :, None].squeeze(0, 2)
    x.bernoulli_(m[0].double()), n.bernoulli_(m.float())
    torch.result_type(n, 1.5), torch.promote_types(torch.uint8, torch.int32)
    x.float(), x.double(), x.long(), x.int(), x.bool(), v.byte(), n.type_as(x), n.type(torch.float64)
    x.to(torch.int64), x.to(n), x.to("cpu", torch.float64), x.to(dtype=torch.int32), x.to(x.device, non_blocking=True)
    x.to("cpu") is x, x.float() is x, x.cpu() is x, x.contiguous() is x, x.to(x, copy=True) is x, x.clone() is x
    x.view(2, 3) is x, x[...] is x, x.detach() is x, torch.as_tensor(x) is x, x.requires_grad_() is x
    torch.zeros(2, 3), torch.ones((2,), dtype=torch.int32), torch.zeros(size=[1, 2]), torch.ones(())
    torch.zeros(x.shape)
    torch.full((2,), 3), torch.full((2,), 3.5), torch.full((), True), torch.ones(2, requires_grad=True, device="cpu")
    torch.zeros_like(n), torch.ones_like(n, dtype=torch.float64), torch.full_like(x, 2), torch.zeros_like(w)
    n.new_zeros(2), x.new_ones(1, 2), n.new_full((2,), 4), x.new_tensor([1, 2]), x.new_empty((0, 2))
    torch.arange(4), torch.arange(1, 4), torch.arange(0, 1, 0.25), torch.arange(3, dtype=torch.float64)
    torch.arange(n[0, 2])
    torch.linspace(0, 1, 5), torch.linspace(0, 1, steps=3, dtype=torch.float64), torch.eye(2), torch.eye(2, 3)
    torch.Tensor([[1, 2]]), torch.Tensor(), torch.Tensor(2, 3).shape, torch.Tensor(x.shape).shape
    [(t.shape, t.dtype) for t in (torch.rand(2, 3), torch.randn([2]), torch.randn_like(x.double()), torch.rand_like(x))]
    [(t.shape, t.dtype) for t in (torch.randint(5, (2,)), torch.randint(1, 5, size=(3,)), torch.randperm(4))]
    [t.shape for t in (torch.normal(x, 1.0), torch.normal(0.0, 1.0, (4,)), v.multinomial(2), torch.bernoulli(v / 4))]
    [t is x for t in (x.uniform_(), x.normal_(1, 2), x.bernoulli_(0.3), x.exponential_(), x.zero_(), x.fill_(2))]
    torch.add(x, y, alpha=2), x.sub(other=y), torch.div(n, 2, rounding_mode="trunc"), n.div(2, rounding_mode="floor")
    x.clamp(min=0), x.clip(-1, 1), torch.clamp(x, max=y), x.clamp_min(0), x.clamp_max(0), torch.pow(2, x)
    torch.where(m, x, 0.0), torch.where(m, 1, 2), x.where(m, y), torch.where(m), x.nan_to_num(), x.tril(-1)
    m.nonzero(), torch.nonzero(m, as_tuple=True), v[0].nonzero(as_tuple=True), m.nonzero(as_tuple=False)
    torch.equal(x, x), x.allclose(y), torch.isclose(x, y, atol=1.0), x.isnan()
    x.sum(), x.sum(1), x.sum((0, 1), True), x.sum(axis=0, keepdims=True), m.sum(), n.mean(dtype=torch.float32)
    x.sum(None)
    x.max(), x.max(1), x.min(dim=0, keepdim=True), torch.max(x, y), x.max(1).values, x.min(1).indices, x.amax((0, 1))
    x.argmax(), x.argmin(1, True), m.all(), m.any(0), m.all(dim=()), n.count_nonzero(), x.prod(1), x.logsumexp(1)
    x.std(), x.std(False), x.var(1), x.var(1, False), x.std(0, unbiased=False, keepdim=True), x.var(correction=0)
    x.norm(), x.norm(1), x.norm(dim=1), torch.norm(x, "fro"), x.norm(p=float("inf"), dim=0, keepdim=True)
    x.sort(), x.sort(0, True), torch.sort(x, stable=True).indices, x.argsort(descending=True), x.topk(2, largest=False)
    x.cumsum(1), x.softmax(-1), n.log_softmax(0, dtype=torch.float32), x.sum_to_size(1, 3)
    x.view(-1), x.view(3, 2), x.view((3, 2)), x.reshape([6, 1]), torch.reshape(x, (-1,)), v.expand(2, -1), v[0].view(())
    cube.permute(2, 0, 1), torch.permute(cube, (1, 0, 2)), cube.mT, x.T, x.t(), cube.swapaxes(0, 2), cube.movedim(0, -1)
    cube.flatten(1), cube.unflatten(2, (2, -1)), x[None].squeeze(), x[None].squeeze(0), x.unsqueeze(-1), x.view_as(y)
    v.expand_as(x), v.broadcast_to(2, 3), torch.broadcast_tensors(x, v), v.repeat(2, 1), v.tile((2,)), x.flip(0, 1)
    cube.split(3, 2), cube.split([1, 2], dim=1), torch.split(v, [3]), cube.chunk(2, -1), x.unbind(1), x.narrow(1, 1, 2)
    torch.cat([x, y]), torch.concat((x, n), dim=1), torch.stack([x, y], axis=-1), x.roll(1), x.roll(1, 1), v.diag()
    v.repeat_interleave(2), x.repeat_interleave(torch.tensor([2, 1]), dim=0), x.diagonal(), x.select(1, -1)
    torch.meshgrid(v, x[:, 0], indexing="ij"), torch.meshgrid([v, x[:, 0], v[:1]], indexing="xy")
    torch.einsum("ij,kj->ik", x, y), torch.einsum("ij,j", [x, v]), torch.einsum("ij->", x), x.mv(v), v.outer(v)
    torch.addmm(v[:2], x, y.T, beta=2, alpha=3), x.mm(y.T), cube.bmm(cube.mT), v.dot(v)
    i = torch.tensor([[2, 0], [1, 0]]); x.gather(1, i), x.scatter(1, i, y), x.scatter(1, i, 9), x.scatter(1, i, value=9)
    i = torch.tensor([1, 1]); x.index_select(1, i), x.index_add(0, i, y, alpha=2), x.index_put((i,), y, accumulate=True)
""")
def test_expression(snippet):
    check(snippet)


@for_each_line("""
    add_(y, alpha=2)
    sub_(1)
    div_(y, rounding_mode="floor")
    pow_(2)
    exp_()
    relu_()
    neg_()
    clamp_(-1, 2.5)
    masked_fill_(m, 7)
    scatter_(1, torch.tensor([[2], [0]]), 7)
    scatter_add_(1, torch.tensor([[2, 2], [0, 1]]), y)
    index_add_(0, torch.tensor([1, 1]), y)
    addcmul_(y, y, value=0.5)
    addcdiv_(y, y, value=-1)
    lerp_(y, 0.25)
    tril_()
    copy_(v)
    fill_(3)
    zero_()
""")
def test_in_place_method_writes_through_a_view_and_differentiates(snippet):
    check(f"base = torch.cat([x, y]); a = base[1:3]; a.{snippet} is a, base")
    check(f"base = torch.cat([w, w * 2]); base[::2].{snippet}; (base * base).sum().backward(); base, w.grad")


@for_each_line("""
    a = x.view(-1); b = x.T; c = x[1]; a[4] = 9; b[0].add_(1); x, a, b, c
    a = x.T.reshape(-1); a.zero_(); b = x.reshape(-1); b[0] = 5; a, x
    a = x.detach(); a.mul_(2); x.data.add_(1); b = x.clone(); b.zero_(); x
    a, b = cube.chunk(2); a += b; cube.diagonal(0, 1, 2).zero_(); cube
    a = v.expand(2, 3); v.add_(1); a
    w.data = x; x.add_(1); w
    w.data -= 1; w
    a = w * 1; b = a[0]; a.mul_(w); b.sum().backward(); w.grad
    x[0] = w[1] * 2; x.sum().backward(); x, w.grad
    a = w * 1; a.T[1:].mul_(a.T[:2].clone()); a.sum().backward(); a, w.grad
    a = w * 2; a.retain_grad(); (a * a).sum().backward(); a.grad, w.grad, a.grad_fn is None, w.grad_fn, x.grad
    w.sum().backward(); (w * w).backward(y); w.grad += 1; w.grad.mul_(2); w.grad
    w.grad = x; a = w.grad; w.grad = None; a, w.grad
    a = (w * w).sum(); a.backward(retain_graph=True); a.backward(); w.grad
    x.requires_grad = True; (w * x).sum().backward(inputs=[x]); w.grad, x.grad
    torch.autograd.backward([w.sum(), w * w], [None, y]); w.grad
    torch.autograd.grad((w * w).sum(), w), torch.autograd.grad([w * w], [w], grad_outputs=[y]), w.grad
    x.requires_grad_(); torch.autograd.grad(w.sum(), iter([w, x]), allow_unused=True)
""")
def test_aliasing_and_gradients(snippet):
    check(snippet)


@for_each_line("""
    F.relu(x), F.relu6(x * 2), F.leaky_relu(x, 0.2), F.elu(x), F.silu(x), F.mish(x), F.hardtanh(x, -2.0), F.glu(x, 0)
    F.gelu(x), F.gelu(x, approximate="tanh"), F.softplus(x, beta=2), F.logsigmoid(x), F.softmax(x, dim=1), F.tanh(x)
    F.relu(x, inplace=True) is x, F.silu(y, inplace=True) is y, x, y
    F.dropout(x, training=False), F.dropout(x, 0.0), F.dropout(x, 1.0, inplace=True) is x, x
    F.layer_norm(x, (3,), v), F.rms_norm(x, [3]), F.group_norm(cube, 1, bias=v), F.normalize(x), F.linear(x, y, v[:2])
    a, b = v * 0, v * 1; F.batch_norm(cube, a, b, training=True), a, b, F.batch_norm(x, None, None, training=True)
    F.conv1d(cube, cube[:, :, :2], padding="same"), F.conv1d(cube, cube, v[:2], padding="valid")
    F.conv2d(cube[None], cube[None, :, :2, :2], None, (1, 2), 1), F.conv2d(cube, cube[:, None], padding=1, groups=2)
    F.max_pool2d(cube, 2), F.max_pool1d(cube, 3, 1, return_indices=True), F.max_pool2d(cube, 2, ceil_mode=True)
    F.avg_pool2d(cube, (2, 1), divisor_override=3), F.avg_pool1d(cube, 2, padding=1), F.adaptive_avg_pool2d(cube, 1)
    F.pad(x, (1, 2)), F.pad(x, [1, 0, 0, 1], value=7), F.pad(cube, (2, 1), mode="reflect")
    F.pad(cube, (1, 1), "circular")
    i = torch.tensor([1, 0, 1]); F.embedding(i, x, padding_idx=0), F.one_hot(i), F.one_hot(i, num_classes=4)
    i = torch.tensor([2, 0]); F.cross_entropy(x, i, v, label_smoothing=0.1), F.nll_loss(x, i, reduction="none")
    F.mse_loss(x, y), F.l1_loss(x, y, reduction="sum"), F.smooth_l1_loss(x, y, beta=2), F.huber_loss(x, y, delta=2)
    F.binary_cross_entropy(x.sigmoid(), m.float()), F.binary_cross_entropy_with_logits(x, m.float(), pos_weight=v)
    q = cube / 9; F.scaled_dot_product_attention(q, q, q, is_causal=True, scale=0.5)
""")
def test_functional(snippet):
    check(snippet)


@for_each_line("""
    x + "text"
    None * x
    x + [1, 2, 3]
    x < None
    x + 2**70
    x + cube
    x @ y
    x.add(None)
    x.add(y, 1, 2)
    x.add(y, other=y)
    x.exp(unknown=1)
    x.sum(2)
    x.sum(1.0)
    x.sum(0, keepdim=1)
    x.size(2)
    x.view(4, -1)
    x.view(2.0, 3)
    x.view()
    x.T.view(-1)
    x.item()
    x.div(2, rounding_mode="up")
    x.add_(cube)
    n.add_(0.5)
    n.exp_()
    n.mean()
    n // 0
    n.requires_grad_()
    v.mT
    v.expand(2, 3).add_(1)
    bool(x)
    float(x)
    [1, 2][v[0]]
    len(v[0])
    iter(v[0])
    f"{v:.2f}"
    w.numpy()
    w.add_(1)
    w[0].zero_()
    w.backward()
    x.sum().backward()
    w.sum().backward(inputs=[])
    a = (w * w).sum(); a.backward(); a.backward()
    torch.autograd.grad(w.sum(), x.requires_grad_())
    w.grad = 1; 0
    w.grad = v; 0
    w.data = None; 0
    x.shape = (6,); 0
    copy.deepcopy(w * 2)
    torch.zeros(-1)
    torch.zeros(2, dtype=np.float32)
    torch.zeros(2**62, 2**62)
    torch.randint(0, 10)
    torch.cat([])
    torch.cat(x)
    torch.cat([x, None])
    torch.exp(1.0)
    torch.finfo(torch.int32)
    torch.iinfo(torch.float32)
    torch.device("abacus")
    torch.meshgrid(v, n[0], indexing="ij")
    torch.set_rng_state(torch.zeros(3, dtype=torch.uint8))
    F.mse_loss(x, y, reduction="median")
    F.gelu(x, approximate="fast")
    F.dropout(x, 2.0)
    F.pad(cube, (1, 1), mode="mirror")
    F.conv1d(cube, cube, padding="full")
    F.cross_entropy(x, torch.tensor([3, 0]))
""")
def test_error_type(snippet):
    check_error(snippet)


@pytest.mark.parametrize(
    ("snippet", "error", "message"),
    [
        ("x.add('a')", TypeError, r"add: argument 'other' must be Tensor \| Number, not str"),
        ("torch.cat([x, 1])", TypeError, r"cat: .* not list of \(Tensor, int\)"),
        ("x.max('a')", TypeError, r"max\(self, dim: int, .*\): argument 'dim' must be int"),
        ("x.sum(10**5000)", OverflowError, "sum: .* int64"),
        ("x * -(2**64)", OverflowError, "mul: .* int64"),
        ("F.softplus(x, 10**400)", OverflowError, "softplus: .* float64"),
        ("torch.exp(x, out=y)", TypeError, "exp: .* unsupported keyword argument 'out'"),
        ("F.mse_loss(x, y, False)", TypeError, "mse_loss: takes at most 2 positional"),
        ("x.to('gpu')", RuntimeError, "to: device: expected 'cpu' or 'cuda', got 'gpu'"),
        ("torch.zeros(1, device='mps')", RuntimeError, "zeros: device: expected 'cpu' or 'cuda'"),
        ("torch.Generator('cuda:x')", RuntimeError, "expected the index of a GPU"),
        ("torch.manual_seed(2**64)", ValueError, "manual_seed"),
        ("torch.Tensor.__new__(torch.Tensor).exp()", TypeError, "__init__ has not run"),
        ("torch.digest([x, 'name'])", TypeError, "digest: .* got str"),
        ("torch.zeros(2**50).sum().item()", samebits.OutOfMemoryError, "zeros"),
        ("v[:1].expand(2**50).numpy()", MemoryError, "numpy|expand"),
    ],
)
def test_error_message(snippet, error, message):
    with pytest.raises(error, match=message):
        run(samebits, snippet)


@pytest.mark.parametrize("module", [samebits, samebits.autograd, samebits.nn.functional])
def test_all_lists_exactly_the_public_names(module):
    public = {name for name in vars(module) if not name.startswith("_")}
    # These subpackages appear once something has imported them.
    incidental = {"cli", "debug", "process", "pytest_plugin", "torch"}
    assert public - incidental == set(module.__all__) - {"__version__"}
