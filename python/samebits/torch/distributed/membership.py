"""Checks the ranks of each gloo group as it forms, and tells the run's journal which rank this process is.

A rank leaves a statement in the group's store before it connects. Connecting waits for all ranks, so a statement that
is missing afterwards is that of a rank outside the bridge, and nothing has to time out.
"""

import functools
import json
import os
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

import samebits
from samebits import _core
from samebits._proof import journal
from samebits.process import streams, unvouched
from samebits.torch import compat
from samebits.torch.distributed import _other_machines

Statement = dict[str, Any]

_DIRECT_REDUCTIONS = ("allreduce", "reduce", "_reduce_scatter")  # how the names of a back end's own methods begin

_joined_in: int | None = None  # the process, since a forked child is no rank until it joins a group of its own


def _statement() -> Statement:
    """Its "equal" must be the same on all ranks. That field's form never changes, so that any two versions can talk."""
    to = journal.current
    equal = {
        "the version of samebits": f"{samebits.__version__} (numerics {_core._numerics_version()})",
        "the version of PyTorch": str(torch.__version__).partition("+")[0],
        "the seed of `samebits run`": str(streams.run_seed()),
    }
    wishes = {"journal": to and to.name, "digest": bool(to and to.wants_digest), "steps": bool(to and to.wants_steps)}
    return {"equal": equal, "process": journal.process_name(), **wishes}


def _key(rank: int) -> str:
    return f"samebits/rank{rank}"


def _read_statements(store: Any, ranks: int, *, has_met_all: bool) -> list[Statement]:
    keys = list(map(_key, range(ranks)))
    if not has_met_all:
        try:
            store.wait(keys)
        except RuntimeError:  # it timed out
            has_met_all = True
    if has_met_all and not store.check(keys):
        outside = [str(rank) for rank in range(ranks) if not store.check([_key(rank)])]
        raise RuntimeError(
            f"samebits: this rank is under the bridge, and {'rank' if len(outside) == 1 else 'each of the ranks'} "
            f"{', '.join(outside)} of its group is not; start every rank with `samebits run`"
        )
    return [json.loads(text) for text in store.multi_get(keys)]


def _compare(statements: list[Statement]) -> None:
    first = statements[0]["equal"]
    for rank, statement in enumerate(statements):
        for topic, value in statement["equal"].items():
            if first.get(topic, value) != value:
                raise RuntimeError(
                    f"samebits: the ranks differ in {topic}: rank 0 has {first[topic]}, and rank {rank} has {value}"
                )


def _slot(to: journal.Journal) -> str | None:
    """What a process has in common with the one that torchrun starts in its place, if it restarts the ranks."""
    if not dist.is_torchelastic_launched():
        return None
    folder_of_launch = os.environ.get("TORCHELASTIC_ERROR_FILE", "").partition("attempt_")[0]
    return f"{to.name} {os.getppid()} {folder_of_launch} {os.environ.get('LOCAL_RANK')}"


def _join_run(statements: list[Statement], rank: int, connect: Callable[[], Any]) -> None:
    """`connect` makes one more group of the same ranks."""
    global _joined_in
    _joined_in = os.getpid()
    to = journal.current
    if to is None or not all(statement["digest"] for statement in statements):
        return
    # A receipt needs every rank's steps, and is written on the machine of the first rank that asks for one.
    keeper = next((statement["journal"] for statement in statements if statement["steps"]), None)
    to.wants_steps = keeper is not None
    place = {"job": statements[0]["process"], "rank": rank, "ranks": len(statements)}
    to.write("rank", process=journal.process_name(), **place, slot=_slot(to), keeper=keeper)
    journals = [statement["journal"] for statement in statements]
    if len(set(journals)) > 1:
        _other_machines.share_at_exit(to, connect(), journals, keeper)


def _checking(connect: Callable[..., None]) -> Callable[..., None]:
    def another_group(store: Any, rank: int, size: int, *args: Any, **kwargs: Any) -> Any:
        group = dist.ProcessGroupGloo.__new__(dist.ProcessGroupGloo)
        connect(group, dist.PrefixStore("samebits", store), rank, size, *args, **kwargs)
        group.barrier().wait()  # so that no rank ends, and takes the store with it, while another still reads that
        return group

    @functools.wraps(connect)
    def initialise(group: Any, store: Any, rank: int, size: int, *args: Any, **kwargs: Any) -> None:
        store.set(_key(rank), json.dumps(_statement()))
        connect(group, store, rank, size, *args, **kwargs)
        statements = _read_statements(store, size, has_met_all=not compat.connects_lazily(kwargs))
        if not kwargs.get("enable_reconfigure"):
            group.barrier().wait()  # as above
        _compare(statements)
        if _joined_in != os.getpid() and not dist.is_initialized():
            _join_run(statements, rank, lambda: another_group(store, rank, size, *args, **kwargs))

    return initialise


def _check_present_group() -> None:
    """For a script that calls `enable` after `init_process_group`."""
    store, rank, size = compat.default_store(), dist.get_rank(), dist.get_world_size()
    store.set(_key(rank), json.dumps(_statement()))
    statements = _read_statements(store, size, has_met_all=False)
    dist.barrier()
    _compare(statements)
    _join_run(statements, rank, lambda: dist.ProcessGroupGloo(dist.PrefixStore("samebits", store), rank, size))


def _noting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """A call on the back end itself goes round the dispatcher, and so round the bridge."""

    def call(*args: Any, **kwargs: Any) -> Any:
        unvouched.note(f"gloo's own {name}, called on the back end in place of its process group")
        return method(*args, **kwargs)

    return call


def install() -> None:
    if not (dist.is_available() and dist.is_gloo_available()):
        return
    gloo = dist.ProcessGroupGloo
    if dist.is_initialized() and "gloo" in dist.get_backend_config():
        _check_present_group()
    gloo.__init__ = _checking(gloo.__init__)
    for name in dir(gloo):
        if name.startswith(_DIRECT_REDUCTIONS):
            setattr(gloo, name, _noting(name, getattr(gloo, name)))
    compat.follow_futures_of_work()
