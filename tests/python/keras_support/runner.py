"""Runs scripts, recorded or not, each in a fork of one process that has imported Keras. A job is a line of JSON."""

import json
import os
import signal
import sys

import keras  # noqa: F401

from samebits._tooling._script import Script
from samebits.debug._recorder import Detail, Recorder


def run(words, log, trace, detail, names, prelude):
    signal.alarm(600)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    exec(prelude, {})
    script = Script.from_words(words)
    try:
        return Recorder(trace, Detail(*detail), layer_names=names).run(script) if trace else script.run()
    except SystemExit as stop:  # the probe attaches before the script starts, as Keras is already imported
        return stop.code


for line in sys.stdin:
    if (child := os.fork()) == 0:
        status = run(**json.loads(line))
        sys.stdout.flush()
        os._exit(status)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
