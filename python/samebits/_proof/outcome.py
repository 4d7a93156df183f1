"""Sums up a run from its journal, and words its last line."""

import atexit
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from samebits._proof import journal, ranks
from samebits._tooling._text import counted, printable
from samebits.process import unvouched

DIGEST_DIGITS = 32

before_summing_up: list[Callable[[], None]] = []  # each writes the rest of this process's events
is_digest_wanted = True  # the debugger says no, since taking a digest would show in its trace


def hash_of_set(hashes: Iterable[str]) -> str:
    """The order plays no part, so it does not matter which thread or process made which."""
    return hashlib.sha256("".join(sorted(hashes)).encode()).hexdigest()


def relative(place: str) -> str:
    """`file:line`, or several, without the working folder."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return place
    return re.sub(rf"(^|(?<= )){re.escape(folder)}/", "", place)


@dataclass(frozen=True)
class Outcome:
    digest: str
    steps: int
    reads: int  # how many values the digest covers, if there was no step
    allowed: dict[str, list[str]]  # the ops that ran on PyTorch's kernels, with their calls
    unvouched: dict[str, str]  # the other things that may differ elsewhere, each with its first call
    ranks: int = 1  # of the largest `torch.distributed` job

    @classmethod
    def of(cls, events: list[journal.Event]) -> "Outcome":
        events = ranks.without_failed_attempts(events)
        allowed: dict[str, list[str]] = {}
        for event in events:
            if event["kind"] == "allowed" and event["where"] not in allowed.setdefault(event["op"], []):
                allowed[event["op"]].append(event["where"])
        doubts = unvouched.found()
        trained = {event["process"]: event for event in events if event["kind"] == "trained"}
        for event in events:
            if event["kind"] == "training" and event["process"] not in trained:
                doubts.setdefault("training in a child process, which the digest leaves out", event["where"])
        if missing := ranks.missing_ranks(events):
            named = f"{'rank' if len(missing) == 1 else 'ranks'} {', '.join(map(str, missing))}"
            doubts[f"{named}, which did not report, and which the digest leaves out"] = ""
        places = ranks.places(events)
        most_ranks = max((place["ranks"] for place in places.values()), default=1)
        if trained:
            digest = hash_of_set(weight for event in trained.values() for weight in event["weights"])
            steps: dict[str, int] = {}  # a job's ranks take their steps together
            for process, event in trained.items():
                job = places[process]["job"] if process in places else process
                steps[job] = max(steps.get(job, 0), event["steps"])
            return cls(digest[:DIGEST_DIGITS], sum(steps.values()), 0, allowed, doubts, most_ranks)
        reads = [event for event in events if event["kind"] == "read"]
        digest = hash_of_set(event["hash"] for event in reads)
        return cls(digest[:DIGEST_DIGITS], 0, sum(event["count"] for event in reads), allowed, doubts, most_ranks)

    @classmethod
    def of_this_run(cls) -> "Outcome":
        assert journal.current is not None
        for report in before_summing_up:
            report()
        return cls.of(journal.Reader(journal.current).read_more())

    @property
    def is_empty(self) -> bool:
        return not (self.steps or self.reads)

    def claim(self) -> str:
        steps = counted(self.steps, "step") + (f" on {self.ranks:,} ranks" if self.ranks > 1 else "")
        if self.steps:
            return f"digest {self.digest} of the weights and optimizer state after {steps}"
        if self.reads:
            return f"digest {self.digest} of {counted(self.reads, 'value')} read from PyTorch, after {steps}"
        return f"digest {self.digest} of nothing: 0 steps, and no value read from PyTorch"

    def caveats(self) -> list[str]:
        found = []
        if self.allowed:
            ops = ", ".join(_placed(op, calls[0]) for op, calls in sorted(self.allowed.items()))
            found.append(f"the guarantee did not hold: PyTorch's own kernels ran for {ops}")
        return found + [f"cannot vouch for {_placed(what, where)}" for what, where in self.unvouched.items()]

    def say(self, *, has_failed: bool) -> None:
        """Print the last line. A run that failed has no digest, and so has a line only if there are caveats."""
        has_digest = not has_failed and journal.current is not None and journal.current.wants_digest
        if parts := [self.claim()] * has_digest + self.caveats():
            say("; ".join(parts))


def _placed(what: str, where: str) -> str:
    return f"{what} ({relative(where)})" if where else what


def say(text: str) -> None:
    """Print on the real standard error, after all that the script has printed."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):  # the script has replaced or closed it
            continue
    if sys.__stderr__ is not None and not sys.__stderr__.closed:
        print(*map(printable, f"samebits: {text}".split("\n")), sep="\n", file=sys.__stderr__, flush=True)


def report_at_exit() -> None:
    """Begin a run in a process that no `samebits run` started."""
    journal.current = own = journal.Journal.create(wants_digest=is_digest_wanted)

    def report() -> None:
        if os.getpid() == own.owner:
            Outcome.of_this_run().say(has_failed=hasattr(sys, "last_value") and not hasattr(sys, "ps1"))

    atexit.register(report)
