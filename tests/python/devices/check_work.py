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


@pytest.mark.parametrize(
    ("queries", "dtype", "heads"),
    [
        (1, torch.float32, 4),
        (1, torch.float32, 2),
        (1, torch.float16, 4),
        (1, torch.bfloat16, 2),
        (70, torch.float32, 4),
        (70, torch.bfloat16, 2),
    ],
    ids=str,
)
def test_attention_reads_no_hidden_part_of_a_cache(queries, dtype, heads):
    """Each hidden key costs a few bytes of the mask and of scratch for a query, and none of its two rows."""
    query, visible = torch.randn(2, 4, queries, WIDTH).to(dtype), torch.randn(2, 2, heads, 64, WIDTH).to(dtype)
    expected = torch.digest(F.scaled_dot_product_attention(query, *visible, enable_gqa=True))

    def attend(before, after):
        key, value = F.pad(visible, (0, 0, before, after), value=float("nan")).cuda()
        mask = F.pad(torch.ones(1, 64, dtype=torch.bool), (before, after)).cuda()
        size, found = bytes_read(query.cuda(), key, value, attn_mask=mask, enable_gqa=True)
        assert found == expected
        return size

    tight, roomy = attend(0, 0), attend(128, 320)
    assert tight >= visible.numel() * visible.element_size()
    mask_bytes, hidden_bytes = 8 * 448 * 2 * queries, 7 * visible.numel() * visible.element_size()
    assert roomy - tight - mask_bytes <= 8 * 448 * 16 <= hidden_bytes / 4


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
