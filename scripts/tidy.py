"""Runs clang-tidy on every C++ source file of a build, in a fraction of the time of one process for each.

Nearly all of clang-tidy's time goes into the headers of the standard library, GoogleTest and nanobind. So the files
of a folder are linted together, as one translation unit that includes them all. A file that cannot share a unit,
because a private name of its own is taken, moves to another; where unity builds would fail on that, it is a finding.
Clean results are remembered by the content of everything that went into them.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "samebits" / "tidy"
SOURCE_FOLDERS = ("src", "python", "examples", "benchmarks", "tests")
UNITY_FOLDERS = ("src/samebits/", "python/", "tests/cpp/")
# Kernels are compiled for each instruction set, and linted for one. The other files use the portable vectors.
SKIPPED_BUILDS = {"-DSAMEBITS_ISA_PORTABLE", "-DSAMEBITS_ISA_AVX512"}


@dataclass(frozen=True)
class Group:
    """Files of one folder that are compiled alike."""

    files: tuple[Path, ...]
    flags: tuple[str, ...]

    @property
    def name(self) -> str:
        return str(self.files[0].parent.relative_to(ROOT))


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT)


def parsing_flags(command: str) -> tuple[str, ...]:
    """The flags that decide what a file means. Headers that are not the project's become system headers."""
    flags: list[str] = []
    words = iter(shlex.split(command))
    for word in words:
        if word.startswith(("-D", "-std=")):
            flags.append(word)
        elif word == "-isystem" or word.startswith("-I"):
            folder = Path(next(words) if word == "-isystem" else word[2:])
            ours = any(folder.is_relative_to(ROOT / source) for source in SOURCE_FOLDERS)
            flags += ["-I" if ours else "-isystem", str(folder)]
    return tuple(flags)


def sources_in(path: Path) -> list[Path]:
    """The file itself, or those that it includes if CMake wrote it for a unity build."""
    if path.parent.name != "Unity":
        return [path]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', path.read_text())]


def find_groups(build: Path) -> list[Group]:
    sources = {path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.cpp")}
    members: dict[tuple[Path, tuple[str, ...]], set[Path]] = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path, flags = Path(entry["file"]).resolve(), parsing_flags(entry["command"])
        if SKIPPED_BUILDS.isdisjoint(flags):
            for source in sources.intersection(sources_in(path)):
                members[source.parent, flags].add(source)
    if unbuilt := sources.difference(*members.values()):
        sys.exit(f"tidy: {build} does not build {', '.join(str(path.relative_to(ROOT)) for path in sorted(unbuilt))}")
    groups = [Group(tuple(sorted(files)), flags) for (_, flags), files in members.items()]
    return sorted(groups, key=lambda group: -sum(path.stat().st_size for path in group.files))


@contextmanager
def unit_of(files: Sequence[Path]) -> Iterator[Path]:
    """A source file whose line n includes files[n - 1]."""
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder) / "unit.cpp"
        unit.write_text("".join(f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in files))
        yield unit


def split_into_units(files: Sequence[Path], flags: Sequence[str]) -> list[Sequence[Path]]:
    """Partitions the files so that each part compiles as one unit, unless it is a single broken file."""
    if len(files) == 1:
        return [files]
    with unit_of(files) as unit:
        check = run("clang++", "-fsyntax-only", "-w", "-ferror-limit=0", *flags, unit)
    if check.returncode == 0:
        return [files]
    blamed = {Path(path) for path in re.findall(r"^(.+?):\d+:\d+: (?:fatal )?error:", check.stderr, re.MULTILINE)}
    moved = [path for path in files[1:] if path in blamed] or files[len(files) // 2 :]
    kept = [path for path in files if path not in moved]
    return split_into_units(kept, flags) + split_into_units(moved, flags)


@cache
def tool_fingerprint() -> bytes:
    version = run("clang-tidy", "--version").stdout.split("Host CPU")[0]
    return version.encode() + CONFIG.read_bytes() + Path(__file__).read_bytes()


def cache_entry(group: Group) -> Path | None:
    """The file that marks this group as clean. Any clone with the same content has the same one."""
    with unit_of(group.files) as unit:
        listing = run("clang++", "-M", "-MT", "", *group.flags, unit)
    if listing.returncode != 0:
        return None
    inputs = [word for word in shlex.split(listing.stdout.replace("\\\n", " ")) if word not in (":", str(unit))]
    key = hashlib.sha256(tool_fingerprint())
    key.update(" ".join([*group.flags, *inputs]).replace(str(ROOT), "").encode())
    for path in inputs:
        key.update(hashlib.sha256((ROOT / path).read_bytes()).digest())
    return CACHE / key.hexdigest()


def lint(group: Group) -> bool:
    """Prints the group's findings, and says whether there were none."""
    entry = cache_entry(group)
    if entry and entry.exists():
        return True
    start = time.monotonic()
    units = split_into_units(group.files, group.flags)
    report = ""
    if len(units) > 1 and group.name.startswith(UNITY_FOLDERS):
        moved = ", ".join(path.name for files in units[1:] for path in files)
        report = f"{group.name} does not compile as one unit: look for a private name that is taken in {moved}\n"
    for files in units:
        with unit_of(files) as unit:
            result = run("clang-tidy", "--quiet", f"--config-file={CONFIG}", unit, "--", *group.flags)
        if result.returncode != 0:
            report += result.stdout or result.stderr or f"clang-tidy ended with status {result.returncode}\n"
    seconds = time.monotonic() - start
    print(f"{report}{group.name}: {len(group.files)} files in {len(units)} units, {seconds:.0f}s", flush=True)
    if entry and not report and entry == cache_entry(group):  # an edit may have been saved meanwhile
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()
    return not report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="a build folder with compile_commands.json")
    parser.add_argument("folders", nargs="*", type=Path, help="lint only these folders")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()

    folders = [folder.resolve() for folder in args.folders] or [ROOT]
    groups = [group for group in find_groups(args.build) if any(map(group.files[0].is_relative_to, folders))]
    if not groups:
        parser.error(f"no C++ sources in {', '.join(map(str, folders))}")
    with ThreadPoolExecutor(args.jobs) as pool:
        failed = [group.name for group, clean in zip(groups, pool.map(lint, groups), strict=True) if not clean]
    verdict = f"findings in {', '.join(failed)}" if failed else "no findings"
    print(f"clang-tidy: {sum(len(group.files) for group in groups)} files, {verdict}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
