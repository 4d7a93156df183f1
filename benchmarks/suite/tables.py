"""The Markdown tables, each under the name of its place in the docs."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import median

from suite import rows
from suite.figures import Figure, Spread, figures_of, mean_ratio
from suite.measuring import Record
from suite.runtimes import RUNTIMES

Records = Mapping[str, Record]

LIMITS = {"fma": "FMA", "read": "read", "copy": "copy", "update": "update"}
GROWTH_ALLOWANCE = 1.1


def number(value: float) -> str:
    """With three significant digits, or with all before the point."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value) or 1)))}f}"


def ranged(spread: Spread, show: Callable[[float], str] = "{:.2f}".format) -> str:
    """A single measurement has no range."""
    return show(spread.middle) + (f" ({show(spread.low)} to {show(spread.high)})" if spread.low < spread.high else "")


def amount(spread: Spread | None, quantity: str) -> str:
    """With its unit, and with half the distance between the quartiles."""
    if spread is None:
        return ""
    size = abs(spread.middle)
    unit, scale = ("MiB", 2**-20) if quantity == "bytes" else ("ms", 1e3) if size >= 1e-3 else ("µs", 1e6)
    error = f" ±{50 * (spread.high - spread.low) / size:.0f}%" if spread.low < spread.high and size else ""
    return f"{number(spread.middle * scale)} {unit}{error}"


def verdict(target: str, met: bool | None) -> str:
    return "" if met is None else f"{target} met" if met else f"{target} **missed**"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty; nothing at all if there are no lines."""
    body = list(lines)
    kept = [column for column in range(len(header)) if any(line[column] for line in body)]
    every = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(line[column] for column in kept)} |" for line in every)


def comparison(figures: Sequence[Figure], titles: Mapping[str, str] | None = None) -> str:
    names = list(dict.fromkeys(name for figure in figures for name in figure.claim.runtimes))
    header = [(titles or {}).get(name, RUNTIMES[name].title) if name in RUNTIMES else name for name in names]

    def line(figure: Figure) -> list[str]:
        values = [amount(figure.values.get(name), figure.claim.quantity) for name in names]
        share = f"{figure.share:.0%} {LIMITS[figure.row.limit]}" if figure.share and figure.row.limit else ""
        ratio = ranged(figure.ratio) if figure.ratio else ""
        return [figure.row.title, *values, ratio, verdict(f"{figure.claim.target or 0:.2f}", figure.met), share]

    return table(["", *header, "Ratio", "Target", "Of the peak"], map(line, figures))


def against_the_best(figures: Sequence[Figure]) -> str:
    """For users: PyTorch in its fastest setting, and no targets."""

    def line(figure: Figure) -> list[str]:
        names = figure.claim.subject, figure.best_peer or "", "llama.cpp"
        ours, theirs, beside = (amount(figure.values.get(name), figure.claim.quantity) for name in names)
        return [figure.row.title, ours, theirs, ranged(figure.ratio) if figure.ratio else "", beside]

    return table(["", "`samebits run`", "PyTorch", "Ratio", "llama.cpp"], map(line, figures))


def side_by_side(columns: Mapping[str, Sequence[Figure]]) -> str:
    """A line for each model, with its step's time in the first column's setting and its ratio in each."""
    ratios = {name: {f.row.title: f.ratio for f in figures if f.ratio} for name, figures in columns.items()}
    times = {f.row.title: amount(f.values[f.claim.subject], "seconds") for f in next(iter(columns.values()))}
    titles = dict.fromkeys(title for column in ratios.values() for title in column)
    lines = [
        [title, times.get(title, ""), *(ranged(column[title]) if title in column else "" for column in ratios.values())]
        for title in titles
    ]
    means = [f"**{mean_ratio(columns[name]).middle:.2f}**" if column else "" for name, column in ratios.items()]
    return table(["", "A step", *columns], [*lines, ["**Geometric mean**", "", *means]] if lines else [])


def matmul_summary(figures: Sequence[Figure]) -> str:
    ratios = [(figure.ratio, figure) for figure in figures if figure.ratio]
    lines = []
    if ratios:
        mean, (worst, where) = mean_ratio(figures), min(ratios, key=lambda pair: pair[0].middle)
        under = sum(not figure.met for _, figure in ratios)
        mean_verdict = verdict(f"{rows.MATMUL_MEAN:.2f}", mean.middle >= rows.MATMUL_MEAN)
        worst_verdict = verdict(f"{rows.MATMUL_WORST:.2f}", not under) + (f" by {under}" if under else "")
        lines.append([f"Geometric mean of {len(ratios)} ratios", ranged(mean), mean_verdict])
        lines.append([f"Worst ratio: {where.row.title}", ranged(worst), worst_verdict])
    if shares := [figure.share for figure in figures if figure.share and "/1024x1024x1024-" in figure.row.name]:
        target, share = rows.MATMUL_SHARE_AT_1024, median(shares)
        lines.append(["Share of the FMA peak at 1024", f"{share:.0%}", verdict(f"{target:.0%}", share >= target)])
    return table(["", "Measured", "Target"], lines)


def growth_lines(records: Records) -> Iterator[list[str]]:
    for growth in rows.GROWTHS:
        if record := records.get(growth.name):
            time, first, memory = (
                Spread.of_ratios(record[quantity]["large"], record[quantity]["small"])
                for quantity in ("seconds", "first", "bytes")
            )
            met = time.middle <= GROWTH_ALLOWANCE * growth.work and memory.middle <= GROWTH_ALLOWANCE * 10
            size, tenths = growth.sizes[growth.grown], "{:.1f}x".format
            large = [amount(Spread.of(record[quantity]["large"]), quantity) for quantity in ("seconds", "bytes")]
            factors = [f"{growth.work}x", *(ranged(spread, tenths) for spread in (time, first, memory))]
            yield [f"{growth.title} {size:,} to {10 * size:,}", *factors, ", ".join(large), verdict("", met).strip()]


def habit_lines(records: Records) -> Iterator[list[str]]:
    for name, (title, _) in rows.HABITS.items():
        if record := records.get(name):
            ratio = Spread.of_ratios(record["seconds"]["with"], record["seconds"]["without"])
            yield [title, ranged(ratio, lambda value: f"{value - 1:+.1%}")]


def peak_lines(records: Records) -> Iterator[list[str]]:
    for limit, title in LIMITS.items():
        bound = (records[row.name] for row in rows.ROWS if row.limit == limit and row.name in records)
        if rates := [rate / 1e9 for record in bound for rate in record["peaks"]]:
            yield [f"{title}, {'GFLOP/s' if limit == 'fma' else 'GB/s'}", ranged(Spread.of(rates), number)]


def all_tables(records: Records) -> dict[str, str]:
    """Those that there are records for."""
    figures = list(figures_of(rows.ROWS, records))

    def of(section: str, subject: str = "samebits", quantity: str = "seconds") -> list[Figure]:
        chosen = [f for f in figures if f.row.name.startswith(f"{section}/") and f.claim.quantity == quantity]
        return [f for f in chosen if f.claim.subject == subject and (subject == "samebits" or subject in f.values)]

    steps = {
        "float32": of("models", "run"),
        "`torch.compile`": of("models", "run-compiled"),
        "bfloat16": of("models-bfloat16", "run"),
        "Peak memory": of("models-memory", "run", "bytes"),
    }
    tables = {
        "models": side_by_side(steps),
        "other-models": against_the_best(of("other-models", "run")),
        "generate": against_the_best(of("generate", "run")),
        "products": against_the_best(of("products", "run")),
        "peaks": table(["Peak", "Measured"], peak_lines(records)),
        "jobs": comparison(of("jobs")),
        "backend": comparison(of("jobs", "backend")),
        "matmul": comparison(of("matmul")),
        "matmul-summary": matmul_summary(of("matmul")),
        "gpt2": comparison(of("gpt2"), {"eager": "`transformers`", "eager-openblas": "on OpenBLAS"}),
        "ops": comparison(of("ops")),
        "small": comparison(of("small")),
        "first-step": comparison(of("fresh", quantity="first_extra")),
        "memory": comparison(of("fresh", quantity="bytes")),
        "growth": table(["", "Work", "Time", "First call", "Memory", "The larger", "Target"], growth_lines(records)),
        "habits": table(["", "Cost"], habit_lines(records)),
        **{name.split("/")[1]: records[name]["text"] for name in rows.PROGRAMS if name in records},
    }
    return {name: text for name, text in tables.items() if text}
