"""When a job's ranks belong to several runs, as on several machines, gives each run's journal the others' events.

The lowest rank of each run speaks for it, as it exits. They use a group of their own, which outlasts the script's.
"""

import atexit
import contextlib
import datetime
import functools
import json
import multiprocessing.util
import os
import sys
from typing import Any, NoReturn

import torch

from samebits._proof import journal, outcome
from samebits.process import unvouched
from samebits.torch import compat

_REPORTED_TAG, _SIZE_TAG, _TEXT_TAG = range(3)
# A rank that is done waits for as long as another has work of its own. If that one dies, its connection closes.
_PATIENCE = datetime.timedelta(days=20)
# The others may be waiting for this rank in a collective, and learn of its failure only once it has gone.
_PATIENCE_AFTER_FAILURE = datetime.timedelta(seconds=5)


def _bytes(text: bytearray) -> list[Any]:
    return [torch.frombuffer(text, dtype=torch.uint8)]


class _Sharing:
    def __init__(self, to: journal.Journal, group: Any, journals: list[str], keeper: str | None) -> None:
        self._journal, self._group, self._keeper = to, group, keeper
        self._process = os.getpid()
        self._speakers = {name: journals.index(name) for name in dict.fromkeys(journals)}
        self._speaker = self._speakers.pop(to.name)
        self.patience = _PATIENCE
        # Posted now, so that the other ranks of this run can leave without waiting for the speaker.
        self._reported = [
            group.recv(_bytes(bytearray(1)), rank, _REPORTED_TAG)
            for rank, name in enumerate(journals)
            if name == to.name and group.rank() == self._speaker != rank
        ]

    def share(self) -> None:
        """If it fails, the journal lacks some ranks, and the run's last line says so."""
        if self._process != os.getpid():
            return
        self._process = 0
        if not hasattr(sys, "last_value"):  # which an uncaught exception sets
            for report in outcome.before_summing_up:
                report()
            with contextlib.suppress(RuntimeError, OSError), compat.without_torch_function():
                if self._group.rank() == self._speaker:
                    self._speak()
                else:
                    self._wait([self._group.send(_bytes(bytearray(1)), self._speaker, _REPORTED_TAG)])
        self._reported, self._group = [], None

    def _speak(self) -> None:
        self._wait(self._reported)
        events = [event for event in journal.Reader(self._journal).read_more() if "sender" not in event]
        brief = [event for event in events if event["kind"] != "step"]
        texts = {
            rank: bytearray(json.dumps([events if name == self._keeper else brief, unvouched.found()]).encode())
            for name, rank in self._speakers.items()
        }
        sizes = {rank: bytearray(8) for rank in texts}
        self._swap({rank: bytearray(len(text).to_bytes(8)) for rank, text in texts.items()}, sizes, _SIZE_TAG)
        theirs = {rank: bytearray(int.from_bytes(size)) for rank, size in sizes.items()}
        self._swap(texts, theirs, _TEXT_TAG)
        for rank, text in theirs.items():
            their_events, doubts = json.loads(text)
            for event in their_events:
                self._journal.write(**event, sender=rank)
            for what, where in doubts.items():
                unvouched.note(what, where)

    def _swap(self, own: dict[int, bytearray], theirs: dict[int, bytearray], tag: int) -> None:
        works = [self._group.recv(_bytes(text), rank, tag) for rank, text in theirs.items()]
        self._wait(works + [self._group.send(_bytes(text), rank, tag) for rank, text in own.items()])

    def _wait(self, works: list[Any]) -> None:
        for work in works:
            work.wait(self.patience)


def share_at_exit(to: journal.Journal, group: Any, journals: list[str], keeper: str | None) -> None:
    """`journals` names each rank's. Only that of `keeper` gets the steps."""
    sharing = _Sharing(to, group, journals, keeper)
    outcome.before_summing_up.append(sharing.share)
    atexit.register(sharing.share)
    multiprocessing.util.Finalize(None, sharing.share, exitpriority=0)  # a forked worker skips atexit
    leave = sys.exit

    @functools.wraps(leave)
    def note_status(status: Any = None, /) -> NoReturn:
        """An atexit function cannot see the status in any other way."""
        sharing.patience = _PATIENCE_AFTER_FAILURE if status else _PATIENCE
        leave(status)

    sys.exit = note_status
