"""Watches what a process trains or reads, and writes that to the run's journal, from which its digest is made."""

import atexit

from samebits._proof import journal, outcome
from samebits.torch.tally import _reads, _training


def install(to: journal.Journal) -> None:
    reads = _reads.Reads(to)
    training = _training.Training(to, on_first_step=reads.stop)

    def report() -> None:
        reads.report()
        training.report()

    outcome.before_summing_up.append(report)
    atexit.register(report)  # for a child process
