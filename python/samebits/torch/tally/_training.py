"""Follows a process's optimizer steps."""

import gc
import multiprocessing
import multiprocessing.util
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from samebits._proof import journal
from samebits._proof.outcome import hash_of_set
from samebits.torch import _refusals, compat
from samebits.torch.tally._models import Models
from samebits.torch.tally._weights import Weights, hash_weights, weights_of


def _state_of(optimizer: Any) -> str:
    return hash_of_set(hash_weights(weights_of(optimizer)))


class Training:
    def __init__(self, to: journal.Journal, on_first_step: Callable[[], None]) -> None:
        self._journal, self._on_first_step = to, on_first_step
        self._start()
        os.register_at_fork(after_in_child=self._start)
        self._models = Models(on_new_module=self._release)
        register_optimizer_step_pre_hook(compat.untraced_hook(lambda optimizer, *_: self._before_step(optimizer)))
        register_optimizer_step_post_hook(compat.untraced_hook(lambda optimizer, *_: self._after_step(optimizer)))

    def _start(self) -> None:
        self._process = journal.process_name()
        self._lock = threading.RLock()
        self._weights = Weights()
        self._steps = 0
        self._first_state: str | None = None
        self._numbers: dict[int, int] = {}  # of the live optimizers, by id, in the order of their first steps
        self._optimizer_count = 0
        self._has_any_died = self._has_reported = False

    def _on_death(self, key: int) -> None:
        """The object still holds its tensors, so they are looked at later."""
        self._numbers.pop(key, None)
        self._has_any_died = True

    def _watch_for_death(self, holder: Any) -> None:
        weakref.finalize(holder, self._on_death, id(holder)).atexit = False

    def _release(self) -> None:
        if self._has_any_died:
            with self._lock:
                self._has_any_died = False
                self._weights.release_unreachable()

    def _before_step(self, optimizer: Any) -> None:
        self._release()
        if self._journal.wants_steps and self._first_state is None:
            self._first_state = _state_of(optimizer)

    def _after_step(self, optimizer: Any) -> None:
        with self._lock:
            self._add_weights(optimizer)
            if compat.optimizer_steps_under_way() > 1:
                return  # one optimizer's step has called another's, or its base class's
            if id(optimizer) not in self._numbers:
                self._numbers[id(optimizer)] = self._optimizer_count
                self._optimizer_count += 1
                self._watch_for_death(optimizer)
            if self._steps == 0:
                self._begin()
            if self._journal.wants_steps:
                states = {"before": None if self._steps else self._first_state, "after": _state_of(optimizer)}
                self._journal.write("step", process=self._process, optimizer=self._numbers[id(optimizer)], **states)
            self._steps += 1

    def _begin(self) -> None:
        self._on_first_step()
        self._journal.write("training", process=self._process, where=_refusals.users_line())
        # Such a child skips atexit. A daemon, like a pool's worker, may be killed first, so it never reports.
        if multiprocessing.parent_process() is not None:
            self._has_reported = multiprocessing.current_process().daemon
            multiprocessing.util.Finalize(None, self.report, exitpriority=0)

    def _add_weights(self, optimizer: Any) -> None:
        if self._weights.repeats_last_step(optimizer):
            return
        stepped = weights_of(optimizer)
        new = self._weights.not_yet_stepped(stepped)
        self._weights.add_stepped(stepped)
        if not new:
            return
        # Only the first step takes the other models. Copies that a script makes later may come and go with each step.
        find = self._models.holding if self._steps else self._models.holding_or_beside
        if any(map(self._weights.has_more_in, find(new))):
            gc.collect()  # so that a module counts only if the script can still reach it
        for model in find(new):
            self._weights.add_model(model)
            self._watch_for_death(model[0])

    def report(self) -> None:
        with self._lock:
            if self._steps and not self._has_reported:
                self._has_reported = True
                weights = self._weights.final_hashes()
                self._journal.write("trained", process=self._process, steps=self._steps, weights=weights)
