"""Ranks on the stand-in's GPUs: which one each takes, and how often it waits for it."""

import json

import pytest

import cuda_stand_in
from rank_runs import Cluster

JOB = """
import json
import cuda_stand_in, samebits as torch
from samebits.distributed import DataParallel, get_rank

def step(device):
    model = torch.nn.Module()
    for i in range(30):
        model.register_parameter(f"p{i}", torch.nn.Parameter(torch.full((3,), i + 1.0, device=device)))
        model.register_buffer(f"count{i}", torch.zeros((), dtype=torch.int64, device=device))
    parallel = DataParallel(model, 2)

    def loss_of(shard):
        for count in model.buffers():
            count += shard + 1
        return sum(parameter[1].square() * (shard + 1) for parameter in model.parameters())

    parallel.backward(loss_of)  # the first step also compares the ranks' weights
    model.zero_grad()
    torch.sync(wait=True)
    before = cuda_stand_in.count("waits")
    parallel.backward(loss_of)
    waits = cuda_stand_in.count("waits") - before
    return waits, torch.digest([*(parameter.grad for parameter in model.parameters()), *model.buffers()])

results = {device: step(device) for device in ("cpu", "cuda")}
used = [index for index in range(3) if cuda_stand_in.count(f"cuCtxPopCurrent_v2 on {index}")]
with open(f"rank{get_rank()}.json", "w") as file:
    json.dump({"waits": results["cuda"][0], "same": results["cuda"][1] == results["cpu"][1], "gpus": used}, file)
"""


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def on_gpus(count):
    variables = cuda_stand_in.variables() | {"STAND_IN_GPUS": str(count)}
    del variables["PYTHONPATH"]
    return variables


def test_gradients_leave_each_ranks_gpu_with_one_wait(cluster):
    """tests/cuda/driver_test.cpp has more than fits one bucket."""
    cluster.output((2, cluster.script(JOB)), **on_gpus(3))
    for rank in range(2):
        assert json.loads((cluster / f"rank{rank}.json").read_text()) == {"waits": 1, "same": True, "gpus": [rank]}


@pytest.mark.parametrize(
    ("launcher", "gpus", "expected"),
    [
        ("MASTER_ADDR=127.0.0.1 RANK=5 WORLD_SIZE=8 LOCAL_RANK=1", 3, 1),
        ("MASTER_ADDR=127.0.0.1 RANK=0 WORLD_SIZE=1 LOCAL_RANK=-1", 3, 0),
        ("OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=2 SLURM_LOCALID=0", 3, 2),
        ("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALNRANKS=8 MPI_LOCALRANKID=4", 3, 1),
        ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=2", 3, 2),
        ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=2", 1, 0),
        ("PRTE_LAUNCHED=1 PMIX_RANK=4", 3, 1),
    ],
)
def test_a_rank_takes_the_gpu_of_its_local_rank(cluster, launcher, gpus, expected):
    code = "import samebits as t; print(t.ones(1, device='cuda').device.index, t.ones(1).cuda(0).device.index)"
    done = cluster.python("-c", code, **on_gpus(gpus), **dict(word.split("=") for word in launcher.split()))
    assert done.stdout.split() == [str(expected), "0"], done.stderr
