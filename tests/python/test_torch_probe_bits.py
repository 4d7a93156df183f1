"""Recording a PyTorch program changes none of its bits, and no kind of tensor or region makes it fail."""

import copy

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_map_only  # noqa: E402

from torch_recording import diff, digest, record, source_line  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.trace"


def trained(model, inputs, forward=None, **options):
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    for _ in range(2):
        optimizer.zero_grad()
        (forward or model)(inputs).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return [*model.state_dict().values(), torch.rand(1)]


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return nn.TransformerEncoder(layer, 2)


def encoder_in_eval():
    model, x = encoder().eval(), torch.randn(3, 7, 16)
    padding = torch.arange(7) >= torch.tensor([[7], [4], [5]])
    with torch.no_grad():
        results = [model(x), model(x, src_key_padding_mask=padding), *model.layers[0].self_attn(x, x, x)]
    with torch.inference_mode():
        return [*results, model(x)]


def lstm():
    model = nn.LSTM(5, 6, 2, dropout=0.2)
    return trained(model, torch.randn(4, 3, 5), lambda x: model(x)[0])


def channels_last():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1))
    model.to(memory_format=torch.channels_last)
    images = torch.randn(4, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    return trained(model, images, lambda x: (y := model(x)) * y.sigmoid())


def paths_that_a_mode_changes():
    x = torch.randn(40, 40, requires_grad=True)
    (x.prod(0).sum() + x.cumprod(0).sum()).backward()
    matrix = x.detach()
    folded = torch.randn(1, 9, 300) @ torch.randn(5, 300, 1)
    return [x.grad, torch.linalg.svdvals(matrix), torch.linalg.eigvalsh(matrix), folded]


def transforms():
    x = torch.randn(3, 4)
    gradients = torch.func.vmap(torch.func.grad(lambda row: (row.sin() * 2).sum()))(x)
    functional = torch.func.functionalize(lambda y: y.clone().view(-1).mul_(1.5))(x)
    return [gradients, functional, *torch.func.jvp(torch.exp, (x,), (x,))]


def scalars_in_half_precision():
    x = torch.randn(50).half()
    return [x * 1.0001, x / 3, 1e-3 + x, x // 0.3, torch.arange(5) * 0.1, x.bfloat16().add_(1e-3, alpha=3)]


def products_and_attention():
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()
    with torch.no_grad():
        return [layer(torch.randn(2, 10, 64)), torch.randn(4, 5, 300) @ torch.randn(1, 300, 7)]


def negated_views():
    """They carry the dispatch key that the tap uses."""
    z = torch.randn(3, 4, dtype=torch.complex64)
    view, other = z.conj().imag, torch.randn(3, 4, requires_grad=True)
    assert view.is_neg() and view[0].is_neg() and not view.clone().is_neg()
    assert torch.equal(view * 2, z.imag * -2) and torch.equal(torch.cat([view, view])[3:], -z.imag)
    (view.exp() * other * view).sum().backward()
    results = [
        other.grad,
        view.t() @ view,
        torch.func.vmap(lambda row: row * 3)(view),
        torch._neg_view(z.real.half()) * 1.0001,
    ]
    before = z.imag.clone()
    assert view.add_(1) is view and torch.equal(z.imag, before - 1)
    assert torch.sin(before, out=view) is view and torch.equal(z.imag, -before.sin())
    torch.max(before, 0, out=(view[0], torch.empty(4, dtype=torch.int64)))
    return [*results, view.resolve_neg(), z]


def composites_with_numbers():
    with torch.inference_mode():
        x = torch.randn(5).half()
        return [torch.multiply(x, 1.0001), torch.true_divide(x, 3), torch.ops.aten.subtract.Tensor(x, 0.3)]


def scripted():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    return trained(model, torch.randn(3, 4), torch.jit._script.script(model))  # no longer public in 2.16


def compiled():
    torch._dynamo.reset()
    model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Dropout(0.2), nn.LayerNorm(8))
    return trained(model, torch.randn(5, 8), torch.compile(model, backend="aot_eager", fullgraph=True))


def compiled_negated_view():
    torch._dynamo.reset()
    return [torch.compile(lambda z: z.conj().imag * 2, backend="aot_eager")(torch.randn(3, dtype=torch.complex64))]


def plain_digest(program):
    torch.manual_seed(0)
    return digest(program())


@pytest.mark.parametrize(
    "program",
    [
        encoder_in_eval,
        lstm,
        channels_last,
        paths_that_a_mode_changes,
        products_and_attention,
        negated_views,
        composites_with_numbers,
        transforms,
        scalars_in_half_precision,
        scripted,
        pytest.param(lambda: trained(encoder(), torch.randn(3, 7, 16)), id="encoder"),
        pytest.param(lambda: trained(nn.Linear(9, 33), torch.randn(5, 9), fused=True), id="fused"),
        pytest.param(lambda: trained(nn.Linear(9, 33), torch.randn(5, 9), foreach=True), id="foreach"),
        compiled,
        compiled_negated_view,
    ],
)
def test_recording_keeps_the_bits(path, program):
    expected = plain_digest(program)
    for steps in ((0, None), (1, 2), (0, 0)):
        assert digest(record(path, program, steps=steps).result) == expected


def test_the_ops_under_a_transform_are_recorded_on_the_plain_tensors(path):
    trace = record(path, transforms)
    assert trace.sources() == []
    assert trace.one(kind="cos")["outputs"][0]["shape"] == [3, 4]
    trace.assert_replays()


def test_a_dispatch_mode_would_not_keep_them():
    assert under(Passing(), lambda: plain_digest(paths_that_a_mode_changes)) != plain_digest(paths_that_a_mode_changes)


def test_a_compiled_region_is_compiled_as_ever_and_is_one_op_with_a_note(path):
    def program():
        torch._dynamo.reset()
        graphs, model = [], nn.Linear(3, 3)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

        def backend(graph, inputs):
            graphs.append(graph.code)
            return graph

        inner = torch.compile(lambda x: nn.ReLU()(x).sin(), backend=backend)

        @torch.compile(backend=backend)
        def step(x):
            loss = inner(model(x)).sum()
            loss.backward()
            optimizer.step()
            return loss.detach() * len(repr(loss.item()))

        for _ in range(2):
            step(torch.rand(2, 3)).cos()
        return {"graphs": graphs, "model": model}

    torch.manual_seed(0)
    plain, trace = program(), record(path, program)
    assert trace.result["graphs"] == plain["graphs"] != []
    assert digest(trace.result["model"].parameters()) == digest(plain["model"].parameters())
    assert trace.run["steps"] == 2
    assert [source_line(op) for op in trace.where(kind="torch.compile")] == ["step(torch.rand(2, 3)).cos()"] * 2
    assert [op["kind"] for op in trace.where(role="compute")] == ["cos", "cos"]
    assert ["torch.compile" in note for note in trace.notes] == [True]


@pytest.mark.parametrize(("program", "kind"), [(compiled, "torch.compile"), (scripted, "TorchScript")])
def test_a_region_reads_its_weights_and_its_backward_pass_is_opaque_too(path, program, kind):
    trace = record(path, program)
    region = trace.one(kind=kind, step=0)
    assert (region["role"], len(region["operands"])) == ("opaque", 5)
    assert {op["line"] for op in trace.where(kind=f"{kind} backward", phase="backward")} == {region["line"]}
    assert {op["kind"] for op in trace.where(role="opaque")} == {kind, f"{kind} backward"}
    assert not trace.where(kind="mm") + trace.where(role="data")


class Plain(torch.Tensor):
    pass


class Boxed(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        return torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)

    def __init__(self, inner):
        self.inner = inner

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        args = tree_map_only(Boxed, lambda boxed: boxed.inner, args)
        return tree_map_only(torch.Tensor, Boxed, op(*args, **kwargs or {}))


class Sealed(Boxed):
    __slots__ = ("inner",)  # which the probe does not look into


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **kwargs or {})


def under(context, function):
    with context:
        return function()


def sparse_gradient(x):
    table = nn.Embedding(5, 4, sparse=True)
    (table(torch.tensor([1, 3, 1, 0])) * x).sum().backward()
    torch.optim.SparseAdam(table.parameters()).step()
    return table.weight.grad


UNUSUAL = {
    "coo": lambda x: x.to_sparse() * 2,
    "csr": lambda x: x.to_sparse_csr() * 2,
    "sparse gradient": sparse_gradient,
    "quantized": lambda x: torch.quantize_per_tensor(x, 0.01, 0, torch.quint8).relu(),
    "mkldnn": lambda x: x.to_mkldnn() * 2,
    "nested": lambda x: torch.nested.nested_tensor([x[:1], x[1:]]) * 2,
    "jagged": lambda x: torch.nested.nested_tensor([x[:1], x[1:]], layout=torch.jagged) * 2,
    "float8": lambda x: x.to(torch.float8_e4m3fn).t(),
    "subclass": lambda x: x.as_subclass(Plain) * Plain([2.0]) + Plain(4).zero_(),
    "wrapper": lambda x: Boxed(x).sin(),
    "mode": lambda x: under(Passing(), lambda: x * 2),
    "default device": lambda x: under(torch.device("cpu"), lambda: x * torch.ones(4)),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_tensor_is_told_from_another(tmp_path, name):
    def recorded(file, scale):
        return record(tmp_path / file, lambda: {"y": UNUSUAL[name](torch.rand(4, 4) * scale)})

    a, again, b = recorded("a", 0.75), recorded("again", 0.75), recorded("b", 0.5)
    assert a.notes == []
    assert a.one(role="variable")["operands"] == again.one(role="variable")["operands"]
    assert a.one(role="variable")["operands"][0]["hash"] != b.one(role="variable")["operands"][0]["hash"]
    assert diff(a, b)["origins"][0]["cause"] == "another constant or attribute"


def test_dataflow_passes_through_a_wrapper_and_a_mode(path):
    def program():
        boxed = Boxed(torch.rand(3)).sin()
        boxed.mul_(2)
        return {"y": under(Passing(), lambda: boxed.inner.exp())}

    trace = record(path, program)
    assert (trace.sources(), trace.notes) == ([], [])
    assert [op["kind"] for op in trace.where(role="compute")] == ["sin", "mul", "exp"]


def test_tensors_without_values_are_passed_over(path):
    def program():
        model = copy.deepcopy(nn.Linear(2, 2, device="meta"))
        fake = under(torch._subclasses.FakeTensorMode(), lambda: torch.ones(2) * torch.ones(2))
        return {"model": model, "y": model(torch.ones(2, device="meta")), "fake": fake, "text": repr(fake)}

    assert record(path, program).where(role="compute") == []


def test_a_tensor_that_cannot_be_read_leaves_a_note(path):
    def program():
        freed = torch.rand(1000)
        freed.untyped_storage().resize_(0)
        return {"sealed": Sealed(torch.rand(2)), "freed": freed}

    trace = record(path, program)
    assert [("Sealed" in note, "freed" in note) for note in trace.notes] == [(True, False), (False, True)]


def test_an_op_that_fails_raises_as_ever(path):
    def program():
        with pytest.raises(RuntimeError, match="must match the size"):
            torch.ones(2) + torch.ones(3)
        with pytest.raises(IndexError):
            torch.ones(2)[torch.tensor([5])]
        torch.ones(2).exp()

    assert [op["kind"] for op in record(path, program).where(role="compute")] == ["exp"]


def test_a_custom_op_is_one_op(path):
    def program():
        @torch.library.custom_op("probe_test::scale", mutates_args=["x"])
        def scale(x: torch.Tensor, factor: float) -> None:
            x.mul_(factor)

        x = torch.rand(3)
        scale(x, 2.5)
        x.sum()

    trace = record(path, program)
    assert [(op["kind"], op["attributes"]) for op in trace.ops[1:]] == [
        ("probe_test::scale", "factor=2.5"),
        ("sum", ""),
    ]
    trace_sum = trace.one(kind="sum")
    assert trace_sum["operands"] == trace.ops[1]["outputs"]
