"""A Beta policy, a graph convolution and sparse embeddings have one digest, and follow plain PyTorch."""

import json
import re
import sys

import numpy as np
import pytest
from bridge_support import FASTEST, HERE, OLDER_PYTHON, PLAINEST, ROOT

from commands import Folder

pytestmark = pytest.mark.slow
JOBS = HERE / "irregular_jobs.py"


def test_the_jobs_learn_as_on_plain_pytorch_and_end_in_one_digest(tmp_path):
    folder = Folder(tmp_path)
    done = folder.samebits("run", JOBS, status=0, **FASTEST)
    line = done.stderr.splitlines()[-1]
    assert re.fullmatch(r"samebits: digest \w+ of the weights and optimizer state after 48 steps", line)
    ours, theirs = json.loads(done.stdout), json.loads(folder.python(JOBS).stdout)
    assert ours["policy"][-1] < ours["policy"][0] / 3
    for name in set(ours) - {"policy"}:
        assert ours[name][-1] < ours[name][0]
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, err_msg=name)

    folder.interpreter = OLDER_PYTHON if OLDER_PYTHON.exists() else sys.executable
    again = folder.samebits("run", JOBS, status=0, PYTHONPATH=str(ROOT / "python"), **PLAINEST)
    assert (again.stdout, again.stderr.splitlines()[-1]) == (done.stdout, line)
