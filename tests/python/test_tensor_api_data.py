"""Data going into tensors and coming out: lists, NumPy, text, pickles and copies."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import samebits
from snippets import check, check_error, for_each_line, run


@for_each_line("""
    [torch.tensor(data) for data in (1, 1.5, True, [], [[], []], [1, 2.5], [True, 2], range(3), ((1, 2), [3, 4]))]
    [torch.tensor(data) for data in (np.float64(1), [np.float32(1), 2], [np.int32(1)], np.bool_(True), np.array(2.0))]
    torch.tensor([v[0], v[1]]), torch.tensor([np.ones(2), np.zeros(2)]), torch.tensor(w), torch.tensor([n[0, 0], 0.5])
    torch.tensor([1.9, -1.9], dtype=torch.int32), torch.tensor([0, 2], dtype=torch.bool), torch.tensor(1e300)
    torch.tensor([2**63 - 1, -2**63]), torch.tensor([2**70], dtype=torch.float64)
    torch.tensor([1.0], requires_grad=True)
    torch.tensor(np.int16([1, -2]), dtype=torch.float32), torch.tensor(np.float16([0.5]), dtype=torch.float64)
    torch.as_tensor([1, 2]), torch.as_tensor(w, dtype=torch.float64), torch.as_tensor(np.arange(3), dtype=torch.float32)
    [torch.from_numpy(np.ones((2, 1), t)) for t in ("?", "u1", "i4", "i8", "q", "f4", "f8")]
    a = torch.tensor(x); a.zero_(); x
    x.tolist(), n.T.tolist(), m.tolist(), v[0].tolist(), x[:0].tolist(), n[0, 0].item(), m[0, 0].item(), v[:1].item()
    x.T.numpy(), m.numpy(), v[0].numpy(), x[:0].numpy(), w.numpy(force=True), np.asarray(n), np.asarray(n, "f8")
    [pickle.loads(pickle.dumps(a)) for a in (x, n.T, m, w, v[0], x[:0], x.shape, x.dtype, x.device)]
    w.sum().backward(); a = copy.deepcopy(w); a.data.zero_(); a.grad.add_(1); a, a.grad, w, w.grad
    a, b = copy.deepcopy([x, x]); a is b, a is x, copy.deepcopy(x.dtype) is x.dtype
    a = copy.copy(x); a.zero_(); a is x, x
""")
def test_conversion(snippet):
    check(snippet)


@for_each_line("""
    torch.tensor([[1, 2], [3]])
    torch.tensor("text")
    torch.tensor([300], dtype=torch.uint8)
    torch.tensor([2**40], dtype=torch.int32)
    torch.tensor([float("nan")], dtype=torch.int64)
    torch.tensor([1], requires_grad=True)
    a = []; a.append(a); torch.tensor(a)
    torch.from_numpy([1, 2])
    torch.from_numpy(np.array(["a"]))
    torch.from_numpy(np.array([None]))
    np.asarray(w)
""")
def test_conversion_error(snippet):
    check_error(snippet)


@pytest.mark.parametrize(
    ("snippet", "error", "message"),
    [
        ("torch.tensor([[1], 2])", ValueError, "tensor: the data is ragged: expected length 1 at dimension 1"),
        ("torch.tensor([1, [2]])", ValueError, "ragged: expected a number at dimension 1, got length 1"),
        ("torch.tensor([[], [1]])", ValueError, "ragged"),
        ("torch.tensor([1, None])", TypeError, "tensor: .* got None"),
        ("torch.tensor([2**63])", OverflowError, "tensor: .* int64"),
        ("torch.tensor(range(2**50))", samebits.OutOfMemoryError, "tensor"),
        ("torch.from_numpy(np.uint16([1]))", TypeError, "from_numpy: .* got uint16"),
        ("torch.tensor(np.ones(1, np.uint64), dtype=torch.float32)", TypeError, "got uint64"),
    ],
)
def test_bad_data(snippet, error, message):
    with pytest.raises(error, match=message):
        run(samebits, snippet)


GRID = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    "array",
    [
        GRID.T,
        GRID[::-1, ::-2],
        GRID.astype(">f4"),
        np.broadcast_to(GRID[0], (2, 4)),
        np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
        np.array([(1, 2.5), (3, 4.5)], dtype="u1,f4")["f1"],
        GRID[:0],
    ],
    ids=["transposed", "reversed", "big-endian", "broadcast", "unaligned", "field", "empty"],
)
def test_from_numpy_reads_any_layout(array):
    tensor = samebits.from_numpy(array)
    assert (tensor.dtype, tensor.shape, tensor.tolist()) == (samebits.float32, array.shape, array.tolist())


def test_numpy_never_shares_memory():
    source = np.ones(2, np.float32)
    tensor = samebits.from_numpy(source)
    source[0] = 5
    snapshot = tensor.numpy()
    tensor.add_(1)
    assert (tensor.tolist(), snapshot.tolist()) == ([2, 2], [1, 1])
    with pytest.raises(ValueError):
        snapshot.flags.writeable = True
    assert np.array(tensor).flags.writeable


def test_conversions_keep_subnormals_when_the_caller_flushes_them():
    torch = pytest.importorskip("torch")
    tiny = 2.0**-140
    narrow = np.float32(tiny)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        tensors = [samebits.tensor([tiny]), samebits.tensor([narrow]), samebits.ones(1) * narrow]
        values = [(tensor.item(), tensor.tolist()[0], float(tensor)) for tensor in tensors]
    finally:
        torch.set_flush_denormal(False)
    assert values == [(tiny, tiny, tiny)] * 3


@for_each_line("""
    x, n, m, w, v, cube, v[0], x[0, 1], n[0, 0], m[0, 0], x.double(), n.int(), x * 1e9, x * 1e-6, x * 0
    x[:0], v[:0], n[0, :0], torch.tensor([1.0, 1e4]), torch.tensor([0.5, torch.nan, -torch.inf]), v / 0
    torch.arange(100), torch.arange(30.0) / 8, torch.arange(22.0, dtype=torch.float64)
    torch.ones(16, requires_grad=True)
    torch.arange(2000), torch.arange(3000.0).view(3, 1000), torch.arange(8000).view(20, 20, 20), torch.ones(999, 2)
""")
def test_repr(snippet):
    check(f"list(map(repr, ({snippet},)))")


def test_repr_names_the_recorded_op():
    assert run(samebits, "repr(w[0] * 2)") == "tensor([2., 4., 6.], grad_fn=<MulBackward>)"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_duplicates_keep_the_subclass_and_attributes(duplicate):
    parameter = samebits.nn.Parameter(samebits.ones(2))
    parameter.tag = "decay"
    twin = duplicate(parameter)
    assert (type(twin), twin.tag, twin.requires_grad, twin.tolist()) == (type(parameter), "decay", True, [1, 1])
    assert type(twin + 1) is samebits.Tensor


def test_a_cycle_through_an_attribute_is_collected():
    tensor = samebits.ones(1)
    tensor.me = tensor
    reference = weakref.ref(tensor)
    assert reference() is tensor
    del tensor
    gc.collect()
    assert reference() is None
