"""Measures samebits beside its peers, and prints Markdown tables. docs/internals/performance.md describes the method.

python benchmarks/compare.py --output build/bench.json      # everything; report.py puts it in the docs
python benchmarks/compare.py gpt2 small                     # two sections
python benchmarks/compare.py jobs/gpt --runtimes samebits eager --rounds 5
python benchmarks/compare.py 'matmul/1024x*'
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from suite import rows
from suite.measuring import Bench, Record
from suite.processes import BenchmarkError, keep_to_cores, others_are_running
from suite.results import Results, describe_machine
from suite.runtimes import ROOT, RUNTIMES
from suite.tables import all_tables


def measurements(bench: Bench, runtimes: Sequence[str]) -> dict[str, Callable[[], Record]]:
    """Of the rows that any of `runtimes` takes part in."""
    found: dict[str, Callable[[], Record]] = {
        row.name: partial(bench.row, row) for row in rows.ROWS if bench.runtimes_of(row)
    }
    if "samebits" in runtimes:
        found |= {growth.name: partial(bench.growth, growth) for growth in rows.GROWTHS}
        found |= {name: partial(bench.habit, options) for name, (_, options) in rows.HABITS.items()}
        found |= {name: partial(bench.program, program) for name, program in rows.PROGRAMS.items()}
    return found


def select(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    def matches(name: str, pattern: str) -> bool:
        return fnmatchcase(name, pattern) or name.startswith(f"{pattern}/")

    for pattern in patterns:
        if not any(matches(name, pattern) for name in names):
            raise BenchmarkError(f"no row of these runtimes matches '{pattern}'; --list shows their names")
    return [name for name in names if not patterns or any(matches(name, pattern) for pattern in patterns)]


def run(args: argparse.Namespace) -> bool:
    """Returns whether every row could be measured. One that fails does not cost the others."""
    with Bench(args.threads, args.programs, args.runtimes, args.rounds) as bench:
        available = measurements(bench, args.runtimes)
        names = select(list(available), args.rows)
        if args.list:
            print("\n".join(names))
            return True
        keep_to_cores(args.threads)
        results = Results(describe_machine(), args.threads, bench.versions)
        for name in names:
            if args.output:
                results.merge_into(args.output)
            start = time.perf_counter()
            try:
                results.records[name] = available[name]()
                warning = "; other programs are running, which distorts the ratios" * others_are_running()
                print(f"{name}: {time.perf_counter() - start:.1f} s{warning}", file=sys.stderr)
            except BenchmarkError as error:
                print(f"{name}: FAILED: {error}", file=sys.stderr)
                bench.close()
    if args.output:
        results.merge_into(args.output)
    for name, text in all_tables(results.records).items():
        print(f"\n{name}\n\n{text}")
    return len(results.records) == len(names)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but is {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", help="sections, rows or patterns with * (default: all)")
    add("--list", action="store_true", help="only print the rows' names")
    add("--runtimes", nargs="+", choices=list(RUNTIMES), default=list(RUNTIMES))
    add("--rounds", type=positive, help="instead of each row's own number")
    add("--threads", type=positive, default=2)
    add("--output", type=Path, metavar="FILE", help="merge the results into this JSON file as they come")
    add("--programs", type=Path, metavar="DIR", default=ROOT / "build/release/benchmarks", help="where bench_* are")
    try:
        sys.exit(0 if run(parser.parse_args()) else 1)
    except (BenchmarkError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
