"""What a trace of a samebits program holds."""

import copy
import os
import sys
import threading

import numpy as np
import pytest

import samebits
import samebits.nn.functional as F
from op_table.running import computing_with
from recorded import hashes, recording
from samebits import DispatchLayer, _core, nn
from samebits.debug.probes._common import describe_numpy
from samebits.utils.checkpoint import checkpoint
from samebits.utils.data import DataLoader, TensorDataset

CHEAP = {"first_step": 0, "end_step": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.trace"


@pytest.fixture
def hash_of(tmp_path):
    writer = _core.TraceWriter(str(tmp_path / "hashes.trace"), values="none")
    return lambda array: describe_numpy(writer, np.asarray(array, np.float32)).hash


def here():
    return sys._getframe(1).f_lineno


def brief(ops):
    return [(op["op"], op["attributes"]) for op in ops if op["outputs"]]


def sources(trace):
    return [op for op in trace.ops if op["role"] in ("data", "weights", "carried")]


def make_model():
    samebits.manual_seed(0)
    block = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.GELU(), nn.Dropout(0.25))
    return nn.Sequential(nn.Linear(3, 4), block, nn.Linear(4, 2))


def train(steps=3, make_optimizer=samebits.optim.AdamW, workers=0, dtype=samebits.float32, call=lambda f, x: f(x)):
    model = make_model().to(dtype)
    data = TensorDataset(samebits.randn(steps * 4, 3).to(dtype), samebits.randint(2, (steps * 4,)))
    optimizer = make_optimizer(model.parameters(), lr=0.1)
    for x, y in DataLoader(data, 4, shuffle=True, num_workers=workers):
        optimizer.zero_grad()
        F.cross_entropy(call(model, x), y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return model


def test_an_op_has_its_operands_attributes_value_and_line(path, hash_of):
    with recording(path) as trace:
        x, made = samebits.tensor([[1.0, -2.0], [3.0, float("inf")]]), here()
        y, line = (1 - x * 0.1).sum(1, keepdim=True), here()
        assert y.tolist()[1] == [float("-inf")]
    source, product, _, _, read = trace.ops
    assert brief(trace.ops) == [
        ("tensor", ""),
        ("mul", "other=0.1"),
        ("rsub", "other=1.0"),
        ("sum", "dim=[1], keepdim=True"),
    ]
    assert [(op["file"], op["line"]) for op in (source, product)] == [(__file__, made), (__file__, line)]
    assert (source["role"], product["role"], read["role"]) == ("data", "compute", "output")
    assert hashes(product["operands"]) == [hash_of([1, -2, 3, np.inf])]
    assert hashes(read["operands"]) == [hash_of(y.numpy())]
    expected = {"dtype": "float32", "shape": [2, 2], "min": -2, "max": 3, "not_finite": 1}
    assert expected.items() <= source["outputs"][0].items()


@pytest.mark.parametrize("mode", ["lazy", "eager", "reference"])
def test_a_product_and_a_sum_round_twice_with_and_without_a_trace(path, mode):
    def compute(keep_product):
        a, c = samebits.full((40,), 1 + 2**-12), samebits.full((40,), -(1 + 2**-11))
        kept = [a * a]
        total = (kept[0] if keep_product else kept.pop()) + c
        return set(total.tolist())

    with computing_with(mode):
        assert compute(False) == compute(True) == {0.0}
        with recording(path) as trace:
            assert compute(False) == {0.0}
    assert trace.find(kind="add")[0]["outputs"][0]["max"] == 0


@pytest.mark.parametrize("dtype", [samebits.float32, samebits.bfloat16])
def test_training_keeps_its_bits_and_has_one_trace_in_every_mode(tmp_path, dtype):
    expected, traces = samebits.digest(train(dtype=dtype)), []
    for mode, threads, workers in (("lazy", 1, 0), ("eager", 3, 0), ("reference", 1, 0), ("lazy", 2, 2)):
        with computing_with(mode, threads=threads), recording(tmp_path / f"{len(traces)}.trace") as trace:
            assert samebits.digest(train(dtype=dtype, workers=workers)) == expected
        assert {"mode": mode, "threads": str(threads)}.items() <= trace.run["environment"].items()
        traces.append(trace)
    assert all(trace.ops == traces[0].ops for trace in traces)
    assert [(op["op"], op["step"]) for op in sources(traces[0])] == [("batch", step // 2) for step in range(6)]


def test_steps_without_detail_stay_fused_and_still_tell_runs_apart(tmp_path, settings):
    train()
    kernels = samebits.metrics()["kernels"]
    samebits.reset_metrics()
    with recording(tmp_path / "a.trace", **CHEAP) as a:
        train()
    # Only the first weights, which are hashed before the first step, may have to be stored for it.
    assert kernels <= samebits.metrics()["kernels"] <= kernels + 2
    assert a.run["steps"] == 3 and a.find(role="compute") == []
    with recording(tmp_path / "b.trace", **CHEAP) as b:
        train(make_optimizer=lambda params, lr: samebits.optim.AdamW(params, lr, eps=1e-3))
    assert [origin["step"] for origin in a.diff(b)["origins"]] == [0]


def test_a_window_of_steps_has_the_ops_of_a_full_trace(tmp_path):
    with recording(tmp_path / "full.trace") as full:
        train()
    with recording(tmp_path / "window.trace", first_step=1, end_step=2) as window:
        train()

    def computed(ops):
        return [(op["step"], op["kind"], op["attributes"], op["line"], hashes(op["outputs"])) for op in ops]

    assert computed(window.find(role="compute")) == computed(full.find(role="compute", step=1))
    assert {op["op"] for op in sources(window)} == {"batch", "carried"}


def test_labels_phases_and_state(path):
    with recording(path) as trace:
        model = train(steps=1)
    assert [op["module"] for op in trace.find(kind="linear")] == ["0", "1.0", "2"]
    assert [op["module"] for op in trace.find(kind="matmul", phase="backward")] == ["2", "2", "1.0", "1.0", "0"]
    update = trace.find(kind="adamw", phase="update", module="1.0")[0]
    assert update["attributes"].startswith("lr=0.1, betas=(0.9, 0.999), eps=1e-08, weight_decay=0.01")
    assert len(trace.find(role="random")) == 3 * 2 + 2 + 1 + 1  # the weights, the data, the order, the dropout
    moments = [f"{name}.{state}" for name, _ in model.named_parameters() for state in ("exp_avg", "exp_avg_sq")]
    assert sorted(op["module"] for op in trace.find(role="state")) == sorted([*model.state_dict(), *moments])
    assert {op["module"] for op in trace.find(role="variable")} == set(model.state_dict())


def test_backward_ops_have_their_forward_lines_and_sums_are_adds(path, hash_of):
    with recording(path) as trace:
        x = samebits.tensor([1.0, 2.0], requires_grad=True)
        x.grad = samebits.ones(2)
        tripled, first = x * 3, here()
        squared, second = x.square(), here()
        total = (tripled + squared).sum()
        _, last = total.backward(), here()
        trace.variables = {"xs": [x]}
    assert [op["line"] for op in trace.find(kind="mul", phase="backward")] == [second, second, first]
    sums = trace.find(kind="add", phase="backward")
    assert [(op["line"], hashes(op["outputs"])) for op in sums] == [
        (first, [hash_of([5, 7])]),
        (last, [hash_of([6, 8])]),
    ]
    assert [op["role"] for op in sources(trace)] == ["weights"]
    assert hashes(trace.find(role="variable", module="xs[0].grad")[0]["operands"]) == [hash_of([6, 8])]


def test_a_write_through_a_view_reaches_the_base_and_the_siblings_that_it_touches(path, hash_of):
    with recording(path) as trace:
        base = samebits.arange(6.0).view(3, 2)
        top, middle, column = base[0], base[1], base[:, 0]
        _, line = middle.mul_(10), here()
        for tensor in (middle, column, base, top):
            tensor.neg()
    of_column, of_base, of_top = trace.find(kind="alias")
    assert hashes(of_column["operands"]) == [hash_of(range(6)), hash_of([20, 30])]
    assert hashes(of_base["outputs"]) == [hash_of([0, 1, 20, 30, 4, 5])]
    assert {op["line"] for op in (of_column, of_base, of_top)} == {line}
    operands = [hashes(op["operands"])[0] for op in trace.find(kind="neg")]
    assert operands == [hash_of(values) for values in ([20, 30], [0, 20, 4], [0, 1, 20, 30, 4, 5], [0, 1])]
    assert sources(trace) == []


def test_loaded_and_copied_weights(path):
    with recording(path) as trace:
        layer = nn.Linear(2, 2, bias=False)
        layer.load_state_dict({"weight": samebits.from_numpy(np.eye(2, dtype=np.float32))})
        twin = copy.deepcopy(nn.BatchNorm1d(2, affine=False))
        twin(layer(samebits.from_numpy(np.arange(4, dtype=np.float32).reshape(2, 2))) + samebits.tensor(1.0))
    assert [op["role"] for op in trace.find(kind="tensor")] == ["weights", "data", "constant"]
    assert "running_var" in [op["module"] for op in trace.find(role="variable")]


def test_an_optimizer_written_in_python_ends_one_step_a_call(path, hash_of):
    class Averaging(samebits.optim.SGD):
        @samebits.no_grad()
        def step(self):
            super().step()
            self.param_groups[0]["params"][0].mul_(0.5)

    class Summing(samebits.optim.Optimizer):
        @samebits.no_grad()
        def step(self):
            for param in self.param_groups[0]["params"]:
                self.state[param].update(step=samebits.tensor(1), total=param + param.grad)

    with recording(path) as trace:
        x = samebits.tensor([2.0, 4.0], requires_grad=True)
        x.sum().backward()
        Averaging([x], lr=1).step()
        Summing([x], {}).step()
    assert [(op["kind"], op["step"]) for op in trace.find(phase="update")] == [("sgd", 0), ("mul", 0), ("add", 1)]
    assert [(op["step"], op["module"], *hashes(op["operands"])) for op in trace.find(role="state")] == [
        (0, "parameter 0", hash_of([0.5, 1.5])),
        (1, "parameter 0", hash_of([0.5, 1.5])),
        (1, "parameter 0.total", hash_of([1.5, 2.5])),
    ]


def test_a_checkpoint_recomputes_recorded_values(tmp_path):
    with recording(tmp_path / "plain.trace") as plain:
        train(steps=1)
    with recording(tmp_path / "checkpointed.trace") as checkpointed:
        train(steps=1, call=checkpoint)
    recomputed = checkpointed.find(kind="recompute")
    assert recomputed and all(hashes(op["operands"]) == hashes(op["outputs"]) for op in recomputed)
    assert len(sources(checkpointed)) == len(sources(plain))
    assert plain.diff(checkpointed)["identical"]


def test_a_custom_functions_ops_have_their_own_lines(path):
    lines = []

    class Double(samebits.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return lines.append(here()) or x * 2

        @staticmethod
        def backward(ctx, gradient):
            return lines.append(here()) or gradient * 2

    with recording(path) as trace:
        Double.apply(samebits.ones(2, requires_grad=True)).sum().backward()
    assert [(op["phase"], op["line"]) for op in trace.find(kind="mul")] == [
        ("forward", lines[0]),
        ("backward", lines[1]),
    ]
    assert sources(trace) == []


def test_plain_threads_are_recorded(path, hash_of):
    with recording(path) as trace:
        x = samebits.ones(100_000, requires_grad=True)

        def work(factor):
            for _ in range(10):
                (x * factor).sum().backward()

        threads = [threading.Thread(target=work, args=(factor,)) for factor in (1, 2, 3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        x.grad[:2].tolist()
    assert len(trace.find(kind="sum")) == 30 and len(trace.find(kind="add")) == 29
    assert hashes(trace.find(role="output")[0]["operands"]) == [hash_of([60, 60])]
    assert sources(trace) == []


def test_the_librarys_own_reads_and_excluded_ops_are_not_recorded(path):
    with recording(path) as trace:
        index = samebits.arange(2)
        with samebits.exclude_layers(DispatchLayer.TRACE):
            table = samebits.eye(2).exp()
        F.cross_entropy(table[index] // 1, index // 1)
    assert trace.find(role="output") == trace.find(kind="exp") == []
    assert hashes(trace.find(kind="positions")[0]["operands"]) == hashes(trace.find(kind="arange")[0]["outputs"])
    assert len(sources(trace)) == 1


def test_a_value_too_large_to_hold_gets_a_note(path):
    with recording(path) as trace:
        assert samebits.ones(1).expand(2**45)[:3].sum().item() == 3
    assert ["too large" in note["text"] for note in trace.run["notes"]] == [True]


def test_a_failed_op_leaves_no_record_and_spoils_no_other(path):
    with recording(path) as trace:
        x = samebits.ones(2, requires_grad=True)
        for call in (x.uniform_, lambda: x + samebits.ones(3), lambda: x.add(samebits.ones(3), alpha=2)):
            with pytest.raises(RuntimeError):
                call()
        x.exp()
    assert brief(trace.find(role="compute")) == [("exp", "")]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_records_nothing(path):
    with recording(path) as trace:
        x = samebits.ones(2)
        if (child := os.fork()) == 0:
            os._exit(0 if x.exp().sum().item() > 5 else 1)
        assert os.waitpid(child, 0)[1] == 0
        x.neg()
    assert [op["op"] for op in trace.ops] == ["ones", "neg"]


def test_only_one_recording_at_a_time(tmp_path):
    with recording(tmp_path / "a.trace"), pytest.raises(RuntimeError, match="already being recorded"):
        recording(tmp_path / "b.trace").__enter__()
