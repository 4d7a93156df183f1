"""Run an unmodified samebits, PyTorch or Keras script, and write a trace of it for `samebits diff`.

Steps are counted by optimizer steps, from 0. The exit status is the script's, or 2 if it could not be recorded.
With --ranks, or under torchrun or mpirun, rank 0 writes FILE and rank N writes FILE.rankN.
"""

import argparse
import re
import sys

from samebits import _core
from samebits._tooling import _ranks, _script
from samebits._tooling._destination import check_destination
from samebits._tooling._errors import TROUBLE, CommandError
from samebits._tooling._text import counted, printable
from samebits.cli._options import add_bridge_argument
from samebits.debug._recorder import CHEAP, Detail, Recorder


def _step_range(text: str) -> tuple[int, int | None]:
    if match := re.fullmatch(r"([0-9]{0,18}):([0-9]{0,18})", text):
        first, end = int(match[1] or 0), int(match[2]) if match[2] else None
        if end is None or first < end:
            return first, end
    raise argparse.ArgumentTypeError(f"expected A:B with A less than B, such as 3:4 for step 3 alone, got {text!r}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s -o FILE [--steps A:B] [--cheap] [--values] [--run] [--ranks N] {_script.USAGE}"
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the trace to write")
    parser.add_argument(
        "--steps", metavar="A:B", type=_step_range, help="record ops only from step A up to, but not including, B"
    )
    parser.add_argument("--cheap", action="store_true", help="record no ops, only a hash of each step's state")
    parser.add_argument("--values", action="store_true", help="keep the elements of every value, not only small ones")
    add_bridge_argument(parser)
    _ranks.add_argument(parser)
    _script.add_arguments(parser)


def _record_ranks(arguments: argparse.Namespace, script: _script.Script) -> int:
    """Each rank runs this command again."""
    _ranks.check_can_launch(script)
    for rank in range(arguments.ranks):
        check_destination(arguments.output + _core._trace_rank_suffix(rank), [script.file(), *script.arguments])
    options = [
        f"--output={arguments.output}",
        *(f"--{flag}" for flag in ("cheap", "values", "run") if vars(arguments)[flag]),
    ]
    if arguments.steps:
        options.append(f"--steps={arguments.steps[0]}:{arguments.steps[1] or ''}")
    return _ranks.launch(
        arguments.ranks, [*_ranks.python(), "-P", "-m", "samebits", "record", *options, *script.words()]
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.cheap and (arguments.steps or arguments.values):
        raise CommandError("--cheap records no ops, so it cannot go with --steps or --values")
    script = _script.Script.from_arguments(arguments)
    if arguments.ranks:
        return _record_ranks(arguments, script)
    _ranks.check_is_no_launcher(script)
    try:
        rank, ranks = _core._launch()
    except ValueError as error:
        raise CommandError(str(error)) from None
    own_file = arguments.output + _core._trace_rank_suffix(rank)
    check_destination(own_file, [script.file(), *script.arguments])
    first, end = arguments.steps or (0, None)
    detail = CHEAP if arguments.cheap else Detail(first, end, "all" if arguments.values else "small")
    recorder = Recorder(arguments.output, detail, bridge=arguments.run, place=(rank, ranks))
    status = recorder.run(script)
    if not recorder.in_own_process:
        return status
    steps = recorder.writer.step
    if failure := recorder.writer.failure or recorder.writer.probe_failure:
        _say(f"{failure}; {own_file} is incomplete")
        return status or TROUBLE
    if not recorder.settings():
        _say(f"the script used none of samebits, PyTorch and Keras, so {own_file} holds no ops")
    elif first > steps:
        _say(f"the script ended after {counted(steps, 'optimizer step')}, so {own_file} holds no ops")
    return status


def _say(text: str) -> None:
    if sys.__stderr__ is not None and not sys.__stderr__.closed:  # the script may have replaced or closed it
        print(printable(f"samebits record: {text}"), file=sys.__stderr__)
