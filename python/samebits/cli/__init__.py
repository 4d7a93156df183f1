"""The `samebits` command.

Each command is a module, imported only when it is asked for, with `add_arguments(parser)` and `run(arguments)`, which
returns the exit status. Its docstring is its help. It raises CommandError for trouble that the user can mend.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from samebits import __version__
from samebits._tooling._errors import TROUBLE, CommandError
from samebits._tooling._text import printable

__all__ = ["main"]

# name: (module in this package, summary)
_COMMANDS = {
    "run": ("_run", "run an unmodified PyTorch script so that it gives the same bits everywhere, and print its digest"),
    "verify": ("_verify", "run a receipt's script again, and name the first step that differs"),
    "check": ("_check", "run a script again under other settings; say whether its bits held, and where not"),
    "compare": ("_compare", "run two scripts and show the first op where they part"),
    "record": ("_record", "write a trace of a samebits, PyTorch or Keras script"),
    "diff": ("_diff", "show where two traces part"),
    "selftest": ("_selftest", "check that this machine gives the published bits"),
    "info": ("_info", "show what samebits will use on this machine"),
    "demo": ("_demo", "train a small network under several settings, and compare the digests"),
}


def _top_parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (_, summary) in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="samebits",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description=f"commands:\n{commands}",
        epilog="`samebits COMMAND --help` describes a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"samebits {__version__}")
    parser.add_argument("command", metavar="COMMAND", choices=_COMMANDS, help=argparse.SUPPRESS)
    return parser


def _dispatch(name: str, words: list[str]) -> int:
    command = importlib.import_module(f"{__name__}.{_COMMANDS[name][0]}")
    parser = argparse.ArgumentParser(
        prog=f"samebits {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    status: int = command.run(parser.parse_args(words))
    return status


def _end_as_interrupted() -> NoReturn:
    """Have the interpreter shut down and then die of SIGINT, which is what stops a shell's loop."""
    sys.excepthook = lambda *_: None
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (the process's own by default) and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words:
        _top_parser().print_help(sys.stderr)
        return TROUBLE
    name = _top_parser().parse_args(words[:1]).command
    try:
        status = _dispatch(name, words[1:])
    except KeyboardInterrupt:
        status = -signal.SIGINT
    except BrokenPipeError:  # as in `samebits diff a b | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return TROUBLE
    except (CommandError, OSError) as error:
        lines = f"samebits {name}: {error}".split("\n")
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        return TROUBLE
    if status == -signal.SIGINT:
        _end_as_interrupted()
    return status
