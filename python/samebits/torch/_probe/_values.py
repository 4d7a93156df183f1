"""Gives each tensor the value that it holds in the trace, and records a source for one that no op made."""

from __future__ import annotations

from typing import Any

import torch

from samebits import _core
from samebits._recording import Site
from samebits.torch._probe._elements import UnreadableError, describe, traits_of, wrapped_tensors
from samebits.torch._probe._memory import Held, Layout, Memory, layout_of
from samebits.torch._probe._places import Place

Role = _core.TraceRole
Value = _core.TraceValue

_MOST_PIECES = 64
_MOST_IRREGULAR_VALUES = 4096
_LARGE_DATA_BYTES = 4 << 20


class Values:
    """Only for steps with detail, apart from `describe`. The caller holds the lock and keeps the tap off."""

    def __init__(self, writer: _core.TraceWriter) -> None:
        self._writer = writer
        self._epoch = 0
        self._irregular: dict[str, Value] = {}  # by hash, as they have no one storage
        self._role_of_unknown = Role.Data if writer.detailed else Role.Carried

    def distrust(self) -> None:
        """Code that the probe cannot see has run. It may have made or changed any tensor."""
        self._epoch += 1
        if self._role_of_unknown is Role.Data:
            self._role_of_unknown = Role.Opaque

    def describe(self, tensor: Any, site: Site) -> Value:
        """A value that no op has yet made. An empty one stands in for a tensor that cannot be read."""
        try:
            return describe(self._writer, tensor)
        except UnreadableError as error:
            self._writer.note(f"the elements of {error} cannot be read, so a difference in them is not seen", site)
            return self._placeholder()

    def _placeholder(self) -> Value:
        return self._writer.describe(0, "uint8", (0,), (1,))

    def _memory(self, storage: Any) -> Memory:
        memory: Memory | None = getattr(storage, "_samebits_memory", None)
        if memory is None or memory.owner is not self:
            is_foreign = self._role_of_unknown is Role.Opaque and not storage.resizable()
            memory = storage._samebits_memory = Memory(self, Role.Data if is_foreign else self._role_of_unknown)
        return memory

    def memory_of(self, tensor: Any) -> Memory | None:
        return self._memory(tensor.untyped_storage()) if traits_of(tensor).is_regular else None

    def read(self, tensor: Any, place: Place, *, check: bool = False) -> Value:
        """With `check`, the elements are hashed again even if nothing is known to have changed them."""
        traits = traits_of(tensor)
        if not traits.is_regular:
            return self._read_irregular(tensor, place)
        storage = tensor.untyped_storage()
        memory = self._memory(storage)
        layout = layout_of(tensor, traits)
        held = memory.views.get(layout)
        if held is None:
            return memory.scratch or self._derive(tensor, layout, memory, place)
        # PyTorch fixes the size of a storage that NumPy, a file or another process shares.
        if check or held.checked != self._epoch or memory.is_shared or not storage.resizable():
            value = self.describe(tensor, place.site)
            if value.hash != held.value.hash:
                return self._changed(held, value, memory, Role.Opaque if storage.resizable() else Role.Data, place)
            held.checked = self._epoch
        return held.value_for(tensor)

    def _changed(self, old: Held, value: Value, memory: Memory, role: _core.TraceRole, place: Place) -> Value:
        kind, operands = ("unseen write", [old.value]) if role is Role.Opaque else ("data", [])
        site = memory.exposed_at if role is Role.Data and memory.exposed_at else place.site
        self._writer.op(role, place.phase, kind, "", "", "", site, operands, [value])
        memory.reset(role, None)
        memory.add_piece(Held(old.layout, value, site, self._epoch))
        return value

    def _derive(self, tensor: Any, layout: Layout, memory: Memory, place: Place) -> Value:
        value = self.describe(tensor, place.site)
        if pieces := memory.pieces_under(layout):
            site = memory.unread_views.get(layout) or pieces[-1].site
            attributes = f"view={layout}, of=[{'; '.join(str(piece.layout) for piece in pieces)}]"
            operands = [piece.value for piece in pieces]
            self._writer.op(Role.Move, place.phase, "alias", attributes, "", "", site, operands, [value])
        else:
            site = memory.site or place.site
            self._source(tensor, value, memory.role or Role.Constant, place, site)
        held = Held(layout, value, site, self._epoch)
        if not pieces or layout.is_dense():
            memory.add_piece(held)
        else:
            memory.add_view(held)
        return value

    def _source(self, tensor: Any, value: Value, role: _core.TraceRole, place: Place, site: Site) -> None:
        if role is Role.Constant and tensor.numel():
            if not tensor.untyped_storage().resizable():
                role = Role.Data
            elif tensor.count_nonzero():
                role = Role.Opaque  # filled through its address
            elif not place.is_sink:
                text = "a tensor from torch.empty is read before it is filled; while it is recorded it holds zeros"
                self._writer.note(text, site)
        if role is Role.Data:
            role = Role.Weights if place.holds_weight(tensor) else Role.Constant if tensor.numel() == 1 else role
        self._writer.op(role, place.phase, role.name.lower(), "", "", "", site, [], [value])

    def _read_irregular(self, tensor: Any, place: Place) -> Value:
        value = self.describe(tensor, place.site)
        if wrapped := wrapped_tensors(tensor):
            operands = [self.read(inner, place, check=place.is_sink) for inner in wrapped]
            self._writer.op(Role.Move, place.phase, "wrap", "", "", "", place.site, operands, [value])
            return value
        if (known := self._irregular.get(value.hash)) is not None:
            return known
        self._source(tensor, value, self._role_of_unknown, place, place.site)
        self._add_irregular(value)
        return value

    def _add_irregular(self, value: Value) -> None:
        if len(self._irregular) >= _MOST_IRREGULAR_VALUES:
            del self._irregular[next(iter(self._irregular))]
        self._irregular[value.hash] = value

    def describe_view(self, tensor: Any, site: Site) -> Value:
        """Like `describe`, but a view that was made before is not hashed again. Its base must just have been read."""
        traits = traits_of(tensor)
        if traits.is_regular:
            storage = tensor.untyped_storage()
            memory = self._memory(storage)
            held = memory.views.get(layout_of(tensor, traits))
            if held is not None and held.checked == self._epoch:
                return held.value.reshaped(tensor.shape)
            if memory.scratch is not None:
                return self._placeholder()
        return self.describe(tensor, site)

    def made(self, tensor: Any, value: Value, site: Site, role_of_rest: _core.TraceRole | None = None) -> None:
        """An op returned the tensor, as a view or in new memory, of which a region may have filled more."""
        traits = traits_of(tensor)
        if not traits.is_regular:
            self._add_irregular(value)
            return
        storage = tensor.untyped_storage()
        memory: Memory | None = getattr(storage, "_samebits_memory", None)
        held = Held(layout_of(tensor, traits), value, site, self._epoch)
        if memory is None or memory.owner is not self:
            memory = storage._samebits_memory = Memory(self, role_of_rest)
            memory.add_piece(held)
        elif (same := memory.views.get(held.layout)) is not None and same.value.hash == value.hash:
            same.repeat(tensor, value)
        elif memory.scratch is None:
            memory.add_view(held)

    def made_scratch(self, tensor: Any) -> Value:
        """Returns the value that stands for it, which the op must still record."""
        value = self._placeholder()
        if (memory := self.memory_of(tensor)) is not None:
            memory.reset(None, None)
            memory.scratch = value
        return value

    def wrote(self, tensor: Any, value: Value, place: Place) -> None:
        traits = traits_of(tensor)
        if not traits.is_regular:
            self._add_irregular(value)
            self._epoch += 1  # its parts may have views
            return
        storage = tensor.untyped_storage()
        memory = self._memory(storage)
        held = Held(layout_of(tensor, traits), value, place.site, self._epoch)
        memory.write(held, is_whole=tensor.nbytes == storage.nbytes() and 0 not in held.layout.strides)
        if len(memory.pieces) > _MOST_PIECES:
            whole = tensor.detach().as_strided((storage.nbytes() // tensor.element_size(),), (1,), 0)
            self._derive(whole, layout_of(whole, traits), memory, place)

    def unwrap(self, tensor: Any, value: Value, place: Place, *, is_written: bool) -> None:
        """An op made or changed the tensor. If that is a wrapper, the ops on what it holds ran below the tap."""
        for inner in () if traits_of(tensor).is_regular else wrapped_tensors(tensor):
            part = self.describe(inner, place.site)
            self._writer.op(Role.Move, place.phase, "unwrap", "", "", "", place.site, [value], [part])
            if is_written:
                self.wrote(inner, part, place)
            else:
                self.made(inner, part, place.site)
            self.unwrap(inner, part, place, is_written=is_written)

    def arrived(self, tensor: Any, role: _core.TraceRole, site: Site) -> None:
        """Its memory was filled outside PyTorch (Data) or not at all (Constant). The first reader records that."""
        if (memory := self.memory_of(tensor)) is not None and not memory.pieces and memory.site is None:
            memory.reset(role, site)

    def has_no_value_yet(self, tensor: Any) -> bool:
        """Whether reading it would mean putting it together from writes, or reading what was never written."""
        memory = self.memory_of(tensor)
        if memory is None or not (memory.is_written or memory.role is Role.Constant):
            return False
        return layout_of(tensor, traits_of(tensor)) not in memory.views

    def made_unread_view(self, tensor: Any, site: Site) -> None:
        if (memory := self.memory_of(tensor)) is not None:
            memory.add_unread_view(layout_of(tensor, traits_of(tensor)), site)

    def is_large_data(self, tensor: Any) -> bool:
        """Whether it is a data set, too large to hash whenever a batch is taken from it."""
        if not traits_of(tensor).is_regular or tensor.nbytes < _LARGE_DATA_BYTES:
            return False
        memory = self._memory(tensor.untyped_storage())
        is_foreign = memory.role is Role.Data or (
            memory.role is Role.Carried and not tensor.untyped_storage().resizable()
        )
        return is_foreign and not memory.is_written and not isinstance(tensor, torch.nn.Parameter)
