"""Whole LSTM and GRU layers have the bits of the single ops that PyTorch composes them from."""

import itertools

import pytest
import torch
from torch import nn

import samebits


def composed(layer, x, state):
    """PyTorch's own composition, which the bridge's decomposition hides."""
    op = torch.ops.aten.lstm.input if isinstance(layer, nn.LSTM) else torch.ops.aten.gru.input
    options = layer.bias, layer.num_layers, layer.dropout, layer.training, layer.bidirectional, layer.batch_first
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, x, state, layer._flat_weights, *options)


def whole(layer, x, state):
    output, last = layer(x, state)
    return output, *(last if isinstance(last, tuple) else [last])


def make(kind, length, batch=3, width=5, dtype=torch.float32, **options):
    torch.manual_seed(length)
    layer = kind(4, width, dtype=dtype, **options)
    count = layer.num_layers * (1 + layer.bidirectional)
    x = torch.randn((batch, length, 4) if layer.batch_first else (length, batch, 4), dtype=dtype, requires_grad=True)
    widths = [layer.proj_size or width, width][: 1 + (kind is nn.LSTM)]
    state = [torch.randn(count, batch, size, dtype=dtype, requires_grad=True) for size in widths]
    return layer, x, tuple(state) if kind is nn.LSTM else state[0]


def digests(run, layer, x, state, used=(0, 1, 2), autocast=False, order=1):
    torch.manual_seed(1)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        results = run(layer, x, state)
    leaves = [x, *(state if isinstance(state, tuple) else [state]), *layer.parameters()]
    # The rectifier leaves gradients of -0, whose sign a stray term of +0 would change.
    loss = sum((result * torch.randn_like(result).relu()).sum() for i, result in enumerate(results) if i in used)
    gradients = torch.autograd.grad(-loss, leaves, create_graph=order > 1)
    return [(y.dtype, y.shape, samebits.digest(y)) for y in (*results, *gradients)]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(
    ("length", "options"),
    [
        (1, {}),
        (16, {"bias": False, "dtype": torch.float64}),
        (17, {"bidirectional": True, "batch_first": True}),
        (35, {"num_layers": 2, "dropout": 0.3, "bidirectional": True}),
        (2, {"batch": 300}),
        (6, {"width": 200, "batch": 40}),
        (5, {"width": 270, "batch": 2, "bias": False}),
        (5, {"batch": 101}),
        (262, {"bidirectional": True}),
    ],
)
def test_layers_have_the_bits_of_their_cells(kind, length, options):
    case = make(kind, length, **options)
    assert digests(whole, *case) == digests(composed, *case)
    case[0].eval()
    with torch.no_grad():
        assert list(map(samebits.digest, whole(*case))) == list(map(samebits.digest, composed(*case)))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("width", [21, 220])
def test_the_tuned_kernel_has_one_digest(kind, width):
    layer, x, state = make(kind, 6, batch=14, width=width, bidirectional=True)
    with torch.no_grad():
        x[2, 0], x[4, 1, 0], x[:, 2] = -torch.nan, torch.inf, 1e4
    finite = tuple(y[:, 3:] for y in state) if kind is nn.LSTM else state[:, 3:]
    isa, threads = samebits.get_isa(), samebits.get_num_threads()
    expected = digests(composed, layer, x, state), digests(composed, layer, x[:, 3:], finite)
    try:
        for name, count in zip(samebits.available_isas(), (1, 3, 7), strict=False):
            samebits.set_isa(name)
            samebits.set_num_threads(count)
            assert (digests(whole, layer, x, state), digests(whole, layer, x[:, 3:], finite)) == expected
    finally:
        samebits.set_isa(isa)
        samebits.set_num_threads(threads)


@pytest.mark.parametrize(("kind", "used"), [*itertools.product([nn.LSTM, nn.GRU], [(0,), (1,)]), (nn.LSTM, (2,))])
def test_results_that_the_loss_leaves_out(kind, used):
    case = make(kind, 18, bidirectional=True)
    assert digests(whole, *case, used) == digests(composed, *case, used)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(("autocast", "batch"), [(True, 3), (False, 3), (False, 260)])
def test_halves_differ_from_the_cells_only_in_the_sums_over_steps(kind, autocast, batch):
    case = make(kind, 18, batch, dtype=torch.float32 if autocast else torch.bfloat16)
    found = digests(whole, *case, autocast=autocast)
    assert found == digests(whole, *case, autocast=autocast, order=2)  # through the single ops
    expected = digests(composed, *case, autocast=autocast)
    for parameter in (-1, -2):  # the hidden bias, and then the hidden weight
        del found[parameter], expected[parameter]
    assert found == expected


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(("autocast", "width"), [(True, 21), (True, 270), (False, 90)])
def test_the_tuned_kernel_has_the_bits_of_single_ops_in_bfloat16(kind, autocast, width):
    layer, x, state = make(kind, 6, 14, width, torch.float32 if autocast else torch.bfloat16, bidirectional=True)
    with torch.no_grad():
        x[2, 0], x[4, 1, 0], x[:, 2] = -torch.nan, torch.inf, 1e4
        first_hidden = state[0] if kind is nn.LSTM else state
        first_hidden[0, 3] *= 1e-38  # too small for steps in pairs
    finite = tuple(y[:, 3:] for y in state) if kind is nn.LSTM else state[:, 3:]

    def found(order):
        return [
            digests(whole, layer, *case, autocast=autocast, order=order) for case in ((x, state), (x[:, 3:], finite))
        ]

    isa, threads, expected = samebits.get_isa(), samebits.get_num_threads(), found(order=2)
    try:
        for name, count in zip(samebits.available_isas(), (1, 3, 7), strict=False):
            samebits.set_isa(name)
            samebits.set_num_threads(count)
            assert found(order=1) == expected
    finally:
        samebits.set_isa(isa)
        samebits.set_num_threads(threads)


@pytest.mark.parametrize("runtime", [torch, samebits])
def test_a_long_sum_of_halves_does_not_stall(runtime):
    gradients = []
    for dtype in (runtime.bfloat16, runtime.float64):
        runtime.manual_seed(0)
        layer = runtime.nn.LSTM(2, 4).to(runtime.bfloat16).to(dtype)
        layer(runtime.ones(1500, 1, 2, dtype=dtype))[0].sum().backward()
        gradients.append(runtime.cat([layer.weight_hh_l0.grad.flatten(), layer.bias_hh_l0.grad]).double())
    assert (gradients[0] - gradients[1]).abs().max() < 0.03 * gradients[1].abs().max()


def test_a_projection():
    case = make(nn.LSTM, 4, proj_size=2, num_layers=2)
    assert digests(whole, *case) == digests(composed, *case)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_higher_derivatives(kind):
    layer, x, state = make(kind, 3, batch=2, width=2, dtype=torch.float64)
    assert digests(whole, layer, x, state, order=2) == digests(composed, layer, x, state)
    assert torch.autograd.gradgradcheck(lambda y: whole(layer, y, state), [x])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_gradient_penalty_differs_from_the_cells_only_where_it_also_passes_through_the_result(kind):
    layer, x, state = make(kind, 6)

    def penalty_gradients(run, loss):
        (slope,) = torch.autograd.grad(loss(run(layer, x, state)[0]), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()])

    ours, cells = (penalty_gradients(run, torch.sum) for run in (whole, composed))
    assert samebits.digest(ours) == samebits.digest(cells)
    ours, cells = (penalty_gradients(run, torch.linalg.vector_norm) for run in (whole, composed))
    torch.testing.assert_close(ours, cells, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_layer_is_one_node_whose_result_may_be_changed(kind):
    case = make(kind, 5)
    assert whole(*case)[0].grad_fn.name() == "LayerBackward"

    def rectified(run):
        return lambda *arguments: [run(*arguments)[0].relu_()]

    assert digests(rectified(whole), *case) == digests(rectified(composed), *case)


def output(run, layer, x, state):
    return run(layer, x, state)[0]


# Each has a use of the hidden weights whose gradient comes before a layer's, after it, or between its steps'.
OTHER_USES = {
    "side by side": lambda run, layer, x, s: output(run, layer, x, s) * output(run, layer, x.sin(), s),
    "one after the other": lambda run, layer, x, s: output(run, layer, output(run, layer, x, s)[..., :4], s),
    "single steps": lambda run, layer, x, s: sum(output(run, layer, x[i : i + 1] * x.mean(), s) for i in range(3)),
    "a penalty first": lambda run, layer, x, s: layer.weight_hh_l0.square().sum() * output(run, layer, x, s),
    "a penalty last": lambda run, layer, x, s: output(run, layer, x, s) * layer.weight_hh_l0.square().sum(),
    "on the bias": lambda run, layer, x, s: output(run, layer, x, s) * layer.bias_hh_l0.square().sum(),
}


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("use", OTHER_USES)
def test_weights_with_other_uses_have_the_bits_of_the_cells(kind, use):
    case = make(kind, 19, bidirectional=True)

    def found(run, order=1):
        return digests(lambda *arguments: [OTHER_USES[use](run, *arguments)], *case, order=order)

    assert found(whole) == found(composed) == found(whole, order=2)


@pytest.mark.parametrize("frozen", ["weight_hh_l0", "bias_hh_l0", "weight_hh_l0 bias_hh_l0"])
def test_a_layer_that_runs_twice_with_frozen_parameters(frozen):
    layer, x, state = make(nn.LSTM, 3)
    for name in frozen.split():
        getattr(layer, name).requires_grad_(False)
    trained = [x for x in layer.parameters() if x.requires_grad]
    losses = [OTHER_USES["side by side"](run, layer, x, state).sum() for run in (whole, composed)]
    assert len({samebits.digest(torch.autograd.grad(loss, trained)) for loss in losses}) == 1


def test_only_a_shared_weight_takes_its_gradient_in_terms():
    layer, x, state = make(nn.LSTM, 5)
    for calls in (1, 2):
        loss = sum(whole(layer, x, state)[0].sum() for _ in range(calls))
        with torch.profiler.profile() as profile:
            loss.backward()
        counts = {event.key: event.count for event in profile.key_averages()}
        assert counts["samebits::recurrent_weight_gradients"] == 1


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_a_layer_that_runs_several_times_has_the_native_gradients(name):
    found = []
    for runtime in (torch, samebits):
        runtime.manual_seed(0)
        layer = getattr(runtime.nn, name)(4, 4)
        twice = layer(layer(runtime.randn(6, 3, 4))[0])[0]
        (twice.sum() * layer(runtime.randn(5, 3, 4))[0].sum()).backward()
        found.append([samebits.digest(x.grad) for x in layer.parameters()])
    assert found[0] == found[1]


def test_mistakes_have_messages():
    layer, x, state = make(nn.GRU, 2)
    with pytest.raises(RuntimeError, match="larger than 0"):
        layer(x[:0])
    with pytest.raises(RuntimeError, match="dtype"):
        layer(x, state.double())
    with pytest.raises(RuntimeError, match="expected 4 parameters"):
        torch.gru(x, state, layer._flat_weights[:3], True, 1, 0.0, True, False, False)
