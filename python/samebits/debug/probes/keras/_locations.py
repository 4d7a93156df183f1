"""Where in the user's program an op belongs: its phase, line and layer. Graph ops are marked as they are traced."""

import contextlib
import enum
import functools
import inspect
import itertools
import os
import sys
import weakref
from types import FrameType
from typing import Any, NamedTuple

import keras
from keras.src.backend.common import global_state
from tensorflow.python.eager import backprop, imperative_grad
from tensorflow.python.ops import gradients_util, resource_variable_ops

from samebits import _core
from samebits.debug.probes._common import Site, user_file
from samebits.debug.probes.keras._hooks import Function
from samebits.debug.probes.keras._recording import Recording

Phase = _core.TracePhase


class Location(NamedTuple):
    phase: Phase
    site: Site
    is_setup: bool = False  # part of building a layer or a variable
    order: int = 0  # of tracing


class _Frame(enum.Enum):
    USER = enum.auto()
    GRADIENT_RULE = enum.auto()
    GRAPH_GRADIENT_RULE = enum.auto()
    BACKWARD = enum.auto()
    UPDATE = enum.auto()
    FUNCTIONAL = enum.auto()
    SETUP = enum.auto()


def _name_of(function: Function) -> tuple[str, str]:
    code = inspect.unwrap(function).__code__
    return code.co_filename, code.co_name


# By file and function. Naming the functions themselves makes a version that lacks one fail at once.
_FRAMES = {
    _name_of(backprop._gradient_function): _Frame.GRADIENT_RULE,
    _name_of(gradients_util._MaybeCompile): _Frame.GRAPH_GRADIENT_RULE,
    _name_of(imperative_grad.imperative_grad): _Frame.BACKWARD,
    _name_of(gradients_util._GradientsHelper): _Frame.BACKWARD,
    _name_of(keras.Optimizer.apply): _Frame.UPDATE,
    _name_of(keras.optimizers.LossScaleOptimizer.apply): _Frame.UPDATE,
    _name_of(keras.Function._run_through_graph): _Frame.FUNCTIONAL,
    (_name_of(keras.Layer.build)[0], "build_wrapper"): _Frame.SETUP,
    _name_of(keras.Variable.__init__): _Frame.SETUP,
    _name_of(keras.Variable._initialize): _Frame.SETUP,
    _name_of(resource_variable_ops.ResourceVariable._init_from_args): _Frame.SETUP,
}

_order = itertools.count(1)
_marks: weakref.WeakKeyDictionary[Any, dict[str, Location]] = weakref.WeakKeyDictionary()
_written_at: weakref.WeakKeyDictionary[Any, tuple[str, int]] = weakref.WeakKeyDictionary()
# A tape hands each gradient rule the very tuple of attributes that its forward op gave it. By the tuple's id.
_forward_sites: dict[int, tuple[object, Site]] = {}
_latest_gradient_site: Site | None = None


def install(recording: Recording) -> None:
    from keras.src.ops.operation import Operation
    from tensorflow.python.eager import execute
    from tensorflow.python.framework import ops

    hooks = recording.hooks

    def create_op(original: Function, graph: Any, *args: Any, **kwargs: Any) -> Any:
        op = original(graph, *args, **kwargs)
        with hooks.shielded("an op's source line"):
            marks_of(graph)[op.name] = locate(op)._replace(order=next(_order))
        return op

    def record_gradient(original: Function, op_name: str, inputs: Any, attrs: Any, outputs: Any, *rest: Any) -> Any:
        with hooks.shielded("a gradient's source line"):
            if outputs and isinstance(outputs[0], ops.SymbolicTensor) and (location := _mark(outputs[0].op)):
                note_forward_op(attrs, location.site)
        return original(op_name, inputs, attrs, outputs, *rest)

    def make_operation(original: Function, operation: Any, *args: Any, **kwargs: Any) -> None:
        original(operation, *args, **kwargs)
        frame: FrameType | None = sys._getframe()
        while frame and not (user_file(frame.f_code.co_filename) and frame.f_locals.get("self") is not operation):
            frame = frame.f_back
        if frame and not _is_generated(frame.f_code.co_filename):
            with contextlib.suppress(Exception):  # the user's class may have no hash
                _written_at[operation] = (user_file(frame.f_code.co_filename) or "", frame.f_lineno)

    recording.after_step.append(_forward_sites.clear)
    hooks.wrap(ops.Graph, "_create_op_internal", create_op)
    hooks.wrap(execute, "record_gradient", record_gradient)
    hooks.wrap(Operation, "__init__", make_operation)


def marks_of(graph: Any) -> dict[str, Location]:
    """By the names of a traced graph's ops."""
    return _marks.setdefault(graph, {})


def note_forward_op(attributes: object, site: Site) -> None:
    _forward_sites[id(attributes)] = (attributes, site)


def open_scopes() -> list[Any]:
    """Those of the layers, losses and optimizers being called, outermost first."""
    return global_state.get_global_attribute("name_scope_stack") or []


def written_at(operation: Any) -> tuple[str, int] | None:
    """The line that made a layer."""
    try:
        return _written_at.get(operation)
    except TypeError:
        return None


def locate(op: Any = None) -> Location:
    """The place of what the calling thread is doing, which is tracing `op` if that is given."""
    global _latest_gradient_site
    line: tuple[str, int] | None = None
    phase: Phase | None = None
    forward: Site | None = None
    is_setup = False
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        kind = _classify(frame.f_code.co_filename, frame.f_code.co_name)
        if kind is _Frame.USER:
            line = line or _line_of(frame, op)
        elif kind is _Frame.FUNCTIONAL:  # no line of the user's calls this layer, so take the one that made it
            line = line or written_at(getattr(frame.f_locals.get("node"), "operation", None))
        elif kind is _Frame.SETUP:
            is_setup = True
        elif kind is not None and phase is None:
            phase = Phase.Update if kind is _Frame.UPDATE else Phase.Backward
            if phase == Phase.Backward and line is None:
                forward = _latest_gradient_site = _forward_site(kind, frame)
        frame = frame.f_back
    label = "/".join(scope.name for scope in open_scopes())
    return Location(Phase.Forward if phase is None else phase, forward or (*(line or ("", 0)), label), is_setup)


def _forward_site(kind: _Frame, frame: FrameType) -> Site | None:
    if kind is _Frame.GRADIENT_RULE:
        return _forward_sites.get(id(frame.f_locals.get("attr_tuple")), (None, None))[1]
    if kind is _Frame.GRAPH_GRADIENT_RULE:
        location = _mark(frame.f_locals["op"])
        return location.site if location else None
    return _latest_gradient_site  # a sum of gradients, whose last term that op gave


def _mark(op: Any) -> Location | None:
    return marks_of(op.graph).get(op.name)


@functools.cache
def _classify(filename: str, function: str) -> _Frame | None:
    return _Frame.USER if user_file(filename) else _FRAMES.get((filename, function))


def _is_generated(filename: str) -> bool:
    return os.path.basename(filename).startswith("__autograph_generated_file")


def _line_of(frame: FrameType, op: Any) -> tuple[str, int] | None:
    """AutoGraph runs a rewritten copy of the user's function, which TensorFlow's own stack traces map back."""
    if not _is_generated(frame.f_code.co_filename):
        return user_file(frame.f_code.co_filename) or "", frame.f_lineno
    from tensorflow.python.util import tf_stack

    for entry in reversed(list(tf_stack.extract_stack() if op is None else op.traceback or ())):
        if (file := user_file(entry.filename)) and not _is_generated(file):
            return file, entry.lineno
    return None
