"""What a user installs works away from the checkout: the Python package, and the C++ library with its CMake package."""

import json
import os
import platform
import re
import shlex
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

# One function, as C++ and as C in a target that links samebits, and as C++ in one that does not.
CONTRACTION_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(contraction LANGUAGES C CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
{get_samebits}
add_library(linked OBJECT linked.cpp linked.c)
target_link_libraries(linked PRIVATE samebits::samebits)
add_library(unlinked OBJECT unlinked.cpp)
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.setdefault("CXX", "c++")  # CMake's default, where pip would say g++ and miss in ccache
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def refusal(source, build, option):
    command = ["cmake", "-S", source, "-B", build, "-G", "Ninja", option]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    return " ".join(result.stderr.split())


def contracted_sources(folder, get_samebits):
    """Those of CONTRACTION_PROJECT's sources that become a fused multiply-add, for a processor that has one."""
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(CONTRACTION_PROJECT.format(get_samebits=get_samebits))
    sources = [folder / name for name in ("linked.cpp", "linked.c", "unlinked.cpp")]
    for source in sources:
        source.write_text("float f(float a, float b, float c) { return a * b + c; }")
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", cwd=folder)
    entries = json.loads((folder / "build" / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}

    def assembly(source):
        *flags, _, _, _, _ = commands[source]  # without -o OBJECT -c SOURCE
        fma = ["-mfma"] if platform.machine() == "x86_64" else []
        return run(*flags, *fma, "-O2", "-S", "-o", "-", source, cwd=folder)

    return {source.name for source in sources if "fmadd" in assembly(source)}


def copy_sources(folder):
    """A build in the copy's build/NAME finds the checkout's objects in ccache."""
    litter = shutil.ignore_patterns(".git", ".venv*", ".*_cache", ".hypothesis", "build", "dist")
    return shutil.copytree(ROOT, folder, ignore=litter)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """What `make wheel` makes."""
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts" / "wheel.sh", folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def demo_digest():
    return run(sys.executable, "-m", "samebits", "demo", cwd=ROOT).splitlines()[-1]


def install(requirement, folder, python=sys.executable):
    """Installs into a new environment, and returns its folder of programs."""
    run(python, "-m", "venv", "--without-pip", "environment", cwd=folder)
    programs = folder / "environment" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-cache-dir", "--no-compile", requirement, cwd=folder)
    return programs


def check_installation(programs, demo_digest):
    """Returns the installed package's folder."""
    elsewhere = programs.parent
    package = Path(run(programs / "python", "-c", "import samebits; print(*samebits.__path__, end='')", cwd=elsewhere))
    assert package.is_relative_to(elsewhere)
    source = ROOT / "python" / "samebits"
    files = {path.relative_to(source) for path in source.rglob("*.*") if path.suffix not in (".so", ".pyc")}
    assert {Path("py.typed"), Path("_core.pyi")} < files
    assert [path for path in files if not (package / path).is_file()] == []
    assert sorted(path.name for path in package.glob("process/*.so")) == ["samebits-arrays.so", "samebits-libm.so"]
    assert "class Tensor" in (package / "_core.pyi").read_text()

    assert "Passed" in run(programs / "samebits", "selftest", cwd=elsewhere)
    *_, verdict, digest = run(programs / "samebits", "demo", cwd=elsewhere).splitlines()
    assert "runs ended in the same weights" in verdict
    assert digest == demo_digest
    refused = subprocess.run([programs / "samebits", "info"], env={"SAMEBITS_THREADS": "0"}, capture_output=True)
    assert (refused.returncode, refused.stderr.count(b"\n")) == (2, 1)
    return package


@pytest.mark.slow
def test_the_wheel_holds_all_it_needs(dist, demo_digest, tmp_path):
    (wheel,) = dist.glob("samebits-*manylinux*.whl")
    package = check_installation(install(wheel, tmp_path), demo_digest)

    (module,) = package.glob("_core.*.so")
    libraries = dict(re.findall(r"(lib[\w+]+)\S* => (\S+)", run("ldd", module, cwd=tmp_path)))
    from_the_system = {name for name, path in libraries.items() if not Path(path).is_relative_to(tmp_path)}
    assert {"libc"} <= from_the_system <= {"libc", "libm", "libgcc_s", "libstdc++", "libz"}
    notices = {path.stem for path in package.parent.glob("samebits-*.dist-info/licenses/third-party/*")}
    assert notices >= {"libfmt-dev", "libhwy-dev", "libxxhash-dev", "libzstd-dev", "nlohmann-json3-dev", "nanobind"}


@pytest.mark.sweep  # the wheel is built from it too
def test_the_source_distribution_installs(dist, demo_digest, tmp_path):
    (sdist,) = dist.glob("samebits-*.tar.gz")
    check_installation(install(sdist, tmp_path), demo_digest)


@pytest.mark.slow
def test_a_git_repository_installs_on_the_systems_python_and_trains_to_the_same_digest(demo_digest, tmp_path):
    source = copy_sources(tmp_path / "source")
    for arguments in (["init"], ["add", "."], ["commit", "--message=All"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments, cwd=source)
    programs = install(f"git+{source.as_uri()}", tmp_path, "/usr/bin/python3")  # 3.11 on Debian 12
    shutil.rmtree(source)
    check_installation(programs, demo_digest)

    options = ["cnn", "--batch=16", "--width=4", "--steps=5"]
    report = json.loads(run(programs / "python", jobs.__file__, *options, cwd=tmp_path))
    job = jobs.Job(samebits, jobs.Spec("cnn", batch=16, width=4))
    assert report["losses"] == job.train(5)
    assert report["sha256"] == job.digest()


@pytest.mark.slow
def test_a_cmake_project_builds_against_the_installed_library(tmp_path):
    source = copy_sources(tmp_path / "source")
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
    assert "Passed" in run(prefix / "bin" / "samebits-selftest", cwd=tmp_path)

    find_samebits = f'find_package(samebits REQUIRED PATHS "{prefix}" NO_DEFAULT_PATH)'
    assert contracted_sources(tmp_path / "contraction", find_samebits) == {"linked.c", "unlinked.cpp"}

    assert "apt-get install libfmt-dev" in refusal(tmp_path, tmp_path / "build", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON")


def test_a_parent_projects_cxx_is_not_contracted_where_it_links_samebits(tmp_path):
    assert contracted_sources(tmp_path, f'add_subdirectory("{ROOT}" samebits)') == {"linked.c", "unlinked.cpp"}


@pytest.mark.parametrize(
    ("option", "debian_package"),
    [
        ("-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "libfmt-dev"),
        ("-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", "libgtest-dev"),
        ("-DCMAKE_IGNORE_PATH=/usr/include;/include", "zlib1g-dev"),
        ("-Dzstd_LIBRARY=OFF", "libzstd-dev"),
    ],
)
def test_a_missing_library_is_reported_with_its_debian_package(option, debian_package, tmp_path):
    assert f"apt-get install {debian_package}" in refusal(ROOT, tmp_path, option)
