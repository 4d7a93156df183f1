"""Programs on complex and 8-bit numbers run with no --allow, to one result that is close to plain PyTorch's."""

import json

import numpy as np
import pytest
from bridge_support import BETWEEN, FASTEST, PLAINEST, bridged, python

pytest.importorskip("torch")

OWN = ["fourier_neural_operator", "rotary_embeddings", "float8_checkpoint", "spectrogram_and_back"]
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.mark.parametrize(
    "jobs",
    [
        pytest.param(OWN, id="own", marks=pytest.mark.slow),
        pytest.param(["whisper_features"], id="whisper", marks=pytest.mark.libraries),
    ],
)
def test_one_result_under_all_settings(jobs):
    first, *others = (bridged("spectral_jobs.py", *jobs, **each, **OFFLINE) for each in (FASTEST, PLAINEST, BETWEEN))
    assert others == [first, first]
    plain = json.loads(python("spectral_jobs.py", *jobs, **OFFLINE).splitlines()[-1])
    for job in jobs:
        np.testing.assert_allclose(first[job], plain[job], rtol=1e-3, atol=1e-3, err_msg=job)
