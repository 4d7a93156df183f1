"""Checks every form of reduction against the tree written out in NumPy. Each rank can make every rank's values."""

import datetime
import gc
import os
import sys

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

from samebits.torch import UnsupportedOpError
from samebits.torch.distributed import _exchange

dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=300))
RANK, RANKS = dist.get_rank(), dist.get_world_size()
OPS = {"SUM": np.add, "AVG": np.add, "PRODUCT": np.multiply, "MIN": np.minimum, "MAX": np.maximum}
_exchange._CHUNK_BYTES_OF_ALL_PEERS = _exchange._LEAST_CHUNK_BYTES = 2**18
LARGE = RANKS * 4 * 2**16 + 5  # more chunks than are under way at once, and uneven parts


def values(rank, count, dtype=torch.float32):
    numbers = np.random.default_rng([rank, count])
    return torch.from_numpy(numbers.standard_normal(count) * 10.0 ** numbers.integers(-1, 2, count)).to(dtype)


def tree(arrays, join):
    if len(arrays) == 1:
        return arrays[0]
    half = 1 << (len(arrays) - 1).bit_length() - 1
    return join(tree(arrays[:half], join), tree(arrays[half:], join))


def expected(count, dtype=torch.float32, op="SUM", ranks=range(RANKS)):
    wide = torch.promote_types(dtype, torch.float32)
    root = tree([values(rank, count, dtype).to(wide).numpy() for rank in ranks], OPS[op])
    return torch.from_numpy(root / root.dtype.type(len(ranks)) if op == "AVG" else root).to(dtype)


def check(found, wanted):
    assert found.dtype == wanted.dtype and torch.equal(found.reshape(-1), wanted), (found, wanted)


def refusal(kind, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind as error:
        return str(error)
    raise AssertionError("no error")


def all_reduce_of_every_kind():
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        for op in OPS:
            for count in (0, 1, 1543):
                dist.all_reduce(x := values(RANK, count, dtype), getattr(dist.ReduceOp, op))
                check(x, expected(count, dtype, op))
    dist.all_reduce(x := values(RANK, LARGE))
    check(x, expected(LARGE))
    if RANKS > 2:  # another order would have been noticed
        assert not torch.equal(x, expected(LARGE, ranks=[*range(1, RANKS), 0]))
    dist.all_reduce(x := torch.tensor([2**60 + RANK]))
    assert x.item() == RANKS * 2**60 + sum(range(RANKS))


def special_values():
    odd_nan = torch.tensor([-5], dtype=torch.int32).view(torch.float32).item()
    own = [odd_nan if RANK == RANKS - 1 else 1.0, 0.0 if RANK == 0 else -0.0, -0.0, 1e-45]
    nan, minus_zero = 0x7FC00000, -(2**31)
    for op, bits in {"SUM": (0, RANKS), "MAX": (0, 1), "MIN": (minus_zero, 1)}.items():
        dist.all_reduce(x := torch.tensor(own), getattr(dist.ReduceOp, op))
        assert x.view(torch.int32).tolist() == [nan, bits[0], minus_zero, bits[1]], (op, x)


def layouts():
    dist.all_reduce(x := values(RANK, 24).view(4, 6).t().contiguous().t())
    check(x, expected(24))
    whole = values(RANK, 24)
    dist.all_reduce(whole[::2])
    check(whole[::2], expected(24)[::2])
    check(whole[1::2], values(RANK, 24)[1::2])
    dist.all_reduce(x := torch.view_as_complex(values(RANK, 24).view(12, 2)))
    check(torch.view_as_real(x), expected(24))
    with torch.inference_mode():
        dist.all_reduce(x := values(RANK, 24).view(4, 6).t().contiguous().t(), async_op=True).wait()
    check(x, expected(24))


def reduce_and_reduce_scatter():
    for root, count in [(0, 1), (RANKS - 1, LARGE)]:
        dist.reduce(x := values(RANK, count), root)
        check(x, expected(count) if root == RANK else values(RANK, count))
    count = 700 * RANKS
    dist.reduce_scatter_tensor(x := torch.empty(700), values(RANK, count), dist.ReduceOp.AVG)
    check(x, expected(count, op="AVG").chunk(RANKS)[RANK])
    whole = values(RANK, count)
    dist.reduce_scatter_tensor(whole[:700], whole)
    check(whole[:700], expected(count).chunk(RANKS)[RANK])
    sizes = [5 * rank for rank in range(RANKS)]
    dist.reduce_scatter(x := torch.empty(sizes[RANK]), list(values(RANK, sum(sizes)).split(sizes)))
    check(x, expected(sum(sizes)).split(sizes)[RANK])


def coalesced_and_functional_forms():
    world, counts = dist.group.WORLD, [3 * RANKS, 50 * RANKS]
    dist.all_reduce_coalesced(tensors := [values(RANK, count) for count in counts])
    results = functional.all_reduce_coalesced([values(RANK, count) for count in counts], "avg", world)
    parts = functional.reduce_scatter_tensor_coalesced([values(RANK, count) for count in counts], "sum", [0, 0], world)
    for i, count in enumerate(counts):
        check(tensors[i], expected(count))
        check(results[i].wait(), expected(count, op="AVG"))
        check(parts[i].wait(), expected(count).chunk(RANKS)[RANK])
    result = functional.all_reduce(values(RANK, 99), "sum", world)
    gc.collect()  # only PyTorch's C++ holds the work now
    check(result + 0, expected(99))


def asynchronous_work():
    tensors = [values(RANK, count) for count in (LARGE, 7, 300)]
    works = [dist.all_reduce(x, async_op=True) for x in tensors]
    dist.barrier()
    for x, work in zip(tensors, works, strict=True):
        check(x, expected(len(x)))
        assert work.wait() and work.is_completed()
        check(work.result()[0], x)

    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    assert dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again).wait().item() == RANKS**2
    # The other ranks join only after a message that rank 0 sends once its call has returned.
    if RANK == 0:
        work = dist.all_reduce(x := values(RANK, 9), async_op=True)
        assert not work.is_completed()
        assert "timed out" in refusal(RuntimeError, work.wait, datetime.timedelta(milliseconds=1))
        for peer in range(1, RANKS):
            dist.send(torch.ones(1), peer)
        work.wait()
    else:
        dist.recv(torch.ones(1), 0)
        dist.all_reduce(x := values(RANK, 9))
    check(x, expected(9))


def subgroups():
    members = range(1, RANKS)
    group = dist.new_group(list(members))
    if RANK in members:
        work = dist.all_reduce(x := values(RANK, 500), dist.ReduceOp.AVG, group, async_op=True)
    dist.all_reduce(y := values(RANK, 500))
    check(y, expected(500))
    if RANK in members:
        work.wait()
        check(x, expected(500, op="AVG", ranks=members))


def traffic():
    def written():
        with open(f"/proc/{os.getpid()}/io") as file:
            return int(dict(line.split(":") for line in file)["wchar"])

    x, before = values(RANK, LARGE), written()
    dist.all_reduce(x)
    assert 0.99 < (written() - before) / (2 * x.nbytes * (RANKS - 1) / RANKS) < 1.01


def mistakes():
    message = refusal(RuntimeError, dist.all_reduce, torch.ones(4 + (RANK == 1)))
    assert "out of step" in message and "all_reduce (SUM) of [5] elements of torch.float32" in message
    work = dist.all_reduce(torch.ones(4), dist.ReduceOp.MAX if RANK else dist.ReduceOp.SUM, async_op=True)
    assert "out of step" in refusal(RuntimeError, work.get_future().wait)
    result = functional.all_reduce(torch.ones(4 + RANK), "sum", dist.group.WORLD)
    assert "out of step" in refusal(RuntimeError, result.wait)
    assert "a part for each" in refusal(ValueError, dist.reduce_scatter_tensor, torch.ones(2), torch.ones(RANKS))
    assert "ReduceOp.BAND" in refusal(UnsupportedOpError, dist.all_reduce, torch.ones(1), dist.ReduceOp.BAND)


CHECKS = [mistakes, all_reduce_of_every_kind, special_values, layouts, reduce_and_reduce_scatter]
for function in [*CHECKS, coalesced_and_functional_forms, asynchronous_work, subgroups, traffic]:
    function()
sys.stdout.write(f"rank {RANK} drew {torch.rand(1).item()} on {torch.get_num_threads()} threads {sys.argv[1:]}\n")
dist.destroy_process_group()
