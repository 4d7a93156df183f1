"""Compares ports of models with their references, as they are and with slips, and scores the debugger's answers.

A correct port must pass `samebits diff --rtol 1e-4`. A slip is named if the first origin's line on the port's side is
the changed line. The sweep fails if too few are. It also counts the slips whose line is at least among the origin's
lines `between`. Runs without the debugger show first that each port is right, and that each slip matters.
"""

import argparse
import fnmatch
import json
import runpy
import sys
import tempfile
from pathlib import Path

import runs

RTOL = 1e-4
CORRECT_WITHIN = 1e-5


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="only these, as in gpt2/* or */correct")
    parser.add_argument("--slips", type=Path, default=runs.HERE / "slips.py", metavar="FILE", help="another list")
    parser.add_argument("--at-least", type=float, default=0.95, metavar="SHARE", help="of the slips must be named")
    parser.add_argument("--traces", type=Path, metavar="DIR", help="keep the traces here, and reuse those that are")
    parser.add_argument("--record", action="store_true", help="record the kept traces again, for a changed recorder")
    parser.add_argument("--pretrained", action="store_true", help="only the published GPT-2, which is downloaded")
    return parser.parse_args()


def chosen_runs(arguments, folder):
    slips = [] if arguments.pretrained else runpy.run_path(str(arguments.slips))["SLIPS"]
    ports = ["pretrained"] if arguments.pretrained else dict.fromkeys(port for port, *_ in slips)
    every = [runs.correct(folder, port) for port in ports] + [runs.slipped(folder, *slip) for slip in slips]
    names = [str(run) for run in every]
    if len(set(names)) < len(names):
        sys.exit(f"two slips of one port have the same name in {arguments.slips}")
    for pattern in arguments.patterns:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"nothing is named {pattern}. The names are:\n{' '.join(names)}")
    return [run for run in every if any(fnmatch.fnmatch(str(run), pattern) for pattern in arguments.patterns or ["*"])]


def check_premises(chosen):
    faults = []
    for run in chosen:
        distance = runs.distance(run)
        if run.line is None and distance > CORRECT_WITHIN:
            faults.append(f"{run} is {distance:.1e} from its reference, so it is no correct port")
        if run.line is not None and distance <= RTOL:
            faults.append(f"{run} moves the results by only {distance:.1e}, so it is no slip")
    if faults:
        sys.exit("\n".join(faults))


def diff_job(run):
    traces = runs.reference(run.folder, run.port).file("trace"), run.file("trace")
    return {"command": ["diff", "--json", "--rtol", str(RTOL), *traces], "log": run.file("json")}


def first_origin(run, status):
    """The port's side of it, which is empty if there is none, and a phrase about it."""
    if status not in (0, 1):
        return {}, f"diff ended with status {status}; see {run.file('json')}"
    if status == 0:
        return {}, "called equal"
    origin = json.loads(run.file("json").read_text())["origins"][0]
    side = origin["b"] or {}
    place = f"{side['op']} at {Path(side['file']).name}:{side['line']}" if side else "nothing in the port"
    return side, f"the first origin is {place} ({origin['cause']})"


def is_changed_line(run, place):
    return (Path(place.get("file", "")).name, place.get("line")) == (run.file("py").name, run.line)


def score(chosen, outcomes, pass_mark):
    """Prints each miss and the totals, and returns whether the debugger passes."""
    ports = passed = slips = named = near = 0
    for run, outcome in zip(chosen, outcomes, strict=True):
        side, phrase = first_origin(run, outcome["status"])
        if run.line is None:
            ports += 1
            passed += outcome["status"] == 0
            if outcome["status"] != 0:
                print(f"FAILED  {run}: {phrase}")
            continue
        is_named = is_changed_line(run, side)
        is_near = is_named or any(is_changed_line(run, place) for place in side.get("between", []))
        slips, named, near = slips + 1, named + is_named, near + is_near
        if not is_named:
            print(f"{'BETWEEN' if is_near else 'MISSED '} {run}, line {run.line}: {phrase}")
    if ports:
        print(f"correct ports: {passed} of {ports} pass")
    if slips:
        print(f"slips named by the first origin: {named} of {slips} ({named / slips:.1%})")
        print(f"slips named, or among its lines between: {near} of {slips} ({near / slips:.1%})")
    seconds, peak = (max(outcome[name] for outcome in outcomes) for name in ("seconds", "bytes"))
    print(f"a diff took at most {seconds:.1f} s and {peak / 1e9:.2f} GB")
    return passed == ports and named >= pass_mark * slips


def sweep(arguments, folder):
    chosen = chosen_runs(arguments, folder)
    references = [runs.reference(folder, port) for port in dict.fromkeys(run.port for run in chosen)]
    if arguments.record:
        for run in references + chosen:
            run.file("trace").unlink(missing_ok=True)
    for suffix in ("npz", "trace"):  # one after the other, since both write the weights
        runs.make(references, [suffix])
    runs.make(chosen, ["npz", "trace"])
    check_premises(chosen)
    return score(chosen, runs.in_forks([diff_job(run) for run in chosen], ["samebits.cli._diff"]), arguments.at_least)


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if sweep(arguments, (arguments.traces or Path(temporary)).resolve()) else 1)
