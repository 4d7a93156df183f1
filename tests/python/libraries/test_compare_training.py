"""`compare` says what `diff` does about PyTorch runs that split a batch, or that validate between epochs."""

import pytest

from commands import Folder
from test_diff_draws import DRAW, epochs
from test_diff_values import accumulating

pytestmark = pytest.mark.libraries

IMPORTS = "import torch, torch.nn.functional as F; from torch import nn; from torch.utils.data import DataLoader"


def compare(folder, a, b, *options, status):
    scripts = folder.write("a.py", IMPORTS + a), folder.write("b.py", IMPORTS + b)
    return folder.json("compare", *scripts, *options, status=status)


@pytest.mark.parametrize(("ignored", "status", "state"), [(0, 0, "within"), (3, 1, "apart")])
def test_a_batch_in_parts_agrees_unless_they_are_uneven(tmp_path, ignored, status, state):
    a, b = accumulating(1, ignored), accumulating(3, ignored)
    ending = compare(Folder(tmp_path), a, b, "--rtol", "1e-4", status=status)["ending"]
    assert (ending["state"], ending["relative"] > 1e-3) == (state, bool(status))


def test_a_validation_loaders_draw_is_the_origin(tmp_path):
    folder = Folder(tmp_path)
    origin = compare(folder, epochs(False), epochs(True), status=1)["origins"][0]
    assert (origin["cause"], origin["b"]["line"]) == (DRAW, folder.line_of("b.py", "# validation"))
