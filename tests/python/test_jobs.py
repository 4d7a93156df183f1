"""The benchmark's training jobs, end to end: the same bits however they are computed, and PyTorch's losses."""

import gc
import json
import os
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

import jobs
import samebits

THREADS = [1, 2, 3, 7]
# Odd sizes, for partial vectors and tiles; and large enough that products and elementwise steps are split.
SHRUNK = {
    "mlp": jobs.Spec("mlp", batch=131, width=300),
    "cnn": jobs.Spec("cnn", batch=19, width=10),
    "gpt": jobs.Spec("gpt", batch=9, width=72, context=61, dropout=0.1),
}
TINY = {
    "mlp": jobs.Spec("mlp", batch=8, width=16),
    "cnn": jobs.Spec("cnn", batch=4, width=2),
    "gpt": jobs.Spec("gpt", batch=2, width=16, context=12, dropout=0.1),
}
each_model = pytest.mark.parametrize("model", list(jobs.MODELS))


@pytest.fixture(autouse=True)
def default_settings():
    before = samebits.get_num_threads(), samebits.get_isa(), samebits.get_mode()
    configure()
    yield
    configure(*before)


def configure(threads=2, isa=None, mode="lazy"):
    samebits.set_num_threads(threads)
    samebits.set_isa(isa or samebits.available_isas()[-1])
    samebits.set_mode(mode)


def outcome(spec, steps, **settings):
    """The final weights' digest, and every loss."""
    configure(**settings)
    job = jobs.Job(samebits, spec)
    losses = job.train(steps)
    assert np.isfinite(losses).all()
    return job.digest(), losses


def assert_one_outcome(spec, steps, all_settings):
    expected = outcome(spec, steps, **all_settings[0])
    assert expected[0] != outcome(spec, 0)[0], "training must move the weights"
    assert [settings for settings in all_settings[1:] if outcome(spec, steps, **settings) != expected] == []


def threads_and_isas():
    slower_isas = samebits.available_isas()[:-1]
    return [{"threads": n} for n in THREADS] + [{"isa": isa, "threads": 3} for isa in slower_isas]


@each_model
def test_one_digest_over_threads_instruction_sets_and_modes(model):
    modes = [{"mode": "eager", "threads": 3}, {"mode": "reference"}]
    assert_one_outcome(SHRUNK[model], 3, threads_and_isas() + modes)


@each_model
def test_one_digest_after_a_hundred_steps(model):
    other_isa = samebits.available_isas()[0]
    assert_one_outcome(TINY[model], 100, [{"threads": 1}, {"threads": 7, "isa": other_isa, "mode": "eager"}])


@pytest.mark.parametrize(
    ("model", "variables"),
    [
        ("mlp", {"SAMEBITS_THREADS": "1", "SAMEBITS_MODE": "reference"}),
        ("cnn", {"SAMEBITS_THREADS": "7", "SAMEBITS_ISA": "portable"}),
        ("gpt", {"SAMEBITS_THREADS": "3", "SAMEBITS_MODE": "eager"}),
    ],
)
def test_another_process_set_up_by_its_environment_has_the_same_digest(model, variables):
    spec = SHRUNK[model]
    sizes = [f"--{name}={asdict(spec)[name]}" for name in ("batch", "width", "context", "dropout")]
    command = [sys.executable, jobs.__file__, model, "--steps=2", *sizes]
    report = json.loads(subprocess.check_output(command, env=os.environ | variables))
    assert (report["sha256"], report["losses"]) == outcome(spec, 2)


@each_model
def test_reading_the_loss_before_backward_changes_nothing(model):
    assert outcome(replace(SHRUNK[model], read_loss_first=True), 3) == outcome(SHRUNK[model], 3)


def test_changing_sequence_lengths_agree_with_the_reference():
    assert_one_outcome(replace(TINY["gpt"], lengths=5), 12, [{"mode": "reference"}, {"mode": "lazy"}])


@each_model
@pytest.mark.parametrize("read_loss_first", [False, True])
def test_nothing_is_compiled_after_the_third_step(model, read_loss_first):
    samebits.clear_plan_cache()
    samebits.reset_metrics()
    job = jobs.Job(samebits, replace(TINY[model], read_loss_first=read_loss_first))
    job.train(3)
    assert samebits.metrics()["compiles"] > 0
    samebits.reset_metrics()
    job.train(20)
    assert samebits.metrics()["compiles"] == 0
    assert samebits.metrics()["cache_hits"] >= 20


def test_a_sequence_length_is_compiled_only_the_first_time():
    job = jobs.Job(samebits, replace(TINY["gpt"], lengths=4))
    job.train(3 + 4)
    samebits.reset_metrics()
    job.train(8)
    assert samebits.metrics()["compiles"] == 0


@each_model
def test_losses_track_pytorch_from_the_same_weights(model):
    spec = replace(SHRUNK[model], dropout=0.0)  # the two draw different masks
    ours, theirs = jobs.Job(samebits, spec), jobs.Job(torch, spec)
    theirs.model.load_state_dict({name: torch.tensor(t.numpy()) for name, t in ours.model.state_dict().items()})
    losses = ours.train(10)
    np.testing.assert_allclose(losses, theirs.train(10), rtol=2e-3)
    assert losses[-1] < 0.95 * losses[0]


@pytest.mark.slow
@each_model
def test_one_digest_at_full_size(model):
    """The portable kernels would take minutes; they run the shrunk jobs."""
    vectorised = [settings for settings in threads_and_isas() if settings.get("isa") != "portable"]
    assert_one_outcome(jobs.FULL_SIZE[model], 3, [*vectorised, {"mode": "eager"}])


@pytest.mark.slow
@each_model
def test_memory_stays_flat_over_two_thousand_steps(model):
    job = jobs.Job(samebits, TINY[model])

    def usage_over(steps):
        gc.collect()
        samebits.reset_metrics()
        job.train(steps)
        metrics = samebits.metrics()
        counted = {name: metrics[name] for name in ("live_bytes", "peak_bytes", "cache_entries", "cache_bytes")}
        return counted, jobs.memory_bytes("VmRSS")

    job.train(100)
    counted_before, resident_before = usage_over(100)
    counted, resident = usage_over(2000)
    assert counted == counted_before
    assert resident - resident_before < 2**20
