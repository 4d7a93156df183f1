"""Random training runs give the same bits fused on any threads and instruction set, op by op, and as plain loops."""

import random

import pytest

import random_models
import samebits as sb

pytestmark = pytest.mark.usefixtures("settings")


def trained(seed, mode, isa, threads):
    sb.set_mode(mode)
    sb.set_isa(isa)
    sb.set_num_threads(threads)
    return random_models.train(seed)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 300), marks=pytest.mark.sweep)], ids=str)
def test_fusing_changes_no_bit(seeds):
    isas, rng = [isa for isa in sb.available_isas() if isa != "portable"] or ["portable"], random.Random(0)
    for seed in seeds:
        expected = trained(seed, "eager", isas[0], 1)
        for isa in isas:
            threads = rng.choice([2, 2, 3, 5])
            assert trained(seed, "lazy", isa, threads) == expected, (seed, isa, threads)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_the_reference_agrees(seed):
    isa = sb.get_isa()
    assert trained(seed, "lazy", isa, 2) == trained(seed, "reference", isa, 1)
