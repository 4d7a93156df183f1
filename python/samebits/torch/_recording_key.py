"""The dispatch key that a thread includes while the debugger records its ops, which the bridge must know too."""

import torch

RECORDING_KEY = torch._C.DispatchKey.Negative


def is_recording_ops() -> bool:
    """Whether this thread's ops are being recorded."""
    return bool(torch._C._dispatch_tls_is_dispatch_key_included(RECORDING_KEY))
