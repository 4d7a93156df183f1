"""Runs a script or a module in this process as `python` would."""

import argparse
import atexit
import builtins
import importlib.machinery
import importlib.util
import io
import os
import pkgutil
import re
import runpy
import shutil
import signal
import sys
import sysconfig
import threading
import types
from collections.abc import Sequence
from dataclasses import dataclass

from samebits._tooling._errors import CommandError

USAGE = "(SCRIPT | -m MODULE) [ARGS ...]"

_replaced_modules: list[types.ModuleType] = []  # the command's own __main__ is still running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Accept `SCRIPT [ARGS]` or `-m MODULE [ARGS]`. Whatever follows belongs to the script."""
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the script and its arguments")


@dataclass(frozen=True)
class Script:
    """What would follow `python` on a command line."""

    target: str
    arguments: tuple[str, ...] = ()
    is_module: bool = False

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "Script":
        """The script among the arguments that `add_arguments` declared. Raises CommandError if there is none such."""
        return cls.from_words(([] if arguments.module is None else ["-m", *arguments.module]) + arguments.script)

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "Script":
        """Parse `SCRIPT [ARGS]` or `-m MODULE [ARGS]`. Raises CommandError if there is no such script."""
        marker = words[0] if words and words[0] in ("-m", "--") else None
        words = words[1:] if marker else words
        if not words:
            raise CommandError(f"expected a script to run: {USAGE}")
        target = words[0] if marker else _console_script(words[0]) or words[0]
        script = cls(target, tuple(words[1:]), marker == "-m")
        script.file()
        return script

    def words(self) -> list[str]:
        """What `from_words` parses."""
        marker = ["-m"] if self.is_module else ["--"] if self.target.startswith("-") else []
        return [*marker, self.target, *self.arguments]

    def file(self) -> str | None:
        """The file that will run, if it can be found without running anything. Raises CommandError if it is missing."""
        if not self.is_module:
            if not os.access(self.target, os.R_OK):
                reason = "permission denied" if os.path.exists(self.target) else "no such file"
                raise CommandError(f"can't open the script {self.target!r}: {reason}")
            if not os.path.isdir(self.target):
                return self.target
            if importlib.machinery.PathFinder.find_spec("__main__", [self.target]) is None:
                raise CommandError(f"{self.target!r} is a folder without a __main__.py; expected a script")
            return os.path.join(self.target, "__main__.py")
        spec = _find_without_importing(self.target)
        if spec.submodule_search_locations is not None:
            spec = _find_without_importing(f"{self.target}.__main__")
        return spec.origin if spec.has_location else None

    def run(self) -> int:
        """Run it as `__main__`, which it then stays, report what it raised, and return the status to exit with.

        After Ctrl-C that is -SIGINT, which `cli.main` turns into death by that signal. The script's threads and atexit
        functions are left to the interpreter's exit, or to `shut_down`.
        """
        main = types.ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        _replaced_modules.append(sys.modules["__main__"])
        sys.modules["__main__"] = main
        if "__mp_main__" in sys.modules:  # multiprocessing's alias, through which children's objects are unpickled
            sys.modules["__mp_main__"] = main
        sys.argv = ["-m" if self.is_module else self.target, *self.arguments]
        try:
            self._execute(main)
        except SystemExit as request:
            if request.code is None or isinstance(request.code, int):
                return (request.code or 0) & 0xFF
            print(request.code, file=sys.stderr)
            return 1
        except BaseException as error:
            failure = error
        else:
            return 0
        _report(failure)
        return -signal.SIGINT if isinstance(failure, KeyboardInterrupt) else 1

    def _execute(self, main: types.ModuleType) -> None:
        run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]  # what the interpreter itself calls
        if not sys.flags.safe_path:
            del sys.path[0]  # the command's own folder
        path = os.path.join(os.getcwd(), self.target)
        if not self.is_module and pkgutil.get_importer(path) is not None:  # a folder or a zip file
            sys.path.insert(0, path)
            run_as_main("__main__", alter_argv=False)
            return
        if _wants_local_imports():
            sys.path.insert(0, os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(path)))
        if self.is_module:
            run_as_main(self.target)
            return
        with io.open_code(path) as file:
            source = file.read()
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def shut_down() -> None:
    """Do now what the interpreter does first at exit: wait for non-daemon threads, then call the atexit functions."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt as interrupt:
        _report(interrupt)
    atexit._run_exitfuncs()


def _console_script(name: str) -> str | None:
    """The file behind a command such as `pytest`, unless there is a script of that name here."""
    if os.sep in name or os.path.isfile(name) or os.path.isfile(os.path.join(name, "__main__.py")):
        return None
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if path is None:
        return None
    with open(path, "rb") as file:
        if not re.match(
            rb"#!(.*python|/bin/sh\n'''exec')", file.read(4096)
        ):  # the second is pip's form for a long path
            raise CommandError(f"{path!r} is not a Python script; expected {USAGE}")
    return path


def _wants_local_imports() -> bool:
    """Whether the script's folder goes on the path. A -P flag is there for the command's own sake, so it can't tell."""
    return not os.environ.get("PYTHONSAFEPATH")


def _find_without_importing(name: str) -> importlib.machinery.ModuleSpec:
    """The spec of a module, found without running its packages. Raises CommandError if it is missing."""
    top, *rest = name.split(".")
    here = [os.getcwd()] if _wants_local_imports() else []
    spec = importlib.machinery.PathFinder.find_spec(top, here) if top else None
    if top and (spec is None or spec.loader is None):
        spec = importlib.util.find_spec(top) or spec
    for part in rest:
        if spec is None:
            break
        spec = importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    if spec is None:
        raise CommandError(f"no module named {name!r}")
    return spec


def _report(error: BaseException) -> None:
    """Print an uncaught exception without this file's frames."""
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, traceback
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
