"""Jobs that lean on other libraries end in one digest on every machine."""

import json
import math

import pytest
from machines import HERE, OLDER, THIS

from commands import Folder

pytestmark = pytest.mark.libraries


@pytest.fixture
def run(tmp_path):
    folder = Folder(tmp_path)

    def printed(script, *arguments, **machine):
        done = folder.samebits("run", str(HERE / script), *map(str, arguments), status=0, **machine)
        return json.loads(done.stdout.splitlines()[-1])

    return printed


def test_torchvision_and_a_worker_for_each_processor(run):
    words = ["around_the_kernels.py", "loader", "torchvision"]
    assert run(*words, **THIS) == run(*words, **OLDER)


def test_lightning_with_augmentations_on_any_number_of_workers(run):
    first, *others = (
        run("jobs/lightning_vision.py", n, **machine) for n, machine in [(0, THIS), (1, OLDER), (3, THIS)]
    )
    assert others == [first, first]
    assert first["steps"] == 18


def test_ppo_for_20000_steps(run):
    first = run("jobs/ppo.py", SAMEBITS_THREADS="2")
    assert run("jobs/ppo.py", **OLDER) == first
    assert first["steps"] >= 20_000
    assert first["reward"] > 60  # a policy that has learnt nothing gets 22


def test_scikit_learn_in_front_of_a_model(run):
    first = run("jobs/preprocessing.py", **THIS)
    assert run("jobs/preprocessing.py", **OLDER) == first
    assert first["loss"] < 0.9 * math.log(2)  # better than a guess
    assert "BLAS or LAPACK across architectures" in first["unvouched"]
    assert all(what.endswith("across architectures") for what in first["unvouched"])
