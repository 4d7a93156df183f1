"""Runs jobs, each in a fork of one process that has imported the slow modules.

    python forks.py [MODULE...] < JOBS

JOBS is a JSON list. A job has a `log` for its output, and either the words of a samebits `command`, or the words of a
`script` to run unrecorded and a file for the `results` that it leaves in `logits` and `loss`. Prints a list with
each job's `status`, `seconds` and peak memory in `bytes`.
"""

import gc
import importlib
import json
import os
import runpy
import sys
import time
import traceback


def run_plainly(words, results):
    import numpy as np

    sys.argv = words
    variables = runpy.run_path(words[0], run_name="__main__")
    tensors = {name: variables[name] for name in ("logits", "loss")}
    np.savez(results, **{name: (x.detach() if hasattr(x, "detach") else x).numpy() for name, x in tensors.items()})
    return 0


def run_in_child(job):
    status = 2
    try:
        log = os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        if "command" in job:
            status = importlib.import_module("samebits.cli").main(job["command"])
        else:
            status = run_plainly(job["script"], job["results"])
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def run_all(jobs):
    running, outcomes = {}, [None] * len(jobs)

    def wait():
        child, status, usage = os.wait4(-1, 0)
        index, start = running.pop(child)
        seconds, peak = time.monotonic() - start, usage.ru_maxrss * 1024
        outcomes[index] = {"status": os.waitstatus_to_exitcode(status), "seconds": seconds, "bytes": peak}

    for index, job in enumerate(jobs):
        if len(running) == len(os.sched_getaffinity(0)):
            wait()
        if (child := os.fork()) == 0:
            run_in_child(job)
        running[child] = index, time.monotonic()
    while running:
        wait()
    return outcomes


if __name__ == "__main__":
    for module in sys.argv[1:]:
        importlib.import_module(module)
    gc.freeze()  # or each recording's garbage collection would copy all of these modules
    print(json.dumps(run_all(json.load(sys.stdin))))
    gc.unfreeze()  # or extension modules report their objects as leaked
