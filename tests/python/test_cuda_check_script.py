"""scripts/check_gpu.py gets one short turn on a borrowed GPU, so its verdicts must be right and it must not hang."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import cuda_stand_in

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts/check_gpu.py"
PASSES, FAILS, HANGS = ["true"], ["false"], ["sh", "-c", "sleep 600 & wait"]


@pytest.fixture(scope="module")
def script():
    spec = importlib.util.spec_from_file_location("check_gpu", SCRIPT)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("commands", "limit", "outcome"),
    [
        ([PASSES, PASSES], None, "passed"),
        ([PASSES], 600, "passed"),
        ([FAILS, PASSES], 600, "FAILED"),
        ([HANGS, HANGS], 0.1, "NOT FINISHED in 0.1 s"),
    ],
)
def test_outcomes(script, commands, limit, outcome):
    assert script.outcome_of(script.Check(commands), 1, limit) == outcome


def test_a_warning_does_not_hide_the_gpu(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; print('a warning', file=sys.stderr)")
    command = [sys.executable, SCRIPT, "--if-present", "--only", "draws", "--limit", "0.01"]
    environment = cuda_stand_in.environment(PYTHONPATH=str(tmp_path))
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Rehearsed on the stand-in, not on hardware:\n  draws      NOT FINISHED" in done.stdout


def test_the_bundle_has_what_the_checks_import(tmp_path):
    wheel = tmp_path / "empty.whl"
    subprocess.run([sys.executable, "-m", "zipfile", "--create", wheel, SCRIPT], check=True)
    subprocess.run([ROOT / "scripts/gpu_bundle.sh", tmp_path / "bundle", wheel], check=True)
    for program in ("tests/python/cuda_checks.py", "benchmarks/gpu.py"):
        environment = {"PYTHONPATH": f"{ROOT / 'python'}:{tmp_path / 'bundle/benchmarks'}"}
        subprocess.run([sys.executable, tmp_path / "bundle" / program, "--help"], env=environment, check=True)
