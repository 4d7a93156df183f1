"""The kernels of c10d's reductions, through which DDP, FSDP, DTensor and the functional collectives all pass."""

import contextlib
import datetime
import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from samebits import _core
from samebits.torch import _refusals, compat
from samebits.torch.distributed import _queue
from samebits.torch.distributed._exchange import DTYPES, Exchange

Kernel = Callable[..., Any]
Arguments = dict[str, Any]


class _Plan(NamedTuple):
    """One call of a collective, in the form that they all share."""

    title: str
    outputs: list[Any]
    inputs: list[Any]  # the outputs again, or for each of those a tensor or a list with a part for every rank
    root: int | None = None
    is_scattered: bool = False


def _only(title: str, tensors: list[Any]) -> list[Any]:
    if len(tensors) != 1:
        raise ValueError(f"{title}: expected one tensor on each rank, got {len(tensors)}")
    return tensors


def _plan_of(name: str, given: Arguments) -> _Plan:
    match name:
        case "c10d::allreduce_":
            return _Plan("all_reduce", _only("all_reduce", given["tensors"]), given["tensors"])
        case "c10d::allreduce_coalesced_":
            return _Plan("all_reduce", given["tensors"], given["tensors"])
        case "c10d::reduce_":
            return _Plan("reduce", _only("reduce", given["tensors"]), given["tensors"], given["root_rank"])
        case "c10d::reduce_scatter_":
            return _Plan("reduce_scatter", given["output_tensors"], given["input_tensors"], is_scattered=True)
        case "c10d::_reduce_scatter_base_":
            return _Plan("reduce_scatter", [given["output_tensor"]], [given["input_tensor"]], is_scattered=True)
    return _Plan("reduce_scatter", given["outputs"], given["inputs"], is_scattered=True)


# By name, the argument that the op returns beside its work.
REDUCTIONS = {
    "c10d::allreduce_": "tensors",
    "c10d::allreduce_coalesced_": None,
    "c10d::reduce_": None,
    "c10d::reduce_scatter_": "output_tensors",
    "c10d::_reduce_scatter_base_": "output_tensor",
    "c10d::reduce_scatter_tensor_coalesced_": None,
}
BARRIER = "c10d::barrier"


def _sizes_of_parts(given: Any, ranks: int) -> list[int]:
    if isinstance(given, list):
        return [part.numel() for part in given]
    return [] if given.numel() % ranks else [given.numel() // ranks] * ranks


def _checked_sizes(plan: _Plan, rank: int, ranks: int) -> list[Any]:
    """The sizes that all ranks must have. The exchange works on addresses, so nothing may be wrong after this."""
    if plan.root is not None and not 0 <= plan.root < ranks:
        raise ValueError(f"{plan.title}: expected a root rank below {ranks}, got {plan.root}")
    if len(plan.outputs) != len(plan.inputs):
        raise ValueError(f"{plan.title}: expected {len(plan.outputs)} inputs, got {len(plan.inputs)}")
    sizes = []
    for output, given in zip(plan.outputs, plan.inputs, strict=True):
        for tensor in compat.tree_leaves([output, given]):
            expected = (output if plan.is_scattered else plan.outputs[0]).dtype
            if tensor.dtype != expected or not tensor.is_cpu:
                raise ValueError(f"{plan.title}: expected {expected} on cpu, got {tensor.dtype} on {tensor.device}")
            if tensor.numel() and not tensor.untyped_storage().nbytes():
                raise RuntimeError(f"{plan.title}: the memory of a tensor of shape {list(tensor.shape)} was freed")
        parts = _sizes_of_parts(given, ranks) if plan.is_scattered else [output.numel()] * ranks
        if len(parts) != ranks or parts[rank] != output.numel():
            raise ValueError(
                f"{plan.title}: expected a part for each of {ranks} ranks, with {output.numel()} elements for this "
                f"one, got {[x.numel() for x in given] if isinstance(given, list) else given.numel()}"
            )
        sizes.append(parts if plan.is_scattered else parts[0])
    return sizes


def _flat(tensor: Any) -> Any:
    """Its elements in row-major order, as real numbers. It is a view if the tensor is contiguous."""
    tensor = tensor.detach().contiguous()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).view(-1)


@contextlib.contextmanager
def _as_one_vector(tensors: Sequence[Any], *, copies: bool = False) -> Iterator[Any]:
    """What is written to the vector reaches the tensors by the end."""
    if len(tensors) == 1 and tensors[0].is_contiguous() and not copies:
        yield _flat(tensors[0])
        return
    joined = torch.cat([tensor.detach().reshape(-1) for tensor in tensors])
    yield _flat(joined)
    for tensor, part in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.data.copy_(part.view(tensor.shape))


def _carry_out(plan: _Plan, purpose: str, exchange: Exchange) -> None:
    exchange.agree_on(purpose)
    if not plan.is_scattered:
        with _as_one_vector(plan.outputs) as flat:
            exchange.reduce_in_place(flat, plan.root)
        return
    for output, given in zip(plan.outputs, plan.inputs, strict=True):
        parts = list(map(_flat, given)) if isinstance(given, list) else _flat(given).tensor_split(exchange.size)
        memory = output.untyped_storage().data_ptr()
        with _as_one_vector([output], copies=any(x.untyped_storage().data_ptr() == memory for x in parts)) as result:
            exchange.reduce(parts, result)


def _purpose(plan: _Plan, op: str, sizes: list[Any]) -> str:
    text = str(sizes)
    shown = text if len(text) < 60 else f"{text[:40]}... ({zlib.crc32(text.encode()):08x})"
    to = "" if plan.root is None else f" to rank {plan.root}"
    return f"{plan.title} ({op}){to} of {shown} elements of {plan.outputs[0].dtype}"


def _obstacle(plan: _Plan, backend: Any, op: str) -> str:
    """Why samebits cannot carry out this reduction, if it cannot."""
    if backend.name() != "gloo":
        return f"on the back end {backend.name()} (use gloo)"
    if op not in _core._RankReduction.__members__:
        return f"with ReduceOp.{op}"
    for dtype in (tensor.dtype for tensor in plan.outputs):
        if dtype.to_real() not in DTYPES or (dtype.is_complex and op not in ("SUM", "AVG")):
            return f"with ReduceOp.{op} for {dtype}"
    return ""


@functools.cache
def _argument_names(name: str) -> list[str]:
    return [argument.name for argument in compat.schema_of(name).arguments]


@functools.cache
def _op_names() -> dict[int, str]:
    return {int(op): name for name, op in dist.ReduceOp.RedOpType.__members__.items()}


def reducing_kernel(name: str, original: Kernel) -> Kernel:
    """Integers are left to gloo, since any order gives them one result, and so is a fake group, which has no peers."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(_argument_names(name), args, strict=False)) | kwargs
        backend, op = compat.cpu_backend(given["process_group"]), _op_names()[given["reduce_op"].op()]
        with compat.without_torch_function():
            plan = _plan_of(name, given)
            if backend.name() == "fake" or not any(x.is_floating_point() or x.is_complex() for x in plan.outputs):
                return original(*args, **kwargs)
            if obstacle := _obstacle(plan, backend, op):
                return _refusals.refuse_or_run(name, obstacle, original, args, kwargs)
            purpose = _purpose(plan, op, _checked_sizes(plan, backend.rank(), backend.size()))
        timeout = datetime.timedelta(milliseconds=max(given.get("timeout", 0), 0))
        action = functools.partial(_carry_out, plan, purpose, Exchange(backend, _core._RankReduction[op], timeout))
        work = _queue.submit(backend, action, plan.outputs, is_async=given.get("async_op", True))
        return work if (returned := REDUCTIONS[name]) is None else (given[returned], work)

    return compat.skip_frames(kernel, callees=True)


def barrier_kernel(original: Kernel) -> Kernel:
    """As gloo's barrier does, it also waits for the reductions that were begun before it."""

    def kernel(tensor: Any, group: Any, *args: Any, **kwargs: Any) -> Any:
        work, backend = original(tensor, group, *args, **kwargs), compat.cpu_backend(group)
        if not _queue.is_busy(backend):
            return work
        return _queue.submit(backend, dist.Work.unbox(work).wait, [], is_async=True)

    return compat.skip_frames(kernel, callees=True)
