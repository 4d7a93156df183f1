"""How `samebits run` ends: the survey's list, the receipt, the last line and the exit status."""

import functools
import importlib.metadata
import os
import platform
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import samebits
from samebits import _core
from samebits._proof import journal, ranks
from samebits._proof.outcome import Outcome, relative, say
from samebits._proof.receipt import Receipt, chain_of, hash_of_file
from samebits._tooling import _ranks
from samebits._tooling._errors import DIFFERENT, TROUBLE, CommandError
from samebits._tooling._script import Script
from samebits._tooling._text import counted


def versions() -> dict[str, str]:
    found = {"samebits": samebits.__version__, "python": platform.python_version(), "machine": platform.machine()}
    for name in ("torch", "numpy"):
        module = sys.modules.get(name)
        found[name] = str(module.__version__) if module else importlib.metadata.version(name)
    return found


def survey(outcome: Outcome) -> str:
    if not (outcome.allowed or outcome.unvouched):
        return "survey: everything that ran is covered"
    lines = [f"survey: {counted(len(outcome.allowed) + len(outcome.unvouched), 'thing')} not covered"]
    for what, calls in (*outcome.allowed.items(), *((what, [call]) for what, call in outcome.unvouched.items())):
        lines += [f"  {what}", *(f"    {relative(call)}" for call in calls if call)]
    if outcome.allowed:
        lines.append(f"  To run without --survey, and without the guarantee: --allow {','.join(outcome.allowed)}")
    return "\n".join(lines)


class Ending:
    """Make it before the script runs, since that may change its own file, the working folder or the environment."""

    def __init__(
        self, script: Script, seed: int, allow: list[str], expected: str | None, receipt: str | None, ranks: int | None
    ) -> None:
        self._process = os.getpid()
        self._seed, self._allow, self._expected, self._ranks = seed, allow, expected, ranks
        self._was_launched = _core._launched_rank() is not None
        # A receipt holds what each rank ran, and not how torchrun placed the ranks.
        of_each_rank = _ranks.script_of_torchrun(script) if receipt else None
        self._is_torchrun, script = of_each_rank is not None, of_each_rank or script
        self._receipt = receipt and os.path.abspath(receipt)
        file = script.file()
        self._script_hash = hash_of_file(file) if receipt and file and os.path.isfile(file) else None
        target = script.target if script.is_module else relative(script.target)
        self._command = Script(target, script.arguments, script.is_module).words()

    def watch_for_sudden_exits(self) -> None:
        """A script that leaves by `os._exit` or `os.exec*` would otherwise pass `--expect` unchecked."""
        leave = os._exit

        @functools.wraps(leave)
        def finish_and_leave(status: int) -> NoReturn:
            leave(self.finish(status))

        def refusing(replace: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(replace)
            def call(*args: Any, **kwargs: Any) -> Any:
                if os.getpid() == self._process:
                    say("the script replaces its own process, so the run can have no digest; run that program itself")
                    leave(TROUBLE)
                return replace(*args, **kwargs)

            return call

        vars(os)["_exit"] = finish_and_leave
        if self._expected or self._receipt:
            vars(os).update(execv=refusing(os.execv), execve=refusing(os.execve))

    def finish(self, status: int) -> int:
        """From the script's exit status, the command's. It does nothing in a child that the script forked."""
        if os.getpid() != self._process:
            return status
        self._process = 0
        assert journal.current is not None
        outcome = Outcome.of_this_run()
        if journal.current.is_survey:
            say(survey(outcome) + ("\n  The script failed, so there may be more" if status else ""))
        if status != 0:
            if self._expected or self._receipt:
                say(f"the script failed, so there is no {'receipt' if self._receipt else 'digest'}")
            outcome.say(has_failed=True)
            return status
        try:
            if self._receipt:
                self._write_receipt(self._receipt, outcome, journal.Reader(journal.current).read_more())
            if self._expected == outcome.digest and outcome.is_empty:
                raise CommandError(
                    "--expect has nothing to check, since every script that reads nothing has this digest"
                )
        except (CommandError, OSError) as error:
            say(str(error))
            status = TROUBLE
        if self._expected not in (None, outcome.digest):
            say(f"the digest DIFFERS: expected {self._expected}")
            status = DIFFERENT
        outcome.say(has_failed=False)
        return status

    def _write_receipt(self, path: str, outcome: Outcome, events: list[journal.Event]) -> None:
        assert journal.current is not None
        events = ranks.without_failed_attempts(events)
        places = ranks.places(events)
        if any(place["keeper"] != journal.current.name for place in places.values()):
            say("the receipt is written by the first rank that asked for one, on its machine")
            return
        if outcome.is_empty:
            raise CommandError("no receipt was written, since it would cover nothing")
        if ranks.missing_ranks(events):
            raise CommandError("no receipt was written, since not every rank reported")
        try:
            steps = list(ranks.Steps(expects_ranks=False).add(events, is_last=True))
        except ranks.StepOrderError as error:
            raise CommandError(f"no receipt was written: {error}") from None
        start = steps[0].before if steps else None
        is_a_rank = self._was_launched and journal.process_name() in places
        receipt = Receipt(
            command=self._command,
            script_sha256=self._script_hash,
            seed=self._seed,
            allow=sorted({*self._allow, *outcome.allowed}),
            numerics=_core._numerics_version(),
            versions=versions(),
            digest=outcome.digest,
            caveats=outcome.caveats(),
            start=start,
            optimizers=[step.optimizer for step in steps],
            chain=chain_of(start or "", (step.after for step in steps)),
            ranks=self._ranks or outcome.ranks,
            needs_launcher=self._ranks is not None or self._is_torchrun or is_a_rank,
        )
        with open(path, "w", encoding="utf-8") as file:
            file.write(receipt.to_text())
