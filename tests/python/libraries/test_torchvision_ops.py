"""torchvision's compiled ops run on samebits' kernels."""

import sys
from pathlib import Path

import numpy as np
import pytest

from commands import Folder

sys.path.append(str(Path(__file__).parents[1] / "bridge"))
from bridge_support import FASTEST, PLAINEST

pytestmark = pytest.mark.libraries


def test_nms_roi_align_and_deform_conv2d_are_torchvisions_with_the_same_bits_everywhere(tmp_path):
    folder, job = Folder(tmp_path), Path(__file__).with_name("detection_job.py")
    assert folder.python(job, "plain").returncode == 0
    for name, settings in (("fastest", FASTEST), ("plainest", PLAINEST)):
        assert "vouch" not in folder.samebits("run", job, name, status=0, **settings).stderr
    plain, fastest, plainest = (np.load(folder / f"{name}.npz") for name in ("plain", "fastest", "plainest"))
    assert len(plain) == len(fastest) > 30
    for name in plain:
        np.testing.assert_allclose(fastest[name], plain[name], 1e-5, 2e-5, err_msg=name, strict=True)
        assert fastest[name].tobytes() == plainest[name].tobytes(), name
