"""Records the values that the program takes out of PyTorch, in every step."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

import torch

import samebits.torch
from samebits.debug.probes._common import user_file, user_site
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._locations import TORCH_FOLDER
from samebits.debug.probes.torch._patches import Function, Patches, skip_dynamo_recursively
from samebits.debug.probes.torch._session import Session

_READERS = (
    "item tolist numpy __array__ __dlpack__ __float__ __int__ __bool__ __index__ __complex__ __repr__ __format__ "
    "__reduce_ex__"
)
# The bridge's folder and this probe's.
_OWN_FOLDERS = tuple(os.path.join(os.path.dirname(file), "") for file in (samebits.torch.__file__, __file__))
_READING_FOR_THE_PROGRAM = ("serialization.py", "utils/tensorboard", "utils/dlpack.py", "nn/parameter.py")


@functools.cache
def _is_internal(filename: str) -> bool:
    """PyTorch reads step counters and seeds for itself, and the bridge's kernels read their operands."""
    if filename.startswith(TORCH_FOLDER):
        return not filename.removeprefix(TORCH_FOLDER).startswith(_READING_FOR_THE_PROGRAM)
    return filename.startswith(_OWN_FOLDERS)


class Reads:
    def __init__(self, session: Session, patches: Patches) -> None:
        self._session = session
        for name in _READERS.split():
            patches.wrap(torch.Tensor, name, functools.partial(self._reading, name))

    def _reading(self, reader: str, read: Function) -> Function:
        session = self._session

        def wrapper(tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
            if session.is_detailed:
                result = session.unrecorded(read, tensor, *args, **kwargs)
            else:
                result = read(tensor, *args, **kwargs)
            caller = sys._getframe().f_back
            if caller is not None and self._is_for_the_program(caller.f_code.co_filename):
                session.run_internal(self._record, tensor, reader)
            return result

        return wrapper

    @skip_dynamo_recursively
    def _is_for_the_program(self, filename: str) -> bool:
        if _is_internal(filename) or self._session.thread.is_loading:
            return False
        # Within a region, a compiler may log or pickle tensors through any library, or through code that it generated.
        return not self._session.is_hidden() or (not filename.startswith("<") and user_file(filename) is not None)

    def _record(self, tensor: Any, reader: str) -> None:
        session = self._session
        if not traits_of(tensor).has_values or torch._C._get_tracing_state() or torch.nn.parameter.is_lazy(tensor):
            return
        if not session.is_detailed:
            site = (*user_site(), "")
            session.writer.output(session.values.describe(tensor, site), site)
            return
        if session.is_hidden(own_calls=1):
            session.values.invalidate()  # the read is inside a region or a kernel
        location = session.locator.here()._replace(is_sink=True)
        session.writer.output(session.values.read(tensor, location, check=True), location.site)
        if reader in ("numpy", "__array__", "__dlpack__") and (memory := session.values.memory_of(tensor)) is not None:
            memory.exposed_at = location.site
            memory.is_shared |= reader == "__dlpack__"
