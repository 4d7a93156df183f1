"""The commands selftest, info and demo, and what becomes of a build with unsafe flags."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

import samebits
from samebits.cli import _demo, main

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAMEBITS_BUILD_DIR", ROOT / "build" / "release"))
PROGRAM = BUILD / "samebits-selftest"


def run(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_the_self_test_passes_on_every_instruction_set_and_disturbs_nothing(settings, capsys):
    samebits.set_isa("portable")
    samebits.set_num_threads(3)
    samebits.manual_seed(5)
    state = samebits.get_rng_state()
    with samebits.no_grad():
        assert main(["selftest"]) == 0
    report = capsys.readouterr().out
    assert re.findall(r"^(\w+) +all \d+ digests match$", report, re.MULTILINE) == samebits.available_isas()
    assert re.search(r"\ndigest: [0-9a-f]{32}\n\Z", report)
    assert samebits.get_isa() == "portable"
    assert samebits.equal(samebits.get_rng_state(), state)


def test_the_program_names_the_one_digest_that_differs(tmp_path):
    stored = (ROOT / "src" / "samebits" / "selftest" / "digests.inc").read_text()
    ((line, right),) = re.findall(r"^(softmax\(a, 1\) of .* float32=(\w+))", stored, re.MULTILINE)
    altered = tmp_path / "altered"
    altered.write_bytes(PROGRAM.read_bytes().replace(line.encode(), line.replace(right, "0" * len(right)).encode()))
    altered.chmod(0o700)
    result = run(altered)
    assert result.returncode == 1
    differences = re.findall(r"^  (.*)", result.stdout, re.MULTILINE)
    expected = f"softmax(a, 1) of real[5, 37] in float32: got {right}, expected 000000000000"
    assert differences == [expected] * len(samebits.available_isas())
    assert "FAILED" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--fast"], {}, "unknown argument '--fast'"),
        (["--device"], {}, "expected one device after --device"),
        (["--device=gpu"], {}, "expected 'cpu' or 'cuda', got 'gpu'"),
        (["--device", "cuda"], {"CUDA_VISIBLE_DEVICES": ""}, "cannot use the device 'cuda'"),
        (["--help", "me"], {}, "at most one argument"),
        ([], {"SAMEBITS_ISA": "mmx"}, "SAMEBITS_ISA: instruction set 'mmx'"),
    ],
)
def test_the_program_refuses_bad_input(arguments, variables, message):
    result = run(PROGRAM, *arguments, **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("variable", ["SAMEBITS_MODE", "SAMEBITS_ISA", "SAMEBITS_THREADS", "SAMEBITS_LOG"])
def test_a_bad_variable_ends_a_command_with_one_line(variable):
    result = run(sys.executable, "-m", "samebits", "info", **{variable: "bogus"})
    assert result.returncode == 2
    assert re.fullmatch(rf"samebits: {variable}: .*'bogus'.*\n", result.stderr)


def test_info_shows_the_settings_in_force():
    report = run(sys.executable, "-m", "samebits", "info", SAMEBITS_ISA="portable", SAMEBITS_THREADS="5").stdout
    facts = dict(re.split(r"  +", line, maxsplit=1) for line in report.splitlines())
    assert facts["Instruction set"] == f"portable (available: {', '.join(samebits.available_isas())})"
    assert (facts["Threads"], facts["Python"]) == ("5", platform.python_version())


def test_the_demo_fails_if_its_runs_disagree(capsys):
    runs = [_demo.Run("Python", each, lambda setting: ("1%", setting.mode)) for each in _demo.varied_settings()]
    assert _demo.compare_runs("nothing", runs) == 1
    assert "3 different digests" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variable", "flag"),
    [
        ("CXXFLAGS", "-ffast-math"),
        ("CXXFLAGS", "-ffp-contract=fast"),
        ("CXXFLAGS", "-freciprocal-math"),
        ("LDFLAGS", "-Ofast"),
    ],
)
def test_cmake_refuses_an_unsafe_flag(variable, flag, tmp_path):
    result = run("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", **{variable: f"-g {flag}"})
    assert result.returncode != 0
    assert f"samebits cannot be built with {flag}," in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "flag",
    [
        "-Ofast",
        "-ffast-math",
        "-funsafe-math-optimizations",
        "-ffinite-math-only",
        "-freciprocal-math",
        "-fno-signed-zeros",
    ],
)
def test_the_source_refuses_fast_math_without_cmake(flag):
    source = ROOT / "src" / "samebits" / "core" / "float_environment.cpp"
    result = run("g++", "-std=c++20", "-E", "-o", os.devnull, f"-I{ROOT / 'src'}", flag, source)
    assert result.returncode != 0
    assert "samebits cannot be built with fast-math" in result.stderr


@pytest.mark.slow
def test_kernels_built_with_contraction_fail_the_self_test(tmp_path):
    isa = samebits.available_isas()[1]
    kernels = ROOT / "src" / "samebits" / "backend" / "cpu" / "kernels" / "norm" / "rows.cpp"
    flags = [
        "-std=c++20",
        "-O2",
        "-DNDEBUG",
        "-ffp-contract=fast",
        f"-DSAMEBITS_ISA_{isa.upper()}",
        f"-I{ROOT / 'src'}",
    ]
    libraries = [BUILD / "libsamebits.a", "-lfmt", "-lz", "-lzstd", "-lbacktrace"]
    built = run(
        "g++", *flags, ROOT / "src" / "programs" / "selftest.cpp", kernels, *libraries, "-o", tmp_path / "fused"
    )
    assert built.returncode == 0, built.stderr
    result = run(tmp_path / "fused")
    assert result.returncode == 1
    assert re.findall(r"^(\w+) +\d+ of \d+ digests DIFFER", result.stdout, re.MULTILINE) == [isa]
    assert "layer_norm(" in result.stdout
