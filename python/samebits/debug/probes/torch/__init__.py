"""Records an unmodified PyTorch program. Only `attach` imports PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samebits.debug.probes._common import Probe, Writer


def attach(writer: Writer) -> Probe:
    """Starts recording what this process does with PyTorch."""
    from samebits.debug.probes.torch._probe import TorchProbe

    return TorchProbe(writer)
