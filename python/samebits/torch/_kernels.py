"""Makes eager kernels of lowerings: the functional form, and the in-place and `out=` forms that follow from it."""

import ctypes
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch

import samebits as sb
from samebits import Tensor, _core
from samebits.torch import _refusals
from samebits.torch._call import Signature, apply
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings import TABLE
from samebits.torch._lowerings.table import Kind, Lowering, integers
from samebits.torch._memory import (
    HALVES,
    OTHER_INTEGERS,
    THEIR_DTYPES,
    allocate_for,
    ask_for_huge_pages,
    borrow,
    our_dtype,
    store,
)

Kernel = Callable[..., Any]  # takes the dispatch key set, then the op's arguments
_F = TypeVar("_F", bound=Kernel)


def untraced(function: _F) -> _F:
    """Keep Dynamo out of a kernel that runs within a compiled function, and out of all that it calls."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def schema_of(name: str) -> Any:
    base, _, overload = name.partition(".")
    return torch._C._get_schema(base, overload)


def _is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and bool(parameter.alias_info.is_write)


def _is_out(parameter: Any) -> bool:
    return bool(parameter.kwarg_only and _is_written(parameter))


def _family(name: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """What the forms of one op have in common: its name without the in-place underscore, and its inputs."""
    base = name.partition(".")[0]
    inputs = (p for p in schema_of(name).arguments if not _is_out(p))
    return base if base.endswith("__") else base.removesuffix("_"), tuple((p.name, str(p.type)) for p in inputs)


def _is_functional(name: str) -> bool:
    return not name.partition(".")[0].endswith("_") and not any(map(_is_out, schema_of(name).arguments))


def derive_forms(names: Iterable[str]) -> dict[str, Lowering]:
    """The lowering for each of `names` that is in the table, or is the in-place or `out=` form of an op in it."""
    names = list(names)
    forms = {name: TABLE[name] for name in names if name in TABLE}
    functional = {_family(name): TABLE[name] for name in forms if _is_functional(name)}
    bases = {base for base, _ in functional}
    for name in names:
        if name not in forms and name.partition(".")[0].removesuffix("_") in bases and _family(name) in functional:
            forms[name] = functional[_family(name)]
    return forms


def original_kernel(name: str, key: str = "CPU") -> Kernel:
    """The kernel that is registered now, made to take the numbers that stand for tensors in a Python kernel."""
    call = torch._C._dispatch_get_computed_kernel_for_dispatch_key(name, torch._C._dispatch_key_parse(key)).call_boxed
    tensors = [i for i, p in enumerate(schema_of(name).arguments) if str(p.type) == "Tensor" and not p.kwarg_only]

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        for i in tensors:
            if isinstance(args[i], int | float | complex):
                args = (*args[:i], _as_tensor(args[i], [args[other] for other in tensors]), *args[i + 1 :])
        return call(keys, *args, **kwargs)

    return kernel


def _as_tensor(number: complex, operands: list[Any]) -> Any:
    """Without dimensions it promotes like a number, unless the other operand has none either."""
    dtype = torch.result_type(number, next((x for x in operands if isinstance(x, torch.Tensor)), number))
    if dtype.is_floating_point or dtype.is_complex or (dtype.is_signed and abs(number) < 128):
        return torch.scalar_tensor(number, dtype=dtype, device="cpu")
    return torch.scalar_tensor(number, dtype=torch.int64, device="cpu").to(dtype)


class LoweredKernel:
    """One overload's kernel."""

    def __init__(self, name: str, lowering: Lowering, original: Kernel | None) -> None:
        schema = schema_of(name)
        self._name, self._lowering, self._original = name, lowering, original
        self._signature = Signature(schema)
        parameters = self._signature.parameters
        self._outs = [i for i, parameter in enumerate(parameters) if _is_out(parameter)]
        self._input_count = len(parameters) - (0 if name in TABLE else len(self._outs))
        self._tensors = [i for i, p in enumerate(parameters[: self._input_count]) if "Tensor" in str(p.type)]
        self._dtypes = [i for i, p in enumerate(parameters) if "ScalarType" in str(p.real_type)]
        written = [i for i, p in enumerate(parameters) if _is_written(p) and i not in lowering.writes]
        # Where each of the formula's results goes: to an argument, or with None to a new tensor.
        self._places: list[int | None] = [*written] or [None] * len(schema.returns)
        self._places += lowering.writes
        self._return_count = len(schema.returns)
        self._keeps_order = lowering.kind is not Kind.PLAIN

    @untraced
    def __call__(self, keys: Any, *args: Any, **kwargs: Any) -> Any:
        values = self._signature.bind(args, kwargs)
        with torch._C.DisableTorchFunction():
            try:
                if not self._is_exact(values):
                    return _core._call_lazily(self._run, values)
                reason = None
            except Unsupported as error:
                reason = str(error)
        if reason is not None:
            return _refusals.refuse_or_run(self._name, reason, self._original, keys, args, kwargs)
        assert self._original is not None
        return self._original(keys, *args, **kwargs)

    def _is_exact(self, values: list[Any]) -> bool:
        exact = self._lowering.exact
        if exact is None or not exact(*values[: self._input_count]):
            return False
        return exact is not integers or integers(*values[self._input_count :])

    def _run(self, values: list[Any]) -> Any:
        arguments = values[: self._input_count]
        borrowed: dict[int, Tensor] = {}
        has_halves = self._lowering.kind is not Kind.RAW and self._make_ours(arguments, borrowed)
        results = apply(self._lowering, arguments, has_halves)
        returned = self._deliver(results, values, borrowed)
        if self._places[0] is None and getattr(values[0], "dtype", None) in OTHER_INTEGERS:
            returned[0] = returned[0].to(values[0].dtype) if returned[0].dtype == torch.int64 else returned[0]
        return returned[0] if self._return_count == 1 else tuple(returned[: self._return_count]) or None

    def _make_ours(self, arguments: list[Any], borrowed: dict[int, Tensor]) -> bool:
        """Replace PyTorch's tensors and dtypes. Returns whether any is float16 or bfloat16."""
        for i in self._tensors:
            arguments[i] = _borrow_all(arguments[i], borrowed)
        if not borrowed and self._tensors and isinstance(arguments[self._tensors[0]], int | float):
            arguments[self._tensors[0]] = sb.tensor(arguments[self._tensors[0]])
        dtypes = [x.dtype for x in borrowed.values()]
        for i in self._dtypes:
            if arguments[i] is not None:
                arguments[i] = our_dtype(arguments[i])
                dtypes.append(arguments[i])
        return not HALVES.isdisjoint(dtypes)

    def _deliver(self, results: list[Any], values: list[Any], borrowed: dict[int, Tensor]) -> list[Any]:
        """Compute each result into its place, and return PyTorch's tensors for them."""
        computed, tensors, returned, outgrown = [], [], [], []
        for result, place in zip(results, self._places, strict=True):
            target: Any = None if place is None else values[place]
            if type(result) is list:
                computed += [new for new in result if new is not None]
                tensors += [old for new, old in zip(result, target, strict=True) if new is not None]
            elif result is not None:
                if target is None:
                    target = tensor = allocate_for(result, self._keeps_order)
                else:
                    self._check_target(result, target)
                    tensor = target
                    if place in self._outs and target.shape != result.shape:
                        tensor = allocate_for(result, self._keeps_order)
                        outgrown.append((target, tensor))
                computed.append(result)
                tensors.append(tensor)
            returned.append(target)
        store(computed, tensors, borrowed)
        for out, tensor in outgrown:  # only now, since resizing may move memory that was borrowed
            _replace_contents(out, tensor)
        return returned

    def _check_target(self, result: Tensor, target: Any) -> None:
        dtype = THEIR_DTYPES[result.dtype]
        if dtype is target.dtype or self._lowering.kind is Kind.RAW:
            return
        if not torch.can_cast(dtype, target.dtype):
            raise RuntimeError(f"result type {dtype} can't be cast to the desired output type {target.dtype}")
        if self._lowering.kind is not Kind.POINTWISE and target.dtype == torch.float64 and dtype.is_floating_point:
            raise Unsupported(f"with a result of {dtype} and an output of {target.dtype}")


def _borrow_all(value: Any, borrowed: dict[int, Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        if id(value) not in borrowed:
            borrowed[id(value)] = borrow(value)
        return borrowed[id(value)]
    if isinstance(value, complex):
        raise Unsupported("for complex numbers")
    if type(value) is int and value >= 1 << 63:
        return float(value)
    return [_borrow_all(item, borrowed) for item in value] if isinstance(value, list) else value


def _replace_contents(out: Any, result: Any) -> None:
    if out.numel():
        message = f"An output with one or more elements was resized since it had shape {list(out.shape)}"
        warnings.warn(f"{message}, which does not match the required output shape {list(result.shape)}", stacklevel=5)
    out.resize_(result.shape).copy_(result)


def zeroing_kernel(name: str) -> Kernel:
    """A kernel for an op that obtains memory, which writes zeros to the new part of it."""
    original = original_kernel(name)

    @untraced
    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            before = args[0].untyped_storage().nbytes() if name == "aten::resize_" else 0
            tensor = original(keys, *args, **kwargs)
            storage = tensor.untyped_storage()
            if storage.nbytes() > before:
                ask_for_huge_pages(storage.data_ptr(), storage.nbytes())
                ctypes.memset(storage.data_ptr() + before, 0, storage.nbytes() - before)
        return tensor

    return kernel
