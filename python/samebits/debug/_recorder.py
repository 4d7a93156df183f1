"""Runs a script in this process, with each framework's probe attached once the script has imported it."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from samebits import _core
from samebits._proof import outcome
from samebits._tooling import _script
from samebits._tooling._errors import CommandError
from samebits.debug._frameworks import FRAMEWORKS, Settings
from samebits.debug.probes._common import Labelled, Probe, Writer
from samebits.debug.probes._import_watcher import ImportWatcher
from samebits.optim import Optimizer


@dataclass(frozen=True)
class Detail:
    """The steps whose ops are recorded, and which of their values are kept: "none", "small" or "all"."""

    first: int = 0
    end: int | None = None
    values: str = "small"
    ending: bool = False  # whether to keep the final weights' elements, whatever the rest says


CHEAP = Detail(0, 0, "none")


def _after_native_steps(writer: Writer, function: Callable[[], None]) -> None:
    """Calls `function` after each native step. Those end in C++, not in `Writer`, so each class's `step` is wrapped."""
    initialise = Optimizer.__init__

    wrapped: set[type] = set()

    def wrap(kind: Any) -> None:
        wrapped.add(kind)
        step = kind.step

        @functools.wraps(step)
        def watched_step(*args: Any, **kwargs: Any) -> Any:
            before = writer.step
            result = step(*args, **kwargs)
            if writer.step != before:
                if writer.wants_ending:
                    writer.trained = args[0]
                function()
            return result

        kind.step = watched_step

    @functools.wraps(initialise)
    def watched_initialise(self: Optimizer, /, *args: Any, **kwargs: Any) -> None:
        if type(self) not in wrapped:
            wrap(type(self))
        initialise(self, *args, **kwargs)

    Optimizer.__init__ = watched_initialise  # type: ignore[method-assign, assignment]


class Recorder:
    """`bridge` puts PyTorch on samebits' kernels, and `layer_names` varies Keras' automatic names.

    `place` is this process's rank and the number of ranks, each of which writes its own file of the set `path`.
    """

    def __init__(
        self,
        path: str,
        detail: Detail,
        bridge: bool = False,
        layer_names: str | None = None,
        place: tuple[int, int] = (0, 1),
    ) -> None:
        outcome.is_digest_wanted = False
        if bridge:
            from samebits._tooling._bridge import start_bridge

            start_bridge([])
        rank, ranks = place
        try:
            self.writer = Writer(path, detail.first, detail.end, detail.values, rank, _core.get_num_threads(), ranks)
        except RuntimeError as error:
            raise CommandError(str(error)) from None
        self.writer.wants_ending = detail.ending
        self._layer_names = layer_names
        self._process = os.getpid()
        self._probes: dict[str, Probe] = {}

    @property
    def in_own_process(self) -> bool:
        """False in a child that the script forked, which also runs on to the end."""
        return os.getpid() == self._process

    def settings(self) -> dict[str, Settings]:
        """Of each framework that the script has used."""
        return {name: settings for name in self._probes if (settings := FRAMEWORKS[name].settings())}

    def call_after_each_step(self, function: Callable[[], None]) -> None:
        """What `function` raises comes out of the script's call of its optimizer."""
        self.writer.after_step = function
        _after_native_steps(self.writer, function)

    def run(self, script: _script.Script) -> int:
        """Run the script, its threads and its atexit functions, then end the trace. Returns the script's status."""
        ImportWatcher([*FRAMEWORKS, "tensorflow"], self._attach).start()
        status = script.run()
        script_globals = vars(sys.modules["__main__"])
        _script.shut_down()
        if self.in_own_process:
            self._finish(script_globals, status if status >= 0 else 128 - status)
        return status

    def _attach(self, name: str) -> None:
        if name not in FRAMEWORKS or not self.in_own_process:
            return
        with self.writer.needing(f"this version of {name}"):
            if name == "keras" and self._layer_names:
                importlib.import_module("samebits.debug.probes.keras._layer_names").vary(self._layer_names)
            self._probes[name] = importlib.import_module(FRAMEWORKS[name].probe).attach(self.writer)

    def _finish(self, script_globals: dict[str, object], status: int) -> None:
        state: Labelled = []
        variables: Labelled = []
        if self.writer.wants_ending:
            self.writer.keep_ending()
        for name, probe in reversed(self._probes.items()):
            with contextlib.suppress(SystemExit), self.writer.needing(f"the end of {name}"):  # it has ended already
                its_state, its_variables = probe.finish(script_globals)
                state += its_state
                variables += its_variables
        if "tensorflow" in sys.modules and "keras" not in self._probes:
            self.writer.note("TensorFlow is recorded only through Keras", ("", 0, ""))
        if not self.writer.probe_failure:  # else the trace stays incomplete, and so is never called identical
            self.writer.finish(state, variables, status)
