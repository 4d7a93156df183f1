"""Recording PyTorch programs that change their process for good: with the bridge, and with a process group."""

import pytest

pytest.importorskip("torch")

from commands import Folder
from torch_recording import Recording

pytestmark = pytest.mark.slow

JOB = """
import torch
from torch import nn
{setup}
torch.manual_seed(0)
model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.Linear(8, 1))
{wrap}
optimizer = torch.optim.AdamW(model.parameters())
for step in range(2):
    optimizer.zero_grad()
    loss = model(torch.randn(2, 3, 8)).square().mean()
    loss.backward()
    optimizer.step()
    print(loss.item().hex())
"""


def recorded(tmp_path, **parts):
    folder = Folder(tmp_path)
    script = folder.write("job.py", JOB.format(**parts))
    plain = folder.python(script)
    assert plain.returncode == 0, plain.stderr
    assert folder.samebits("record", "-o", "job.trace", script, status=0).stdout == plain.stdout
    return Recording(folder / "job.trace", None)


def test_the_bridge_shows_as_pytorchs_ops(tmp_path):
    trace = recorded(tmp_path, setup="import samebits.torch; samebits.torch.enable()", wrap="")
    assert (trace.sources(), trace.notes) == ([], [])
    assert {op["op"].partition(".")[0] for op in trace.where(role="compute")} == {"aten", "samebits"}
    assert all(op["replay"].startswith("torch:") for op in trace.where(role="compute"))
    assert len(trace.where(role="output")) == 2
    assert trace.run["environment"]["kernels"] == "samebits"


def test_gradients_keep_their_lines_when_the_bridge_reorders_them(tmp_path):
    lines = ["import torch", "x = torch.ones(3, requires_grad=True)", "a = x.tanh()", "b = x.sigmoid()"]
    folder = Folder(tmp_path)
    script = folder.write("job.py", "\n".join([*lines, "(b + a).sum().backward()"]))
    folder.samebits("record", "--run", "-o", "job.trace", script, status=0)
    ops = Recording(folder / "job.trace", None).where(role="compute")
    found = [(op["op"].split(".")[1], op["line"]) for op in ops if "_backward" in op["op"]]
    assert found == [("tanh_backward", 3), ("sigmoid_backward", 4)]


def test_a_collective_is_one_op(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    setup = "torch.distributed.init_process_group('gloo', store=torch.distributed.HashStore(), rank=0, world_size=1)"
    trace = recorded(tmp_path, setup=setup, wrap="model = nn.parallel.DistributedDataParallel(model)")
    reductions = [op for op in trace.where(role="compute") if op["kind"] == "c10d::allreduce_"]
    assert [(op["phase"], op["attributes"]) for op in reductions] == [("backward", "reduce_op=sum")] * 2
    assert trace.notes == []
    assert trace.run["steps"] == 2
