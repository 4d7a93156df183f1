"""Plots of the runs' distance along the model's depth and over the steps, as SVG on a logarithmic scale."""

import math
from typing import NamedTuple

from samebits.debug.report import _report
from samebits.debug.report._markup import Markup, tag
from samebits.debug.report._report import Json

_WIDTH, _HEIGHT = 560, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 16, 12, 30
_MOST_TICKS = 6
_LONGEST_LABEL = 30


class _Point(NamedTuple):
    x: float
    distance: float
    label: str  # below the axis, for the first and the last point
    title: str  # when the pointer is over it


def plots(result: Json) -> list[Markup]:
    distances, cards = result["distances"], []
    depth = [
        _Point(i, op["relative"], op["module"] or _report.name_of(op), f"{_report.name_of(op)} at {_report.place(op)}")
        for i, op in enumerate(distances["depth"])
    ]
    steps = {
        name: [
            _Point(point["step"], point[name], f"step {point['step']}", f"{name} after step {point['step']}")
            for point in distances["steps"]
            if point[name] is not None
        ]
        for name in ("gradients", "state")
    }
    for title, series in (
        (f"Along the model, in step {distances['step']}", {"values": depth}),
        ("Over the steps", steps),
    ):
        if any(point.distance for points in series.values() for point in points):
            cards.append(_plot(title, series, result["rtol"]))
    note = "A distance is the largest gap between two tensors' elements, over their largest magnitude."
    return [tag("div", cards, class_="pair"), tag("p", note, class_="quiet")] if cards else []


def _plot(title: str, series: dict[str, list[_Point]], rtol: float | None) -> Markup:
    points = sorted(point for line in series.values() for point in line)
    exponents = [math.log10(value) for value in (rtol, *(point.distance for point in points)) if value]
    low, high = math.floor(min(exponents)), math.floor(max(exponents)) + 1
    stride = math.ceil((high - low) / _MOST_TICKS)
    zero = low - stride  # equal values get a row of their own

    def y_of(exponent: float) -> float:
        return round(_HEIGHT - _BOTTOM - (exponent - zero) / (high - zero) * (_HEIGHT - _TOP - _BOTTOM), 1)

    def place(point: _Point) -> tuple[float, float]:
        span = points[-1].x - points[0].x
        share = (point.x - points[0].x) / span if span else 0.5
        x = round(_LEFT + share * (_WIDTH - _LEFT - _RIGHT), 1)
        return x, y_of(math.log10(point.distance) if point.distance else zero)

    def rule(exponent: float, kind: str | None = None) -> Markup:
        return tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y_of(exponent), y2=y_of(exponent), class_=kind)

    parts = [rule(math.log10(rtol), "tolerance")] if rtol else []
    for exponent in range(zero, high + 1, stride):
        text = "equal" if exponent == zero else f"1e{exponent}"
        parts[:0] = [rule(exponent), tag("text", text, x=_LEFT - 8, y=y_of(exponent) + 4, class_="tick")]
    ends = {"middle": points[0]} if points[0].x == points[-1].x else {"start": points[0], "end": points[-1]}
    for anchor, point in ends.items():
        label = point.label[-_LONGEST_LABEL:]
        parts.append(tag("text", label, x=place(point)[0], y=_HEIGHT - 8, style=f"text-anchor:{anchor}"))
    legend = [tag("span", tag("i", class_="origin"), "tolerance")] if rtol else []
    for (name, line), kind in zip(series.items(), ("first", "second"), strict=False):
        if not line:
            continue
        dots = [
            tag("circle", tag("title", f"{p.distance:.2g}: {p.title}"), cx=place(p)[0], cy=place(p)[1], r=3)
            for p in line
        ]
        path = tag("path", d="M" + "L".join("{},{}".format(*place(point)) for point in line))
        parts.append(tag("g", path, dots, class_=kind))
        legend.append(tag("span", tag("i", class_=kind), name))
    drawing = tag("svg", parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("div", tag("h3", title), drawing, tag("p", legend, class_="legend"), class_="card plot")
