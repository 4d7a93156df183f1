"""Puts together what the ranks of a `torch.distributed` job have written to the journal."""

import collections
import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from samebits._proof.journal import Event


class StepOrderError(Exception):
    """The steps come from processes that are not the ranks of one job."""

    def __init__(self) -> None:
        super().__init__("several processes took optimizer steps, which have no one order")


class Step(NamedTuple):
    optimizer: int
    before: str | None  # the state, for the first step only
    after: str


def without_failed_attempts(events: list[Event]) -> list[Event]:
    """Leaves out the work of ranks that torchrun has started again."""
    joins = [event for event in events if event["kind"] == "rank" and event["slot"]]
    failed = {join["process"] for join in joins} - {*{join["slot"]: join["process"] for join in joins}.values()}
    return [event for event in events if event.get("process") not in failed]


def places(events: Iterable[Event]) -> dict[str, Event]:
    """By process, its "job", its "rank" and the job's number of "ranks"."""
    return {event["process"]: event for event in events if event["kind"] == "rank"}


def missing_ranks(events: Iterable[Event]) -> list[int]:
    """Those of which the journal knows nothing, since they ran on another machine and did not report."""
    joins = places(events).values()
    present = {(join["job"], join["rank"]) for join in joins}
    jobs = {join["job"]: join["ranks"] for join in joins}
    return sorted({rank for job, ranks in jobs.items() for rank in range(ranks) if (job, rank) not in present})


def _joint_state(states: list[str | None]) -> str:
    if len(states) == 1 and states[0]:
        return states[0]
    return hashlib.sha256(",".join(state or "" for state in states).encode()).hexdigest()


class Steps:
    """Turns a journal's events into the run's steps, as they come. Step N of a job is step N of each of its ranks."""

    def __init__(self, *, expects_ranks: bool) -> None:
        self._expects_ranks = expects_ranks  # a process may take steps before it joins its group
        self._places: dict[str, Event] = {}
        self._pending: dict[str, collections.deque[Event]] = {}
        self._ended: set[str] = set()
        self._is_first = True

    def add(self, events: list[Event], *, is_last: bool) -> Iterator[Step]:
        """The steps that all ranks have now taken, or will never take. Raises StepOrderError."""
        self._places |= places(events)
        for event in events:
            if event["kind"] == "step":
                self._pending.setdefault(event["process"], collections.deque()).append(event)
            elif event["kind"] == "trained":
                self._ended.add(event["process"])
        ranks = self._processes_by_rank(is_last)
        queues = [self._pending.get(process) for process in ranks]
        while any(queues) and (is_last or all(q or p in self._ended for p, q in zip(ranks, queues, strict=True))):
            taken = [queue.popleft() if queue else {} for queue in queues]
            before = _joint_state([step.get("before") for step in taken]) if self._is_first else None
            self._is_first = False
            yield Step(next(filter(None, taken))["optimizer"], before, _joint_state([s.get("after") for s in taken]))

    def _processes_by_rank(self, is_last: bool) -> list[str]:
        """With "" for a rank that has not joined yet. It is empty if the steps must wait to be placed."""
        jobs = {self._places[process]["job"] for process in self._pending if process in self._places}
        alone = [process for process in self._pending if process not in self._places]
        if alone and self._expects_ranks and not is_last:
            return []
        if len(jobs) + len(alone) > 1:
            raise StepOrderError
        members = {place["rank"]: place for place in self._places.values() if place["job"] in jobs}
        count = max((place["ranks"] for place in members.values()), default=0)
        return alone or [members[rank]["process"] if rank in members else "" for rank in range(count)]
