"""Run a receipt's script again, and say whether every step gives the same bits.

A receipt may come from a stranger. So without COMMAND, the script must lie under the working folder and have the
receipt's hash. COMMAND is what you would give to `samebits run`. It may resume from a checkpoint, and then only the
steps that follow are checked. Steps count from 0. The run is stopped at the first that differs.

The exit status is 0 if the run is the same, 1 if it is different, and 2 if that cannot be told.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from samebits import _core
from samebits._proof.audit import Audit
from samebits._proof.journal import Journal, Reader
from samebits._proof.outcome import Outcome
from samebits._proof.ranks import StepOrderError, Steps
from samebits._proof.receipt import Receipt, ReceiptError, hash_of_file
from samebits._tooling import _ranks
from samebits._tooling._ending import versions
from samebits._tooling._errors import DIFFERENT, SAME, TROUBLE, CommandError
from samebits._tooling._script import Script
from samebits._tooling._text import counted, printable

_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_STOP = 0.05, 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--steps N] RECEIPT [-- COMMAND]"
    parser.add_argument("--steps", metavar="N", type=int, help="stop once N steps have been checked")
    parser.add_argument("receipt", metavar="RECEIPT", help="a file that `samebits run --receipt` wrote")
    parser.add_argument("command", metavar="COMMAND", nargs="*", help="run this in place of the receipt's command")


def _own_command(receipt: Receipt) -> list[str]:
    """The receipt's command, if it is safe to run."""
    words = receipt.command if receipt.command[0] in ("-m", "--") else ["--", *receipt.command]
    advice = "If you trust it, give the command yourself: samebits verify RECEIPT -- " + shlex.join(receipt.command)
    try:
        file = Script.from_words(words).file()
    except (CommandError, ImportError, ValueError) as error:
        raise CommandError(f"{error}\nRun verify in the folder that holds the receipt's script") from None
    here, path = Path.cwd().resolve(), Path(file or os.sep).resolve()
    if not path.is_file() or not path.is_relative_to(here):
        raise CommandError(f"the receipt's script is not under the working folder\n{printable(advice)}")
    if _is_installed(path, here):
        raise CommandError(f"the receipt's script is installed software, or in a hidden folder\n{printable(advice)}")
    if hash_of_file(str(path)) != receipt.script_sha256:
        raise CommandError(f"{file!r} is not the receipt's script: its hash differs\n{printable(advice)}")
    if words[0] == "-m" or words[1].endswith(".py"):
        return words
    return ["--", os.path.join(os.curdir, words[1]), *words[2:]]  # so that it is not taken for a command's name


def _is_installed(path: Path, here: Path) -> bool:
    """Some installed scripts, such as pip's and pdb's, run whatever their arguments say."""
    prefixes = (sys.prefix, sys.base_prefix, "/usr", "/usr/local")
    system = {Path(prefix, name).resolve() for prefix in prefixes for name in ("bin", "lib", "lib64", "sbin", "share")}
    return any(
        folder in system
        or folder.name in ("site-packages", "dist-packages")
        or (here in folder.parents and (folder.name.startswith(".") or _is_environment(folder)))
        for folder in path.parents
    )


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _users_command(words: list[str]) -> list[str]:
    """Without a leading `samebits run`, however that is spelt."""
    for start in range(min(len(words) - 1, 4)):
        if os.path.basename(words[start]) == "samebits" and words[start + 1] == "run":
            return words[start + 2 :]
    return words


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """End the run and the processes that it started."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, request)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)


def _follow(receipt: Receipt, words: list[str], audit: Audit, most_steps: int | None) -> tuple[int | None, Outcome]:
    """Run the command and feed its steps to `audit`. Its exit status is None if it was stopped."""
    reader = Reader(Journal.create(wants_steps=True))
    options = [f"--seed={receipt.seed}", *(f"--allow={op}" for op in receipt.allow)]
    options.append(f"--journal={json.dumps(dataclasses.asdict(reader.journal))}")
    if receipt.needs_launcher and not any(map(_ranks.is_launcher, words[:3])):
        options.append(f"--ranks={receipt.ranks}")
    for request in (signal.SIGTERM, signal.SIGHUP):  # the run has a session of its own, and would outlive us
        if signal.getsignal(request) == signal.SIG_DFL:
            signal.signal(request, lambda number, _: sys.exit(128 + number))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "samebits", "run", *options, *words], start_new_session=True
    )
    steps = Steps(expects_ranks=receipt.ranks > 1)
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
            for step in steps.add(reader.read_more(), is_last=process.returncode == 0):
                audit.step(step.before, step.after)
                if audit.has_parted or audit.matched == most_steps:
                    return None, Outcome.of(reader.events)
            if process.returncode is not None:
                return process.returncode, Outcome.of(reader.events)
    except StepOrderError as error:
        raise CommandError(str(error)) from None
    finally:
        _stop(process)


def _agreement(audit: Audit, total: int) -> str:
    if audit.matched == total:
        return f"all {counted(total, 'step')}" if total > 1 else "the one step"
    span = f"step {audit.first}" if audit.matched == 1 else f"steps {audit.first} to {audit.next - 1}"
    return f"{span} of the receipt's {total:,}"


def _verdict(receipt: Receipt, audit: Audit, status: int | None, outcome: Outcome) -> tuple[int, str]:
    total = len(receipt.chain)
    agreement = _agreement(audit, total)
    so_far = f", after agreeing on {agreement}" if audit.matched else ""
    if audit.has_parted and audit.next >= total:
        return DIFFERENT, f"step {audit.next} differs: the receipt ends before it{so_far}"
    if audit.has_parted and not audit.has_known_start:
        return DIFFERENT, "step 0 differs: the run starts from a state that the receipt does not hold"
    if audit.has_parted:
        return DIFFERENT, f"step {audit.next} is the first that differs{so_far}"
    if status is None:
        return SAME, f"{agreement}; nothing else was checked"
    if status != 0:
        return TROUBLE, f"the command failed with status {status}{so_far}"
    if total and not audit.matched:
        return TROUBLE, "the command took no optimizer step"
    if audit.next < total and audit.first == 0:
        return DIFFERENT, f"step {audit.next} differs: the run ends before it{so_far}"
    if audit.next < total:
        return SAME, f"{agreement}; nothing else was checked"
    if outcome.is_empty:
        return TROUBLE, "the command took no optimizer step and read no value"
    if outcome.digest != receipt.digest:
        what = "the final weights differ" if total else "the values that the script read differ"
        return DIFFERENT, f"{what}{so_far}: the digest is {outcome.digest}, and the receipt's is {receipt.digest}"
    unchecked = "; the steps before were not checked" if audit.first else ""
    return SAME, f"{agreement + ', and ' if total else ''}the digest {receipt.digest}{unchecked}"


def _hints(receipt: Receipt) -> list[str]:
    """What may explain a difference."""
    changed = [(name, receipt.versions.get(name), own) for name, own in versions().items()]
    hints = [f"{name} is {own} here, and was {theirs}" for name, theirs, own in changed if theirs not in (None, own)]
    return hints + [f"the receipt says: {caveat}" for caveat in receipt.caveats]


def run(arguments: argparse.Namespace) -> int:
    if arguments.steps is not None and arguments.steps < 1:
        raise CommandError(f"--steps must be 1 or more, got {arguments.steps}")
    try:
        receipt = Receipt.load(arguments.receipt)
    except ReceiptError as error:
        raise CommandError(f"{arguments.receipt!r} {error}") from None
    words = _users_command(arguments.command) if arguments.command else _own_command(receipt)
    print(
        printable(f"samebits verify: running {shlex.join(words[words[:1] == ['--'] :])}"), file=sys.stderr, flush=True
    )
    audit = Audit(receipt, may_resume=bool(arguments.command))
    status, text = _verdict(receipt, audit, *_follow(receipt, words, audit, arguments.steps))
    hints = _hints(receipt) if status == DIFFERENT else []
    if status == DIFFERENT and receipt.numerics != _core._numerics_version():
        status, text = TROUBLE, f"{text}, but the receipt is of numerics version {receipt.numerics}, with other bits"
    word = {SAME: "same", DIFFERENT: "DIFFERENT", TROUBLE: "cannot tell"}[status]
    print(*map(printable, [*(f"note: {hint}" for hint in hints), f"{word}: {text}"]), sep="\n", flush=True)
    return status
