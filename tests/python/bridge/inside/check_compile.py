"""Every torch.compile goes to samebits, and gives the bits of the uncompiled code."""

import math
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional

import samebits
from samebits.torch import UnsupportedOpError
from samebits.torch.dispatch._schemas import OVERLOADS

pytestmark = pytest.mark.filterwarnings("error:samebits runs a graph")  # so that these graphs are compiled


def outcome(function, *inputs):
    """The results, their gradients, and the draw that follows."""
    torch.manual_seed(0)
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    results = function(*inputs)
    total = sum(x.float().sin().sum() for x in results)
    gradients = torch.autograd.grad(total, [x for x in inputs if x.requires_grad])
    return [(x.dtype, x.tolist()) for x in (*results, *gradients, torch.rand(2))]


def assert_compiles_alike(function, *inputs, **options):
    compiled = torch.compile(function, fullgraph=True, **options)
    assert outcome(compiled, *inputs) == outcome(function, *inputs)
    others = [x.flip(0) for x in inputs]  # a second call replays what the first recorded
    assert outcome(compiled, *others) == outcome(function, *others)


def test_detached_and_rearranged_results_are_as_uncompiled():
    def function(x, w):
        y = (x @ w).tanh()
        return y, y.detach(), y.detach().t(), y.detach() * y, (x @ w.sin()).t(), x.sum(0, keepdim=True).view(-1)

    inputs = torch.randn(3, 4, requires_grad=True), torch.randn(4, 5)
    assert_compiles_alike(function, *inputs)
    found, expected = ([(y.requires_grad, y.stride()) for y in f(*inputs)] for f in (torch.compile(function), function))
    assert found == expected


def test_rewired_twins_each_get_their_own_plan():
    def first(a, b, c):
        return a.t(), b.t(), c.t(), a.t() * b.t() + c.t()

    def second(a, b, c):
        return a.t(), b.t(), c.t(), a.t() * c.t() + b.t()

    a, b, c = torch.randn(3, 12, 12)
    for twin in (first, second):
        compiled = torch.compile(twin, backend="samebits")
        for inputs, kernels in (((a, b, c), 1), ((c, a, b), 0)):  # the metrics do not see a cached call
            expected = twin(*inputs)
            samebits.reset_metrics()
            assert all(map(torch.equal, compiled(*inputs), expected))
            assert samebits.metrics()["kernels"] == kernels
    add = torch.compile(lambda x, y: x + y)
    one, five = torch.tensor([1.0]), torch.tensor([5.0])
    assert (add(one, one).item(), add(one, five).item()) == (2, 6)


@pytest.mark.parametrize(
    ("formula", "calls"),
    [
        (lambda x: x * 3, 1),
        (lambda x: x * x[0].item(), 3),
        (lambda x: x + samebits.rand(2).floor(), 3),
        (lambda x: x * samebits.tensor([2.0, 3.0]), 3),
    ],
)
def test_a_formula_is_skipped_only_if_it_reads_and_draws_nothing(monkeypatch, formula, calls):
    seen = []
    traits = {name: getattr(OVERLOADS["aten::erf"], name) for name in dir(OVERLOADS["aten::erf"]) if name[0] != "_"}
    traits["apply"] = lambda arguments: seen.append(1) or [formula(*arguments)]
    monkeypatch.setitem(OVERLOADS, "aten::erf", SimpleNamespace(**traits))
    torch._dynamo.reset()
    compiled = torch.compile(lambda x: x.erf())
    for values in ([1.0, 2.0], [3.0, 4.0], [5.0, 7.0]):
        assert compiled(torch.tensor(values)).tolist() == formula(samebits.tensor(values)).tolist()
    assert len(seen) == calls


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x.gather(1, i[:, 1:2]),
        lambda x, i: functional.embedding(i.t(), x.t()),
        lambda x, i: x.scatter_add(1, i, x),
        lambda x, i: functional.cross_entropy(x, i[:, 1]),
        lambda x, i: x.gather(1, 4 - i),
    ],
)
def test_a_repeated_call_still_checks_its_indices(function, is_compiled):
    torch._dynamo.reset()
    run, x = torch.compile(function) if is_compiled else function, torch.randn(3, 5)
    first = torch.arange(6).view(3, 2) % 5
    for indices in (first, first.flip(0)):
        assert torch.equal(run(x, indices), function(x.repeat(1, 2)[:, :5], indices))  # whose layout is another
    for wrong in (5, -1):
        first[2, 1] = wrong
        with pytest.raises((IndexError, RuntimeError), match="out of (range|bounds)"):
            run(x, first)


def test_a_graph_that_checks_indices_is_recorded_once():
    compiled = torch.compile(lambda x, i: functional.cross_entropy(x.tanh(), i))
    x, labels = torch.randn(3, 5, requires_grad=True), torch.tensor([1, -100, 4])
    compiled(x, labels).backward()
    x.grad, seed, others = None, torch.ones(()), labels.flip(0)
    samebits.reset_metrics()
    compiled(x, others).backward(seed)
    assert samebits.metrics()["kernels"] == 0
    assert torch.equal(x.grad, torch.autograd.grad(functional.cross_entropy(x.tanh(), others), x)[0])


def test_a_replay_does_not_keep_a_choice_made_for_another_scalar():
    def pooled(x, floor):
        normed = samebits.nn.functional.batch_norm(x, None, None, x.new_ones(2), x.new_zeros(2), training=True)
        return [samebits.nn.functional.max_pool2d(samebits.maximum(normed, floor), 2)]

    replayer, x = samebits._core._Replayer(), samebits.randn(3, 2, 4, 4)
    for value in (0.0, 9.0, 9.0):
        floor = samebits.full((), value)
        replayed = replayer.replay([x, floor], lambda floor=floor: pooled(x, floor))
        assert replayed is None or replayed[0].min() == value
    assert replayed is not None


def test_an_update_in_place_is_seen_by_what_follows():
    a, b = torch.tensor([5.0]), torch.tensor([7.0])
    torch.compile(lambda a, b: b.add_(a))(a, b)
    c = torch.compile(lambda a, b: b + a)(a, b)
    assert (a.item(), b.item(), c.item()) == (5, 12, 17)


def test_nothing_is_rewritten():
    a = torch.tensor([1 + 2**-12])
    results = torch.compile(lambda z, a, c: (1 / (z + 0), a * a + c), mode="max-autotune")(-a * 0, a, -(a * 2 - 1))
    assert [x.item() for x in results] == [math.inf, 0]


def test_draws_keep_their_order_even_if_unused():
    def noisy(x):
        torch.rand(3)
        functional.dropout(x, 0.5)
        y = functional.dropout(x, 0.5) + torch.randn_like(x)
        functional.scaled_dot_product_attention(y, y, y, dropout_p=0.1)
        return functional.scaled_dot_product_attention(y, y, y, dropout_p=0.3), torch.empty(4).uniform_() * x.sum()

    assert_compiles_alike(noisy, torch.randn(2, 5, 4))


def test_ops_without_a_lowering_cut_the_graph():
    def mixed(x, index):
        values, order = (x * 2).sort(1)
        y = x.exp().t()[index].flip(0).unfold(1, 2, 1)
        narrow = (x.to(torch.int8) + 1).float()
        return (
            values.cumsum(0) + narrow,
            order,
            y.tanh(),
            y.detach(),
            x.detach().t(),
            functional.gelu(x.bfloat16()) * 1.1,
        )

    assert_compiles_alike(mixed, torch.randn(4, 6) * 3, torch.tensor([1, 1, 5]))


def test_kernels_between_graphs_are_not_traced():
    def interrupted(x):
        y = functional.linear(x.sin(), x)
        return (functional.max_pool2d(y[None], 2)[y[None, :2, :2] > y.mean().item()].exp(),)

    x = torch.randn(4, 4)
    assert outcome(torch.compile(interrupted), x) == outcome(interrupted, x)


def test_autocast_gives_the_same_bits():
    def block(x, weight, scale):
        y = functional.batch_norm(functional.conv2d(x, weight), None, None, scale, training=True)
        return (functional.gelu(functional.layer_norm(y, [3])).float(),)

    inputs = torch.randn(2, 2, 5, 5), torch.randn(3, 2, 3, 3), torch.randn(3)
    with torch.autocast("cpu"):
        assert_compiles_alike(block, *inputs)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_rectified_norm_is_computed_again_and_not_saved(memory_format):
    def stage(x, kernel, offset, weight, bias):
        y = functional.conv2d(x, kernel, offset)
        y = functional.batch_norm(y, torch.zeros(3), torch.ones(3), weight, bias, training=True).relu()
        return (functional.max_pool2d(y, 2),)

    images = torch.randn(4, 2, 9, 8).contiguous(memory_format=memory_format)
    inputs = images, torch.randn(3, 2, 3, 3), *torch.randn(3, 3)
    assert_compiles_alike(stage, *inputs)
    shapes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: shapes.append(x.shape) or x, lambda x: x):
        torch.compile(stage)(*(x.clone().requires_grad_() for x in inputs))
    assert shapes.count((4, 3, 7, 6)) == 1


@pytest.mark.parametrize(("activation", "is_mixed"), [(functional.hardswish, False), (functional.silu, True)])
def test_a_norm_is_not_saved_for_its_activation(activation, is_mixed):
    def stage(x, kernel, weight, bias):
        y = functional.batch_norm(functional.conv2d(x, kernel), torch.zeros(5), torch.ones(5), weight, bias, True)
        return (activation(y, inplace=True).float(),)

    inputs = torch.randn(4, 2, 9, 8), torch.randn(5, 2, 3, 3), *torch.randn(2, 5)
    shapes = []
    with torch.autocast("cpu", enabled=is_mixed):
        assert_compiles_alike(stage, *inputs)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: shapes.append(x.shape) or x, lambda x: x):
            torch.compile(stage)(*(x.clone().requires_grad_() for x in inputs))
    assert shapes.count((4, 5, 7, 6)) == 1


def test_sizes_can_vary():
    def normalised(x):
        return (functional.layer_norm(x.transpose(0, 1).reshape(-1, 4), [4]).mean(0) / x.shape[0],)

    compiled = torch.compile(normalised, dynamic=True)
    for rows in (3, 7, 3):
        x = torch.randn(rows, 2, 4)
        assert outcome(compiled, x) == outcome(normalised, x)


def test_results_alias_exactly_as_uncompiled():
    x = torch.ones(4)
    copy, view, twin = torch.compile(lambda x: (x.clone(), x[1:], x.clone()))(x)
    copy.add_(1)
    view.add_(2)
    assert (x.tolist(), copy.tolist(), twin.tolist()) == ([1, 3, 3, 3], [2] * 4, [1] * 4)


def test_a_compiled_op_is_refused_like_any_other():
    with pytest.raises(UnsupportedOpError, match="aten::_add_relu"):
        torch.compile(lambda x: torch._add_relu(x, x) + 1)(torch.ones(2))


def test_resizing_is_not_decomposed():
    def resized(x):
        modes = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}
        results = [functional.interpolate(x, (3, 4), mode="bilinear", antialias=True)]
        for y in (x[0], x, x[None]):
            for mode in ("nearest", "nearest-exact", *modes[y.dim() - 2]):
                results.append(functional.interpolate(y, scale_factor=2.3, mode=mode))
        return results

    assert_compiles_alike(resized, torch.randn(2, 3, 5, 6))


def test_resizing_takes_sizes_that_vary():
    def resized(x):
        return (functional.interpolate(x, scale_factor=2, mode="bilinear"),)

    assert_compiles_alike(resized, torch.randn(2, 3, 5, 6), dynamic=True)


def test_margins_shrinks_and_recurrences_are_not_decomposed():
    def decomposable(x, labels, a, b):
        state = x.new_zeros(1, 1, 2)
        return (
            functional.hardshrink(x) + functional.softshrink(x),
            functional.multi_margin_loss(x, labels[:, 0], p=2),
            functional.multilabel_margin_loss(x, labels),
            torch.gru(x[:2, None], state, [a, b], False, 1, 0.0, True, False, False)[0],
        )

    inputs = torch.randn(5, 7), torch.randint(7, [5, 7]), torch.randn(6, 7), torch.randn(6, 2)
    assert_compiles_alike(decomposable, *inputs)


def test_inference_mode_compiles_alike():
    def block(x):
        y = functional.interpolate(functional.linear(x, x[0, 0], x[0, 0, 0]), scale_factor=2, mode="bicubic")
        return functional.scaled_dot_product_attention(y, y, y) @ functional.max_pool2d(y, [1, 2])

    with torch.inference_mode():
        x = torch.randn(1, 2, 6, 6)
        assert torch.compile(block, fullgraph=True)(x).equal(block(x))


@pytest.mark.parametrize("is_norm_first", [False, True])
@pytest.mark.skipif(torch.__version__ < "2.14", reason="it traces a fast path by running it, which the bridge refuses")
def test_fast_paths_compile_to_the_ordinary_ones(is_norm_first):
    activation = "gelu" if is_norm_first else "relu"
    layer = torch.nn.TransformerEncoderLayer(8, 2, 8, 0.1, activation, batch_first=True, norm_first=is_norm_first)
    x, hidden = torch.randn(2, 3, 8), torch.ones(3, 3, dtype=torch.bool).triu(1)
    masks = (hidden, None) if is_norm_first else (None, hidden[:2])

    def block(x):
        return layer(x, *masks), *layer.self_attn(x, x, x, attn_mask=masks[0], key_padding_mask=masks[1])

    layer.eval()
    with torch.no_grad():
        expected = block(x)
        torch.backends.mha.set_fastpath_enabled(True)  # as it is without the bridge
        try:
            assert all(map(torch.equal, torch.compile(block, fullgraph=True)(x), expected))
        finally:
            torch.backends.mha.set_fastpath_enabled(False)
