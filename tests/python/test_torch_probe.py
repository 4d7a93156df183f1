"""What a trace of a PyTorch program holds: ops, dataflow, lines, steps and state."""

import copy
import functools
import io
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

from torch_recording import diff, record, source_line  # noqa: E402


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.trace"


def hashes(values):
    return [value["hash"] for value in values]


def train(model, optimizer, steps=2):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(torch.randn(4, 3)).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
    return {"model": model, "optimizer": optimizer}


def small_model():
    return nn.Sequential(nn.Linear(3, 5), nn.Sequential(nn.BatchNorm1d(5), nn.Tanh()), nn.Linear(5, 1))


def test_every_form_of_an_op_has_one_kind_and_the_same_attributes(path):
    def program():
        x, y = torch.rand(3), torch.rand(3)
        x * 1.5, x.mul_(1.5), torch.mul(x, 1.5, out=y), torch._foreach_mul([x, y], 1.5)
        torch._foreach_mul_([x, y], [1.5, 1.5])
        x + y, x.add_(y, alpha=1), torch._foreach_add_([x], [y])
        x.sub(y, alpha=0.1), x.sum(0, keepdim=True)
        torch.zeros(3), torch.zeros_like(x), x.new_zeros(3), x.zero_()

    trace = record(path, program)
    assert [(op["kind"], op["attributes"]) for op in trace.ops[2:]] == [
        *[("mul", "other=1.5")] * 7,
        *[("add", "")] * 3,
        ("sub", "alpha=0.1"),
        ("sum", "dim=[0], keepdim=True"),
        *[("zeros", "size=[3], dtype=float32")] * 4,
    ]
    assert [op["role"] for op in (trace.ops[0], trace.ops[2], trace.ops[-1])] == ["random", "compute", "constant"]
    trace.assert_replays()


def writes_through_views():
    x = torch.rand(4, 6)
    row, column, flat = x[1], x[:, 2], x.view(-1)
    row.mul_(2)
    column.add_(row[:4] * 3)
    x.t()[0] = 7.0
    flat[3:9].data.neg_()
    x.t_().unsqueeze_(0)
    return [x.sum(), row.exp(), column.cos(), flat + 1]


def data_and_out():
    x, y, out = torch.rand(5), torch.rand(5), torch.empty(0)
    x.data = x.data * 3
    x.detach().add_(y)
    torch.add(x, y, out=out)
    torch.sort(out, out=(y, torch.empty(5, dtype=torch.int64)))
    x[x > 2] = 0
    return [x * y, copy.deepcopy(out) + 1, out.view(torch.int32) + 1]


def filled_piece_by_piece():
    out = torch.empty(100, 2)
    for index in range(100):
        out[index] = torch.rand(2)
        out[index] += 1
    return [out.sum(0)]


def complex_views():
    z = torch.randn(3, 3, dtype=torch.complex64)
    z.real.mul_(2)
    return [z.conj() * z, z.conj().imag + 1]


def tied_weights():
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    second.weight = first.weight
    model = nn.Sequential(first, nn.ReLU(inplace=True), second)
    return train(model, torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9))


def with_optimizer(**options):
    def program():
        model = small_model()
        return train(model, torch.optim.AdamW(model.parameters(), **options))

    return program


def in_inference_mode():
    with torch.inference_mode():
        return small_model().eval()(torch.rand(2, 3).t().contiguous().t()).reshape(-1).relu_()


def under_autocast():
    model = nn.Linear(3, 3)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(model(torch.rand(2, 3))).float().sum()
    loss.backward()


def checkpointed(reentrant):
    def program():
        block = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.5), nn.Tanh())
        checkpoint(block, torch.rand(2, 3, requires_grad=True), use_reentrant=reentrant).sum().backward()

    return program


@pytest.mark.parametrize(
    "program",
    [
        writes_through_views,
        data_and_out,
        filled_piece_by_piece,
        complex_views,
        tied_weights,
        in_inference_mode,
        under_autocast,
        pytest.param(checkpointed(True), id="reentrant"),
        pytest.param(checkpointed(False), id="checkpoint"),
        pytest.param(with_optimizer(foreach=True), id="foreach"),
        pytest.param(with_optimizer(fused=True), id="fused"),
    ],
)
def test_dataflow_is_unbroken_and_true(path, program):
    trace = record(path, program)
    assert trace.sources() == []
    assert trace.notes == []
    trace.assert_replays()


def test_a_base_that_was_written_through_a_view_comes_from_its_old_value_and_the_write(path):
    def program():
        x = torch.rand(2, 3)
        x[0].mul_(2)
        x.sum()

    trace = record(path, program)
    alias = trace.one(kind="alias")
    assert hashes(alias["operands"]) == hashes(trace.one(kind="rand")["outputs"] + trace.one(kind="mul")["outputs"])
    assert (alias["role"], source_line(alias)) == ("move", "x[0].mul_(2)")


def test_a_write_through_numpy_is_new_data(path):
    def program():
        array = np.ones(3, np.float32)
        x, y = torch.from_numpy(array), torch.rand(3)
        x + y
        array[0] = 5
        y.numpy()[1] = 6
        x * y

    trace = record(path, program)
    lines = "x, y = torch.from_numpy(array), torch.rand(3)", "x * y", "y.numpy()[1] = 6"
    assert trace.sources() == [("data", line) for line in lines]
    trace.assert_replays()


def test_a_write_that_passes_the_dispatcher_by_is_opaque(path):
    trace = record(path, lambda: torch.rand(3).apply_(lambda value: value + 1).exp())
    assert [(op["role"], op["inputs"]) for op in trace.ops] == [("random", []), ("opaque", [0]), ("compute", [1])]
    trace.assert_replays()


def test_batches_of_a_large_array_do_not_hash_all_of_it(path):
    def program():
        array = np.zeros((2048, 1024), np.float32)
        data = torch.from_numpy(array)
        array[8:16] = 1
        data[8:16].sum(), data[torch.arange(4)].sum()

    trace = record(path, program)
    assert [op["outputs"][0]["shape"] for op in trace.where(role="data")] == [[8, 1024], [4, 1024]]
    trace.assert_replays()


def test_uninitialised_memory_never_makes_runs_differ(tmp_path):
    def program(litter):
        np.full(2000, litter, np.float32)  # for the allocator to hand out again
        buffer = torch.empty(2000)
        buffer[torch.tensor([1, 5])] = torch.rand(2)
        output, _ = nn.LSTM(3, 4)(torch.rand(5, 2, 3))
        output.sum().backward()
        return {"buffer": buffer}

    a, b = (record(tmp_path / str(litter), lambda litter=litter: program(litter)) for litter in (1, 2))
    assert [hashes(op["outputs"]) for op in a.ops] == [hashes(op["outputs"]) for op in b.ops]
    assert ["torch.empty" in note for note in a.notes] == [True]


@pytest.mark.parametrize("steps", [(0, 0), (1, 2)])
def test_uninitialised_memory_holds_zeros_in_steps_without_detail_too(path, steps):
    def program():
        torch.stack([torch.full((2000,), 7.0) for _ in range(8)])  # for the allocator to hand out again
        return {"caches": [torch.empty(2000), torch.ones(1).new_empty(2000), torch.zeros(1).resize_(2000)]}

    assert [op["operands"][0]["max"] for op in record(path, program, steps=steps).where(role="variable")] == [0] * 3


def test_loaded_weights_literals_and_arrays_have_their_roles(path):
    file = io.BytesIO()
    torch.save(nn.Linear(2, 2).state_dict(), file)

    def program():
        model = nn.Linear(2, 2)
        model.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
        scale = nn.Parameter(torch.from_numpy(np.ones(2, np.float32)))
        model(torch.tensor([[1.0, 2.0]])) * scale * torch.tensor(3.0)

    trace = record(path, program)
    roles = [op["role"] for op in trace.ops if not op["operands"] and op["role"] != "random"]
    assert roles == ["weights", "weights", "data", "weights", "constant"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_batches_are_data_with_or_without_workers(tmp_path):
    def program(workers):
        dataset = TensorDataset(torch.rand(6, 2), torch.arange(6))
        for x, label in DataLoader(dataset, batch_size=3, shuffle=True, num_workers=workers):
            (x.sum(1) * label).tolist()

    a, b = (record(tmp_path / str(workers), lambda workers=workers: program(workers)) for workers in (0, 1))
    for trace in (a, b):
        assert [(role, line[:12]) for role, line in trace.sources()] == [("data", "for x, label")] * 4
    assert diff(a, b)["identical"]


def test_backward_ops_point_to_their_forward_line_and_gradient_sums_are_adds(path):
    def program():
        x = torch.rand(3, requires_grad=True)
        a = x.sin()
        b = x.tanh()
        (a * b).sum().backward()

    trace = record(path, program)
    assert source_line(trace.one(kind="cos", phase="backward")) == "a = x.sin()"
    assert source_line(trace.one(kind="tanh_backward")) == "b = x.tanh()"
    total = trace.one(kind="add", phase="backward")
    assert trace.one(kind="tanh_backward")["outputs"][0] in total["operands"]


class Descent(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self, closure):
        with torch.enable_grad():
            closure()
        for weight in self.param_groups[0]["params"]:
            weight.sub_(weight.grad)


class Closure:
    def __call__(self, weight=None):
        (self.weight if weight is None else weight).sin().sum().backward()


@pytest.mark.parametrize("form", ["function", "object", "method", "partial", "decorated"])
def test_an_optimizers_closure_is_no_part_of_the_update(path, form):
    def program():
        closure = Closure()
        closure.weight = weight = torch.rand(3, requires_grad=True)
        forms = {"function": lambda: closure(), "object": closure, "method": closure.__call__}
        forms |= {"partial": functools.partial(closure, weight), "decorated": torch.enable_grad()(forms["function"])}
        Descent([weight], {}).step(closure=forms[form])

    phases = [(op["kind"], op["phase"]) for op in record(path, program).where(role="compute")]
    assert phases[:2] == [("sin", "forward"), ("sum", "forward")] and ("cos", "backward") in phases
    assert [phase for _, phase in phases].count("update") == 1 and phases[-1][1] == "update"


def test_a_custom_function_has_its_own_lines(path):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(context, gradient):
            return 3 * context.saved_tensors[0] ** 2 * gradient

    trace = record(path, lambda: Cube.apply(torch.rand(3, requires_grad=True)).sum().backward())
    assert [(op["phase"], source_line(op)[:10]) for op in trace.where(kind="pow")] == [
        ("forward", "return x**"),
        ("backward", "return 3 *"),
    ]
    assert trace.sources() == []


def test_ops_carry_module_paths_phases_and_steps(path):
    trace = record(path, with_optimizer())
    assert [(op["step"], op["module"]) for op in trace.where(kind="tanh")] == [(0, "1.1"), (1, "1.1")]
    assert {op["module"] for op in trace.where(kind="tanh_backward")} == {"1.1"}
    assert {(op["phase"], source_line(op)) for op in trace.where(kind="addcdiv")} == {("update", "optimizer.step()")}
    state = {op["module"] for op in trace.where(role="state", step=0)}
    assert {"0.weight", "1.0.running_var", "2.bias (exp_avg_sq)"} <= state
    assert len(state) == 6 * 3 + 3


def test_an_optimizer_that_calls_its_base_class_ends_one_step(path):
    class Shrinking(torch.optim.SGD):
        def step(self):
            super().step()
            for parameter in self.param_groups[0]["params"]:
                parameter.data.mul_(0.5)

    def program():
        model = small_model()
        train(model, torch.optim.SGD(model.parameters()), steps=1)
        train(model, Shrinking(model.parameters()), steps=2)

    trace = record(path, program)
    assert trace.run["steps"] == 3
    assert [op["step"] for op in trace.where(attributes="other=0.5", phase="update")] == [1] * 6 + [2] * 6


def test_only_the_chosen_steps_have_ops(path):
    watched = []

    def program():
        model = small_model()
        model.register_forward_hook(lambda *_: watched.append(str(torch._C._dispatch_tls_local_include_set())))
        return train(model, torch.optim.Adam(model.parameters()), steps=3)

    trace = record(path, program, steps=(1, 2))
    assert {op["step"] for op in trace.where(role="compute")} == {1}
    assert {role for role, _ in trace.sources()} == {"carried"}
    assert watched[0] == watched[2] == str(torch._C._dispatch_tls_local_include_set()) != watched[1]
    assert [source_line(op) for op in trace.where(role="output")] == ["loss.item()"] * 3


def test_what_arrives_after_detail_has_begun_is_not_carried(path):
    def program():
        model = small_model()
        torch.optim.SGD(model.parameters()).step()
        array = np.ones(3, np.float32)
        torch.tensor(array) + torch.as_tensor(array) + torch.tensor([1, 2, 3]) + torch.Tensor(array)

    assert [role for role, _ in record(path, program, steps=(1, 2)).sources()] == ["data"] * 4


READS = "x.item() x.tolist() x.numpy() np.asarray(x) float(x) int(x) bool(x) repr(x) format(x,'.2f') np.from_dlpack(x)"


@pytest.mark.parametrize("steps", [(0, None), (0, 0)])
def test_each_host_read_is_one_output(path, steps):
    reads = [*READS.split(), "torch.save({'x': x}, io.BytesIO())"]

    def program():
        for number, read in enumerate(reads):
            eval(read, globals(), {"x": torch.full((), float(number))})

    trace = record(path, program, steps=steps)
    assert [op["operands"][0]["max"] for op in trace.where(role="output")] == list(range(len(reads)))


def test_the_end_holds_weights_variables_and_gradients(path):
    def program():
        x = torch.rand(2, requires_grad=True)
        model = copy.deepcopy(nn.Linear(2, 1, bias=False))
        model(x).backward()
        return {"x": x, "model": model, "lazy": nn.LazyLinear(2), "some": {"y": x + 1}}

    assert {op["module"] for op in record(path, program).where(role="variable")} == {
        "weight",
        "x",
        "x.grad",
        "weight.grad",
        "some['y']",
    }


def test_other_threads_are_recorded(path):
    def program():
        x, results = torch.rand(3, requires_grad=True), []

        def work():
            results.append(x.sin())
            results[0].sum().backward()

        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        return results[0] + x.grad

    trace = record(path, program)
    assert source_line(trace.one(kind="cos")) == "results.append(x.sin())"
    assert trace.sources() == []


def test_the_environment_has_settings_made_after_the_import(path, monkeypatch):
    monkeypatch.setenv("MKL_VERBOSE", "0")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", True)

    def program():
        torch.backends.mkldnn.enabled = False

    environment = record(path, program).run["environment"]
    expected = {"torch": torch.__version__, "threads": str(torch.get_num_threads()), "oneDNN": "False"}
    assert expected.items() | {("MKL_VERBOSE", "0")} <= environment.items()
    assert environment["instruction set"] == torch.backends.cpu.get_cpu_capability()


def test_finishing_leaves_pytorch_as_it_was(path):
    classes = (torch.Tensor, nn.Module, threading.Thread, torch._C.ScriptFunction)
    record(path, with_optimizer())  # the first optimizer imports dynamo, which patches modules itself
    before = [dict(vars(kind)) for kind in classes]
    record(path, with_optimizer())
    assert [dict(vars(kind)) for kind in classes] == before
