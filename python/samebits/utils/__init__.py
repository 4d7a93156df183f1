"""Tools around training."""

from samebits.utils import checkpoint, data, hooks

__all__ = ["checkpoint", "data", "hooks"]
