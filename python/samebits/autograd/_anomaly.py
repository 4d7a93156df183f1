"""Anomaly mode."""

from __future__ import annotations

from samebits import _core
from samebits._grad_mode import _checked, _Switch
from samebits._scope import StateScope


class detect_anomaly(StateScope):
    """A context manager and decorator under which recorded ops remember the line that called them.

    With `check_nan`, a backward pass evaluates each gradient as it goes, and the first NaN is an error with that line.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = _checked(self, check_nan, "check_nan")

    def _enter(self) -> _core._StateChange:
        return _core._enter_anomaly_mode(True, self.check_nan)


class set_detect_anomaly(_Switch):
    """Sets anomaly mode at once. As a context manager or decorator it sets it only for that block or function."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self.check_nan = _checked(self, check_nan, "check_nan")
        super().__init__(mode)

    def _enter(self) -> _core._StateChange:
        return _core._enter_anomaly_mode(self.mode, self.check_nan)
