"""Gives each tensor the value that it holds in the trace, and records a source for one that no op made."""

from __future__ import annotations

from typing import Any

import torch

from samebits import _core
from samebits.debug.probes._common import Site
from samebits.debug.probes.torch._elements import UnreadableError, describe, traits_of, wrapped_tensors
from samebits.debug.probes.torch._locations import Location
from samebits.debug.probes.torch._storages import Layout, StorageContents, StoredValue, layout_of

Role = _core.TraceRole
Value = _core.TraceValue

_MOST_PIECES = 64
_MOST_UNSTRIDED_VALUES = 4096
_LARGE_DATA_BYTES = 4 << 20


class Values:
    """Maps tensors to trace values. Only `describe` may be used in a step whose ops are not recorded.

    The caller holds the session's lock and keeps the dispatch hook off.
    """

    def __init__(self, writer: _core.TraceWriter) -> None:
        self._writer = writer
        self._epoch = 0
        self._unstrided: dict[str, Value] = {}  # by hash, as they have no one storage
        self._role_of_unknown = Role.Data if writer.detailed else Role.Carried

    def invalidate(self) -> None:
        """Has every tensor hashed again at its next use. Call it after code that the probe cannot see has run."""
        self._epoch += 1
        if self._role_of_unknown is Role.Data:
            self._role_of_unknown = Role.Opaque

    def describe(self, tensor: Any, site: Site) -> Value:
        """Hashes the tensor into a new value, without recording an op. An unreadable tensor gives an empty value."""
        try:
            return describe(self._writer, tensor)
        except UnreadableError as error:
            self._writer.note(f"the elements of {error} cannot be read, so a difference in them is not seen", site)
            return self._placeholder()

    def _placeholder(self) -> Value:
        return self._writer.describe(0, "uint8", (0,), (1,))

    def _memory(self, storage: Any) -> StorageContents:
        memory: StorageContents | None = getattr(storage, "_samebits_memory", None)
        if memory is None or memory.owner is not self:
            is_foreign = self._role_of_unknown is Role.Opaque and not storage.resizable()
            memory = storage._samebits_memory = StorageContents(
                self, Role.Data if is_foreign else self._role_of_unknown
            )
        return memory

    def memory_of(self, tensor: Any) -> StorageContents | None:
        return self._memory(tensor.untyped_storage()) if traits_of(tensor).is_strided else None

    def read(self, tensor: Any, location: Location, *, check: bool = False) -> Value:
        """With `check`, the elements are hashed again even if nothing is known to have changed them."""
        traits = traits_of(tensor)
        if not traits.is_strided:
            return self._read_unstrided(tensor, location)
        storage = tensor.untyped_storage()
        memory = self._memory(storage)
        layout = layout_of(tensor, traits)
        stored = memory.views.get(layout)
        if stored is None:
            return memory.scratch or self._derive(tensor, layout, memory, location)
        # PyTorch fixes the size of a storage that NumPy, a file or another process shares.
        if check or stored.checked != self._epoch or memory.is_shared or not storage.resizable():
            value = self.describe(tensor, location.site)
            if value.hash != stored.value.hash:
                return self._changed(stored, value, memory, Role.Opaque if storage.resizable() else Role.Data, location)
            stored.checked = self._epoch
        return stored.value_for(tensor)

    def _changed(
        self, old: StoredValue, value: Value, memory: StorageContents, role: _core.TraceRole, location: Location
    ) -> Value:
        kind, operands = (memory.filled_by or "unseen write", [old.value]) if role is Role.Opaque else ("data", [])
        site = memory.exposed_at if role is Role.Data and memory.exposed_at else location.site
        self._writer.op(role, location.phase, kind, "", "", "", site, operands, [value])
        memory.reset(role, None)
        memory.add_piece(StoredValue(old.layout, value, site, self._epoch))
        return value

    def _derive(self, tensor: Any, layout: Layout, memory: StorageContents, location: Location) -> Value:
        value = self.describe(tensor, location.site)
        if pieces := memory.pieces_under(layout):
            site = memory.unread_views.get(layout) or pieces[-1].site
            attributes = f"view={layout}, of=[{'; '.join(str(piece.layout) for piece in pieces)}]"
            operands = [piece.value for piece in pieces]
            self._writer.op(Role.Move, location.phase, "alias", attributes, "", "", site, operands, [value])
        else:
            site = memory.site or location.site
            self._source(tensor, value, memory.role or Role.Constant, location, site, memory.filled_by)
        stored = StoredValue(layout, value, site, self._epoch)
        if not pieces or layout.is_dense():
            memory.add_piece(stored)
        else:
            memory.add_view(stored)
        return value

    def _source(
        self, tensor: Any, value: Value, role: _core.TraceRole, location: Location, site: Site, kind: str = ""
    ) -> None:
        if role is Role.Constant and tensor.numel():
            if not tensor.untyped_storage().resizable():
                role = Role.Data
            elif tensor.count_nonzero():
                role = Role.Opaque  # filled through its address
            elif not location.is_sink:
                text = "a tensor from torch.empty is read before it is filled; while it is recorded it holds zeros"
                self._writer.note(text, site)
        if role is Role.Data:
            role = Role.Weights if location.holds_weight(tensor) else Role.Constant if tensor.numel() == 1 else role
        self._writer.op(role, location.phase, kind or role.name.lower(), "", "", "", site, [], [value])

    def _read_unstrided(self, tensor: Any, location: Location) -> Value:
        value = self.describe(tensor, location.site)
        if wrapped := wrapped_tensors(tensor):
            operands = [self.read(inner, location, check=location.is_sink) for inner in wrapped]
            self._writer.op(Role.Move, location.phase, "wrap", "", "", "", location.site, operands, [value])
            return value
        if (known := self._unstrided.get(value.hash)) is not None:
            return known
        self._source(tensor, value, self._role_of_unknown, location, location.site)
        self._add_unstrided(value)
        return value

    def _add_unstrided(self, value: Value) -> None:
        if len(self._unstrided) >= _MOST_UNSTRIDED_VALUES:
            del self._unstrided[next(iter(self._unstrided))]
        self._unstrided[value.hash] = value

    def describe_view(self, tensor: Any, site: Site) -> Value:
        """Like `describe`, but a view that was made before is not hashed again. Its base must just have been read."""
        traits = traits_of(tensor)
        if traits.is_strided:
            storage = tensor.untyped_storage()
            memory = self._memory(storage)
            stored = memory.views.get(layout_of(tensor, traits))
            if stored is not None and stored.checked == self._epoch:
                return stored.value.reshaped(tensor.shape)
            if memory.scratch is not None:
                return self._placeholder()
        return self.describe(tensor, site)

    def made(self, tensor: Any, value: Value, site: Site, role_of_rest: _core.TraceRole | None = None) -> None:
        """An op returned the tensor, as a view or in new memory, of which a region may have filled more."""
        traits = traits_of(tensor)
        if not traits.is_strided:
            self._add_unstrided(value)
            return
        storage = tensor.untyped_storage()
        memory: StorageContents | None = getattr(storage, "_samebits_memory", None)
        stored = StoredValue(layout_of(tensor, traits), value, site, self._epoch)
        if memory is None or memory.owner is not self:
            memory = storage._samebits_memory = StorageContents(self, role_of_rest)
            memory.add_piece(stored)
        elif (same := memory.views.get(stored.layout)) is not None and same.value.hash == value.hash:
            same.repeat(tensor, value)
        elif memory.scratch is None:
            memory.add_view(stored)

    def made_scratch(self, tensor: Any) -> Value:
        """Marks a kernel's workspace, which is not hashed. Returns a placeholder for the op to list as its output."""
        value = self._placeholder()
        if (memory := self.memory_of(tensor)) is not None:
            memory.reset(None, None)
            memory.scratch = value
        return value

    def wrote(self, tensor: Any, value: Value, location: Location) -> None:
        traits = traits_of(tensor)
        if not traits.is_strided:
            self._add_unstrided(value)
            self._epoch += 1  # its parts may have views
            return
        storage = tensor.untyped_storage()
        memory = self._memory(storage)
        stored = StoredValue(layout_of(tensor, traits), value, location.site, self._epoch)
        memory.write(stored, is_whole=tensor.nbytes == storage.nbytes() and 0 not in stored.layout.strides)
        if len(memory.pieces) > _MOST_PIECES:
            whole = tensor.detach().as_strided((storage.nbytes() // tensor.element_size(),), (1,), 0)
            self._derive(whole, layout_of(whole, traits), memory, location)

    def unwrap(self, tensor: Any, value: Value, location: Location, *, is_written: bool) -> None:
        """An op made or changed the tensor. If that is a wrapper, the ops on what it holds were not recorded."""
        for inner in () if traits_of(tensor).is_strided else wrapped_tensors(tensor):
            part = self.describe(inner, location.site)
            self._writer.op(Role.Move, location.phase, "unwrap", "", "", "", location.site, [value], [part])
            if is_written:
                self.wrote(inner, part, location)
            else:
                self.made(inner, part, location.site)
            self.unwrap(inner, part, location, is_written=is_written)

    def mark_source(self, tensor: Any, role: _core.TraceRole, site: Site) -> None:
        """Notes that its memory came from outside PyTorch (Data) or is unwritten (Constant), for its first reader."""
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
        if not traits_of(tensor).is_strided or tensor.nbytes < _LARGE_DATA_BYTES:
            return False
        memory = self._memory(tensor.untyped_storage())
        is_foreign = memory.role is Role.Data or (
            memory.role is Role.Carried and not tensor.untyped_storage().resizable()
        )
        return is_foreign and not memory.is_written and not isinstance(tensor, torch.nn.Parameter)
