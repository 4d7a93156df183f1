"""Writes the results of compare.py into the docs, between their markers, and the chart beside the last page.

    python benchmarks/report.py build/bench.json

A table goes between `<!-- bench NAME -->` and `<!-- end -->`. One that the file has no results for stays as it is.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from suite.chart import chart
from suite.processes import BenchmarkError
from suite.results import Results
from suite.runtimes import ROOT
from suite.tables import all_tables

PLACE = re.compile(r"(<!-- bench (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


PAGES = (ROOT / "docs/performance.md", ROOT / "docs/internals/performance.md")
# The runtimes whose versions each page's first line gives.
NAMED = {
    "library-machine": {"library-eager": "PyTorch", "llama.cpp": "llama.cpp"},
    "machine": {"samebits": "samebits", "eager": "PyTorch", "jax": "JAX", "openblas": "OpenBLAS", "mkl": "MKL"},
}


def describe(results: Results) -> dict[str, str]:
    found = {
        place: [f"{title} {results.versions[name]}" for name, title in names.items() if name in results.versions]
        for place, names in NAMED.items()
    }
    start = f"{results.machine}, {results.threads} threads."
    return {place: f"{start} {', '.join(versions)}." for place, versions in found.items() if versions}


def write_report(results: Results, pages: Sequence[Path]) -> None:
    tables = describe(results) | all_tables(results.records)
    texts = {page: page.read_text() for page in pages}
    places = [place[2] for text in texts.values() for place in PLACE.finditer(text)]
    if homeless := [name for name in tables if name not in places]:
        raise BenchmarkError(f"the pages have no markers for: {', '.join(homeless)}")
    if stale := [name for name in places if name not in tables]:
        print(f"no results, so left as they were: {', '.join(stale)}", file=sys.stderr)
    if "jobs" in tables:
        pages[-1].with_suffix(".svg").write_text(chart(results.records))
    for page, text in texts.items():
        page.write_text(
            PLACE.sub(lambda at: f"{at[1]}\n{tables[at[2]]}\n\n{at[3]}" if at[2] in tables else at[0], text)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the --output of compare.py")
    args = parser.parse_args()
    try:
        write_report(Results.read(args.results), PAGES)
    except (BenchmarkError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
