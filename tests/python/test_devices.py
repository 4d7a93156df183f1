"""Naming devices, and asking for a GPU where there is none. test_cuda_devices.py has one."""

import pickle

import pytest

import samebits
from commands import Folder

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
REFUSALS = """
import samebits as torch
from samebits import nn

x, layer = torch.ones(2), nn.Linear(2, 2)
state = torch.get_rng_state().tolist()
print(torch.cuda.is_available(), torch.cuda.device_count(), torch.cuda.memory_allocated())
for code in [
    "x.to('cuda')", "x.cuda()", "x.to(0, torch.float64)", "torch.zeros(2, device='cuda')", "x.new_ones(1, device=0)",
    "torch.randn(2, device='cuda')", "torch.arange(0, device='cuda')", "torch.tensor([1], device='cuda')",
    "torch.as_tensor(x, device='cuda')", "torch.eye(2, device='cuda')", "layer.cuda()", "layer.to('cuda', torch.half)",
    "nn.BatchNorm1d(2, device='cuda')", "torch.Generator('cuda')", "torch.set_default_device('cuda')",
    "torch.device('cuda').__enter__()", "torch.cuda.synchronize()", "torch.cuda.get_device_name()",
    "torch.cuda.set_device(0)", "torch.cuda.device(1)", "torch.cuda.current_device()",
]:
    try:
        eval(code)
    except RuntimeError as error:
        print(error)
    else:
        raise SystemExit(f"{code} raised nothing")
assert torch.get_rng_state().tolist() == state
assert layer.weight.dtype is torch.float32 and layer(torch.ones(2)).device == torch.device("cpu")
torch.sync(wait=True)
"""


def test_names():
    gpu, first = samebits.device("cuda"), samebits.device("cuda", 0)
    assert (gpu.type, gpu.index, str(gpu), repr(gpu)) == ("cuda", None, "cuda", "device(type='cuda')")
    assert (first.index, str(first), repr(first)) == (0, "cuda:0", "device(type='cuda', index=0)")
    assert {first, samebits.device(0), samebits.device(first), pickle.loads(pickle.dumps(first))} == {first}
    assert gpu != first != samebits.device("cuda:12") == samebits.device("cuda", 12) == samebits.device(12)
    assert samebits.device("cpu:0") == samebits.get_default_device() == samebits.ones(1).device != gpu


@pytest.mark.parametrize(
    ("name", "message"),
    [("cuda:128", "from 0 to 127, got 128"), (128, "from 0 to 127, got 128")]
    + [(name, "as in 'cuda:1'") for name in ("cuda:", "cuda:-1", "cuda:0:0", "cuda:01", "cuda:" + "9" * 20, -1)]
    + [(name, "expected 'cpu' or 'cuda'") for name in ("gpu", "CUDA", "cpu:1", "")],
)
def test_bad_names(name, message):
    for use in (samebits.device, samebits.ones(1).to, samebits.nn.ReLU().to, samebits.set_default_device):
        with pytest.raises(RuntimeError, match=message):
            use(name)


def test_without_a_gpu_each_call_says_what_is_missing(tmp_path):
    folder = Folder(tmp_path)
    (line,) = [line for line in folder.samebits("info", status=0, **NO_GPU).stdout.splitlines() if line[:4] == "GPU "]
    missing = line.partition("none: ")[2]
    assert "NVIDIA" in missing or "GPU" in missing
    done = folder.python("-c", REFUSALS, **NO_GPU)
    assert done.returncode == 0, done.stderr
    facts, *errors = done.stdout.splitlines()
    assert facts == "False 0 0"
    assert [error.partition("cannot use the device 'cuda': ")[2] for error in errors] == [missing] * 21
    assert missing in folder.refusal("selftest", "--device", "cuda", **NO_GPU)
