"""The AArch64 wheel under qemu-user, with PyTorch's and NumPy's own AArch64 builds, gives this machine's results."""

import os

import pytest
from machines import HERE

from commands import Folder

pytestmark = pytest.mark.aarch64


@pytest.mark.parametrize(
    "words",
    [
        ["around_the_kernels.py", "numpy", "loader", "torchvision"],
        ["jobs/small_models.py", "transformer"],
        ["jobs/small_models.py", "cnn"],
    ],
    ids=["around the kernels", "transformer", "cnn"],
)
def test_both_architectures_print_the_same(tmp_path, words):
    folder, command = Folder(tmp_path), ["run", str(HERE / words[0]), *words[1:]]
    here = folder.samebits(*command, status=0).stdout
    folder.interpreter = os.environ["SAMEBITS_AARCH64_PYTHON"]
    assert folder.python("-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    assert folder.samebits(*command, status=0, PYTHONPATH="").stdout == here != ""
