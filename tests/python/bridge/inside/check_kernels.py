"""What the eager kernels owe to PyTorch's meanings. These run under `samebits run -m pytest`."""

import gc
import math
import threading
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import samebits

NAN_BITS = {torch.float32: 0x7FC00000, torch.float64: 0x7FF8 << 48, torch.float16: 0x7E00, torch.bfloat16: 0x7FC0}


def bits(x):
    return x.detach().contiguous().view({2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize]).tolist()


def strided(x):
    """The same values, transposed in memory and with gaps."""
    reverse = list(reversed(range(x.dim())))
    return x.permute(reverse).repeat_interleave(2, -1)[..., ::2].permute(reverse)


def test_sums_and_products_are_the_contracts_known_answers():
    i = torch.arange(5000)
    x = torch.where(i % 3 == 0, -1.0, 1.0) / (i + 1)
    assert bits(x.sum()) == 0x4003E27D
    assert bits(x[:1000] @ x[:1000].flip(0)) == 0x3C7509F6
    assert bits(x[:1000].cumsum(0)[-1]) == 0x3FC3082C


def test_other_threads_get_the_same_kernels():
    x, results = torch.randn(5000), []
    thread = threading.Thread(target=lambda: results.append(x.sin().sum()))
    thread.start()
    thread.join()
    assert results[0].item() == samebits.from_numpy(x.numpy()).sin().sum().item()


@pytest.mark.parametrize("dtype", NAN_BITS)
def test_computed_nans_are_canonical(dtype):
    x = torch.tensor([math.inf, -math.nan] * 20, dtype=dtype)
    for result in (x - x, (x * 0).neg(), x.max()[None], x.sum()[None], (x.double() * 0).to(dtype), x.sin()):
        assert set(bits(result)) == {NAN_BITS[dtype]}


def test_copies_keep_every_bit():
    packed = torch.full([1 << 17], -5, dtype=torch.int32)  # a NaN with a payload
    for x in (packed.view(torch.float32), packed[:8].view(torch.float32)):
        for copy in (x.clone(), x[::2].contiguous(), torch.cat([x, x]), torch.empty_like(x).copy_(x)):
            assert (copy.view(torch.int32) == -5).all()


def test_complex_tensors_are_converted_part_by_part():
    z = torch.tensor([[0.1 + 2j, 3j]], dtype=torch.complex128).t()
    assert z.conj().to(torch.complex64).tolist() == [[complex(np.float32(0.1), -2)], [-3j]]
    assert torch.tensor(1.5, dtype=torch.bfloat16).to(torch.complex128).item() == 1.5
    assert torch.ones(2, dtype=torch.complex64).copy_(z[1, 0]).tolist() == [3j, 3j]


def test_new_memory_holds_zeros():
    for make in (torch.empty, torch.Tensor, lambda n: torch.empty_like(torch.ones(n)), torch.ones(0).resize_):
        torch.full([999], 7.0)  # leaves a block of sevens to be reused
        assert not make(999).any()
    assert torch.ones(2).resize_(4).tolist() == [1, 1, 0, 0]


def test_results_are_pytorchs_own_memory_and_inputs_are_let_go():
    x = torch.ones(3)
    alive = weakref.ref(x)
    y = x.exp()
    assert x.tolist() == [1, 1, 1]
    del x
    gc.collect()
    assert alive() is None
    assert y.resize_(1000).untyped_storage().nbytes() == 4000


def test_an_input_that_an_index_check_evaluates_through_is_not_overwritten():
    index = torch.tensor([2, 0, 1] * 2000)
    before = index.clone()
    functional.nll_loss(torch.zeros(6000, 3, requires_grad=True), index, torch.ones(3), ignore_index=2).backward()
    assert torch.equal(index, before)


def test_misaligned_memory_gives_the_same_bits():
    x = torch.randn(70, 70)
    shifted = torch.frombuffer(bytearray(b"." + x.numpy().tobytes()), dtype=x.dtype, offset=1).view(70, 70)
    assert shifted.data_ptr() % 4
    for function in (lambda x: x @ x.t(), lambda x: x[:1] @ x, torch.sum, lambda x: x.softmax(0), lambda x: x.mul_(3)):
        assert function(shifted).equal(function(x))


def test_in_place_ops_write_through_views_and_read_before_they_write():
    x = torch.arange(6.0)
    address = x.data_ptr()
    x.view(2, 3).t().mul_(torch.tensor([2.0, 3.0]))
    x[::2].add_(0.5)
    x.addcmul_(x, x)
    assert (x.data_ptr(), x.tolist()) == (address, [0.75, 6, 24.75, 90, 168.75, 240])
    big = torch.arange(1e5)
    big[1:].add_(big[:-1])
    assert big[1:].equal(torch.arange(1.0, 199_999, 2))
    square = torch.arange(4.0).view(2, 2)
    assert torch.mm(square, square, out=square).tolist() == [[2, 3], [6, 11]]


def test_out_is_resized_even_if_it_is_an_input():
    x = torch.ones(1)
    with pytest.warns(UserWarning, match="was resized"):
        assert torch.add(x, torch.ones(5000), out=x) is x
    assert x.equal(torch.full([5000], 2.0))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: torch.ones(2, dtype=torch.int64).add_(0.5), RuntimeError, "can't be cast"),
        (lambda: torch.ones(1).expand(3).mul_(2), RuntimeError, "single memory location"),
        (lambda: torch.ones(1).add_(torch.ones(3)), RuntimeError, "doesn't match"),
        (lambda: torch.ones(2) + torch.ones(3), RuntimeError, "broadcast"),
        (lambda: torch.ones(2, 3) @ torch.ones(2, 3), RuntimeError, "cannot be multiplied"),
        (lambda: torch.ones(2, 2) @ torch.ones(2, 2).double(), RuntimeError, "dtype"),
        (lambda: torch.ones(2).sum(3), IndexError, "3"),
        (lambda: functional.cross_entropy(torch.ones(1, 2), torch.tensor([2])), IndexError, "2"),
        (lambda: torch.ones(2).index_add(0, torch.tensor([5]), torch.ones(1)), (IndexError, RuntimeError), "5"),
        (lambda: torch.ones(2, dtype=torch.int64).mean(), RuntimeError, "floating"),
        (lambda: torch.randint(0, 300, [2], dtype=torch.uint8), RuntimeError, "cannot hold"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_type_promotion_is_pytorchs():
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int64, *NAN_BITS]
    tensors = [torch.full(shape, 2).to(dtype) for dtype in dtypes for shape in ([], [3])]
    for a in tensors:
        for b in [*tensors, 3, 1.5]:
            expected = torch.result_type(a, b)
            assert (a * b).dtype == expected
            assert (a / b).dtype == (expected if expected.is_floating_point else torch.float32)
            assert (a * b).flatten()[0].item() == float(a.flatten()[0]) * float(torch.as_tensor(b).flatten()[0])


def test_integers_promote_to_the_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        assert (torch.tensor([1]) / 3).item() == 1 / 3
        assert (torch.tensor([1], dtype=torch.int16) * 0.1).item() == 0.1
    finally:
        torch.set_default_dtype(torch.float32)


def test_narrow_integers_keep_their_dtype_and_wrap():
    x = torch.tensor([100, -3, 100], dtype=torch.int8)
    assert (x + 100).tolist() == [-56, 97, -56]
    assert (x.topk(2).values.dtype, x.topk(2).indices.tolist(), x.median().dtype) == (torch.int8, [0, 2], torch.int8)
    assert torch.tensor([-3.7, 300.2]).to(torch.int16).tolist() == [-3, 300]
    assert torch.tensor([math.nan, 1e20, -1e20]).int().tolist() == [0, 2**31 - 1, -(2**31)]


def test_halves_compute_in_float32_and_round_once():
    x, y = torch.randn(2, 300, 300).bfloat16()
    assert bits(x @ y) == bits((x.float() @ y.float()).bfloat16())
    assert bits(x.lerp(y, 0.3)) == bits(x.float().lerp(y.float(), 0.3).bfloat16())
    assert bits(x.sum(dtype=torch.float32)) == bits(x.float().sum())
    model = nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.GELU(), nn.LayerNorm(4), nn.Linear(4, 2))
    with torch.autocast("cpu"):
        result = model(torch.randn(2, 3, 5))
    result.sum().backward()
    assert (result.dtype, model[0].weight.grad.dtype) == (torch.bfloat16, torch.float32)


def test_results_keep_pytorchs_memory_format():
    x = torch.randn(2, 3, 6, 6).contiguous(memory_format=torch.channels_last)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Upsample(4))
    assert model(x).is_contiguous(memory_format=torch.channels_last)
    assert (x * 2).stride() == x.stride()


def test_results_can_be_viewed_where_pytorchs_can():
    attend, q = functional.scaled_dot_product_attention, torch.ones(2, 5, 3, 4).transpose(1, 2)
    assert functional.max_pool1d(torch.ones(2, 6, 3).mT, 2).is_contiguous()
    assert functional.logsigmoid(torch.ones(3, 4).t()).is_contiguous()
    for rest in ((q, q, torch.ones(3, 5, 5)), (q, q[..., :2]), (q[:1], q[:1]), (q, strided(q)), (q, q, None, 0.5)):
        assert attend(q, *rest).is_contiguous()
    assert attend(q, q, q, torch.ones(5, 5)).stride() == q.stride()
    assert functional.avg_pool2d(torch.ones(4, 4, 3, 1).permute(3, 2, 0, 1), 2).is_contiguous()
    assert functional.fractional_max_pool2d(torch.ones(2, 4, 4, 3).movedim(3, 1), 2, 2).is_contiguous()
    assert functional.avg_pool3d(torch.ones(2, 4, 4, 4, 3).movedim(4, 1), 2).is_contiguous()


def forward_cases():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    attention = nn.MultiheadAttention(8, 2, batch_first=True)
    yield from (nn.Linear(8, 300), nn.Conv1d(300, 2, 3), nn.LayerNorm(8), nn.MaxPool1d(2), nn.Softmax(1))
    yield from (nn.TransformerEncoder(layer, 1).eval(), nn.BatchNorm1d(300), nn.Dropout(), lambda x: x.mT @ x)
    yield lambda x, body=nn.LSTM(8, 4): body(x)[0]  # noqa: B008
    yield lambda x: attention.eval()(x, x, x, need_weights=False)[0]
    yield lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=0.2)
    yield lambda x: x.var((0, 1)) + x.norm() + torch.einsum("abc,abd->cd", x, x)


@pytest.mark.parametrize("function", list(forward_cases()))
def test_strides_and_grad_mode_change_no_forward_bit(function):
    x = torch.randn(2, 300, 8)
    results = []
    for given in (x, strided(x)):
        for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
            torch.manual_seed(1)
            with mode():
                results.append(function(given.detach().requires_grad_(mode is torch.enable_grad)))
    assert all(result.equal(results[0]) for result in results)


def test_repeated_indices_add_in_order_and_the_last_write_stays():
    values, index = torch.tensor([1e8, 1.0, -1e8, 0.5] * 20000), torch.zeros(80000, dtype=torch.int64)
    assert torch.zeros(1).index_put((index,), values, accumulate=True).item() == 0.5
    assert torch.zeros(1).index_put((index,), values).item() == 0.5
    assert torch.zeros(1).index_put((strided(index),), strided(values)).item() == 0.5
    assert torch.zeros(1).scatter_add(0, index, values).item() == 0.5
    assert torch.ones(100).topk(3).indices.tolist() == torch.ones(100).argsort()[:3].tolist() == [0, 1, 2]


def test_higher_derivatives_and_transforms_work():
    x = torch.randn(2, 3, 4, dtype=torch.float64, requires_grad=True)
    model = nn.Sequential(nn.Conv1d(3, 2, 2), nn.GELU(), nn.LayerNorm(3), nn.Linear(3, 2), nn.Softmax(-1))
    model = model.append(nn.MaxPool2d([2, 1])).double()
    assert torch.autograd.gradgradcheck(model, [x], fast_mode=True)
    assert torch.autograd.gradcheck(model, [x], check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    attend = functional.scaled_dot_product_attention
    assert torch.autograd.gradcheck(lambda q: attend(q, q, q, q[..., :3], is_causal=False), [x], fast_mode=True)
    each = torch.func.vmap(torch.func.grad(lambda q: attend(q, q, q).sum()))(x)
    torch.testing.assert_close(each, torch.autograd.grad(attend(x, x, x).sum(), x)[0])
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        assert torch.autograd.gradgradcheck(lambda q: attend(q, q, q, is_causal=True), [x], fast_mode=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "dampening": 0.1}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "maximize": True}),
        ("SGD", {}),
        ("Adam", {"amsgrad": True, "maximize": True}),
        ("AdamW", {"betas": (0.5, 0.7)}),
        ("Adagrad", {"lr_decay": 0.1}),
    ],
)
def test_fused_optimizers_follow_the_plain_ones_under_a_gradient_scaler(name, options):
    start, results = torch.randn(40, 30), []
    for fused in (False, True):
        weights = [nn.Parameter(start.clone()), nn.Parameter(start.t().clone())]
        optimizer = getattr(torch.optim, name)(weights, lr=0.1, weight_decay=0.1, fused=fused, **options)
        scaler = torch.amp.GradScaler("cpu", growth_interval=2)
        for step in range(5):
            optimizer.zero_grad()
            scaler.scale(sum(w.sin().sum() for w in weights) * (math.inf if step == 2 else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() == 2**17
        results.append(weights)
    assert not results[0][0].equal(start)
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_special_functions_are_accurate_in_float64():
    x = torch.tensor([-7.3, -0.4, 1e-9, 0.3, 1.5, 4.0, 11.0, 1e5], dtype=torch.float64)
    np.testing.assert_allclose(x.lgamma(), [math.lgamma(value) for value in x.tolist()], rtol=1e-12)
    np.testing.assert_allclose((x + 1).digamma() - x.digamma(), 1 / x, rtol=1e-9)
    y = torch.tensor([-0.999999, -0.3, 1e-200, 0.04, 0.06, 0.7, 1 - 2**-53], dtype=torch.float64)
    np.testing.assert_allclose([math.erf(value) for value in y.erfinv().tolist()], y, rtol=1e-15)
    assert math.erfc(y.erfinv()[-1]) == pytest.approx(2**-53, rel=1e-13)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (2, 4, 4), (1, 1)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_is_lapacks(shape, mode):
    for x in (torch.randn(shape), torch.ones(shape).triu()):
        for ours, theirs in zip(torch.linalg.qr(x, mode), np.linalg.qr(x.numpy(), mode), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_subclasses_can_still_be_constructed():
    class Mine(torch.Tensor):
        pass

    assert type(Mine([1.0, 2.0]) * 2) is Mine
    assert (Mine([1.0, 2.0]) * 2).tolist() == [2, 4]


def test_the_thread_count_is_samebits():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    assert torch.get_num_threads() == samebits.get_num_threads() == 3
    torch.set_num_threads(before)


@pytest.mark.filterwarnings("ignore:ComplexHalf", "ignore:Casting complex")
def test_every_dtype_copies_to_every_other():
    names = "bool uint8 int8 int16 int64 float16 bfloat16 float32 float64 complex32 complex64 complex128"
    dtypes = [getattr(torch, name) for name in names.split()]
    for first in dtypes:
        for second in dtypes:
            assert torch.tensor([0.0, 1.0]).to(first).to(second).to(torch.complex128).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_first_power_has_the_general_formulas_bits(dtype):
    bits = np.random.RandomState(0).bytes(800_000)
    values = torch.frombuffer(bytearray(bits), dtype=dtype)
    assert samebits.digest(values.pow(1)) == samebits.digest(values.pow(torch.ones_like(values)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("is_masked", [False, True])
def test_decoding_grouped_heads_has_the_bits_of_repeated_ones(dtype, is_masked):
    query, key, value = (torch.randn(2, heads, rows, 16).to(dtype) for heads, rows in ((6, 1), (2, 300), (2, 300)))
    mask = torch.rand(2, 1, 1, 300) < 0.9 if is_masked else None
    attend = torch.nn.functional.scaled_dot_product_attention
    expected = attend(query, key.repeat_interleave(3, 1), value.repeat_interleave(3, 1), mask)
    assert samebits.digest(attend(query, key, value, mask, enable_gqa=True)) == samebits.digest(expected)


@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("layout", [torch.clone, strided])
def test_attention_on_bfloat16_rounds_that_on_float32(queries, layout):
    inputs = [layout(torch.randn(2, 3, *sizes).bfloat16()) for sizes in ((queries, 24), (300, 24), (300, 20))]
    window = (torch.arange(300) - 150).abs() < 100
    for options in ({}, {"is_causal": True}, {"attn_mask": window[None]}, {"attn_mask": torch.randn(queries, 300)}):
        expected = functional.scaled_dot_product_attention(*(x.float() for x in inputs), **options)
        assert bits(functional.scaled_dot_product_attention(*inputs, **options)) == bits(expected.bfloat16())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(300,), (1, 1, 300), (2, 5, 300), (0, 300)], ids=str)
def test_linear_in_inference_has_the_bits_of_its_decomposition(dtype, shape):
    x, layer = torch.randn(shape, dtype=dtype), nn.Linear(300, 130, dtype=dtype)
    for bias in (layer.bias, None):
        expected = functional.linear(x, layer.weight, bias)
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                found = functional.linear(strided(x), layer.weight, bias)
            assert (bits(found), found.shape, found.stride()) == (bits(expected), expected.shape, expected.stride())


def test_linear_in_inference_is_decomposed_for_whatever_watches():
    x, weight = torch.randn(2, 3), torch.randn(4, 3)
    with FlopCounterMode(display=False) as counter:
        functional.linear(x, weight)
    assert counter.get_total_flops() == 48
    with torch.no_grad(), forward_ad.dual_level():
        value, tangent = forward_ad.unpack_dual(functional.linear(forward_ad.make_dual(x, x), weight))
        assert torch.equal(value, tangent)
    assert torch.equal(torch.vmap(functional.linear, (0, None))(x, weight), value)
    assert torch.equal(functional.linear(torch._neg_view(x), weight), -value)
    with pytest.raises(RuntimeError, match="multiplied"):
        functional.linear(x, weight.t())


def test_a_comparison_rounds_its_number_to_float32():
    x = torch.tensor([0.1, 3e38])
    assert [(x > number).tolist() for number in (0.1, 1e300, -1e300)] == [[False, True], [False] * 2, [True] * 2]
