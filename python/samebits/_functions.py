"""Top-level functions that only rearrange their arguments."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeGuard

from samebits import _core, _types
from samebits._core import Generator, Tensor, default_generator
from samebits._tree import leaves


class HasState(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...


Digestible: TypeAlias = "Tensor | HasState | Mapping[str, Digestible] | Iterable[Digestible]"


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    return isinstance(obj, Tensor)


def get_default_dtype() -> _types.dtype:
    return _types.float32


def manual_seed(seed: int) -> Generator:
    """Seeds the default generator, and returns it."""
    return default_generator.manual_seed(seed)


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    """One view of each vector, broadcast along the dimensions of the others."""
    given = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    vectors = [tensor for tensor in given if isinstance(tensor, Tensor)]
    if len(vectors) != len(given):
        raise TypeError(f"meshgrid: expected tensors, got {[type(item).__name__ for item in given]}")
    if len({vector.dtype for vector in vectors}) != 1 or any(vector.dim() > 1 for vector in vectors):
        found = [(vector.dtype, tuple(vector.shape)) for vector in vectors]
        raise RuntimeError(f"meshgrid: expected one or more vectors of one dtype, got {found}")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: expected indexing to be 'ij' or 'xy', got {indexing!r}")
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    return _core.broadcast_tensors(
        *(vector.view([-1 if dim == own else 1 for dim in dims]) for own, vector in enumerate(vectors))
    )


def _is_pytorch_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_pytorch(tensor: Any) -> Iterator[Tensor]:
    """Its native twin. For a dtype that samebits lacks, the bytes of its dtype and shape, and then of its elements."""
    torch = sys.modules["torch"]
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized or tensor.is_meta:
        raise TypeError("digest: expected a dense tensor, got a sparse, nested, quantized or meta one")
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    dtype = str(tensor.dtype).removeprefix("torch.")
    if not isinstance(getattr(_types, dtype, None), _types.dtype):
        yield _core.tensor(list(f"{dtype}{list(tensor.shape)}".encode()), dtype=_types.uint8)
        tensor = tensor.reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)
    yield _core.from_dlpack(tensor)


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif _is_pytorch_tensor(value):
        yield from _from_pytorch(value)
    elif hasattr(value, "state_dict"):
        yield from _tensors_in(value.state_dict())
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if isinstance(name, str) and name.rpartition(".")[2] == "_extra_state":  # which may hold anything
                yield from _tensors_in([x for x in leaves(item) if isinstance(x, Tensor) or _is_pytorch_tensor(x)])
            else:
                yield from _tensors_in(item)
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes | set | frozenset):
        for item in value:
            yield from _tensors_in(item)
    else:
        raise TypeError(f"digest: expected tensors, modules or sequences of them, got {type(value).__name__}")


def digest(x: Digestible) -> str:
    """32 hex digits that depend on the dtypes, shapes and values in `x`, in order, and on no name.

    `x` is a tensor, something with a `state_dict()` of tensors, or a sequence or mapping of those. They may be
    PyTorch's, and then have the digest of their native twins.
    """
    return _core.digest(list(_tensors_in(x)))


def set_default_device(device: _types.device | str | int | None) -> None:
    """Where this thread's factories and new layers put tensors unless told. None stands for the CPU."""
    _core._enter_default_device(_types.device("cpu" if device is None else device))
