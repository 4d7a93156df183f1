"""Which recorded values a storage holds at present.

Values belong to memory and not to tensor objects, so `.data`, detach(), saved tensors and tied weights need no care.
"""

from __future__ import annotations

import math
import weakref
from typing import Any, NamedTuple

from samebits import _core
from samebits.debug.probes._common import Site
from samebits.debug.probes.torch._elements import Traits, dtype_name, last_element

_MOST_VIEWS = 256  # a cache limit: an evicted view is recorded again as an alias of the pieces


class Layout(NamedTuple):
    """How a tensor reads its storage."""

    dtype: Any
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    lazy_conj_neg: tuple[bool, bool]

    def span(self) -> range:
        """The bytes from its first element to the end of its last."""
        size = self.dtype.itemsize
        return range(self.offset * size, (self.offset + last_element(self.shape, self.strides) + 1) * size)

    def is_dense(self) -> bool:
        return math.prod(self.shape) == last_element(self.shape, self.strides) + 1

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype)}{list(self.shape)} at {self.offset} by {list(self.strides)}"


def layout_of(tensor: Any, traits: Traits) -> Layout:
    # tuple.__new__ spares the generated constructor, which costs as much as the rest.
    fields = (tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride(), traits.lazy_conj_neg)
    return tuple.__new__(Layout, fields)


def _overlap(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


def _contains(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


class StoredValue:
    """A recorded value, its layout in a storage, and the line that wrote it."""

    __slots__ = ("_repeats", "_span", "checked", "layout", "site", "value")

    def __init__(self, layout: Layout, value: _core.TraceValue, site: Site, checked: int) -> None:
        self.layout, self.value, self.site = layout, value, site
        self.checked = checked  # the epoch of `Values` in which its hash was last checked against the storage
        self._span: range | None = None
        self._repeats: list[tuple[weakref.ref[Any], _core.TraceValue]] = []

    @property
    def span(self) -> range:
        if self._span is None:
            self._span = self.layout.span()
        return self._span

    def repeat(self, tensor: Any, value: _core.TraceValue) -> None:
        """Notes that another op made an equal view, so that users of `tensor` depend on that op's output."""
        others = [(owner, old) for owner, old in self._repeats[-16:] if owner() is not None and owner() is not tensor]
        self._repeats = [*others, (weakref.ref(tensor), value)]

    def value_for(self, tensor: Any) -> _core.TraceValue:
        for owner, value in self._repeats:
            if owner() is tensor:
                return value
        return self.value


class StorageContents:
    """The recorded values in one storage. It is an attribute of that storage, so it is freed with it."""

    __slots__ = (
        "exposed_at",
        "filled_by",
        "is_shared",
        "is_written",
        "owner",
        "pieces",
        "role",
        "scratch",
        "site",
        "unread_views",
        "views",
    )

    def __init__(self, owner: object, role: _core.TraceRole | None, site: Site | None = None) -> None:
        self.owner = owner
        self.is_shared = False  # something other than PyTorch may write to it at any time
        self.filled_by = ""  # the kind of the op by which another rank writes to it, if one does
        self.exposed_at: Site | None = None  # the latest line that took it as a NumPy array
        self.reset(role, site)

    def reset(self, role: _core.TraceRole | None, site: Site | None) -> None:
        # Where the bytes outside the pieces came from: None if there are none, Constant if they are still unwritten.
        self.role, self.site = role, site
        self.pieces: list[StoredValue] = []  # together they make up its content; later ones lie on top
        self.views: dict[Layout, StoredValue] = {}  # the views whose recorded value is still current
        self.unread_views: dict[Layout, Site] = {}  # views made before their base had a recorded value
        self.scratch: _core.TraceValue | None = None  # a placeholder, if the storage is a kernel's workspace
        self.is_written = False

    def add_view(self, stored: StoredValue) -> None:
        if len(self.views) >= _MOST_VIEWS:
            self.views = {piece.layout: piece for piece in self.pieces if self.views.get(piece.layout) is piece}
        self.views[stored.layout] = stored

    def add_unread_view(self, layout: Layout, site: Site) -> None:
        if len(self.unread_views) >= _MOST_VIEWS:
            self.unread_views.clear()
        self.unread_views[layout] = site

    def add_piece(self, stored: StoredValue) -> None:
        if self.pieces:
            layout, span = stored.layout, stored.span
            hides = layout.is_dense()
            self.pieces = [p for p in self.pieces if not (p.layout == layout or (hides and _contains(span, p.span)))]
        self.pieces.append(stored)
        self.add_view(stored)

    def write(self, stored: StoredValue, is_whole: bool) -> None:
        if is_whole:
            self.reset(None, None)
        else:
            self.views = {layout: view for layout, view in self.views.items() if not _overlap(view.span, stored.span)}
            self.unread_views.clear()
            self.scratch = None
        self.is_written = True
        self.add_piece(stored)

    def pieces_under(self, layout: Layout) -> list[StoredValue]:
        """The pieces that its elements come from, or none if some come from outside the recording."""
        span = layout.span()
        pieces = [piece for piece in self.pieces if _overlap(piece.span, span)]
        is_explained = self.role in (None, _core.TraceRole.Constant) or any(_contains(p.span, span) for p in pieces)
        return pieces if is_explained else []
