"""Where in the program an op happens: its line, its module and its phase."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import sysconfig
import threading
from types import FrameType
from typing import Any, NamedTuple

import torch

import samebits
from samebits import _core
from samebits.debug.probes._common import Site, user_file
from samebits.debug.probes.torch._closures import is_in_closure
from samebits.debug.probes.torch._modules import Modules
from samebits.torch._gradient_order import creation_number

Phase = _core.TracePhase

TORCH_FOLDER = os.path.join(os.path.dirname(torch.__file__), "")
_OWN_FOLDER = os.path.join(os.path.dirname(samebits.__file__), "")
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_MODULE_LOAD = torch.nn.Module._load_from_state_dict.__code__
_OPTIMIZER_STEP = torch.optim.Optimizer.profile_hook_step(lambda: None).__code__
_BACKWARD, _GRAD = torch.autograd.backward.__code__, torch.autograd.grad.__code__
_MOST_NODES = 1 << 18


class Location(NamedTuple):
    site: Site
    phase: _core.TracePhase
    module: Any = None
    is_about_weights: bool = False
    is_sink: bool = False  # the values leave PyTorch here, rather than being computed with

    def holds_weight(self, tensor: Any) -> bool:
        if self.is_about_weights or isinstance(tensor, torch.nn.Parameter):
            return True
        return self.module is not None and any(buffer is tensor for buffer in self.module._buffers.values())


@functools.cache
def _program_file(filename: str) -> str | None:
    return None if filename.startswith(TORCH_FOLDER) else user_file(filename)


@functools.cache
def _is_library(filename: str) -> bool:
    """Whether the file is of an installed package that is built on PyTorch, rather than of PyTorch or Python itself."""
    if filename.startswith(("<", TORCH_FOLDER, _OWN_FOLDER)) or user_file(filename):
        return False
    return "-packages" in filename or not filename.startswith(sysconfig.get_path("stdlib"))


def optimizer_steps_under_way() -> int:
    frame: FrameType | None = sys._getframe()
    count = 0
    while frame is not None:
        count += frame.f_code is _OPTIMIZER_STEP
        frame = frame.f_back
    return count


class _Nodes(threading.local):
    """The lines that made this thread's autograd nodes. PyTorch numbers the nodes as it makes them."""

    def __init__(self) -> None:
        self.sites: dict[int, Site] = {}
        self.count = 0
        self.latest_site: Site | None = None

    def claim_new(self, site: Site, count: int) -> None:
        # The newest node belongs to the op that is about to run. Older unclaimed nodes belong to the op before it:
        # autograd adds nodes after a write to a view.
        for number in range(max(self.count, count - 4), count - 1):
            self.sites[number] = self.latest_site or site
        self.sites[count - 1] = site
        self.count = count
        if len(self.sites) > _MOST_NODES:
            self.sites = dict(itertools.islice(self.sites.items(), _MOST_NODES // 2, None))


class Locator:
    """Reads the Python stack, so that modules and optimizers need no hooks on the way in."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._nodes = _Nodes()
        self._first_thread = vars(self._nodes)  # an accelerator's backward pass runs on a thread of its own

    def of_op(self) -> Location:
        location, nodes = self.here(), self._nodes
        if (count := torch._C._autograd._get_sequence_nr()) != nodes.count:
            nodes.claim_new(location.site, count)
        nodes.latest_site = location.site
        return location

    def continue_at(self, site: Site) -> None:
        """Backward ops whose node no recorded op made belong to this line."""
        self._nodes.latest_site = site

    def here(self) -> Location:
        """In a backward pass, the forward op's line, unless a hook, a Function or a checkpoint has one of its own."""
        node = torch._C._current_autograd_node()
        file, line, module, is_loading = "", 0, None, False
        library = "", 0
        phase = Phase.Forward if node is None else Phase.Backward
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            if code is _MODULE_CALL:
                if module is None:
                    module = frame.f_locals["self"]
            elif code is _OPTIMIZER_STEP and not is_in_closure(frame):
                phase = Phase.Update
                node = None
            elif code is _BACKWARD or code is _GRAD:
                phase = phase if phase is Phase.Update else Phase.Backward
                if file or node is not None:
                    break
            elif code is _MODULE_LOAD:
                is_loading = True
            elif not file and (found := _program_file(code.co_filename)):
                file, line = found, frame.f_lineno or 0
            elif not file and not library[0] and _is_library(code.co_filename):
                library = code.co_filename, frame.f_lineno or 0
            frame = frame.f_back
        inside = ("", "") if module is None else (self._modules.path_of(module), type(module).__name__)
        if node is not None and (forward := self._forward_site(node)) is not None:
            if not file and not library[0]:
                return Location(forward, phase, module)
            if module is None:
                inside = forward[2], forward[3] if len(forward) > 3 else ""
            file, line = (file, line) if file else forward[:2]
        return Location((file, line, *inside, *library), phase, module, is_loading)

    def _forward_site(self, node: Any) -> Site | None:
        number, nodes = creation_number(node), self._nodes
        # AccumulateGrad has no number. It runs straight after the node that gave it the last part of its gradient.
        site: Site | None = nodes.sites.get(number) or self._first_thread["sites"].get(number) or nodes.latest_site
        return site
