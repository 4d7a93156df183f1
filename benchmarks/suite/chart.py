"""The chart: each row's ratio to its fastest peer, with its quartiles and its target, as SVG.

It has no background, and its colours have enough contrast on both white and black.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

from suite import rows
from suite.figures import Figure, Spread, figures_of, mean_ratio
from suite.measuring import Record

INK, MET, MISSED = "#767d87", "#2f81d6", "#d9640f"
WIDTH, LEFT, RIGHT, TOP, STEP = 860, 320, 790, 62, 16
LEAST, GREATEST = 0.4, 4.0  # a ratio beyond these is drawn at the edge
TICKS = (0.5, 0.7, 1, 1.4, 2, 3, 4)
# By section, subject and quantity.
GROUPS = {
    ("jobs", "samebits", "seconds"): "A training step",
    ("jobs", "backend", "seconds"): "A step through torch.compile",
    ("matmul", "samebits", "seconds"): "Matrix products",
    ("gpt2", "samebits", "seconds"): "Inference",
    ("ops", "samebits", "seconds"): "Large tensors",
    ("small", "samebits", "seconds"): "Small work",
    ("fresh", "samebits", "first_extra"): "First step, beyond a later one",
    ("fresh", "samebits", "bytes"): "Peak memory",
}


@dataclass(frozen=True)
class Bar:
    title: str
    ratio: Spread
    target: float | None


def bars_of(figures: list[Figure]) -> list[Bar]:
    bars = [Bar(figure.row.title, figure.ratio, figure.claim.target) for figure in figures if figure.ratio]
    if len(bars) < 2 or figures[0].row.kind != "matmul":
        return bars
    worst, *_, best = sorted(bars, key=lambda bar: bar.ratio.middle)
    return [
        Bar(f"geometric mean of {len(bars)}", mean_ratio(figures), rows.MATMUL_MEAN),
        Bar(f"worst: {worst.title}", worst.ratio, worst.target),
        Bar(f"best: {best.title}", best.ratio, best.target),
    ]


def place(ratio: float) -> float:
    return LEFT + (RIGHT - LEFT) * math.log(min(max(ratio, LEAST), GREATEST) / LEAST) / math.log(GREATEST / LEAST)


def text(x: float, y: float, content: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" {style}>{escape(content.replace("`", ""))}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float, opacity: float = 1) -> str:
    stroke = f'stroke="{colour}" stroke-width="{width}" stroke-opacity="{opacity}"'
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" {stroke}/>'


def dot(x: float, y: float, met: bool) -> str:
    """A miss differs in shape too."""
    if met:
        return f'<circle cx="{x:.1f}" cy="{y}" r="4" fill="{MET}"/>'
    return f'<path d="M{x:.1f} {y - 5}l5 5l-5 5l-5 -5z" fill="{MISSED}"/>'


def draw_bar(bar: Bar, y: int) -> Iterator[str]:
    met = bar.ratio.middle >= (bar.target or 1)
    colour, x = MET if met else MISSED, place(bar.ratio.middle)
    yield text(LEFT - 10, y, bar.title, "end")
    yield line(place(1), y, x, y, colour, 10, 0.25)
    yield line(place(bar.ratio.low), y, place(bar.ratio.high), y, colour, 2)
    if bar.target is not None:
        yield line(place(bar.target), y - 7, place(bar.target), y + 7, INK, 2)
    yield dot(x, y, met)
    yield text(WIDTH - 8, y, f"{bar.ratio.middle:.{2 if bar.ratio.middle < 10 else 0}f}x", "end", f'fill="{colour}"')


def draw_axis(bottom: int) -> Iterator[str]:
    yield text(8, 12, "How many times better than the best peer", style='font-weight="bold" font-size="14"')
    yield from (dot(440, 12, True), text(450, 12, "met"), dot(495, 12, False), text(505, 12, "missed"))
    yield from (line(570, 5, 570, 19, INK, 2), text(578, 12, "target"))
    yield from (line(635, 12, 660, 12, MET, 2), text(666, 12, "quartiles"))
    for tick in TICKS:
        yield line(place(tick), TOP - 10, place(tick), bottom, INK, 1, 1 if tick == 1 else 0.25)
        label = f"{tick}x" + (" or more" if tick == GREATEST else "")
        yield from (text(place(tick), y, label, "middle") for y in (TOP - 20, bottom + 10))


def chart(records: Mapping[str, Record]) -> str:
    groups: dict[tuple[str, str, str], list[Figure]] = {key: [] for key in GROUPS}
    for figure in figures_of(rows.ROWS, records):
        groups.get((figure.row.name.split("/")[0], figure.claim.subject, figure.claim.quantity), []).append(figure)
    shapes, y = [], TOP
    for key, figures in groups.items():
        if bars := bars_of(figures):
            shapes.append(text(LEFT - 10, y, GROUPS[key], "end", 'font-weight="bold"'))
            for bar in bars:
                y += STEP
                shapes += draw_bar(bar, y)
            y += STEP + 8
    size = f'width="{WIDTH}" height="{y + 12}" viewBox="0 0 {WIDTH} {y + 12}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="{INK}">'
    return "\n".join([start, *draw_axis(y - 12), *shapes, "</svg>\n"])
