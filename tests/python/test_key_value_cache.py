"""Attention over a cache of fixed capacity: the bits of a full pass, one plan, and writes in place."""

import math

import pytest

import samebits
import samebits.nn.functional as F


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize(("boundary", "before"), [(256, 0), (256, 37), (4096, 0), (4096, 300)])
def test_cached_and_padded_steps_have_the_bits_of_the_full_pass(settings, boundary, before, additive):
    length, capacity = boundary + 3, before + boundary + 50
    generator = samebits.Generator().manual_seed(boundary)
    q, k, v = samebits.randn(3, 1, 2, length, 16, generator=generator)
    full = F.scaled_dot_product_attention(q, k, v, is_causal=True)

    def attend(queries, keys, values, seen):
        mask = samebits.where(seen, 0.0, -math.inf) if additive else seen
        return F.scaled_dot_product_attention(queries, keys, values, mask)

    # The batch's other row has no padding. Unused slots hold NaN, and eleven of them split the first row's keys.
    keys, values = samebits.full((2, 2, 2, capacity, 16), math.nan).unbind()
    keys, values, real = keys.clone(), values.clone(), samebits.zeros(2, capacity, dtype=samebits.bool)
    known = boundary - 3
    for row, start in enumerate((before, 0)):
        slots = slice(start, start + known)
        keys[row, :, slots], values[row, :, slots], real[row, slots] = k[0, :, :known], v[0, :, :known], True
    causal = samebits.arange(capacity) <= samebits.arange(known - 70, known)[:, None] + before
    prefilled = attend(q[:, :, known - 70 : known], keys[:1], values[:1], real[:1] & causal)
    assert samebits.digest(prefilled) == samebits.digest(full[:, :, known - 70 : known])

    compiles = []
    for token in range(known, length):
        slot = before + 11 + token
        keys[:, :, slot], values[:, :, slot], real[:, slot] = k[:, :, token], v[:, :, token], True
        step = attend(q[:, :, token : token + 1], keys, values, real[:, None, None, :])
        assert samebits.digest(step) == samebits.digest(full[:, :, token : token + 1].expand(2, -1, -1, -1))
        compiles.append(samebits.metrics()["compiles"])
    assert compiles[1] == compiles[-1]


def test_a_step_does_not_copy_the_cache(settings):
    keys, values = samebits.zeros(1, 4, 4096, 64), samebits.zeros(1, 4, 4096, 64)
    samebits.sync()
    samebits.reset_metrics()
    held = samebits.metrics()["live_bytes"]
    for slot in range(3):
        q, keys[:, :, slot : slot + 1], values[:, :, slot : slot + 1] = samebits.randn(3, 1, 4, 1, 64)
        F.scaled_dot_product_attention(q, keys, values, samebits.arange(4096) <= slot).tolist()
    assert samebits.metrics()["peak_bytes"] - held < keys.numel()  # a quarter of one cache's bytes
