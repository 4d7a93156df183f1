"""What comes before a GPU's first tensor: the search for NVRTC, and the short self-test."""

import json
import os
import re
import sys
import sysconfig
from pathlib import Path

import pytest

import cuda_stand_in
from commands import Folder

# For each GPU, the launches that its first tensor caused, or the error.
USE = """
import json, sys
import cuda_stand_in, samebits as torch

cuda_stand_in.configure(**json.loads(sys.argv[1]))
assert torch.cuda.is_available() and cuda_stand_in.count("cuLaunchKernel") == 0
found = []
for index in (0, 1, 1):
    before = cuda_stand_in.count("cuLaunchKernel")
    try:
        torch.tensor([1.0], device=index)
        found.append(cuda_stand_in.count("cuLaunchKernel") - before)
    except RuntimeError as error:
        found.append(str(error))
assert cuda_stand_in.count("allocations") == 0 == torch.metrics()["compiles"]
print(json.dumps(found))
"""


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def checked(folder, **changes):
    cache = {"SAMEBITS_CUDA_CACHE": str(folder / "cache"), "SAMEBITS_CUDA_CACHE_MB": "", "SAMEBITS_CUDA_SELFTEST": ""}
    return cuda_stand_in.variables() | cache | {"STAND_IN_GPUS": "2"} | changes


def use(folder, variables=None, **settings):
    done = folder.python("-c", USE, json.dumps(settings), **checked(folder, **variables or {}))
    assert done.returncode == 0 and done.stderr == "", done.stderr
    return json.loads(done.stdout)


def records(folder):
    return sorted((folder / "cache").glob("*.selftest"), key=Path.read_text)


def test_a_pass_is_remembered_for_one_gpu_and_driver(folder):
    launches, *others = use(folder)
    assert 0 < launches < 30 and others == [launches, 0]
    assert use(folder) == [0, 0, 0]
    first, second = records(folder)
    expected = (
        rf"samebits gpu self-test 1\nuuid {'a1' * 16}\ngpu the stand-in\ndriver CUDA 13.0, libcuda.so.1 of \d+ bytes\n"
        r"compiler NVRTC 13.0 of \d+ bytes for sm_90\noptions .*--fmad=false.*\ntest [0-9a-f]{16}\n"
    )
    assert re.fullmatch(expected, second.read_text())
    second.write_text(first.read_text())
    assert use(folder) == [0, launches, 0]
    assert use(folder, driver_version=13010) == [launches, launches, 0]
    assert len(records(folder)) == 2


def test_a_gpu_that_rounds_wrongly_is_refused_and_the_other_is_not(folder):
    launches, refusal, again = use(folder, misrounding_gpu=1)
    assert launches > 0 and again == refusal and len(records(folder)) == 1
    assert "cannot use the device 'cuda:1': the stand-in failed the self-test" in refusal
    named = re.search(r"differ from the CPU's: (.*)\. To see", refusal)[1].split("; ")
    assert {"a * b + a in float32", "div in float64", "exp in float32", "matmul", "sum", "softmax"} <= set(named)
    assert not {"maximum in float32", "random bits"} & set(named)

    code = "import cuda_stand_in, sys; from samebits import cli; cuda_stand_in.configure(misrounding_gpu=1); "
    done = folder.python("-c", code + "sys.exit(cli.main(['selftest', '--device', 'cuda:1']))", **checked(folder))
    assert done.returncode == 1 and done.stdout.startswith("FAILED: the stand-in failed the self-test")
    assert use(folder, {"SAMEBITS_CUDA_SELFTEST": "0"}, misrounding_gpu=1) == [0, 0, 0]
    assert "SAMEBITS_CUDA_SELFTEST: expected 0 or 1, got 'no'" in folder.refusal(
        "selftest", "--device", "cuda", **checked(folder, SAMEBITS_CUDA_SELFTEST="no")
    )


def test_a_test_that_could_not_run_is_tried_again(folder):
    code = """if True:
        import cuda_stand_in, samebits as torch
        cuda_stand_in.configure(full_gpu=0)
        try:
            torch.ones(1, device="cuda")
        except torch.OutOfMemoryError:
            cuda_stand_in.configure(full_gpu=-1)
            print(torch.tensor([2.0]).cuda().item(), cuda_stand_in.count("cuLaunchKernel") > 0)
    """
    done = folder.python("-c", code, **checked(folder, SAMEBITS_CUDA_CACHE_MB="0"))
    assert done.stdout == "2.0 True\n", done.stderr
    assert not (folder / "cache").exists()


@pytest.mark.parametrize("way", ["PYTHONPATH", "--user", "dist-packages", "nowhere"])
def test_nvrtc_is_found_wherever_python_imports_from(folder, way):
    """With a driver for CUDA 99, whose NVRTC comes first and is on no machine."""
    user = sysconfig.get_path("purelib", "posix_user", {"userbase": folder / "user"})
    packages = Path(user) if way == "--user" else folder / "lib/python3/dist-packages"
    planted = packages / "nvidia/cu99/lib/libnvrtc.so.99"
    planted.parent.mkdir(parents=True)
    planted.write_bytes((cuda_stand_in.FOLDER / "libnvrtc.so.13").read_bytes())
    variables = cuda_stand_in.variables() | {"PYTHONUSERBASE": str(folder / "user")}
    paths = [variables["PYTHONPATH"], *([str(packages)] if way == "PYTHONPATH" else []), *filter(None, sys.path)]
    variables["PYTHONPATH"] = os.pathsep.join(paths)
    if way == "--user":  # which a virtual environment ignores
        folder.interpreter = os.path.realpath(sys.executable)
    # This is how Debian's Python adds its folders.
    code = f"import site; site.addsitedir({str(packages)!r}); " if way == "dist-packages" else ""
    code += "import cuda_stand_in, samebits; cuda_stand_in.configure(driver_version=99000); "
    code += "assert samebits.cuda.is_available(); print(open('/proc/self/maps').read())"
    done = folder.python("-c", code, **variables)
    assert done.returncode == 0, done.stderr
    assert (str(planted) in done.stdout) == (way != "nowhere")
