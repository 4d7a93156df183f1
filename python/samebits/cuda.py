"""The GPU. A process uses one: the first that CUDA_VISIBLE_DEVICES leaves it."""

from samebits import _core, _functions, _types

__all__ = [
    "current_device", "device_count", "get_device_name", "is_available", "manual_seed", "manual_seed_all",
    "memory_allocated", "synchronize",
]  # fmt: skip

_Device = _types.device | str | int | None


def _require(op: str, device: _Device) -> None:
    if device is not None and _types.device(device).type != "cuda":
        raise ValueError(f"{op}: expected a CUDA device, got '{device}'")
    _core._use_gpu(op)


def is_available() -> bool:
    """Whether tensors can go to "cuda". If not, `samebits info` says what is missing."""
    return _core._gpu_is_available()


def device_count() -> int:
    """1 or 0."""
    return int(is_available())


def current_device() -> int:
    _require("current_device", None)
    return 0


def get_device_name(device: _Device = None) -> str:
    _require("get_device_name", device)
    return _core._gpu_name()


def synchronize(device: _Device = None) -> None:
    """Runs this thread's pending work, and waits until the GPU has finished it."""
    _require("synchronize", device)
    _core.sync(wait=True)


def memory_allocated(device: _Device = None) -> int:
    """The bytes that evaluated tensors hold on the GPU."""
    if device is not None:
        _require("memory_allocated", device)
    return _core._gpu_allocated_bytes()


def manual_seed(seed: int) -> None:
    """The same as `samebits.manual_seed`, also without a GPU: one default generator serves every device."""
    _functions.manual_seed(seed)


manual_seed_all = manual_seed
