"""Gives each program that this process starts the run's variables and a seed of its own, whatever its environment."""

import _posixsubprocess
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from samebits.process import environment, streams, unvouched

_PYTHON = r"(python|pypy)[\d.]*t?"
_SHELLS = ("sh", "bash", "dash", "zsh")


def install() -> None:
    """Wraps the calls through which Python starts programs, below `subprocess`, `multiprocessing` and `os.spawn*`."""
    start = _with_environment_list(_posixsubprocess.fork_exec)
    for module, name in (("_posixsubprocess", "fork_exec"), ("subprocess", "_fork_exec")):
        if hasattr(sys.modules.get(module), name):
            setattr(sys.modules[module], name, start)
    execve = _with_environment(os.execve)
    os.supports_fd.add(execve)
    for function in (
        execve,
        functools.wraps(os.execv)(lambda path, argv: execve(path, argv, None)),
        _with_environment(os.posix_spawn),
        _with_environment(os.posix_spawnp),
        _with_exported_environment(os.system),
    ):
        function.__module__ = "os"  # where `pickle` looks for it, as in `pool.map(os.system, commands)`
        setattr(os, function.__name__, function)


def _with_environment_list(fork_exec: Callable[..., int]) -> Callable[..., int]:
    def start(argv: Any, executables: Any, close_fds: Any, fds: Any, cwd: Any, env: Any, *others: Any) -> int:
        given = None if env is None else dict(os.fsdecode(entry).partition("=")[::2] for entry in env)
        entries = [os.fsencode(f"{name}={value}") for name, value in _environment_for(argv, given).items()]
        return fork_exec(argv, executables, close_fds, fds, cwd, entries, *others)

    return start


def _with_environment(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        return function(path, argv, _environment_for(argv, env), **options)

    return start


def _with_exported_environment(system: Callable[[Any], int]) -> Callable[[Any], int]:
    @functools.wraps(system)
    def run(command: Any) -> int:
        for name, value in _environment_for(["sh", "-c", command], None).items():
            if os.environ.get(name) != value:
                os.environ[name] = value
        return system(command)

    return run


def _environment_for(argv: Iterable[Any] | None, given: Mapping[Any, Any] | None) -> dict[str, str]:
    if command := _python_that_escapes([os.fsdecode(word) for word in argv or ()]):
        unvouched.note(f"the child process `{command}`, which ran outside samebits")
    own = _present_environment() if given is None else given
    variables = environment.completed({os.fsdecode(name): os.fsdecode(value) for name, value in own.items()})
    if (rank := _new_rank(variables)) is not None and (run_seed := streams.run_seed()) is not None:
        variables[streams.VARIABLE] = str(streams.seed_of_rank(run_seed, rank))
    elif streams.seed() is not None:
        variables[streams.VARIABLE] = str(streams.next_seed("child"))
    return variables


def _new_rank(variables: Mapping[str, str]) -> int | None:
    """The rank that this process gives to a child, as torchrun does. A rank's own children only inherit one."""
    is_new = any(variables.get(name) != os.environ.get(name) for name in ("RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"))
    rank = variables.get("RANK", "")
    return int(rank) if is_new and rank.isdecimal() and "WORLD_SIZE" in variables else None


def _present_environment() -> dict[bytes, bytes]:
    """What a child would inherit. `os.environ` lacks what `os.putenv` and compiled code have set."""
    import ctypes
    import itertools

    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    present = itertools.takewhile(lambda entry: entry is not None, (entries[i] for i in itertools.count()))
    return dict(entry.partition(b"=")[::2] for entry in present if not entry.startswith(b"=")) if entries else {}


def _python_that_escapes(words: list[str]) -> str:
    """The start of a Python's command line among `words`, if it would not find our `sitecustomize`. Otherwise ""."""
    if len(words) > 2 and os.path.basename(words[0]) in _SHELLS and words[1].endswith("c"):
        commands = (command.replace('"', "").replace("'", "").split() for command in re.split(r"[;&|\n]", words[2]))
        return next(filter(None, map(_python_that_escapes, commands)), "")
    place = next((i for i, word in enumerate(words) if re.fullmatch(_PYTHON, os.path.basename(word))), None)
    if place is None:
        return ""
    name, before = os.path.basename(words[place]), words[:place]
    if any(word.startswith("PYTHONPATH=") and "PYTHONPATH" not in word.partition("=")[2] for word in before):
        return f"PYTHONPATH=... {name}"
    if "env" in map(os.path.basename, before) and {"-i", "-", "--ignore-environment", "PYTHONPATH"} & {*before}:
        return f"env ... {name}"
    options = iter(words[place + 1 :])
    for option in options:
        flags = re.match(r"-([^cmWX-]*)(.?)(.*)", option)
        if flags is None:
            break
        if ignoring := {*flags[1]} & {*"IES"}:
            return f"{name} -{min(ignoring)}"
        if flags[2] in ("c", "m"):
            break
        if flags[2] in ("W", "X") and not flags[3]:
            next(options, None)
    return ""
