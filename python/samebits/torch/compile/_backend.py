"""Takes a graph that Dynamo has captured, and has PyTorch trace its forward and backward ops for the interpreter."""

import itertools
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from samebits.torch import _activation, compat
from samebits.torch._errors import UnsupportedOpError
from samebits.torch._memory import keep_freed_pages
from samebits.torch.compile import _fast_paths, _graph_edits, _mistraced, _partition, _tracing, _unused_results
from samebits.torch.compile._interpreter import compile_module
from samebits.torch.compile._mistraced import MistracedError


def _mention(*values: Any) -> Any:
    """An empty tensor that depends on `values` without needing their elements."""
    tensors = [x for x in compat.tree_leaves(values) if isinstance(x, torch.Tensor) and x.is_cpu]
    # One that was made inside `vmap` may not be used after it, but what it wraps may.
    return torch.cat([torch.func.debug_unwrap(x).new_zeros(0, dtype=torch.float32) for x in tensors])


def _keep_unused_draws(module: Any) -> bool:
    """Tracing drops what is unused, and a dropped draw would renumber the later ones. True if this adds a result."""
    graph = module.graph
    from_checkpoints = []
    for node in list(filter(_graph_edits.is_checkpoint, graph.nodes)):
        if _keep_unused_draws(module.get_submodule(node.args[0].target)):
            with graph.inserting_after(node):
                from_checkpoints.append(graph.call_function(operator.getitem, (node, -1)))
    unused = from_checkpoints + [
        node
        for node in graph.nodes
        if node.op.startswith("call_") and not node.users
        if any(isinstance(x, torch.Tensor) and x.is_cpu for x in compat.tree_leaves(node.meta.get("example_value")))
    ]
    if unused:
        output = graph.output_node()
        with graph.inserting_before(output):
            output.args = ((*output.args[0], graph.call_function(_mention, tuple(unused))),)
        module.recompile()
    return bool(unused)


def _traced(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """The graph, compiled. Raises MistracedError only under the bridge, where running it uncompiled is as good."""
    traces: list[compat.Trace] = []
    autocast_dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None

    def compile_forward(module: Any, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
        traces.append(compat.Trace())
        traces[-1].allow_retain_graph()
        return compile_module(module)

    def compile_backward(module: Any, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
        return _unused_results.compile_backward(compile_module, module)

    def split(*args: Any, **kwargs: Any) -> Any:
        forward, backward = _partition.split(*args, **kwargs)
        if _activation.is_active and autocast_dtype is not None:
            _mistraced.check_autocast(backward.graph, autocast_dtype)
        return forward, backward

    compiler = compat.find(compat.AOT_AUTOGRAD)(
        fw_compiler=compile_forward, bw_compiler=compile_backward, partition_fn=split
    )
    with (
        _tracing.as_the_bridge(),
        compat.backward_without_autocast(),
        _graph_edits.last_results_first(graph) as result_positions,
        _graph_edits.inputs_in_gradient_order(graph) as positions,
    ):
        compiled = compiler(graph, [example_inputs[i] for i in positions])
    trace = traces[-1]
    writes = any(trace.is_written)
    if writes and len(trace.is_written) != len(positions):  # PyTorch has merged inputs, or taken them apart
        if _activation.is_active:
            raise MistracedError("it writes to inputs that share memory or wrap other tensors")
        writes = False
    if writes and _activation.is_active:
        placeholders = graph.graph.find_nodes(op="placeholder")
        _mistraced.check_checkpoints(placeholders[i] for i in itertools.compress(positions, trace.is_written))

    def call(*inputs: Any) -> Any:
        arranged = [inputs[i] for i in positions]
        if not (writes and _mistraced.is_written_memory_shared(arranged, trace.is_written)):
            results = compiled(*arranged)
            _unused_results.watch(results, trace)
            return [results[i] for i in result_positions]
        if not _activation.is_active:
            raise UnsupportedOpError(
                "a compiled graph writes to an input that shares memory with another. Pass a clone, or call "
                "samebits.torch.enable(), which lets it run uncompiled."
            )
        _graph_edits.restore_checkpoints(graph)
        return graph(*inputs)

    return call


def _traced_or_uncompiled(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """Under the bridge the graph's own code has the right bits, so whatever cannot be traced only costs time."""
    try:
        _mistraced.check_powers(graph.graph)
        _mistraced.check_losses(graph.graph)
        _mistraced.check_inner_draws(graph)
        compiled = _traced(graph, example_inputs)
        _mistraced.check_floats(graph.graph)
        return compiled
    except Exception as error:
        if compat.is_restart(error):
            raise
        reason = error if isinstance(error, MistracedError) else f"tracing it raised {error!r:.200}"
        warnings.warn(f"samebits runs a graph of torch.compile uncompiled, since {reason}", stacklevel=1)
        _graph_edits.restore_checkpoints(graph)
        return lambda *inputs: graph(*inputs)


def compile_with_autograd(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    compat.check_dynamo()
    keep_freed_pages()
    _fast_paths.write_out(graph)
    _graph_edits.wrap_copied_numbers(graph)
    has_extra_result = _keep_unused_draws(graph)
    compiled = (_traced_or_uncompiled if _activation.is_active else _traced)(graph, example_inputs)
    return (lambda *inputs: compiled(*inputs)[:-1]) if has_extra_result else compiled
