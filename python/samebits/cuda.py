"""The GPUs that CUDA_VISIBLE_DEVICES leaves, and which of them "cuda" stands for."""

from samebits import _core, _functions, _types
from samebits._scope import StateScope

__all__ = [
    "current_device", "device", "device_count", "get_device_name", "is_available", "manual_seed", "manual_seed_all",
    "memory_allocated", "set_device", "synchronize",
]  # fmt: skip

_Device = _types.device | str | int


def _gpu(op: str, device: _Device | None) -> _types.device:
    """The GPU that `device` names, with its index. None and "cuda" are the current one."""
    named = _types.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"{op}: expected a CUDA device, got '{device}'")
    return _core._find_device(op, named)


def _index(op: str, device: _Device | None) -> int:
    """As `_gpu`, but a negative index stays one."""
    if isinstance(device, int) and device < 0:
        return -1
    index = _gpu(op, device).index
    assert index is not None
    return index


def is_available() -> bool:
    """Whether there is a GPU to use. If not, `samebits info` says what is missing."""
    return _core._gpu_is_available()


def device_count() -> int:
    return _core._gpu_count()


def current_device() -> int:
    """The index that "cuda" stands for. Until it is set, that is the local rank modulo the number of GPUs."""
    return _index("current_device", None)


def set_device(device: _Device) -> None:
    """Makes "cuda" stand for this GPU on this thread. As in PyTorch, a negative index changes nothing."""
    if device is None or (not isinstance(device, int) and str(device) == "cuda"):
        raise ValueError(f"set_device: expected a device with an index, or an integer, got {device!r}")
    _core._enter_current_gpu(_index("set_device", device))


class device(StateScope):
    """Makes "cuda" stand for this GPU within a `with` block. None or a negative index changes nothing."""

    def __init__(self, device: _Device | None) -> None:
        self.idx = -1 if device is None else _index("cuda.device", device)

    def _enter(self) -> _core._StateChange:
        return _core._enter_current_gpu(self.idx)


def get_device_name(device: _Device | None = None) -> str:
    return _core._gpu_name(_gpu("get_device_name", device))


def synchronize(device: _Device | None = None) -> None:
    """Runs this thread's pending work, and waits until the GPU has finished its part."""
    gpu = _gpu("synchronize", device)
    _core.sync()
    _core._wait_for_gpu(gpu)


def memory_allocated(device: _Device | None = None) -> int:
    """The bytes that evaluated tensors hold on the GPU."""
    if device is None and not _core._is_gpu_in_use():
        return 0
    return _core._gpu_allocated_bytes(_gpu("memory_allocated", device))


def manual_seed(seed: int) -> None:
    """The same as `samebits.manual_seed`, also without a GPU: one default generator serves every device."""
    _functions.manual_seed(seed)


manual_seed_all = manual_seed
