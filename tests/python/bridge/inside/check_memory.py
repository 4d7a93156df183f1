"""Tensors come from samebits' heap, and behave as any other."""

import os
import platform
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch


@pytest.mark.skipif(platform.machine() != "x86_64", reason="PyTorch brings an allocator of its own")
def test_a_large_result_reuses_the_last_ones_pages():
    x = torch.ones(20 << 20)  # beyond what glibc would keep
    x + x
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        x + x
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 200


@pytest.mark.filterwarnings("ignore:This process")
def test_tensors_may_grow_and_pass_between_threads_and_processes():
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda i: torch.full((i * 3001,), float(i)), range(1, 40)))
        grown = list(pool.map(lambda x: x.resize_(3 * len(x)), made))
    assert [float(x.sum()) for x in grown] == [3001.0 * i * i for i in range(1, 40)]
    assert all(x.data_ptr() % 64 == 0 for x in grown)
    shared = grown.pop().share_memory_()
    if (child := os.fork()) == 0:
        grown.clear()
        shared.copy_(torch.ones_like(shared) * 2)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert shared.unique().tolist() == [2.0]


def test_small_tensors_never_share_memory():
    """More of them than the pool holds, made and freed by several threads."""
    sizes = [1, 15, 16, 17, 100, 1024, 1025, 4097, 8191, 8192] * 50

    def make(i):
        return torch.full((sizes[i % len(sizes)],), i, dtype=torch.int32)

    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(make, range(len(sizes))))
        list(pool.map(lambda i: made.__setitem__(i, make(i)), range(0, len(sizes), 3)))
    assert all(x.data_ptr() % 64 == 0 and x.eq(i).all() for i, x in enumerate(made))


def test_too_large_a_tensor_is_an_error():
    with pytest.raises(RuntimeError, match="allocate"):
        torch.empty(1 << 50)
