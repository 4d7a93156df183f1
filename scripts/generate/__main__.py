"""Writes the files that follow from the op table. With --check it only fails if one of them is out of date."""

import argparse
import sys

import cpp_api
import python_names
import reference_pages

from op_table import ROOT, read_table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check

    table = read_table()
    files = python_names.files(table) | cpp_api.files(table) | reference_pages.files(table)
    stale = [path for path, text in files.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    for path in stale:
        if is_check:
            print(f"{path.relative_to(ROOT)} does not match the op table; run `make generate`", file=sys.stderr)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path], encoding="utf-8")
            print(f"wrote {path.relative_to(ROOT)}")
    return 1 if is_check and stale else 0


sys.exit(main())
