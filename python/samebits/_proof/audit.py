"""Follows a run along a receipt's chain, from wherever in the chain it begins."""

from samebits._proof.receipt import Receipt, link


class Audit:
    """Steps count from 0, as in traces. `may_resume` lets the run begin from a state within the chain."""

    def __init__(self, receipt: Receipt, *, may_resume: bool) -> None:
        self._receipt, self._may_resume = receipt, may_resume
        self._firsts = [0]  # the steps at which the run may have begun. There are several if a state repeats
        self.matched = 0  # how many of the run's steps are the receipt's
        self.has_parted = False
        self.has_known_start = True

    @property
    def first(self) -> int:
        """The receipt's step at which the run began."""
        return self._firsts[0]

    @property
    def next(self) -> int:
        """The receipt's step that comes next, or at which the run parted."""
        return self.first + self.matched

    def step(self, before: str | None, after: str) -> None:
        """Take the run's next step. The state `before` it is needed for the first only."""
        if self.has_parted:
            return
        if self.matched == 0 and before is not None:
            self._find_start(before, after)
        if still := [first for first in self._firsts if self._is_state_after(first + self.matched, after)]:
            self._firsts = still
            self.matched += 1
        else:
            self.has_parted = True

    def _is_state_after(self, step: int, state: str) -> bool:
        start, chain = self._receipt.start, self._receipt.chain
        return (
            start is not None and step < len(chain) and link(chain[step - 1] if step else start, state) == chain[step]
        )

    def _find_start(self, before: str, after: str) -> None:
        firsts = [0] * (before == self._receipt.start)
        if self._may_resume:
            steps = range(len(self._receipt.chain))
            firsts += [self._next_of_same_optimizer(step) for step in steps if self._is_state_after(step, before)]
            # A script that changes its weights between steps saves a state which the chain does not hold.
            firsts = firsts or [step for step in steps if self._is_state_after(step, after)]
        self.has_known_start = bool(firsts)
        self._firsts = firsts or [0]

    def _next_of_same_optimizer(self, step: int) -> int:
        optimizers = self._receipt.optimizers
        try:
            return optimizers.index(optimizers[step], step + 1)
        except ValueError:
            return len(optimizers)
