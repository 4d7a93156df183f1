"""Checks that whichever GPU the process finds, a real one or the stand-in, gives the CPU's bits.

They need only samebits and NumPy, so that scripts/check_gpu.py can run them on any machine.
"""

import argparse
import dataclasses
import functools
import types

import cuda_stand_in
import jobs
import samebits
from cuda_large import check_large
from op_table import CASES
from op_table.running import Failures, assert_same_bits, computing_with, contiguous, run, trials
from samebits import cli

# The table makes its inputs with from_numpy, which ignores the default device.
ON_GPU = types.SimpleNamespace(**vars(samebits) | {"from_numpy": lambda array: samebits.from_numpy(array).to("cuda")})
DRAWS = 10_000_000


def every_trial():
    return [(case, dtype, *trial) for case in CASES for dtype in case.dtypes for trial in trials(case, dtype)]


def quick_trials():
    """Each case in one dtype and layout, with every kind of values. Each further dtype or layout is another kernel."""
    return [
        (case, case.dtypes[0], values, contiguous, arrays)
        for case in CASES
        for values, _, arrays in trials(case, case.dtypes[0])
    ]


def run_on_gpu(case, dtype, _values, layout, arrays):
    with samebits.device("cuda"):
        return run(ON_GPU, case, dtype, arrays, layout)


def check_op_table(chosen):
    cuda_stand_in.rehearsed(functools.partial(run_on_gpu, *trial) for trial in chosen)
    with Failures() as failures:
        for trial in chosen:
            case, dtype, values, layout, arrays = trial
            with failures.of(case, dtype, values, layout.__name__):
                with computing_with("reference"):
                    expected = run(samebits, case, dtype, arrays)
                try:
                    assert_same_bits(run_on_gpu(*trial), expected)
                finally:
                    cuda_stand_in.revive()
    print(f"{len(chosen)} runs of {len({trial[0] for trial in chosen})} cases equal the reference")


def check_selftest():
    def selftest():
        assert cli.main(["selftest", "--device", "cuda"]) == 0

    cuda_stand_in.rehearsed([selftest])
    selftest()


def check_draws():
    """What the draws are fused with decides the shape of their launch."""
    uses = [lambda draws: draws, lambda draws: draws.view(2500, 4000).sum(1), lambda draws: draws.exp().tanh().amax()]

    def digest_of_draws(device, use):
        samebits.manual_seed(11)
        draws = samebits.rand(DRAWS, device=device)
        used = use(draws)
        samebits.sync()
        return samebits.digest(draws), samebits.digest(used)

    cuda_stand_in.rehearsed(functools.partial(digest_of_draws, "cuda", use) for use in uses)
    digests, grids = set(), set()
    for use in uses:
        before = cuda_stand_in.is_in_use() and cuda_stand_in.count("blocks")
        found = digest_of_draws("cuda", use)
        assert found == digest_of_draws("cpu", use)
        digests.add(found[0])
        if cuda_stand_in.is_in_use():
            grids.add(cuda_stand_in.count("blocks") - before)
    assert len(digests) == 1
    assert len(grids) in (0, len(uses)), grids
    print(f"{DRAWS:,} draws equal the CPU's in {len(uses)} shapes of launch")


def check_training():
    """Large enough for whole tiles and several blocks, which the table's small cases seldom have."""
    for model, changes in {"mlp": {"width": 300}, "cnn": {"batch": 8}, "gpt": {"batch": 2, "layers": 1}}.items():
        digests = set()
        for device in ("cpu", "cuda"):
            job = jobs.Job(samebits, dataclasses.replace(jobs.FULL_SIZE[model], device=device, **changes))
            job.train(2)
            digests.add(job.digest())
        assert len(digests) == 1, model
    print("Two steps of three jobs give the CPU's weights")


def generate_jobs():
    """Only has the kernels of the benchmark's jobs generated, as the stand-in would take minutes to run them."""
    for spec in jobs.FULL_SIZE.values():
        job = jobs.Job(samebits, dataclasses.replace(spec, device="cuda"))
        cuda_stand_in.configure(rehearsing=1)
        job.train(2)


def main():
    checks = {"selftest": check_selftest, "draws": check_draws, "large": check_large}
    checks |= {"training": check_training, "generate": generate_jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["op-table", *checks])
    parser.add_argument("--quick", action="store_true", help="op-table: one dtype and layout for each case")
    parser.add_argument(
        "--part", type=int, nargs=2, default=(0, 1), metavar=("I", "N"), help="op-table: one of N parts"
    )
    args = parser.parse_args()
    if args.check == "op-table":
        chosen, (part, parts) = quick_trials() if args.quick else every_trial(), args.part
        check_op_table(chosen[len(chosen) * part // parts : len(chosen) * (part + 1) // parts])
    else:
        checks[args.check]()


if __name__ == "__main__":
    main()
