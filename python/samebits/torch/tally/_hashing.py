"""SHA-256 of PyTorch's tensors, read where they lie."""

import contextlib
import ctypes
import functools
import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat

_BYTES_FOR_A_THREAD = 1 << 20  # hashing these takes several times as long as starting one


class UnreadableError(Exception):
    """The message names the kind of tensor."""


@functools.lru_cache(maxsize=1024)
def _header(dtype: Any, shape: Any) -> bytes:
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}".encode()


def _hash_of_memory(tensor: Any) -> str:
    """It must be contiguous, and on the CPU."""
    found = hashlib.sha256(_header(tensor.dtype, tensor.shape))
    if size := tensor.nbytes:
        _check_memory(tensor)
        found.update((ctypes.c_char * size).from_address(tensor.data_ptr()))
    return found.hexdigest()


def _check_memory(tensor: Any) -> None:
    try:
        has_memory = tensor.data_ptr() and tensor.untyped_storage().nbytes()
    except RuntimeError:  # as for the wrappers of torch.func
        has_memory = False
    if not has_memory and tensor.numel():
        raise UnreadableError("a tensor without memory")


def _hash_of_sparse(tensor: Any) -> str:
    """Of its shape, and its entries as they are stored."""
    with compat.without_dispatch_modes():
        parts = compat.sparse_parts(tensor.detach().to_sparse())
    return hashlib.sha256(_header(tensor.dtype, tensor.shape) + "".join(map(hash_of, parts)).encode()).hexdigest()


def hash_of(tensor: Any) -> str:
    """Of its dtype, shape and elements. Raises UnreadableError."""
    with compat.without_torch_function():
        if compat.is_plain(tensor) and tensor.is_contiguous():
            return _hash_of_memory(tensor)
        if hasattr(tensor, "__tensor_flatten__"):
            inner = (getattr(tensor, name) for name in tensor.__tensor_flatten__()[0])
            parts = (hash_of(part) for part in inner if isinstance(part, torch.Tensor))  # a DTensor lists its mesh too
            return hashlib.sha256("".join(parts).encode()).hexdigest()
        if compat.is_wrapper(tensor) or torch.nn.parameter.is_lazy(tensor):
            raise UnreadableError(f"a tensor of the class {type(tensor).__name__}")
        if tensor.is_mkldnn or tensor.is_nested or tensor.is_quantized:
            raise UnreadableError("a nested, quantized or MKL-DNN tensor")
        if tensor.layout is not torch.strided:
            return _hash_of_sparse(tensor)
        _check_memory(tensor)
        with compat.without_dispatch_modes():
            return _hash_of_memory(tensor.detach().cpu().resolve_conj().resolve_neg().contiguous())


def hashes_of(tensors: Sequence[Any]) -> list[str | UnreadableError]:
    """As `hash_of` for each, on as many threads as the kernels use."""
    results: dict[int, str | UnreadableError] = {}
    with compat.without_torch_function():
        sizes = [x.numel() * x.element_size() for x in tensors]
    pending = iter(sorted(range(len(tensors)), key=sizes.__getitem__, reverse=True))

    def work() -> None:
        for i in pending:
            try:
                results[i] = hash_of(tensors[i])
            except UnreadableError as error:
                results[i] = error.with_traceback(None)

    helpers = []
    with contextlib.suppress(RuntimeError):  # Python starts no thread once it is shutting down
        for _ in range(min(_core.get_num_threads(), sum(sizes) // _BYTES_FOR_A_THREAD) - 1):
            helper = threading.Thread(target=work, daemon=True)
            helper.start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    return [results[i] for i in range(len(tensors))]
