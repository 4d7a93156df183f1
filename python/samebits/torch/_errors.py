"""How the bridge says no."""


class UnsupportedOpError(RuntimeError):
    """A PyTorch op has no samebits kernel, and PyTorch's own could give other bits on another machine."""

    __module__ = "samebits.torch"
