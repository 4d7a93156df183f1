"""How each kind of object goes into a checkpoint and comes back. src/samebits/io/ writes the same layout."""

import contextlib
import copy
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from samebits import _core, _types
from samebits._checkpoint._foreign_generators import as_foreign_generator
from samebits._checkpoint._settings import (
    check_lambdas,
    check_layers,
    check_schedule,
    layer_settings,
    schedule_settings,
)
from samebits._checkpoint._values import (
    Tensors,
    check_keys,
    check_same,
    count_field,
    decode,
    decode_fields,
    encode,
    encode_fields,
    field,
    shown,
)
from samebits._core import Generator, Tensor
from samebits._files import type_name
from samebits.distributed import DataParallel
from samebits.nn import Module
from samebits.nn._state import has_own_state, member_tensors
from samebits.optim import SGD, Adam, AdamW, Optimizer
from samebits.optim._optimizer import params_of
from samebits.optim.lr_scheduler import LRScheduler
from samebits.utils.data import DataLoader

Record: TypeAlias = dict[str, Any]
Action: TypeAlias = Callable[[], object]

_LARGEST_WORD = 2**64 - 1


class Restoration:
    """Changes that are made once every part has passed its checks."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict  # as given to load_checkpoint
        self.writes: list[tuple[Tensor, Tensor]] = []  # target and value; all happen or none
        self.later_checks: list[Action] = []  # once the objects have loaded their states
        self.steps: list[Action] = []  # these cannot fail
        self._loads: list[tuple[Any, Any]] = []

    def load_into(self, owner: Any, state: Any) -> None:
        """For a `load_state_dict` that may refuse, or fail half way: it is undone by loading the state before."""
        self._loads.append((owner, state))

    def commit(self) -> None:
        with contextlib.ExitStack() as undo:
            for owner, state in self._loads:
                undo.callback(owner.load_state_dict, copy.deepcopy(owner.state_dict()))
                owner.load_state_dict(state)
            for check in self.later_checks:
                check()
            targets, values = ([(str(i), write[side]) for i, write in enumerate(self.writes)] for side in (0, 1))
            _core._load_tensors(targets, values, True)
            undo.pop_all()
        for step in self.steps:
            step()


@dataclass
class Part(ABC):
    """Tensors are named within their part."""

    kind: str
    owner: Any

    @abstractmethod
    def save(self, tensors: Tensors) -> Record: ...

    @abstractmethod
    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        """Raises if the saved part does not fit, and changes nothing."""

    def trainable(self) -> list[tuple[str, Tensor]]:
        """The tensors whose gradients belong to the run."""
        if isinstance(self.owner, Module):
            return [*self.owner.named_parameters(), *self.owner.named_buffers()]
        if isinstance(self.owner, Optimizer):
            params = params_of(getattr(self.owner, "param_groups", []))  # a wrapper of another may have none
            return [(str(i), param) for i, param in enumerate(params)]
        return [("value", self.owner)] if isinstance(self.owner, Tensor) else []

    def as_saved(self, kind: object) -> "Part":
        """The part that reads a record of this kind."""
        # Format 1 holds only the tensors of a module whose children have state of their own.
        if kind == "module" and _is_plain(self.owner, Module):
            return _Module("module", self.owner)
        check_same("the kind", kind, self.kind)
        return self


def _check_alike(name: str, saved: Tensor, present: Tensor) -> None:
    was, now = (f"{str(t.dtype).rpartition('.')[2]}{list(t.shape)}" for t in (saved, present))
    if was != now:
        raise ValueError(f"the tensor {shown(name)} is {was} in the checkpoint, but {now} in this run")


class _Weights(Part):
    def _weights(self) -> Tensors:
        return {"value": self.owner}

    def save(self, tensors: Tensors) -> Record:
        tensors.update(self._weights())
        return {}

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        weights = self._weights()
        check_keys("tensor", tensors, weights)
        for name, target in weights.items():
            _check_alike(name, tensors[name], target)
            restoration.writes.append((target, tensors[name]))


class _Module(_Weights):
    def _weights(self) -> Tensors:
        return member_tensors(self.owner)

    def save(self, tensors: Tensors) -> Record:
        return super().save(tensors) | {"layers": layer_settings(self.owner)}

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        super().prepare(record, tensors, restoration)
        _check_layers(record, self.owner, restoration)


def _check_layers(record: Record, model: Module, restoration: Restoration) -> None:
    if restoration.strict and "layers" in record:
        check_layers(field(record, "layers", dict), model)


class _Generator(Part):
    def save(self, tensors: Tensors) -> Record:
        key, draws = struct.unpack("<2Q", bytes(self.owner.get_state().tolist()))
        return {"key": key, "draws": draws}

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        words = struct.pack("<2Q", *(count_field(record, key, _LARGEST_WORD) for key in ("key", "draws")))
        state = _core.tensor(list(words), dtype=_types.uint8)
        restoration.steps.append(lambda: self.owner.set_state(state))


class _Loader(Part):
    def _order(self) -> Record:
        """What a position means depends on these."""
        loader = self.owner
        return {
            "items": len(loader.dataset),
            "batch_size": int(loader.batch_size),
            "shuffle": loader._shuffle,
            "drop_last": loader.drop_last,
            "has_generator": loader.generator is not None,
        }

    def save(self, tensors: Tensors) -> Record:
        record: Record = self._order() | self.owner.state_dict()
        if self.owner.generator is not None:
            record["generator"] = part_of(self.owner.generator).save(tensors)
        return record

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        for key, value in self._order().items():
            check_same(key, field(record, key), value)
        position = {key: count_field(record, key) for key in ("epoch", "batch")}
        position["seed"] = count_field(record, "seed", _LARGEST_WORD)
        loader = self.owner
        DataLoader(loader.dataset, loader.batch_size, drop_last=loader.drop_last).load_state_dict(position)
        restoration.steps.append(lambda: loader.load_state_dict(position))
        if loader.generator is not None:
            part_of(loader.generator).prepare(field(record, "generator"), tensors, restoration)


class _SampledLoader(Part):
    """A loader with a sampler. It is a kind of its own so that C++, which has no samplers, refuses it."""

    def save(self, tensors: Tensors) -> Record:
        return {"state": encode(self.owner.state_dict(), "state", tensors)}

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        state = decode(field(record, "state"), tensors)
        restoration.steps.append(self.owner._order.prepare_restore(state, len(self.owner.dataset)))


class _Optimizer(Part):
    def _shape(self) -> Record:
        built_in = [kind for kind in (AdamW, Adam, SGD) if isinstance(self.owner, kind)]
        sizes = [len(group["params"]) for group in self.owner.param_groups]
        return {"class": [*built_in, type(self.owner)][0].__name__, "sizes": sizes}

    def save(self, tensors: Tensors) -> Record:
        options = [{key: group[key] for key in group if key != "params"} for group in self.owner.param_groups]
        states = [self.owner.state.get(param, {}) for param in params_of(self.owner.param_groups)]
        return self._shape() | {
            "groups": [encode_fields(group, f"groups/{i}/", tensors) for i, group in enumerate(options)],
            "state": [encode_fields(state, f"{i}/", tensors) for i, state in enumerate(states)],
        }

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        check_same("the class", field(record, "class"), self._shape()["class"])
        check_same("the number of parameters in each group", field(record, "sizes"), self._shape()["sizes"])
        options, states = (
            [decode_fields(entry, tensors) for entry in field(record, key, list)] for key in ("groups", "state")
        )
        params = params_of(self.owner.param_groups)
        check_same("the number of groups", len(options), len(self.owner.param_groups))
        check_same("the number of parameters", len(states), len(params))
        for i, (param, state) in enumerate(zip(params, states, strict=True)):
            for key, value in state.items():
                if isinstance(self.owner, Adam | SGD) and isinstance(value, Tensor) and key != "step":
                    _check_alike(f"{i}/{key}", value, param)
        # A checkpoint from C++ has only the options that decide bits, so the others stay.
        present = self.owner.state_dict()["param_groups"]
        groups = [group | saved | {"params": group["params"]} for group, saved in zip(present, options, strict=True)]
        restoration.load_into(self.owner, {"param_groups": groups, "state": {i: s for i, s in enumerate(states) if s}})


class _Schedule(Part):
    def save(self, tensors: Tensors) -> Record:
        rates = {"base_lrs": list(self.owner.base_lrs), "last_lrs": self.owner.get_last_lr()}
        position = encode_fields({"last_epoch": self.owner.last_epoch, **rates}, "", tensors)
        return position | {"settings": schedule_settings(self.owner)}

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        epoch, count = count_field(record, "last_epoch"), len(self.owner.base_lrs)
        base_lrs, last_lrs = (decode(field(record, key, list), tensors) for key in ("base_lrs", "last_lrs"))
        for key, rates in (("base_lrs", base_lrs), ("last_lrs", last_lrs)):
            if len(rates) != count or not all(isinstance(rate, int | float | Tensor) for rate in rates):
                raise ValueError(f"expected {count} numbers as {key}, got {shown(record[key])}")
        if "settings" in record:
            check_schedule(record["settings"], schedule_settings(self.owner))
            if restoration.strict:
                check_lambdas(self.owner, epoch, base_lrs, last_lrs)
        restoration.steps.append(lambda: self.owner._seek(epoch, base_lrs, last_lrs))


class _DataParallel(Part):
    def save(self, tensors: Tensors) -> Record:
        stream = self.owner._replica.stream
        return {"shards": self.owner.shards, "step": self.owner.step} | ({} if stream is None else {"stream": stream})

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        check_same("the number of shards", field(record, "shards"), self.owner.shards)
        step = count_field(record, "step")
        stream = count_field(record, "stream") if "stream" in record else None
        restoration.steps.append(lambda: self.owner._replica.resume_at(step, stream))


class _Object(Part):
    """Anything else with `state_dict` and `load_state_dict`. Only Python resumes it."""

    def save(self, tensors: Tensors) -> Record:
        record = {"state": encode(self.owner.state_dict(), "state", tensors)}
        return record | ({"layers": layer_settings(self.owner)} if isinstance(self.owner, Module) else {})

    def prepare(self, record: Record, tensors: Tensors, restoration: Restoration) -> None:
        restoration.load_into(self.owner, decode(field(record, "state"), tensors))
        if isinstance(self.owner, Module):  # only then, since its own state may include its layers' settings
            restoration.later_checks.append(lambda: _check_layers(record, self.owner, restoration))


def _is_plain(owner: object, base: Any) -> bool:
    """Whether it is a `base` whose class saves and loads no state of its own."""
    methods = ("state_dict", "load_state_dict")
    return isinstance(owner, base) and all(getattr(type(owner), name) is getattr(base, name) for name in methods)


def _is_built_in_schedule(owner: object) -> bool:
    stages = getattr(owner, "_schedulers", ())
    return type(owner).__module__ == LRScheduler.__module__ and all(map(_is_built_in_schedule, stages))


def part_of(owner: object) -> Part:
    if isinstance(owner, Tensor):
        return _Weights("tensor", owner)
    if isinstance(owner, Generator):
        return _Generator("generator", owner)
    if isinstance(owner, DataParallel):
        return _DataParallel("data_parallel", owner)
    if isinstance(owner, Module) and _is_plain(owner, Module) and not has_own_state(owner):
        return _Module("module", owner)
    if _is_plain(owner, Optimizer):
        return _Optimizer("optimizer", owner)
    if isinstance(owner, DataLoader) and _is_plain(owner, DataLoader):
        return _Loader("loader", owner) if owner.batch_sampler is None else _SampledLoader("sampled_loader", owner)
    if _is_built_in_schedule(owner):
        return _Schedule("schedule", owner)
    if hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict"):
        return _Object("object", owner)
    if generator := as_foreign_generator(owner):
        return _Object("object", generator)
    raise TypeError(
        f"expected a tensor, a generator, or an object with state_dict and load_state_dict, got {type_name(owner)}"
        "; pass the model itself rather than its state_dict(), and plain numbers as `values`"
    )
