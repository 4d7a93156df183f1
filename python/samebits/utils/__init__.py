"""Tools around training."""

from samebits.utils import data

__all__ = ["data"]
