"""How much work the GPU is given: launches, kernels to compile, and reads."""

import dataclasses

import pytest
from device_support import traffic

import cuda_stand_in
import jobs
import samebits as torch
import samebits.nn.functional as F
from cuda_stand_in import count

WIDTH = 64
ROW_BYTES = 4 * WIDTH


@pytest.fixture
def rehearsing():
    cuda_stand_in.configure(rehearsing=1)
    yield
    cuda_stand_in.configure(rehearsing=0)


def bytes_read(query, key, value, **options):
    torch.sync(wait=True)
    before = count("bytes_read")
    result = F.scaled_dot_product_attention(query, key, value, **options).cpu()
    return count("bytes_read") - before, torch.digest(result)


@pytest.mark.parametrize("queries", [1, 70])
def test_attention_reads_no_hidden_part_of_a_cache(queries):
    """Each hidden key costs a few bytes of the mask and of scratch for a query, and none of its two rows."""
    query, key, value = (torch.randn(8, 1, rows, WIDTH) for rows in (queries, 64, 64))

    def attend(before, after):
        cache = (F.pad(x, (0, 0, before, after), value=float("nan")).cuda() for x in (key, value))
        mask = F.pad(torch.ones(1, 64, dtype=torch.bool), (before, after)).cuda()
        return bytes_read(query.cuda(), *cache, attn_mask=mask)

    (tight, expected), (roomy, found) = attend(0, 0), attend(128, 320)
    assert found == expected
    assert tight >= 8 * 64 * 2 * ROW_BYTES
    assert roomy - tight <= 8 * 448 * (16 + 2 * queries) < 8 * 448 * ROW_BYTES


def test_causal_attention_reads_no_later_tile():
    x = torch.randn(1, 1, 256, 16).cuda()
    causal, whole = (bytes_read(x, x, x, is_causal=is_causal)[0] for is_causal in (True, False))
    assert causal / whole == pytest.approx(10 / 16, abs=0.01)


@pytest.mark.usefixtures("rehearsing")
@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_the_gpt_job_takes_few_launches_and_kernels(dropout):
    job = jobs.Job(torch, dataclasses.replace(jobs.FULL_SIZE["gpt"], device="cuda", dropout=dropout))
    before = count("nvrtcCompileProgram")
    job.train(2)
    assert count("nvrtcCompileProgram") - before <= 47  # 46, and the update with a state to read
    with traffic() as seen:
        job.train(1)
    assert 50 < seen.launches < 150
    assert seen.uploads == 3
