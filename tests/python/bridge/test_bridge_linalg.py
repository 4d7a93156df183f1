"""Programs that rest on linear algebra run with no --allow, and end in one digest."""

import json
import re

import pytest
from bridge_support import BETWEEN, FASTEST, HERE, PLAINEST

from commands import Folder

pytest.importorskip("torch")

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def findings(tmp_path, programs, all_settings):
    folder, outcomes = Folder(tmp_path), set()
    for settings in all_settings:
        done = folder.samebits("run", HERE / "linalg_programs.py", *programs, status=0, **OFFLINE, **settings)
        outcomes.add((done.stdout.splitlines()[-1], re.search(r"samebits: digest (\w+)", done.stderr)[1]))
    ((printed, _),) = outcomes
    return json.loads(printed)


@pytest.mark.slow
def test_a_gaussian_process_and_a_multivariate_normal(tmp_path):
    found = findings(tmp_path, ["gaussian_process", "multivariate_normal"], [FASTEST, PLAINEST, BETWEEN])
    assert found["gaussian_process"]["noise"] == pytest.approx(0.1, abs=0.03)
    assert found["gaussian_process"]["error"] < 0.1
    assert 0 < found["multivariate_normal"]["divergence"] < 0.02


@pytest.mark.libraries
def test_random_perspective_and_resized_embeddings(tmp_path):
    found = findings(tmp_path, ["random_perspective", "resized_embeddings"], [FASTEST, PLAINEST])
    assert all(0.2 < share < 0.95 for share in found["random_perspective"]["covered"])
    assert 0 < found["resized_embeddings"]["spread"] < 1e-4  # it would be 0 if the covariance had been refused
    assert 5 < found["resized_embeddings"]["loss"] < 5.7
