"""What a user installs works away from the checkout: the Python package, and the C++ library with its CMake package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jobs
import samebits

ROOT = Path(__file__).resolve().parents[2]

CONSUMER_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(samebits 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE samebits::samebits)
"""

CONSUMER_PROGRAM = """
#include <iostream>
#include <samebits/samebits.h>

int main() {
  samebits::manual_seed(1);
  const samebits::Tensor x = samebits::randn({40, 40});
  std::cout << samebits::digest(samebits::tanh(samebits::matmul(x, x)));
}
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.setdefault("CXX", "c++")  # CMake's default, where pip would say g++ and miss in ccache
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the sources. A build in its build/NAME finds the checkout's objects in ccache."""
    litter = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "build", "dist")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=litter)


@pytest.mark.slow
def test_pip_install_into_a_clean_environment_trains_to_the_same_digest(source, tmp_path):
    run(sys.executable, "-m", "venv", "environment", cwd=tmp_path)
    python = tmp_path / "environment" / "bin" / "python"
    run(python, "-m", "pip", "install", "--config-settings=build-dir=build/wheel", ".", cwd=source)
    shutil.rmtree(source)

    location = run(python, "-c", "import samebits; print(samebits.__file__, end='')", cwd=tmp_path)
    assert Path(location).is_relative_to(tmp_path / "environment")
    assert Path(location).with_name("py.typed").exists()

    report = json.loads(run(python, jobs.__file__, "cnn", "--batch=16", "--width=4", "--steps=5", cwd=tmp_path))
    job = jobs.Job(samebits, jobs.Spec("cnn", batch=16, width=4))
    assert report["losses"] == job.train(5)
    assert report["sha256"] == job.digest()


@pytest.mark.slow
def test_a_cmake_project_builds_against_the_installed_library(source, tmp_path):
    run("cmake", "--preset", "release", "-DSAMEBITS_TESTS=OFF", "-DSAMEBITS_EXAMPLES=OFF", cwd=source)
    run("cmake", "--build", "--preset", "release", cwd=source)
    run("cmake", "--install", "build/release", "--prefix", tmp_path / "staged", cwd=source)
    shutil.rmtree(source)
    prefix = (tmp_path / "staged").rename(tmp_path / "moved")

    (tmp_path / "CMakeLists.txt").write_text(CONSUMER_PROJECT)
    (tmp_path / "main.cpp").write_text(CONSUMER_PROGRAM)
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "-Wextra" not in (tmp_path / "build" / "compile_commands.json").read_text()

    samebits.manual_seed(1)
    x = samebits.randn(40, 40)
    assert run(tmp_path / "build" / "consumer", cwd=tmp_path) == samebits.digest((x @ x).tanh())


@pytest.mark.parametrize(("package", "debian_package"), [("fmt", "libfmt-dev"), ("GTest", "libgtest-dev")])
def test_a_missing_library_is_reported_with_its_debian_package(package, debian_package, tmp_path):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert f"apt-get install {debian_package}" in " ".join(result.stderr.split())
