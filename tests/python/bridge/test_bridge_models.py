"""Whole models under `samebits run`: plain PyTorch's gradients, and one hash whatever the settings."""

import itertools

import pytest
from bridge_support import BETWEEN, FASTEST, OLDER_PYTHON, PLAINEST, bridged, python

pytest.importorskip("torch")

TOLERANCE = 5e-5
OPTIMIZERS = [":".join(pair) for pair in itertools.product(["SGD", "Adam", "AdamW"], ["plain", "foreach", "fused"])]
JOBS = ["mlp:AdamW:plain", "cnn:AdamW:plain", "gpt:AdamW:plain"]
OTHERS = ["resnet18:SGD:fused", "lstm:Adam:foreach", "encoder:AdamW:fused"]


def hashes_under(settings, runs, tmp_path):
    """The one hash that each run has under all the settings."""
    python("zoo.py", "gradients", tmp_path / "plain.pt", *runs)
    reports = [bridged("zoo.py", "train", tmp_path / "plain.pt", *runs, **variables) for variables in settings]
    assert all(distance < TOLERANCE for distance in reports[0]["distances"].values()), reports[0]["distances"]
    assert [report["hashes"] for report in reports] == [reports[0]["hashes"]] * len(settings)
    return reports[0]["hashes"]


def test_models_have_pytorchs_gradients_and_train_to_one_hash(tmp_path):
    hashes = hashes_under([FASTEST, PLAINEST], JOBS + OTHERS + [f"mlp:{form}" for form in OPTIMIZERS], tmp_path)
    assert len({hashes[f"mlp:{name}:plain"] for name in ("SGD", "Adam", "AdamW")}) == 3
    assert len({hashes[f"mlp:{form}"] for form in OPTIMIZERS}) == 3
    # The reference back end gives these too.
    assert [hashes[job] for job in JOBS] == ["a2ae0c60f2fd0e9d", "ebf228a1354267c2", "7715ffe7b4a51e78"]


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"interpreter": OLDER_PYTHON}, marks=pytest.mark.slow)],
    ids=["newest", "oldest-pytorch"],
)
def test_the_jobs_end_in_their_native_digests_in_every_form(settings):
    if settings and not OLDER_PYTHON.exists():
        pytest.skip("scripts/setup.sh older makes the second environment")
    forms = ["plain", "foreach", "fused", "compiled"]
    found = bridged("forms.py", *forms, **settings)
    assert list(found) == ["mlp", "cnn", "gpt"]
    assert found == {job: dict.fromkeys(["native", *forms], digests["native"]) for job, digests in found.items()}


@pytest.mark.slow
def test_transformers_models_have_pytorchs_gradients_and_train_to_one_hash(tmp_path):
    pytest.importorskip("transformers")
    runs = ["gpt2:AdamW:fused", "bert:Adam:foreach", "llama:AdamW:plain", "vit:SGD:foreach"]
    hashes_under([FASTEST, BETWEEN, PLAINEST], runs, tmp_path)


@pytest.mark.slow
def test_compiled_jobs_and_an_older_pytorch_give_the_same_hashes(tmp_path):
    if not OLDER_PYTHON.exists():
        pytest.skip("scripts/setup.sh older makes the second environment")
    runs = JOBS + [f"{job}:compiled" for job in JOBS] + OTHERS
    hashes = hashes_under([BETWEEN, {"interpreter": OLDER_PYTHON}], runs, tmp_path)
    assert [hashes[f"{job}:compiled"] for job in JOBS] == [hashes[job] for job in JOBS]


@pytest.mark.sweep
def test_pretrained_gpt2_samples_one_text_and_its_cache_changes_no_logit():
    pytest.importorskip("transformers")
    from gpt2_files import find_folder

    try:
        folder = find_folder("openai-community/gpt2")
    except ValueError as error:
        pytest.skip(str(error))
    other = PLAINEST | {"SAMEBITS_ISA": BETWEEN["SAMEBITS_ISA"]}  # the portable kernels would take minutes
    first, second = (bridged("sampling.py", folder, **variables) for variables in (FASTEST, other))
    assert first == second
    assert first["cached"] == first["uncached"] == first["whole"]
    assert len(first["text"].split()) > 10
