"""Two PyTorch programs, recorded and compared: the line that is blamed, and the script that shows it."""

import itertools
import re
import runpy
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

import jobs  # noqa: E402
from samebits.debug.probes.torch._reproducer import write_reproducer  # noqa: E402
from torch_recording import diff, record, source_line  # noqa: E402

GPT = """
import numpy as np
import torch
from torch import nn
import torch.nn.functional as F

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.qkv, self.out = nn.Linear(8, 24), nn.Linear(8, 8)
        self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 8)
        nn.init.zeros_(self.out.bias)
        nn.init.zeros_(self.up.bias)

    def forward(self, x):
        q, k, v = (part.view(2, 6, 2, 4).transpose(1, 2) for part in self.qkv(self.norm(x)).chunk(3, -1))
        mask = torch.zeros(6, 6).masked_fill_(torch.ones(6, 6).triu(1) > 0, -torch.inf)
        scores = q @ k.transpose(2, 3)
        scores.mul_(0.5)
        scores += mask
        mixed = scores.softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).reshape(2, 6, 8))
        hidden = self.up(x).relu_()
        return x + F.dropout(self.down(hidden), 0.25)

class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.token = nn.Embedding(11, 8)
        self.position = nn.Parameter(torch.zeros(6, 8))
        self.blocks = nn.Sequential(Block(), Block())
        self.head = nn.Linear(8, 11, bias=False)
        self.head.weight = self.token.weight

    def forward(self, text):
        state = torch.zeros(2, 6, 8)
        words = self.token(text)
        state[:, 1:] += self.position[1:]
        state += words
        return self.head(self.blocks(state))

torch.manual_seed(1)
model = Gpt()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, foreach=True)
random = np.random.RandomState(0)
for step in range(3):
    text = torch.from_numpy(random.randint(0, 11, (2, 7)))
    optimizer.zero_grad()
    targets = text[:, 1:].flatten()
    logits = model(text[:, :-1])
    loss = F.cross_entropy(logits.flatten(0, 1), targets)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    loss.item()
"""


def replaced(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


def disguised(text):
    """Renamed, reordered, wrapped and padded with harmless ops."""
    lines = text.splitlines()
    for start in ("mask =", "state = torch", "targets ="):
        (index,) = [number for number, line in enumerate(lines) if line.strip().startswith(start)]
        lines[index : index + 2] = lines[index + 1], lines[index]
    text = replaced("\n".join(lines), "model = Gpt()", "model = nn.Sequential(Gpt())")
    text = replaced(text, "logits.flatten(0, 1)", "logits.view(-1).view(12, 11).clone()")
    text = replaced(text, "    loss.backward()", "    logits.detach().abs().mean()\n    loss.backward()")
    text = replaced(text, "foreach=True", "foreach=False")
    for old, new in {"Gpt": "Writer", "Block": "Layer", "qkv": "project", "token": "table", "up": "widen"}.items():
        text = re.sub(rf"\b{old}\b", new, text)
    return text


def record_script(folder, name, text):
    (folder / f"{name}.py").write_text(text)
    recording = record(folder / f"{name}.trace", lambda: runpy.run_path(str(folder / f"{name}.py")))
    recording.result = None
    return recording


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return record_script(tmp_path_factory.mktemp("gpt"), "original", GPT)


def test_a_disguised_gpt_is_identical(original, tmp_path):
    result = diff(original, record_script(tmp_path, "disguised", disguised(GPT)))
    assert (result["verdict"], result["origins"]) == ("identical", [])
    assert "aten.abs.default" in {op["op"] for op in result["harmless"]}


FLIP = "\n        if step == 2: hidden.data.view(torch.int32).view(-1)[hidden.argmax()] += 1"
FAULTS = {
    "constant": ("mul_(0.5)", "mul_(0.50001)", "scores.mul_", 0, "another constant or attribute"),
    "slice": ("self.position[1:]", "self.position[:-1]", "state[:, 1:]", 0, None),
    "learning rate": ("lr=0.01", "lr=0.02", "optimizer.step()", 0, "another constant or attribute"),
    "rewiring": ("softmax(-1) @ v", "softmax(-1) @ k", "mixed =", 0, "operands wired differently"),
    "one ulp": (".relu_()", f".relu_(){FLIP}", "if step == 2", 2, "an op on one side only"),
    "seed": ("manual_seed(1)", "manual_seed(2)", "self.table =", 0, "other initial weights or random draw"),
    "dropout": ("    loss.item()", "    loss.item(), torch.manual_seed(step)", "return x + F.dropout", 1, None),
    "data": ("RandomState(0)", "RandomState(1)", "text = torch.from_numpy", 0, "other input data"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_the_first_origin(original, tmp_path, name):
    old, new, line, step, cause = FAULTS[name]
    first = diff(original, record_script(tmp_path, "faulty", disguised(replaced(GPT, old, new))))["origins"][0]
    assert (source_line(first["b"])[: len(line)], first["step"]) == (line, step)
    assert cause in (None, first["cause"])


def reproduce(folder, a, b):
    """The first origin, and what its script prints."""
    result = diff(a, b)
    origin = result["origins"][0] | {"environments": {side: result["runs"][side]["environment"] for side in "ab"}}
    inputs = {"a": a.save_operands(origin["a"], "a"), "b": b.save_operands(origin["b"], "b")}
    script = write_reproducer(origin, inputs)
    assert "samebits" not in script
    (folder / "repro.py").write_text(script)
    return origin, lambda: subprocess.check_output([sys.executable, folder / "repro.py"], text=True)


def attention_in_order(order):
    x = torch.randn(4, 8, requires_grad=True)
    weights = {name: torch.randn(8, 8) for name in "qkv"}
    parts = {name: x @ weights[name] / 3 for name in order}
    ((parts["q"] @ parts["k"].T).softmax(-1) @ parts["v"]).square().sum().backward()
    return {"x": x}


def in_order(folder, order):
    return record(folder / "".join(order), lambda: attention_in_order(order))


def test_line_order_regroups_the_gradient_sum(tmp_path):
    traces = {order: in_order(tmp_path, order) for order in itertools.permutations("qkv")}
    for first, second in itertools.combinations(traces, 2):
        found = [(o["cause"], o["a"]["kind"], o["a"]["phase"]) for o in diff(traces[first], traces[second])["origins"]]
        # The first line's term comes last, and the other two commute.
        assert found == (
            [] if first[0] == second[0] else [("same terms in another order or grouping", "add", "backward")]
        )


@pytest.mark.slow
def test_the_script_for_regrouped_terms_shows_both_results(tmp_path):
    a, b = in_order(tmp_path, "qkv"), in_order(tmp_path, "kvq")
    _, run = reproduce(tmp_path, a, b)
    x, y = (trace.result["x"].grad for trace in (a, b))
    assert f"The results differ.\nresult 0: {int((x != y).sum())} of 32 elements" in run()


def with_threads(folder, threads):
    def program():
        torch.set_num_threads(threads)
        x = torch.randn(300, 1000)
        totals = [(x.t() * scale).exp().sum() for scale in (0.5, 1.5, 2.0, 2.5)]
        return {"result": torch.stack(totals) * 2}

    before = torch.get_num_threads()
    try:
        return record(folder / f"{threads}.trace", program)
    finally:
        torch.set_num_threads(before)


def test_another_thread_count_names_the_op_that_depends_on_it(tmp_path):
    result = diff(with_threads(tmp_path, 1), with_threads(tmp_path, 3))
    assert {(o["cause"], o["a"]["op"]) for o in result["origins"]} == {
        ("same op and inputs but another result", "aten.sum.default")
    }
    assert result["environment"] == [{"name": "threads", "a": "1", "b": "3"}]


@pytest.mark.slow
def test_the_script_for_an_op_runs_it_with_each_thread_count_and_the_strides(tmp_path):
    a, b = with_threads(tmp_path, 1), with_threads(tmp_path, 3)
    origin, run = reproduce(tmp_path, a, b)
    x, y = a.elements(origin["a"]["outputs"][0]), b.elements(origin["b"]["outputs"][0])
    assert f"{x.item()!r} against {y.item()!r}" in run()


def test_a_script_gets_each_capability_and_no_code_from_a_trace(tmp_path):
    trace = record(tmp_path / "a", lambda: torch.rand(2).exp())
    draw, op = trace.ops
    files = trace.save_operands(op, "a")
    environments = {"a": {"instruction set": "AVX2", "LD_PRELOAD": "x"}, "b": {"instruction set": "DEFAULT"}}

    def script(op, **more):
        inputs = files[: len(op["operands"])]
        return write_reproducer({"a": op, "b": op, "environments": environments, **more}, {"a": inputs, "b": inputs})

    scope = {"__name__": "reproducer"}
    exec(script(op), scope)
    assert scope["VARIABLES"] == {"a": {"ATEN_CPU_CAPABILITY": "avx2"}, "b": {"ATEN_CPU_CAPABILITY": "default"}}
    assert script(draw) is None
    assert script(op | {"replay": op["replay"].replace("exp", "exp(print(1))")}) is None
    assert script(op, terms={"a": "t1 * print(1)", "b": "t1"}) is None


@pytest.mark.parametrize("model", ["mlp", "cnn", "gpt"])
def test_the_jobs_keep_their_bits_and_are_wholly_seen(tmp_path, model):
    spec = jobs.Spec(model, batch=2, width=8, **({"context": 8, "dropout": 0.1} if model == "gpt" else {}))

    def program():
        job = jobs.Job(torch, spec)
        return job.train(2), job.digest()

    trace = record(tmp_path / "a", program)
    assert trace.result == program() == record(tmp_path / "cheap", program, steps=(0, 0)).result
    assert ([role for role, _ in trace.sources()], trace.notes) == (["data"] * 4, [])
