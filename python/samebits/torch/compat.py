"""The private names of PyTorch that the bridge uses or replaces.

`check` looks for them when the bridge starts. Importing Dynamo takes seconds, so `check_dynamo` looks for its names
once something else has imported it.
"""

import functools
import inspect
import math
import os
import pkgutil
import re
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

VERSION = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))

# By optimizer, the arguments of its loops. The bridge replaces these loops, and must not ignore a new option.
FUSED_OPTIMIZERS = {
    "adam": "exp_avgs exp_avg_sqs max_exp_avg_sqs state_steps amsgrad has_complex beta1 beta2 eps capturable "
    "differentiable decoupled_weight_decay",
    "sgd": "momentum_buffer_list momentum dampening nesterov has_sparse_grad",
    "adagrad": "state_sums state_steps lr_decay eps has_sparse_grad differentiable has_complex",
}
_COMMON_ARGUMENTS = "params grads grad_scale found_inf lr weight_decay maximize"
OTHER_OPTIMIZERS = ("adadelta", "adafactor", "adamax", "asgd", "muon", "nadam", "radam", "rmsprop", "rprop")
_LOOP_PREFIXES = {"plain": "_single_tensor_", "foreach": "_multi_tensor_", "fused": "_fused_"}

TOTAL_NORM = "torch.nn.utils.clip_grad:_get_total_norm"
CLIP_WITH_NORM = "torch.nn.utils.clip_grad:_clip_grads_with_norm_"
CLIP = "torch.nn.utils.clip_grad:clip_grad_norm_"
RUN_BACKWARD = ("torch.autograd.graph:_engine_run_backward", "torch.autograd:_engine_run_backward")
_CALLED = """
    _disable_dynamo _fused_adam_ _fused_adamw_ _fused_sgd_ _fused_adagrad_
    _C._are_functorch_transforms_active _C._current_graph_task_id autograd.forward_ad._current_level
    _C._functorch.is_batchedtensor _C._functorch.is_legacy_batchedtensor _add_batch_dim _remove_batch_dim
    _C._vmapmode_increment_nesting _C._vmapmode_decrement_nesting
    _C._FunctionBase._sequence_nr _C._FunctionBase._set_sequence_nr
    _C._dynamo.eval_frame.set_code_exec_strategy _C._dynamo.eval_frame._FrameAction
    _C._dynamo.eval_frame._FrameExecStrategy _C._dynamo.guards._empty_strided_cpu _C._dynamo.guards._empty_strided_cuda
    _C._get_schema _C._dispatch_get_computed_kernel_for_dispatch_key _C._dispatch_key_parse _C.DisableTorchFunction
    _C.DispatchKeySet _C.TensorBase._is_zerotensor _neg_view Tensor.__dlpack_c_exchange_api__
    _C._dispatch_has_kernel_for_dispatch_key _C._dispatch_get_all_op_names _C._parse_dispatch_key
    _C._dispatch_get_registrations_for_dispatch_key _C._set_mkldnn_enabled _C._jit_set_texpr_fuser_enabled
    _C._jit_override_can_fuse_on_cpu _TorchCompileWrapper _TorchCompileInductorWrapper.get_compiler_config
    _ops.OpOverload _ops.HigherOrderOperator library._scoped_library jit._builtins._register_builtin
    _C._DisableTorchDispatch _C._storage_Use_Count _C.TensorBase._use_count _C._dispatch_dump
    _C._dispatch_keys _C.DispatchKeySet.raw_repr _C._DisableFuncTorch
    _C._dispatch_tls_local_include_set _C._is_torch_function_mode_enabled _C._autograd._profiler_enabled
"""
# PyTorch's namespaces of compiled ops that only call other ops, move data or measure time.
PLUMBING_NAMESPACES = "_c10d_functional _c10d_functional_autograd _dtensor _native_aot _test fsdp profiler symm_mem"
ALLOCATING_LIBRARY = "libc10.so"
SYMBOL_OF_LIBTORCH = "aoti_torch_get_data_ptr"

LOGITS_LOSS_FORMULA = "torch._decomp.decompositions:binary_cross_entropy_with_logits"
TRACED_CHECKPOINT = "tag_activation_checkpoint"
INDUCTOR_LOWERING = "torch._inductor.graph:GraphLowering.__init__"

DYNAMO = "torch._dynamo"
# These two may be half imported when Dynamo is, so `find` checks them where they are used.
AOT_AUTOGRAD = "torch._dynamo.backends.common:aot_autograd"
DEFAULT_PARTITION = "torch._functorch.partitioners:default_partition"
GUARD_EQUALITY = "torch._dynamo.guards:GuardBuilder.EQUALS_MATCH"
MAKE_SYMBOLIC_FLOAT = "torch._dynamo.variables.builder:VariableBuilder.wrap_symfloat"
IS_TRACED_GENERATOR = "torch._dynamo.variables.misc:RandomVariable.is_supported_random_obj"
TRACE_NEW_GENERATOR = "torch._dynamo.variables.misc:RandomClassVariable.call_function"
TRACED_DRAWS = "torch._dynamo.variables.user_defined:UserDefinedObjectVariable._supported_random_functions"
_CALLED_IN_DYNAMO = """
    _dynamo.exc:unimplemented _dynamo.exc:RestartAnalysis _dynamo.exc:SkipFrame
    _dynamo.guards:GuardBuilder.get _dynamo.guards:GuardBuilder.get_guard_manager
    _dynamo.config:specialize_float _dynamo.config:trace_numpy _dynamo.config:_config
    _functorch.config:backward_pass_autocast _guards:TracingContext.get
    _C:_current_autograd_node
"""


def _unsupported(what: str) -> ImportError:
    return ImportError(
        f"samebits does not work with PyTorch {torch.__version__}: {what}. "
        "Upgrade samebits, or install a PyTorch from 2.10 to 2.16."
    )


def find(path: str) -> Any:
    """The object that `module:attribute` names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise _unsupported(f"it has no {path.replace(':', '.')}") from None


DispatchKey = find("torch._C:DispatchKey")
DispatchMode = find("torch.utils._python_dispatch:TorchDispatchMode")
EXTENSION_PATH = find("torch._C:__file__")
FAST_ATTENTION = find("torch:_native_multi_head_attention")
FAST_ENCODER_LAYER = find("torch:_transformer_encoder_layer_fwd")
set_item = find("torch._C:TensorBase.__setitem__")
tree_leaves = find("torch.utils._pytree:tree_leaves")


def replace(path: str, value: Any) -> None:
    module, _, attribute = path.partition(":")
    owner, _, name = attribute.rpartition(".")
    setattr(find(f"{module}:{owner}"), name, value)


def _body_cell(path: str) -> Any:
    function = find(path)
    for cell in getattr(function, "__closure__", None) or ():
        if callable(cell.cell_contents) and hasattr(function, "__wrapped__"):
            return cell
    raise _unsupported(f"{path.replace(':', '.')} is not a decorated function")


def wrap_body(path: str, wrapper: Function) -> None:
    """Makes a decorated function run `wrapper(body, ...)`, under every name by which it was already imported."""
    cell = _body_cell(path)
    cell.cell_contents = functools.partial(wrapper, cell.cell_contents)


def optimizer_loops(optimizer: str) -> dict[str, str]:
    """By form, the path of the function that updates a list of parameters."""
    module = f"_{optimizer}" if optimizer in ("adafactor", "muon") else optimizer
    forms = list(_LOOP_PREFIXES)[: 3 if optimizer in FUSED_OPTIMIZERS else 1 if optimizer == "muon" else 2]
    return {form: f"torch.optim.{module}:{_LOOP_PREFIXES[form]}{optimizer}" for form in forms}


def _check_arguments(path: str, expected: Iterable[str]) -> None:
    if others := set(inspect.signature(find(path)).parameters) ^ set(expected):
        raise _unsupported(f"the arguments of {path.replace(':', '.')} differ in {', '.join(sorted(others))}")


def check() -> None:
    """Raises ImportError if this PyTorch lacks something that the bridge needs."""
    for path in (*RUN_BACKWARD, LOGITS_LOSS_FORMULA, *(f"torch:{name}" for name in _CALLED.split())):
        find(path)
    for path in (TOTAL_NORM, CLIP_WITH_NORM, CLIP):
        _body_cell(path)
    for optimizer in OTHER_OPTIMIZERS:
        for path in optimizer_loops(optimizer).values():
            find(path)
    for optimizer, arguments in FUSED_OPTIMIZERS.items():
        for path in optimizer_loops(optimizer).values():
            _check_arguments(path, f"{_COMMON_ARGUMENTS} {arguments}".split())


def check_dynamo() -> None:
    """As `check`, for what `torch.compile` needs."""
    replaced = (GUARD_EQUALITY, MAKE_SYMBOLIC_FLOAT, IS_TRACED_GENERATOR, TRACE_NEW_GENERATOR, TRACED_DRAWS)
    for path in (*replaced, *(f"torch.{name}" for name in _CALLED_IN_DYNAMO.split())):
        find(path)


def names_for_kernels() -> dict[str, Any]:
    """What the kernels in C++ call. None of it runs a Python frame."""
    check()
    kinds = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5}  # as DLPack numbers them
    widths = {"int": (8, 16, 32, 64), "uint": (8, 16, 32, 64), "float": (16, 32, 64), "bfloat": (16,)}
    widths["complex"] = (32, 64, 128)
    dtypes = {getattr(torch, f"{kind}{bits}"): (kinds[kind], bits) for kind in kinds for bits in widths[kind]}
    float8_kinds = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
    dtypes |= {getattr(torch, f"float8_{kind}"): (code, 8) for code, kind in enumerate(float8_kinds, 10)}
    public = "Tensor dtype default_generator addmm as_tensor native_dropout result_type scalar_tensor"
    return {name: getattr(torch, name) for name in (*public.split(), "view_as_complex", "view_as_real")} | {
        "Parameter": torch.nn.Parameter,
        "strided": torch.strided,
        "cpu": torch.device("cpu"),
        "LinAlgError": torch.linalg.LinAlgError,
        "dtypes": dtypes | {torch.bool: (6, 8)},
        "memory_formats": [torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d],
        "dlpack_exchange": torch.Tensor.__dlpack_c_exchange_api__,
        "empty_strided_cpu": torch._C._dynamo.guards._empty_strided_cpu,
        "empty_strided_cuda": torch._C._dynamo.guards._empty_strided_cuda,
        "cpu_keys": torch._C.DispatchKeySet(torch._C.DispatchKey.CPU),
        "plain_keys": torch._C.DispatchKeySet(DispatchKey.CPU) | torch._C.DispatchKeySet(DispatchKey.AutogradCPU),
        "key_bits": torch._C.DispatchKeySet.raw_repr,
        "forward_ad": torch.autograd.forward_ad,
        "forward_level_name": "_current_level",
        "number_getter_name": "_sequence_nr",
        "number_setter_name": "_set_sequence_nr",
        "is_grad_enabled": torch._C.is_grad_enabled,
        "DisableTorchFunction": torch._C.DisableTorchFunction,
        "get_default_dtype": torch._C.get_default_dtype,
        "get_num_threads": torch._C.get_num_threads,
        "broadcast_tensors": torch._C._VariableFunctions.broadcast_tensors,
        "is_conj": torch._C.TensorBase.is_conj,
        "is_neg": torch._C.TensorBase.is_neg,
        "neg_view": torch._neg_view,
        "unsafe_view": torch.ops.aten._unsafe_view.default._op,
    }


def all_overloads() -> list[str]:
    return list(torch._C._dispatch_get_all_op_names())


def has_kernel(name: str, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def registered_for(key: str) -> list[str]:
    """The overloads with a kernel for a dispatch key, which this PyTorch need not know."""
    is_known = torch._C._parse_dispatch_key(key) is not None
    return list(torch._C._dispatch_get_registrations_for_dispatch_key(key)) if is_known else []


def is_overload(op: Any) -> bool:
    return isinstance(op, torch._ops.OpOverload)


def is_higher_order(op: Any) -> bool:
    return isinstance(op, torch._ops.HigherOrderOperator)


def is_mutable(op: Any) -> bool:
    return is_overload(op) and bool(op._schema.is_mutable)


def temporary_library(namespace: str) -> Any:
    """A context whose kernels are taken back at its end."""
    return torch.library._scoped_library(namespace, "IMPL")


def swap_python_kernels(op: Any, kernels: dict[Any, Function | None]) -> dict[Any, Function | None]:
    """Sets the kernels that tracing prefers, by dispatch key and with None for none. Returns the former ones."""
    former = {key: op.py_kernels.pop(key, None) for key in kernels}
    op.py_kernels.update({key: kernel for key, kernel in kernels.items() if kernel is not None})
    op._dispatch_cache.clear()  # which also remembers the choice among the kernels in C++
    return former


def replace_builtin(name: str, function: Function) -> None:
    """Replaces `torch.NAME`. TorchScript still takes it for the op."""
    torch.jit._builtins._register_builtin(function, f"aten::{name}")
    setattr(torch, name, function)


def turn_off_mkldnn_and_fusers() -> None:
    torch._C._set_mkldnn_enabled(False)
    torch._C._jit_set_texpr_fuser_enabled(False)
    torch._C._jit_override_can_fuse_on_cpu(False)


def allow_tensor_subclasses() -> None:
    """What a registered callable returns is already a plain Tensor, which PyTorch refuses to turn into a subclass."""
    base = torch._C.TensorBase

    @functools.wraps(base.__new__, assigned=())  # Dynamo checks its signature
    def new_tensor(cls: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = base.__new__(torch.Tensor, *args, **kwargs)
        return tensor if cls is torch.Tensor else base.as_subclass(tensor, cls)

    torch.Tensor.__new__ = staticmethod(new_tensor)


def replace_backends(backend: Function) -> None:
    """Sends the graphs of every `torch.compile` to `backend`, but for those of back ends that only call kernels."""
    call_named = torch._TorchCompileWrapper.__call__

    def call(wrapper: Any, graph: Any, inputs: Any, **options: Any) -> Any:
        # PyTorch traces control flow and the like through back ends of its own.
        origin = getattr(wrapper.compiler_fn, "__module__", None) or ""
        if origin.startswith(("torch._dynamo.backends.debugging", "torch._higher_order_ops", "torch._dynamo.testing")):
            return call_named(wrapper, graph, inputs, **options)
        return backend(graph, inputs)

    torch._TorchCompileWrapper.__call__ = call
    torch._TorchCompileInductorWrapper.__call__ = lambda _, graph, inputs, **_options: backend(graph, inputs)
    torch._TorchCompileInductorWrapper.get_compiler_config = lambda _: {}


def schema_of(name: str) -> Any:
    base, _, overload = name.partition(".")
    return torch._C._get_schema(base, overload)


def registered_kernel(name: str, key: str) -> Any:
    """The overload's present kernel for a dispatch key. It takes a key set, and then the arguments."""
    return torch._C._dispatch_get_computed_kernel_for_dispatch_key(name, torch._C._dispatch_key_parse(key)).call_boxed


def uninitialized(shape: Sequence[int], dtype: Any) -> Any:
    """A contiguous tensor for a kernel to fill, without the zeros that `torch.empty` gives under the bridge."""
    strides = [math.prod(shape[d + 1 :]) for d in range(len(shape))]
    return torch._C._dynamo.guards._empty_strided_cpu(tuple(shape), tuple(strides), dtype)


def cpu_backend(boxed_group: Any) -> Any:
    """What moves CPU tensors for a process group, which is given as a kernel gets it."""
    return torch.distributed.ProcessGroup.unbox(boxed_group)._get_backend(torch.device("cpu"))


def default_store() -> Any:
    return torch.distributed.distributed_c10d._get_default_store()


def connects_lazily(options: dict[str, Any]) -> bool:
    """Whether a gloo group that is made with these keywords may return before its other ranks have come."""
    is_lazy = os.environ.get("TORCH_GLOO_LAZY_INIT", "0").lower() not in ("", "0", "n", "no", "f", "false")
    return is_lazy or bool(options.get("enable_reconfigure"))


@functools.cache
def _echoing_group() -> Any:
    class Echo(torch.distributed.ProcessGroup):  # type: ignore[misc]
        given = threading.local()

        def recv(self, *_arguments: Any) -> Any:
            return vars(self.given).pop("work")

    return Echo(0, 1)


def boxed_work(work: Any) -> Any:
    """An instance of a Python subclass of Work, as a kernel returns it.

    PyTorch's C++ keeps its Python part alive only if a process group that is written in Python has returned it.
    """
    group = _echoing_group()
    group.given.work = work
    return torch.distributed.ProcessGroup.recv(group, [], 0, 0).boxed()


def follow_futures_of_work() -> None:
    """Older versions pass only `wait` and `get_future` on to a `boxed_work`, so its state is read from the future."""
    kind = torch.distributed.Work
    if VERSION >= (2, 16):
        return
    is_completed, result = kind.is_completed, kind.result

    def is_done(work: Any) -> bool:
        try:
            return bool(is_completed(work) or work.get_future().done())
        except RuntimeError:  # a send or a receive has no future
            return False

    kind.is_completed = is_done
    kind.result = lambda work: work.get_future().value() if is_done(work) and not is_completed(work) else result(work)


def fused_kernel(optimizer: str) -> Any:
    return getattr(torch, f"_fused_{optimizer}_")


def is_ordinary(tensor: Any) -> bool:
    """Whether ops on it go straight to the kernels for dense CPU tensors."""
    return tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested and not is_wrapper(tensor)


def sparse_parts(tensor: Any) -> tuple[Any, Any]:
    """The indices and values of a tensor in coordinate form, coalesced or not."""
    return tensor._indices(), tensor._values()


def sparse_bag_gradient(*arguments: Any) -> Any:
    return torch.ops.aten._embedding_bag_sparse_backward(*arguments)


def is_wrapper(tensor: Any) -> bool:
    """Whether its class decides what ops on it do, so that its own memory may mean nothing."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


@functools.cache
def _plain_keys() -> int:
    with without_dispatch_modes(), torch._C._DisableFuncTorch():
        return int(torch._C._dispatch_keys(torch.empty(0, device="cpu")).raw_repr())


def is_plain(tensor: Any) -> bool:
    """A quick test that most tensors pass whose memory, on the CPU, holds their elements as they are."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and torch._C._dispatch_keys(tensor).raw_repr() == _plain_keys()
    )


@functools.cache
def _idle_keys() -> int:
    """Those that a thread includes by default."""
    keys = torch._C.DispatchKeySet(DispatchKey.BackendSelect) | torch._C.DispatchKeySet(DispatchKey.ADInplaceOrView)
    return int(keys.raw_repr())


def is_unwatched() -> bool:
    """Whether no mode, transform, tracer, recording or profiler would see this thread's ops."""
    return not (
        torch._C._dispatch_tls_local_include_set().raw_repr() & ~_idle_keys()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._autograd._profiler_enabled()
        or torch.autograd.forward_ad._current_level >= 0
    )


def without_torch_function() -> Any:
    """A context in which no `__torch_function__` of a subclass or a mode sees what is done."""
    return torch._C.DisableTorchFunction()


def without_dispatch_modes() -> Any:
    """A context in which no `__torch_dispatch__` does."""
    return torch._C._DisableTorchDispatch()


def is_only_user_of_its_memory(tensor: Any) -> bool:
    """Whether no graph, view or other tensor can reach its elements."""
    if not is_ordinary(tensor) or torch.nn.parameter.is_lazy(tensor):
        return False
    with without_torch_function():
        storage = tensor.untyped_storage()  # which is itself the second user
        return bool(tensor._use_count() == 1 and torch._C._storage_Use_Count(storage._cdata) == 2)


def members(module: Any, kind: str) -> list[Any]:
    """Its own "parameters", "buffers" or "modules". One that is still being built may have none."""
    table = vars(module).get(f"_{kind}")
    return [] if table is None else [member for _, member in table.items() if member is not None]


def parameters_of(module: Any) -> Any:
    """The module's own table of parameters by name."""
    return vars(module)["_parameters"]


def buffers_of(module: Any) -> tuple[Any, set[str]]:
    """The module's own table of buffers by name, and the names that its state dict leaves out."""
    return vars(module)["_buffers"], vars(module).get("_non_persistent_buffers_set", set())


def optimizer_steps_under_way() -> int:
    """How many calls of an optimizer's `step` this thread is within."""
    file = torch.optim.Optimizer.profile_hook_step.__code__.co_filename
    count = 0
    frame: Any = sys._getframe()
    while frame is not None:
        count += frame.f_code.co_name == "wrapper" and frame.f_code.co_filename == file
        frame = frame.f_back
    return count


def untraced_hook(function: _F) -> _F:
    """As `outside_graphs`, without importing Dynamo."""
    vars(function)["_torchdynamo_disable"] = True
    return skip_frames(function, callees=True)


def compiled_kernels(name: str) -> dict[str, bool]:
    """For each dispatch key at which the overload has a kernel, whether that was registered from compiled code."""
    kernels = re.findall(r"^(\w+)(?:\[alias])?: (.*) :: (.*)", torch._C._dispatch_dump(name), re.MULTILINE)
    return {
        key: not signature.startswith("(none)") or re.search(r"\.(c|cc|cpp|cxx|cu|h|hpp):\d+$", source) is not None
        for key, source, signature in kernels
    }


def are_transforms_active() -> bool:
    """Whether `torch.func` or forward mode is differentiating or batching the ops."""
    return bool(torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0)


def is_vmapped(tensor: Any) -> bool:
    """Whether `torch.vmap` hides a dimension of it."""
    return bool(torch._C._functorch.is_batchedtensor(tensor))


def is_batched_gradient(tensor: Any) -> bool:
    """Whether autograd's own older vmap hides one, as for `is_grads_batched` and `vectorize`."""
    return bool(torch._C._functorch.is_legacy_batchedtensor(tensor))


def batched_gradient_level() -> int:
    """How many of autograd's older vmaps this thread is within. PyTorch tells it only when the count changes."""
    torch._C._vmapmode_increment_nesting()
    return int(torch._C._vmapmode_decrement_nesting())


def unbatched(tensor: Any, level: int) -> Any:
    """With that level's hidden dimension first, or one of size 1 if it has none."""
    return torch._remove_batch_dim(tensor, level, 1, 0)


def batched(tensor: Any, level: int) -> Any:
    return torch._add_batch_dim(tensor, 0, level)


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def sequence_number(node: Any) -> int:
    """Of the autograd nodes that are ready, PyTorch runs the one with the highest number."""
    return int(node._sequence_nr())


def outside_graphs(function: _F) -> _F:
    """The function, made to run uncompiled when compiled code calls it."""
    disabled: _F = torch._disable_dynamo(function)
    return disabled


def skip_frames(function: _F, *, callees: bool) -> _F:
    """Keeps `torch.compile` from compiling the function as a frame of its own, and with `callees` all that it calls."""
    frames = torch._C._dynamo.eval_frame
    action = frames._FrameAction
    strategy = frames._FrameExecStrategy(action.SKIP, action.SKIP if callees else action.DEFAULT)
    frames.set_code_exec_strategy(function.__code__, strategy)
    return function


def break_graph(reason: str) -> None:
    """Makes Dynamo end its graph before the code that it is looking at."""
    torch._dynamo.exc.unimplemented(gb_type=reason, context="", explanation=reason, hints=[])


def is_restart(error: Exception) -> bool:
    """Whether a back end raised it to make Dynamo capture the frame again, or skip it."""
    return isinstance(error, torch._dynamo.exc.RestartAnalysis | torch._dynamo.exc.SkipFrame)


def guarded_value(builder: Any, guard: Any) -> Any:
    return builder.get(guard)


def add_guard(builder: Any, guard: Any, holds: Callable[[Any], bool], description: str) -> None:
    """Makes Dynamo compile again when the value that `guard` is about fails one more test."""
    add = builder.get_guard_manager(guard).add_lambda_guard
    try:
        add(holds, [description], guard.user_stack)
    except TypeError:  # older versions take no stack
        add(holds, [description])


def constant_floats() -> Any:
    """A context in which Dynamo takes Python's floats for constants."""
    return torch._dynamo.config.patch(specialize_float=True)


def stop_tracing_numpy() -> None:
    torch._dynamo.config._config["trace_numpy"].default = False  # an assignment would hold for one thread


def stop_splitting_graphs_for_ddp() -> None:
    """Dynamo would cut them at DDP's buckets, whose size would then decide how some gradients are grouped."""
    torch._dynamo.config._config["optimize_ddp"].default = False


def stop_tagging_dicts() -> None:
    """This shortcut for guards, on before PyTorch 2.12, writes to freed memory. That may by then be a tensor's."""
    if (option := torch._dynamo.config._config.get("use_recursive_dict_tags_for_guards")) is not None:
        option.default = False


def backward_without_autocast() -> Any:
    """A context in which backward graphs are traced with autocast off, not as it was for the forward graph."""
    return torch._functorch.config.patch(backward_pass_autocast="off")


def has_autocast_rule(op: Any) -> bool:
    return is_overload(op) and has_kernel(op.name(), "AutocastCPU")


def boxed(function: _F) -> _F:
    """Marks a compiled graph as taking one list of inputs, which it may empty."""
    vars(function)["_boxed_call"] = True
    return function


def current_node() -> Any:
    """The autograd node that this thread is running, or None."""
    return torch._C._current_autograd_node()


class Trace:
    """What PyTorch has found out about the forward graph that is being compiled."""

    def __init__(self) -> None:
        self._metadata = found = torch._guards.TracingContext.get().fw_metadata
        self.is_written = [bool(x.mutates_data or x.mutates_metadata) for x in found.input_info]
        written = [found.input_info[i] for i in found.mutated_inp_runtime_indices]
        own_kinds = ("non_alias", "unsafe_view_alias", "custom_function_view")
        # For each result of the graph's autograd node, whether the backward graph takes its gradient.
        self.has_tangent = [
            *(bool(x.mutates_data and x.requires_grad) for x in written),
            *(
                x.output_type.name in own_kinds and bool(getattr(x, "requires_grad_for_backward", x.requires_grad))
                for x in found.output_info
            ),
            *[True] * found.num_intermediate_bases,
        ]

    def allow_retain_graph(self) -> None:
        """PyTorch refuses it if it has offered saved tensors to the back end for overwriting, which ours never does."""
        self._metadata.bw_donated_idxs = []

    def node_of(self, results: Iterable[Any]) -> Any:
        """The autograd node of the call that gave these results, some of which may be views or its own inputs."""
        tensors = [x for x in results if isinstance(x, torch.Tensor)]
        nodes = {x.grad_fn for x in tensors} | {x._base.grad_fn for x in tensors if x._base is not None}
        own = [x for x in nodes if getattr(getattr(x, "_forward_cls", None), "metadata", None) is self._metadata]
        return max(own, key=lambda node: node._sequence_nr(), default=None)
