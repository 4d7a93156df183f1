"""Draws the ops around an origin as SVG, with values flowing downwards."""

import os
from itertools import pairwise
from statistics import fmean

from samebits._tooling._text import printable
from samebits.debug.report import _report
from samebits.debug.report._markup import Markup, tag
from samebits.debug.report._report import Json

_WIDTH, _HEIGHT = 124, 38  # of a node
_COLUMN, _ROW = _WIDTH + 12, _HEIGHT + 24
_LANE = 14  # the room for an edge that passes through a row
_MARGIN = 4
_SMALLEST_SCALE = 0.62  # a wider graph scrolls

# An op's index, or an edge's (source, target, row) where it passes through a row.
_Slot = int | tuple[int, int, int]


def draw_graph(nodes: list[Json]) -> Markup:
    if not nodes:
        return Markup()
    known = {node["index"] for node in nodes}
    edges = sorted({(source, node["index"]) for node in nodes for source in node["inputs"] if source in known})
    edges = [(source, target) for source, target in edges if source < target]
    rows = _rows(known, edges)
    routes: list[list[_Slot]] = [
        [source, *((source, target, row) for row in range(rows[source] + 1, rows[target])), target]
        for source, target in edges
    ]
    x = _columns(rows, routes)
    left = min(x[slot] - _room(slot) / 2 for slot in x) - _MARGIN
    width = max(x[slot] + _room(slot) / 2 for slot in x) + _MARGIN - left
    height = max(rows.values()) * _ROW + _HEIGHT + 2 * _MARGIN
    shapes = [
        _edge([x[slot] for slot in route], rows[source]) for route, (source, _) in zip(routes, edges, strict=True)
    ]
    shapes += [_node(node, x[node["index"]], rows[node["index"]] * _ROW) for node in nodes]
    drawing = tag(
        "svg",
        shapes,
        viewBox=f"{left:.0f} {-_MARGIN} {width:.0f} {height}",
        style=f"max-width:{width:.0f}px;min-width:{width * _SMALLEST_SCALE:.0f}px",
        role="img",
        aria_label="The ops around the origin",
    )
    return tag("div", drawing, class_="scroll")


def _rows(indices: set[int], edges: list[tuple[int, int]]) -> dict[int, int]:
    """Each op below its operands, and then as near to its users as it can be. `edges` is sorted."""
    rows = dict.fromkeys(indices, 0)
    for source, target in edges:
        rows[target] = max(rows[target], rows[source] + 1)
    for index in sorted(indices, reverse=True):
        rows[index] = min((rows[target] - 1 for source, target in edges if source == index), default=rows[index])
    return rows


def _room(slot: _Slot) -> int:
    return _COLUMN if isinstance(slot, int) else _LANE


def _columns(rows: dict[int, int], routes: list[list[_Slot]]) -> dict[_Slot, float]:
    """Each slot's centre. Rows are centred, and sorted by their neighbours in a few sweeps to untangle the edges."""
    layers: list[list[_Slot]] = [[] for _ in range(max(rows.values()) + 1)]
    for index in sorted(rows):
        layers[rows[index]].append(index)
    above: dict[_Slot, list[_Slot]] = {}
    below: dict[_Slot, list[_Slot]] = {}
    for route in routes:
        for upper, lower in pairwise(route):
            below.setdefault(upper, []).append(lower)
            above.setdefault(lower, []).append(upper)
            if not isinstance(lower, int):
                layers[lower[2]].append(lower)
    x: dict[_Slot, float] = {}

    def arrange(layer: list[_Slot]) -> None:
        edge = -sum(map(_room, layer)) / 2
        for slot in layer:
            x[slot] = edge + _room(slot) / 2
            edge += _room(slot)

    for layer in layers:
        arrange(layer)
    for order, neighbours in [(layers[::-1], below), (layers, above)] * 2:
        for layer in order:
            layer.sort(key={slot: fmean(x[n] for n in neighbours.get(slot, [slot])) for slot in layer}.__getitem__)
            arrange(layer)
    return x


def _edge(xs: list[float], first_row: int) -> Markup:
    path = f"M{xs[0]:.0f} {first_row * _ROW + _HEIGHT}"
    for row, (start, end) in enumerate(pairwise(xs), first_row + 1):
        middle = row * _ROW - (_ROW - _HEIGHT) // 2
        path += f"V{(row - 1) * _ROW + _HEIGHT}C{start:.0f} {middle} {end:.0f} {middle} {end:.0f} {row * _ROW}"
    return tag("path", d=path)


def _clipped(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _node(node: Json, x: float, y: int) -> Markup:
    name = _report.name_of(node).removeprefix("aten.")
    caption = node["attributes"] if node["state"] == "origin" else ""
    line = _report.innermost(node)
    caption = caption or (f"line {line['line']} {node['shape']}" if line["file"] else str(node["shape"]))
    where = f"{os.path.basename(line['file'])}:{line['line']}" if line["file"] else ""
    return tag(
        "g",
        tag("title", f"{_report.call(node)} {node['shape']} {where} {node['module']}".rstrip()),
        tag("rect", x=f"{x - _WIDTH / 2:.0f}", y=y, width=_WIDTH, height=_HEIGHT, rx=7),
        tag("text", _clipped(name, 16), x=f"{x:.0f}", y=y + 16),
        tag("text", _clipped(caption, 19), x=f"{x:.0f}", y=y + 30, class_="caption"),
        class_=node["state"],
    )
