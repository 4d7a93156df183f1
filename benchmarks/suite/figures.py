"""From records to figures: medians, spreads, ratios, and whether a target is met."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import geometric_mean, median, quantiles

from suite.measuring import Record
from suite.rows import Claim, Row

# A first step can come out no slower than a later one. Its ratio then treats it as this much slower, in seconds.
LEAST_FIRST_EXTRA = 0.01


@dataclass(frozen=True)
class Spread:
    """A median with the lower and upper quartiles."""

    middle: float
    low: float
    high: float

    @staticmethod
    def of(values: Iterable[float]) -> "Spread":
        listed = list(values)
        low, middle, high = quantiles(listed, method="inclusive") if len(listed) > 1 else listed * 3
        return Spread(middle, low, high)

    @staticmethod
    def of_ratios(numerators: Iterable[float], denominators: Iterable[float]) -> "Spread":
        """Of the ratio within each round, since neighbours in time share their noise."""
        return Spread.of(above / below for above, below in zip(numerators, denominators, strict=True))


@dataclass(frozen=True)
class Figure:
    """One claim of one row. What needs a runtime that did not run is missing."""

    row: Row
    claim: Claim
    values: dict[str, Spread]  # of the subject and the peers
    best_peer: str | None
    ratio: Spread | None
    share: float | None  # of the machine's peak

    @property
    def met(self) -> bool | None:
        return None if self.ratio is None or self.claim.target is None else self.ratio.middle >= self.claim.target


def figure_of(row: Row, claim: Claim, record: Record) -> Figure:
    measured = record[claim.quantity]
    values = {name: Spread.of(measured[name]) for name in claim.runtimes if name in measured}
    best = min((name for name in claim.peers if name in values), key=lambda name: values[name].middle, default=None)
    ratio = share = None
    if ours := measured.get(claim.subject):
        if claim.quantity == "first_extra":
            ours = [max(value, LEAST_FIRST_EXTRA) for value in ours]
        if best is not None:
            ratio = Spread.of_ratios(measured[best], ours)
        if record.get("peaks"):
            share = median(row.amount / seconds / peak for seconds, peak in zip(ours, record["peaks"], strict=True))
    return Figure(row, claim, values, best, ratio, share)


def figures_of(rows: Iterable[Row], records: Mapping[str, Record]) -> Iterator[Figure]:
    for row in rows:
        if row.name in records:
            found = (figure_of(row, claim, records[row.name]) for claim in row.claims)
            yield from (figure for figure in found if figure.values)


def mean_ratio(figures: Iterable[Figure]) -> Spread:
    """The geometric mean of the ratios, and those of their quartiles."""
    ratios = [(figure.ratio.middle, figure.ratio.low, figure.ratio.high) for figure in figures if figure.ratio]
    return Spread(*map(geometric_mean, zip(*ratios, strict=True)))
