"""float16 and bfloat16: conversions, the API around them, and training."""

import copy
import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest

import samebits
from op_table.running import computing_with
from samebits import nn
from snippets import check, check_error, for_each_line

HALVES = [samebits.float16, samebits.bfloat16]
SETTINGS = [("reference", None), *(("lazy", isa) for isa in samebits.available_isas())]
CANONICAL_NAN = {samebits.float16: 0x7E00, samebits.bfloat16: 0x7FC0}
EVERY_PATTERN = np.arange(2**16, dtype=np.uint16)

each_half = pytest.mark.parametrize("dtype", HALVES, ids=str)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def peer_type(torch, dtype):
    return getattr(torch, str(dtype).removeprefix("samebits."))


def from_bits(torch, bits, dtype):
    return torch.from_numpy(bits.view(np.int16).copy()).view(peer_type(torch, dtype))


def bits_of(torch, tensor):
    return torch.from_dlpack(tensor).view(torch.int16).numpy().view(np.uint16)


def finite_values(torch, dtype):
    """Every value from +0 up, in the order of their bits, and then the one that stands in for infinity in rounding."""
    values = from_bits(torch, EVERY_PATTERN[: 2**15], dtype).double().numpy()
    values = values[np.isfinite(values)]
    return np.append(values, 2 * values[-1] - values[-2])


def same(a, b):
    return samebits.digest(a) == samebits.digest(b)


@each_half
@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_every_value_widens_as_in_pytorch(torch, dtype, setting):
    theirs = from_bits(torch, EVERY_PATTERN, dtype)
    with computing_with(*setting):
        ours = samebits.from_dlpack(theirs)
        for name in ("float32", "float64", "bool"):
            expected = samebits.from_dlpack(theirs.to(getattr(torch, name)))
            assert same(ours.to(getattr(samebits, name)), expected)
        for target in (samebits.uint8, samebits.int32, samebits.int64, *HALVES):
            assert same(ours.to(target), ours.float().to(target))
        assert (bits_of(torch, ours) == np.where(theirs.isnan(), CANONICAL_NAN[dtype], EVERY_PATTERN)).all()


@each_half
@pytest.mark.parametrize("setting", SETTINGS, ids=str)
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_every_boundary_rounds_once_to_even(torch, dtype, setting, source):
    values = finite_values(torch, dtype)
    below = np.arange(len(values) - 1)
    ties = ((values[:-1] + values[1:]) / 2).astype(source)
    limits = np.finfo(source)
    trials = [
        (values[:-1].astype(source), below),
        (np.nextafter(ties, source(0)), below),
        (ties, below + below % 2),
        (np.nextafter(ties, source(np.inf)), below + 1),
        (np.array([limits.smallest_subnormal, limits.max, np.inf], source), np.array([0, len(below), len(below)])),
    ]
    with computing_with(*setting):
        for given, expected in trials:
            assert (bits_of(torch, samebits.from_numpy(given).to(dtype)) == expected).all()
            assert (bits_of(torch, samebits.from_numpy(-given).to(dtype)) == expected + 0x8000).all()


@each_half
def test_random_floats_round_as_in_pytorch_and_numpy(torch, dtype):
    floats = np.random.default_rng(0).integers(0, 2**32, 2**20, np.uint32).view(np.float32)
    ours = samebits.from_numpy(floats).to(dtype)
    assert same(ours, samebits.from_dlpack(torch.from_numpy(floats).to(peer_type(torch, dtype))))
    assert set(bits_of(torch, ours)[np.isnan(floats)]) == {CANONICAL_NAN[dtype]}
    if dtype is samebits.float16:
        with np.errstate(all="ignore"):
            assert same(ours, samebits.from_numpy(floats.astype(np.float16)))


@each_half
@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_integers_round_once(torch, dtype, setting):
    values = [Fraction(value) for value in finite_values(torch, dtype) if value <= 2**63]
    cases = [(0, 0)]
    for below, (low, high) in enumerate(itertools.pairwise(values)):
        if high - low >= 2:
            tie = int((low + high) / 2)
            cases += [(tie - 1, below), (tie, below + below % 2), (tie + 1, below + 1)]
    for source, limit in ((samebits.int64, 2**63), (samebits.int32, 2**31)):
        numbers, expected = map(np.array, zip(*(case for case in cases if case[0] < limit), strict=True))
        with computing_with(*setting):
            assert (bits_of(torch, samebits.tensor(numbers, dtype=source).to(dtype)) == expected).all()
            assert (
                bits_of(torch, samebits.tensor(-numbers[1:], dtype=source).to(dtype)) == expected[1:] + 0x8000
            ).all()
            assert same(samebits.tensor(-limit, dtype=source).to(dtype), samebits.tensor(-float(limit)).to(dtype))
        assert (bits_of(torch, samebits.tensor(numbers.tolist(), dtype=dtype)) == expected).all()
    assert samebits.arange(256, dtype=samebits.uint8).to(dtype).tolist() == list(range(256))


def test_data_rounds_once_and_a_scalar_argument_rounds_to_float32():
    above_tie = 1 + 2.0**-11 + 2.0**-40
    assert samebits.tensor(above_tie, dtype=samebits.half).item() == 1 + 2.0**-10
    # 1e5 is beyond float16, and 1e-8 below it.
    for shape in ((), (3,)):
        x = samebits.full(shape, 2.0**-10, dtype=samebits.half)
        assert same(x * 1e5, (x.float() * 1e5).half()) and (x * 1e5).isfinite().all()
        assert same(x * samebits.ones(1).half() * samebits.tensor(1e5), (x.float() * samebits.ones(1) * 1e5).half())
        assert (x * 1e5 * 1e-8 > 0).all()
        assert x.lerp(x * 2, samebits.full(shape, 0.3)).dtype is samebits.half


@each_half
def test_subnormals_survive_a_caller_that_flushes_them(torch, dtype):
    tiny = samebits.finfo(dtype).tiny / 8
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        tensors = [samebits.tensor([tiny], dtype=dtype), samebits.full((1,), tiny * 2, dtype=dtype) / 2]
        values = [(tensor.item(), tensor.tolist()[0]) for tensor in tensors]
    finally:
        torch.set_flush_denormal(False)
    assert values == [(tiny, tiny)] * 2


@for_each_line("""
    torch.half, torch.float16, torch.bfloat16, x.half().dtype, x.bfloat16().dtype, x.half().element_size()
    [(f.eps, f.tiny, f.max, f.min, f.bits, f.dtype) for f in map(torch.finfo, (torch.half, torch.bfloat16))]
    t = torch.int64, torch.half, torch.bfloat16, torch.float64; list(map(torch.promote_types, t * 2, t[::-1] + t))
    h = x.half(); [r.dtype for r in (h + x.bfloat16(), h + n, h + x, h + v[0], torch.cat([h, x.bfloat16()]))]
    h = v.half()[0]; [r.dtype for r in (h + v[0], h * 2.5, n * h, h.masked_fill(m[0, 0], v[0]))]
    x.half().sum(dtype=torch.float32), x.sum(1, dtype=torch.half), torch.cat([x.half(), n])
    n.mean(dtype=torch.half), n.cumsum(0, dtype=torch.half)
    (x / 3).bfloat16().tolist(), (x / 3).half().tolist(), v.bfloat16()[0].item(), int(v.half()[0]), f"{v.half()[1]:.2f}"
    [repr(t.to(d)) for t in (x / 3, torch.arange(2000), x[:0], v[0]) for d in (torch.half, torch.bfloat16)]
    x.half().numpy(), torch.from_numpy(np.float16([[0.1, 7]]).T)
    torch.tensor([np.float16(0.1)]), x.half() * np.float16(2)
    torch.tensor([0.0, torch.nan, torch.inf, -torch.inf]).half().nan_to_num()
    h = x.half(); h += x / 3; h, h[0, 0].lerp(h[0, 1], v[0].half()), h.lerp(y.half(), v[0])
    w.half().exp().sum().backward(); w.grad.half()
    a = torch.nn.BatchNorm1d(2); [[t.dtype for t in f().state_dict().values()] for f in (a.half, a.bfloat16)]
""")
def test_like_pytorch(snippet):
    check(snippet)


@for_each_line("""
    x.bfloat16().numpy()
    x.half() @ x.T
    x.half() @ x.bfloat16().T
    x.half() & x.half()
    n.add_(x.half())
    torch.randperm(5000, dtype=torch.half)
    x.half().uniform_(0, 1e5)
""")
def test_errors_like_pytorch(snippet):
    check_error(snippet)


@each_half
def test_copies_and_digests(dtype):
    x = samebits.tensor([[0.1, -0.0, samebits.inf], [samebits.nan, samebits.finfo(dtype).tiny / 4, 3]], dtype=dtype)
    for tensor in (x, x.T, x[0, 0], x[:0], nn.Parameter(x)):
        for twin in (copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor))):
            assert (type(twin), twin.requires_grad) == (type(tensor), tensor.requires_grad) and same(twin, tensor)
    assert len({samebits.digest(samebits.zeros(2, dtype=each)) for each in (*HALVES, samebits.float32)}) == 3


def test_a_lookup_does_not_widen_its_table(settings):
    table = samebits.randn(4096, 256).half()
    samebits.sync()
    before = samebits.metrics()["live_bytes"]
    samebits.reset_metrics()
    rows = nn.functional.embedding(samebits.tensor([5, 9]), table) + table[7]
    assert same(rows, (table[[5, 9]].float() + table[7].float()).half())
    assert samebits.metrics()["peak_bytes"] - before < table.numel()


OPTIMIZERS = [
    lambda params: samebits.optim.SGD(params, 0.1, momentum=0.9, dampening=0.1, weight_decay=0.01, maximize=True),
    lambda params: samebits.optim.SGD(params, 0.1, momentum=0.9, nesterov=True),
    lambda params: samebits.optim.Adam(params, 0.1, weight_decay=0.01, amsgrad=True),
    lambda params: samebits.optim.AdamW(params, 0.1),
]


@each_half
@pytest.mark.parametrize("make", OPTIMIZERS)
def test_an_update_is_the_float32_update_rounded_once(dtype, make):
    samebits.manual_seed(0)
    narrow = [samebits.randn(shape, dtype=dtype).requires_grad_() for shape in ((301,), ())]
    optimizer = make(narrow)
    for _ in range(3):
        wide = [param.detach().float().requires_grad_() for param in narrow]
        twin = make(wide)
        twin.load_state_dict(optimizer.state_dict())
        for param, other in zip(narrow, wide, strict=True):
            param.grad = samebits.randn_like(param)
            other.grad = param.grad.float()
        optimizer.step()
        twin.step()
        for param, other in zip(narrow, wide, strict=True):
            assert same(param, other.to(dtype))
            for name, value in twin.state[other].items():
                assert same(optimizer.state[param][name], value if name == "step" else value.to(dtype))


@each_half
@pytest.mark.parametrize(
    "clip",
    [
        lambda params: nn.utils.clip_grad_norm_(params, 0.7),
        lambda params: nn.utils.clip_grad_norm_(params, 0.7, 3),
        lambda params: nn.utils.clip_grad_value_(params, 30.1) or samebits.zeros((), dtype=params[0].dtype),
    ],
)
def test_clipping_rounds_once(dtype, clip):
    samebits.manual_seed(0)
    # Their squares overflow float16.
    gradients = [samebits.randn(shape, dtype=dtype) * 300 for shape in ((301,), ())]
    outcomes = []
    for each in (dtype, samebits.float32):
        params = [samebits.zeros_like(gradient, dtype=each).requires_grad_() for gradient in gradients]
        for param, gradient in zip(params, gradients, strict=True):
            param.grad = gradient.to(each, copy=True)
        outcomes.append([clip(params), *(param.grad for param in params)])
    assert same(outcomes[0], [tensor.to(dtype) for tensor in outcomes[1]])


@each_half
def test_an_op_is_one_node_whose_gradient_has_the_storage_type(dtype):
    x = samebits.linspace(-1, 1, 9, dtype=dtype).requires_grad_()
    y = x.tanh()
    y.retain_grad()
    seen = []
    y.register_hook(lambda gradient: seen.append(gradient.dtype))
    (slope,) = samebits.autograd.grad(y.sum(), x, create_graph=True)
    (slope.sum() + y.sum()).backward()
    assert (y.grad_fn.name(), set(seen), y.grad.dtype, x.grad.dtype) == ("TanhBackward", {dtype}, dtype, dtype)
    exact = x.detach().double().tanh()
    expected = (1 - 2 * exact) * (1 - exact * exact)
    assert samebits.allclose(x.grad.double(), expected, rtol=0, atol=2 * samebits.finfo(dtype).eps)


def train(dtype, checkpointed=False):
    samebits.manual_seed(0)
    block = nn.Sequential(nn.Linear(8, 32), nn.LayerNorm(32), nn.GELU(), nn.Dropout(0.1), nn.Linear(32, 2)).to(dtype)
    optimizer = samebits.optim.AdamW(block.parameters(), 0.01, eps=1e-4)
    x = samebits.randn(64, 8, dtype=dtype)
    labels = (x[:, 0] * x[:, 1] > 0).long()
    losses = []
    for _ in range(40):
        optimizer.zero_grad()
        scores = samebits.utils.checkpoint.checkpoint(block, x) if checkpointed else block(x)
        loss = nn.functional.cross_entropy(scores, labels)
        loss.backward()
        nn.utils.clip_grad_norm_(block.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    assert loss.dtype is dtype and losses[-1] < losses[0] / 2
    return samebits.digest(block)


@each_half
def test_training_learns_with_the_same_bits_every_way(dtype):
    digests = {train(dtype, checkpointed=True)}
    for setting in [*SETTINGS, ("eager", None, 3)]:
        with computing_with(*setting):
            digests.add(train(dtype))
    assert len(digests) == 1
