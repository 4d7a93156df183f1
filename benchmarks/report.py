"""Writes the results of compare.py into a page, between its markers, and their chart beside it.

    python benchmarks/report.py build/bench.json

A table goes between `<!-- bench NAME -->` and `<!-- end -->`. One that the file has no results for stays as it is.
"""

import argparse
import re
import sys
from pathlib import Path

from suite.chart import chart
from suite.processes import BenchmarkError
from suite.results import Results
from suite.runtimes import ROOT, RUNTIMES
from suite.tables import all_tables

PLACE = re.compile(r"(<!-- bench (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def describe(results: Results) -> str:
    named = [name for name in ("samebits", "eager", "jax", "openblas", "mkl") if name in results.versions]
    versions = [f"{RUNTIMES[name].title.split()[0]} {results.versions[name]}" for name in named if name in RUNTIMES]
    return f"{results.machine}, {results.threads} threads. {', '.join(versions)}."


def write_report(results: Results, page: Path) -> None:
    tables = {"machine": describe(results)} | all_tables(results.records)
    text = page.read_text()
    places = [place[2] for place in PLACE.finditer(text)]
    if homeless := [name for name in tables if name not in places]:
        raise BenchmarkError(f"{page} has no markers for: {', '.join(homeless)}")
    if stale := [name for name in places if name not in tables]:
        print(f"no results, so left as they were: {', '.join(stale)}", file=sys.stderr)
    page.with_suffix(".svg").write_text(chart(results.records))
    page.write_text(PLACE.sub(lambda at: f"{at[1]}\n{tables[at[2]]}\n\n{at[3]}" if at[2] in tables else at[0], text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the --output of compare.py")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/internals/performance.md")
    args = parser.parse_args()
    try:
        write_report(Results.read(args.results), args.page)
    except (BenchmarkError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
