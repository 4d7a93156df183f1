"""Trains one small model in each of the ways that the arguments name, and prints the losses as JSON.

BUCKET_MB sets DDP's buckets, and MIXED gives each rank other threads and instruction sets. The run's generators make
the data unless `--fixed` is given, which takes it from NumPy and so lets plain PyTorch be compared.
"""

import json
import os
import sys

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
if os.environ.get("MIXED"):
    import samebits

    samebits.set_num_threads(2 + RANK % 2)
    samebits.set_isa(samebits.available_isas()[RANK % len(samebits.available_isas())])
    os.environ |= {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"} if RANK % 2 == 0 else {}

import numpy as np  # noqa: E402
import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402


def ddp(model):
    return nn.parallel.DistributedDataParallel(model, bucket_cap_mb=float(os.environ.get("BUCKET_MB", 25)))


def unused(model):
    model[0].spare = nn.Parameter(torch.ones(3))
    return nn.parallel.DistributedDataParallel(model, find_unused_parameters=True, gradient_as_bucket_view=True)


def hooked(model):
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook

    model = ddp(model)
    model.register_comm_hook(None, fp16_compress_hook)
    return model


def compiled(model):
    return torch.compile(ddp(model), backend="aot_eager" if "samebits" not in sys.modules else "inductor")


def fsdp(model):
    from torch.distributed.fsdp import fully_shard

    for part in (model[0], model[2], model):
        fully_shard(part)
    return model


def tensor_parallel(model):
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    mesh = dist.init_device_mesh("cpu", (RANKS,))
    return parallelize_module(model, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})


def train(kind):
    shared, own = np.random.default_rng(0), np.random.default_rng(0 if kind == "tensor_parallel" else 1 + RANK)
    model = nn.Sequential(nn.Linear(16, 48), nn.GELU(), nn.Linear(48, 5))
    for parameter in model.parameters():
        parameter.data = torch.from_numpy(shared.uniform(-0.3, 0.3, parameter.shape)).float()
    model = globals()["ddp" if kind == "zero" else kind](model)
    if kind == "zero":
        from torch.distributed.optim import ZeroRedundancyOptimizer

        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.01)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    losses = []
    for _ in range(4):
        is_fixed = "--fixed" in sys.argv or kind == "tensor_parallel"
        x = torch.from_numpy(own.standard_normal((8, 16))).float() if is_fixed else torch.randn(8, 16)
        loss = nn.functional.cross_entropy(model(x), x[:, :5].argmax(1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        dist.all_reduce(loss := loss.detach().clone(), dist.ReduceOp.SUM)
        losses.append(loss.item() / RANKS)
    return losses


dist.init_process_group("gloo")
results = {kind: train(kind) for kind in sys.argv[1:] if not kind.startswith("-")}
if RANK == 0:
    print(json.dumps(results))
dist.destroy_process_group()
