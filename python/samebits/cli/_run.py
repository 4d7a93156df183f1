"""Run an unmodified PyTorch script on samebits' kernels, so that it gives the same bits on every machine.

Initialisation, training and sampling are covered, in all threads and worker processes. An op that samebits does not
cover stops the script with an error. The last line, on standard error, gives the run's digest, and names whatever ran
that samebits cannot vouch for. SCRIPT may also be a command such as `pytest`, and may follow `python`.
The ranks of a `torch.distributed` script, started by --ranks or by torchrun, have one digest together.

The exit status is the script's. If that is 0, it is 1 when the digest is not the expected one, and 2 when the digest or
the receipt that was asked for cannot be given.
"""

import argparse
import json
import os
import re
import sys

from samebits._proof import journal
from samebits._proof.outcome import DIGEST_DIGITS
from samebits._tooling import _ranks, _script
from samebits._tooling._bridge import start_bridge
from samebits._tooling._destination import check_destination
from samebits._tooling._ending import Ending
from samebits._tooling._errors import CommandError
from samebits._tooling._interpreter import split_interpreter


def _digest(text: str) -> str:
    if not re.fullmatch(f"[0-9a-fA-F]{{{DIGEST_DIGITS}}}", text.strip()):
        raise argparse.ArgumentTypeError(f"expected the {DIGEST_DIGITS} hex digits of a run's last line, got {text!r}")
    return text.strip().lower()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options = "[-h] [--seed N] [--ranks N] [--expect DIGEST] [--receipt FILE] [--allow OP] [--survey]"
    parser.usage = f"%(prog)s {options} {_script.USAGE}"
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the seed of every generator and of string hashes (default: 0)"
    )
    _ranks.add_argument(parser)
    parser.add_argument("--expect", metavar="DIGEST", type=_digest, help="exit with 1 if the run has another digest")
    parser.add_argument("--receipt", metavar="FILE", help="write a hash of every step, for `samebits verify`")
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="OP",
        help="let OP run on PyTorch's kernel, which gives up the guarantee; repeat it or use commas for several",
    )
    parser.add_argument("--survey", action="store_true", help="allow every op, and list all that is not covered")
    parser.add_argument("--journal", type=json.loads, help=argparse.SUPPRESS)  # by which `verify` follows the run
    _script.add_arguments(parser)


def _find_script(arguments: argparse.Namespace) -> _script.Script:
    """If the command line names another interpreter, or flags for it, this starts the command again there."""
    if arguments.module is not None:
        return _script.Script.from_arguments(arguments)
    words: list[str] = arguments.script
    if words[1:] and words[0] == "--" and not words[1].startswith("-") and not os.path.isfile(words[1]):
        words = words[1:]  # what follows is a command, as in `samebits run -- python train.py`
    interpreter, words = split_interpreter(words)
    ignoring = [flag for flag in interpreter[1:] if re.fullmatch(r"-[^WX]*E.*", flag)]
    if interpreter and (unfit := ignoring or [x for x in words[:1] if x.startswith("-") and x not in ("-m", "--")]):
        raise CommandError(f"cannot run `python {unfit[0]}`; expected {_script.USAGE}")
    if interpreter and interpreter != [sys.executable]:
        options = [f"--seed={arguments.seed}", *(f"--allow={op}" for op in arguments.allow)]
        options += [f"--{name}={value}" for name in ("ranks", "expect", "receipt") if (value := vars(arguments)[name])]
        options += ["--survey"] * arguments.survey + [f"--journal={json.dumps(arguments.journal)}"]
        os.execv(interpreter[0], [*interpreter, "-P", "-m", "samebits", "run", *options, *words])
    return _script.Script.from_words(words)


def run(arguments: argparse.Namespace) -> int:
    script = _find_script(arguments)
    allow = [name for names in arguments.allow for name in names.split(",")]
    if arguments.ranks:
        _ranks.check_can_launch(script)
    if arguments.receipt is not None:
        check_destination(arguments.receipt, [script.file(), *script.arguments])
    if arguments.journal is None:
        journal.current = journal.Journal.create(wants_steps=arguments.receipt is not None, is_survey=arguments.survey)
    else:
        journal.current = journal.Journal(**arguments.journal | {"is_survey": arguments.survey})
    start_bridge(allow, arguments.seed)
    ending = Ending(script, arguments.seed, allow, arguments.expect, arguments.receipt, arguments.ranks)
    ending.watch_for_sudden_exits()
    status = _ranks.launch(arguments.ranks, [*_ranks.python(), *script.words()]) if arguments.ranks else script.run()
    _script.shut_down()
    return ending.finish(status)
