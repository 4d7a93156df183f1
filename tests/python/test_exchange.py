"""Arrays from and to other libraries, through NumPy and DLPack."""

import ctypes
import gc
import sys
import threading

import numpy as np
import pytest

import samebits
from samebits.utils import dlpack

NUMPY_TYPES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def grid(dtype):
    return (np.arange(24).reshape(2, 3, 4) * 1.25 % 7).astype(dtype)


def read_only(array):
    array.flags.writeable = False
    return array


def in_a_record(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


# Those that DLPack can describe.
LAYOUTS = {
    "plain": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed": lambda a: a[::-1, 1:, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[:, :1, 1:2], (2, 5, 3)),
    "overlapping": lambda a: np.lib.stride_tricks.sliding_window_view(a.ravel(), 5),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1),
    "read-only": read_only,
    "0-d": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}
NUMPY_LAYOUTS = {
    **LAYOUTS,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">"))[:, ::-1],
    "big-endian 0-d": lambda a: a.astype(a.dtype.newbyteorder(">"))[1, 2, 3, ...],
    "field": in_a_record,
}


def assert_holds(tensor, array):
    assert tensor.dtype is getattr(samebits, array.dtype.name)
    np.testing.assert_array_equal(tensor.numpy(), array.astype(array.dtype.name), strict=True)


@pytest.mark.parametrize("layout", NUMPY_LAYOUTS)
def test_numpy_arrays_come_in(layout):
    for dtype in NUMPY_TYPES:
        array = NUMPY_LAYOUTS[layout](grid(dtype))
        for convert in (samebits.from_numpy, samebits.tensor, samebits.as_tensor, samebits.from_dlpack):
            assert_holds(convert(array), array)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_capsules_come_in(layout):
    for dtype in NUMPY_TYPES:
        array = LAYOUTS[layout](grid(dtype))
        assert_holds(samebits.from_dlpack(array.__dlpack__(max_version=(1, 0))), array)
        if array.flags.writeable:
            assert_holds(samebits.from_dlpack(array.__dlpack__()), array)


def test_any_non_zero_byte_is_true():
    flags = np.array([0, 1, 2, 128, 255], np.uint8).view(bool)
    for tensor in (samebits.from_numpy(flags), samebits.from_dlpack(flags.__dlpack__()), samebits.tensor([flags])[0]):
        assert (tensor.numpy().tobytes(), tensor.sum().item()) == (b"\0\1\1\1\1", 4)


@pytest.mark.parametrize("dtype", ["uint16", "uint64", "clongdouble", "longdouble", "datetime64[s]", "V2", "O"])
def test_other_numpy_types_are_named(dtype):
    array = np.zeros(2, dtype)
    with pytest.raises(TypeError, match="from_numpy: expected NumPy data of bool, ") as error:
        samebits.from_numpy(array)
    assert str(error.value).endswith(f"got {array.dtype}")


def views_of(tensor):
    return [
        tensor,
        tensor.permute(2, 0, 1),
        tensor[:, 1:, ::2],
        tensor[:1].expand(5, 3, 4),
        tensor[1, 2, 3],
        tensor[:0],
    ]


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_numpy_gets_a_read_only_snapshot(dtype):
    for view in views_of(samebits.from_numpy(grid(dtype))):
        array = np.from_dlpack(view)
        assert_holds(view, array)
        assert not array.flags.writeable and np.from_dlpack(view, copy=True).flags.writeable


@pytest.mark.parametrize("name", [*NUMPY_TYPES, "bfloat16"])
def test_pytorch_both_ways(torch, name):
    theirs = torch.from_numpy(grid("float32")).to(getattr(torch, name))
    ours = samebits.from_numpy(grid("float32")).to(getattr(samebits, name))
    for our_view, their_view in zip(views_of(ours), views_of(theirs), strict=True):
        for source in (their_view, torch.utils.dlpack.to_dlpack(their_view)):
            assert samebits.digest(dlpack.from_dlpack(source)) == samebits.digest(our_view)
        for source in (our_view, dlpack.to_dlpack(our_view)):
            torch.testing.assert_close(torch.from_dlpack(source), their_view, rtol=0, atol=0)


def test_a_pytorch_tensor_is_data(torch):
    negated = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    for convert in (samebits.from_dlpack, samebits.tensor, samebits.as_tensor):
        assert convert(negated).tolist() == [-2, 4]
    assert samebits.tensor(negated, dtype=samebits.half).dtype is samebits.half


def test_no_memory_is_shared(torch):
    source = torch.ones(3)
    tensor = samebits.from_dlpack(source)
    source.add_(1)
    first, second = torch.from_dlpack(tensor), torch.from_dlpack(tensor)
    first.add_(10)
    tensor.add_(100)
    assert [each.tolist() for each in (tensor, first, second)] == [[101] * 3, [11] * 3, [1] * 3]


@pytest.mark.parametrize(("dtype", "nan"), [("f2", 0x7E00), ("f4", 0x7FC00000), ("f8", 0x7FF8 << 48)])
def test_exports_hold_the_canonical_nan(dtype, nan):
    words = f"u{dtype[1]}"
    tensor = samebits.from_numpy(np.array([np.iinfo(words).max, nan + 1], words).view(dtype))
    for array in (tensor.numpy(), np.from_dlpack(tensor)):
        assert array.view(words).tolist() == [nan, nan]


def test_a_producer_from_before_versions():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

    assert samebits.from_dlpack(Old()).tolist() == [0, 1, 2]


def test_the_capsule_follows_max_version():
    tensor = samebits.ones(2)
    names = [repr(tensor.__dlpack__(max_version=version)).split('"')[1] for version in (None, (0, 8), (1, 0), (2, 3))]
    assert names == ["dltensor", "dltensor", "dltensor_versioned", "dltensor_versioned"]
    assert tensor.__dlpack_device__() == (1, 0)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_memory_is_released_once_whoever_holds_it(max_version, settings):
    tensor = samebits.from_numpy(np.ones(1000, np.float32))
    gc.collect()
    before = samebits.metrics()["live_bytes"]
    held = [tensor.__dlpack__(max_version=max_version), np.from_dlpack(tensor)]
    assert samebits.metrics()["live_bytes"] - before >= 8000
    assert samebits.from_dlpack(tensor.__dlpack__(max_version=max_version)).sum().item() == 1000
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert samebits.metrics()["live_bytes"] == before

    array = np.ones(3)
    references = sys.getrefcount(array)
    capsule = array.__dlpack__(max_version=max_version)
    samebits.from_dlpack(capsule)
    assert sys.getrefcount(array) == references
    with pytest.raises(RuntimeError, match=r"from_dlpack: .* only once"):
        samebits.from_dlpack(capsule)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda x: x.requires_grad_().__dlpack__(), BufferError, "requires grad; use detach"),
        (lambda x: np.from_dlpack(x, copy=False), BufferError, "copy=False"),
        (lambda x: x.__dlpack__(dl_device=(2, 0)), BufferError, r"dl_device, got \[2, 0\]"),
        (lambda x: x.__dlpack__(stream=1), BufferError, "no stream"),
        (lambda x: x.__dlpack__(max_version=(1,)), ValueError, "max_version"),
        (lambda x: x.expand(2**50, 2).__dlpack__(), samebits.OutOfMemoryError, "__dlpack__"),
        (lambda x: samebits.from_dlpack(x, copy=False), BufferError, "from_dlpack: .*copy=False"),
        (lambda x: samebits.from_dlpack(x, device="mps"), RuntimeError, "expected 'cpu' or 'cuda'"),
        (lambda x: samebits.from_dlpack([1, 2]), TypeError, "from_dlpack: .* got list"),
        (lambda x: samebits.from_dlpack(np.ones(2, np.uint16).__dlpack__()), TypeError, "from_dlpack: .* got uint16"),
        (lambda x: dlpack.to_dlpack([1]), TypeError, "to_dlpack: .* got list"),
        (lambda x: np.asarray(x.bfloat16()), TypeError, r"NumPy has no bfloat16; use float\(\)"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action(samebits.ones(2))


# The byte offsets of the major version, the device type and the rank in a versioned capsule.
@pytest.mark.parametrize(
    ("offset", "value", "error", "message"),
    [(0, 2, BufferError, "version 1, got 2"), (40, 2, BufferError, "device type 2"), (48, 99, RuntimeError, "got 99")],
)
def test_a_capsule_that_cannot_be_read_stays_whole(offset, value, error, message):
    capsule = samebits.arange(3).__dlpack__(max_version=(1, 0))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    field = ctypes.c_int32.from_address(address + offset)
    original, field.value = field.value, value
    with pytest.raises(error, match=message):
        samebits.from_dlpack(capsule)
    field.value = original
    assert samebits.from_dlpack(capsule).tolist() == [0, 1, 2]
