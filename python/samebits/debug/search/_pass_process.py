"""The process of one pass of `compare` or `check`. Its arguments are a job in JSON, and then the script's words."""

import contextlib
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

from samebits import _core
from samebits._tooling._errors import TROUBLE, CommandError
from samebits._tooling._script import Script
from samebits.debug._recorder import Detail, Recorder
from samebits.debug.search._passes import PROCESSORS
from samebits.process import choices

_SECONDS_TO_UNWIND = 5
_STEPS_OF_NOTICE = 2  # ranks that train together are never this far apart


class _Pass:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._started = time.monotonic()
        self._stopped = False
        if sys.version_info < (3, 13) and (count := job["variables"].get(PROCESSORS, "")).isdecimal():
            os.cpu_count = lambda: int(count)
        place = _core._launch() if job["ranks"] else (0, 1)
        self._outcome = Path(job["outcome"] + _core._trace_rank_suffix(place[0]))
        self._recorder = Recorder(job["trace"], Detail(**job["detail"]), job["bridge"], job["layer_names"], place)
        self._recorder.call_after_each_step(self._stop_if_due)

    def run(self, script: Script) -> int:
        status = self._recorder.run(script)
        if not self._stopped and self._recorder.in_own_process:
            self._write_outcome()
        return status

    def _stop_if_due(self) -> None:
        """End the trace at the end of a step, as if the script had, and unwind the script so that it cleans up."""
        writer, limit = self._recorder.writer, self._job["limit"]
        if not self._recorder.in_own_process:
            return
        if not self._stopped:
            has_enough = limit["steps"] is not None and writer.step >= limit["steps"]
            is_late = limit["seconds"] is not None and time.monotonic() - self._started > limit["seconds"]
            must_stop = is_late or bool(writer.failure)
            if not (has_enough or (self._do_all_ranks_stop(must_stop) if self._job["ranks"] else must_stop)):
                return
            self._stopped = True
            writer.finish([], [], 0)
            self._write_outcome()
            # The script may catch the exception, or have threads that wait for the training to end.
            timer = threading.Timer(_SECONDS_TO_UNWIND, os._exit, [0])
            timer.daemon = True
            timer.start()
        raise SystemExit(0)

    def _do_all_ranks_stop(self, must_stop: bool) -> bool:
        """They must stop at one step. The first that has to names it in a link, which only one of them can make."""
        link, step = f"{self._job['outcome']}.stop", self._recorder.writer.step
        if must_stop:
            with contextlib.suppress(FileExistsError):
                os.symlink(str(step + _STEPS_OF_NOTICE), link)
        return os.path.islink(link) and step >= int(os.readlink(link))

    def _write_outcome(self) -> None:
        recorder = self._recorder
        outcome = {
            "steps": recorder.writer.step,
            "stopped": self._stopped,
            "settings": recorder.settings(),
            "overridden": [name for name, value in self._job["variables"].items() if os.environ.get(name) != value],
            "choices": choices.made(),
            "write_failure": recorder.writer.failure,
            "probe_failure": recorder.writer.probe_failure,
        }
        self._outcome.write_text(json.dumps(outcome))


def _main() -> int:
    try:
        script = Script.from_words(sys.argv[2:])
        return _Pass(json.loads(sys.argv[1])).run(script)
    except (CommandError, OSError) as error:
        print(f"samebits: {error}", file=sys.stderr)
        return TROUBLE


if __name__ == "__main__":
    sys.exit(_main())
