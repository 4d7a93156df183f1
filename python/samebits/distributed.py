"""Data-parallel training whose bits depend on the number of shards, and not on the ranks.

See docs/guides/distributed.md.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, SupportsIndex

from samebits import _core
from samebits._core import Tensor
from samebits._files import type_name
from samebits.nn import Module

__all__ = ["DataParallel", "barrier", "get_rank", "get_world_size"]


def get_rank() -> int:
    """0 unless a launcher such as mpirun started the process. Then it loads MPI, and raises if it cannot."""
    return _core._get_rank()


def get_world_size() -> int:
    """The number of ranks."""
    return _core._get_world_size()


def barrier() -> None:
    """Returns once every rank has called it."""
    _core._barrier()


def _integer(op: str, name: str, value: object) -> int:
    if not isinstance(value, SupportsIndex) or isinstance(value, bool):
        raise TypeError(f"{op}: expected an integer as {name}, got {type_name(value)}")
    if abs(number := value.__index__()) >= 2**63:
        raise ValueError(f"{op}: expected {name} to fit in 64 bits, got {number}")
    return number


class _Layout:
    """What a model's modules hold, which every shard must find alike. An assignment to a buffer counts as a write."""

    def __init__(self, model: Module) -> None:
        self._modes = [(path, owner, owner.training) for path, owner in model.named_modules()]
        self._unsaved = [(owner, set(owner._non_persistent_buffers)) for _, owner, _ in self._modes]
        self._tables: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = []
        for path, owner, _ in self._modes:
            for kind in ("parameter", "module", "buffer"):
                table = getattr(owner, f"_{kind}s")
                self._tables.append((kind, f"{path}." if path else "", table, dict(table)))

    def inspect(self, shard: int) -> None:
        """After a shard, turns its assignments to buffers into writes, and refuses any other change."""

        def refuse(change: str) -> NoReturn:
            raise RuntimeError(f"DataParallel.backward: shard {shard} {change}; do that before this call")

        for path, owner, training in self._modes:
            if owner.training != training:
                refuse(f"changed the training mode of {path or 'the model'}")
        writes = []
        for kind, prefix, table, before in self._tables:
            for name in {**before, **table}:
                old, new = before.get(name), table.get(name)
                if old is new:
                    continue
                if old is None or new is None or kind != "buffer":
                    verb = "added" if old is None else "removed" if new is None else "replaced"
                    refuse(f"{verb} the {kind} {prefix}{name}")
                writes.append((old, new.detach()))
        for old, value in writes:  # only now, since one buffer may have been assigned to another
            old.data = value
        self.restore()

    def restore(self) -> None:
        for _, owner, training in self._modes:
            if owner.training != training:
                owner.training = training
        for owner, names in self._unsaved:
            if owner._non_persistent_buffers != names:
                owner._non_persistent_buffers = set(names)
        for _, _, table, before in self._tables:
            if list(table) != list(before):
                table.clear()
            table.update(before)


class DataParallel:
    """Trains `model` on a fixed number of `shards`, which any number of ranks up to that divide among themselves.

    Every rank makes one and calls its methods in the same order. Their weights are compared now and every `check_every`
    steps, and a rank gives up after waiting `timeout` seconds for another. It is also a checkpoint's part, which holds
    the number of shards and steps, and makes rank 0 the only one to write.
    """

    def __init__(self, model: Module, shards: int, *, check_every: int = 100, timeout: float = 1800.0) -> None:
        if not isinstance(model, Module):
            raise TypeError(f"DataParallel: expected a Module, got {type_name(model)}")
        if not isinstance(timeout, int | float):
            raise TypeError(f"DataParallel: expected a number of seconds as timeout, got {type_name(timeout)}")
        shards = _integer("DataParallel", "shards", shards)
        check_every = _integer("DataParallel", "check_every", check_every)
        self._model = model
        self._replica = _core._Replica(self._members(), shards, check_every, timeout)

    @property
    def shards(self) -> int:
        return self._replica.shards

    @property
    def step(self) -> int:
        """How many calls of `backward` have succeeded."""
        return self._replica.step

    @property
    def bytes_sent(self) -> int:
        """By this rank, in those calls since this object was made."""
        return self._replica.bytes_sent

    def backward(self, loss_of: Callable[[int], Tensor]) -> Tensor:
        """One step: adds the mean of all shards' gradients to `.grad`, averages the buffers, and returns the mean loss.

        `loss_of(shard)` is called for this rank's shards, each time with the default generator forked by (step, shard).
        Each DataParallel has other forks. If a shard raises, every rank does, and nothing has changed.
        """
        if not callable(loss_of):
            raise TypeError(
                f"DataParallel.backward: expected a function from a shard to its loss, got {type_name(loss_of)}"
            )

        def run_shard(shard: int) -> Tensor:
            loss = loss_of(shard)
            if not isinstance(loss, Tensor):
                raise TypeError(f"DataParallel.backward: expected a tensor from shard {shard}, got {type_name(loss)}")
            return loss

        layout = _Layout(self._model)
        try:
            return self._replica.backward(self._members(), run_shard, layout.inspect)
        finally:
            layout.restore()

    def part(self, batch: Tensor, shard: int) -> Tensor:
        """The shard's consecutive rows of a batch. The first shards have one more if they do not divide.

        `backward` then weights each shard by its rows, so that the mean of the shards' means is the batch's.
        """
        if not isinstance(batch, Tensor):
            raise TypeError(f"DataParallel.part: expected a tensor, got {type_name(batch)}")
        return self._replica.part(batch, _integer("DataParallel.part", "shard", shard))

    def check(self) -> None:
        """Compares the ranks' weights now."""
        self._replica.check(self._members())

    def _members(self) -> _core._Members:
        return _core._Members(list(self._model.named_parameters()), list(self._model.named_buffers()))

    def _write_once(self, write: Callable[[], None]) -> None:
        self._replica.write_once(self._members(), write)
