"""Writes the first origin as a minimal reproducer: its values as .npy files and, where a probe can, a script."""

import importlib
import json
import os
import re
from pathlib import Path

from samebits import _core
from samebits._numpy import np
from samebits._tooling._errors import CommandError
from samebits._tooling._text import counted
from samebits.debug._frameworks import FRAMEWORKS
from samebits.debug.report._report import SIDES, Json, Report

_SCRIPT, _DESCRIPTION = "repro.py", "origin.json"
_OWN_FILE = re.compile(r"[ab]_(input|output)_\d+\.npy|repro\.py|origin\.json")


def _own_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _OWN_FILE.fullmatch(path.name)] if folder.is_dir() else []


def check_folder(name: str) -> None:
    """Raise CommandError unless the folder can be filled without replacing anything but an earlier reproducer."""
    folder = Path(name)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not name or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CommandError(f"cannot write a reproducer in {name!r}: {str(nearest)!r} is not a writable folder")
    if (taken := _own_files(folder)) and not (folder / _DESCRIPTION).exists():
        raise CommandError(f"refusing to overwrite {str(taken[0])!r}; choose another folder for --repro")


def write(report: Report, name: str) -> None:
    """Fill the folder, and add to the report what is there or why nothing is."""
    origins = report.result["origins"]
    if not origins or not origins[0]["detailed"]:
        report.advice.append(f"Nothing was written to {name}, as no differing op is known.")
        return
    environments = {side: report.result["runs"][side]["environment"] for side in SIDES}
    origin = {**origins[0], "environments": environments}
    folder = Path(name)
    folder.mkdir(parents=True, exist_ok=True)
    for path in _own_files(folder):
        path.unlink()
    (folder / _DESCRIPTION).write_text(json.dumps(origin, indent=2) + "\n")
    files = {side: report.file_of(side, origin[side]) for side in SIDES}
    inputs = {side: _save(files[side], origin[side]["operands"], folder / f"{side}_input") for side in SIDES}
    for side in SIDES:
        _save(files[side], origin[side]["outputs"], folder / f"{side}_output")
    if missing := sum(len(origin[side]["operands"]) - len(inputs[side]) for side in SIDES):
        step = origin["step"]
        report.warnings.append(
            f"The reproducer in {name} lacks {counted(missing, 'input')} that the traces did not keep, and so has no "
            f"script. Record both with --steps {step}:{step + 1} --values."
        )
    elif (script := _standalone_script(origin, inputs)) is None:
        report.advice.append(f"The first origin's values are in {name}. No standalone script can be written for it.")
    else:
        (folder / _SCRIPT).write_text(script, encoding="utf-8")
        report.advice.append(f"`python {folder / _SCRIPT}` shows the first origin alone, from the values beside it.")


def _save(trace: str, values: list[Json], stem: Path) -> list[Path]:
    """Write those of the values that the trace kept. NumPy has no bfloat16, so its bits go as uint16."""
    paths = []
    for index, value in enumerate(values):
        dtype = "uint16" if value["dtype"] == "bfloat16" else value["dtype"]
        try:
            elements = _core.trace_elements(trace, value["hash"]) if value["kept"] else None
            if elements is None:
                continue
            array = np.frombuffer(elements, dtype).reshape(value["shape"])
        except (RuntimeError, ValueError) as error:
            raise CommandError(f"cannot read a value from {trace!r}: {error}") from None
        paths.append(stem.with_name(f"{stem.name}_{index}.npy"))
        np.save(paths[-1], array)
    return paths


def _standalone_script(origin: Json, inputs: dict[str, list[Path]]) -> str | None:
    names = {origin[side]["replay"].partition(":")[0] for side in SIDES} - {""}
    framework = FRAMEWORKS.get(names.pop()) if len(names) == 1 else None
    if framework is None:
        return None
    try:
        script: str | None = importlib.import_module(framework.reproducer).write_reproducer(origin, inputs)
    except (ValueError, LookupError, TypeError):  # a foreign or damaged recipe
        return None
    return script
