"""`samebits.digest` of PyTorch's objects is that of their native twins."""

import pytest

import samebits

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"])
def test_tensors_in_any_layout(dtype):
    def views(library):
        x = library.arange(24).view(2, 3, 4).to(getattr(library, dtype))
        return [x, x.permute(2, 0, 1), x[:, 1, ::2], x[0, 0, 1], x[:0], x[:1].expand(3, 3, 4)]

    assert [*map(samebits.digest, views(torch))] == [*map(samebits.digest, views(samebits))]
    assert len({*map(samebits.digest, views(torch))}) == 6


def test_nans_gradients_and_lazy_negation():
    x = torch.tensor([1, -float("nan")], requires_grad=True)
    assert samebits.digest(x) == samebits.digest(samebits.tensor([1, float("nan")]))
    assert samebits.digest(torch.tensor([1 + 2j]).conj().imag) == samebits.digest(samebits.tensor([-2.0]))


def test_modules_and_state_dicts():
    theirs, ours = (x.nn.Sequential(x.nn.Linear(3, 4), x.nn.BatchNorm1d(4)) for x in (torch, samebits))
    assert samebits.digest(theirs) != samebits.digest(ours)
    ours.load_state_dict({name: samebits.from_dlpack(value) for name, value in theirs.state_dict().items()})
    forms = [theirs, theirs.state_dict(), list(theirs.state_dict().values()), [theirs[0], ours[1]]]
    assert {*map(samebits.digest, forms)} == {samebits.digest(ours)}


def test_dtypes_that_samebits_lacks():
    dtypes = [torch.int8, torch.uint8, torch.int16, torch.float8_e4m3fn, torch.complex64]
    tensors = [torch.full(shape, n).to(dtype) for dtype in dtypes for shape in [(), (2,), (1, 2)] for n in (0, 1)]
    assert len({*map(samebits.digest, tensors)}) == len(tensors)
    x = torch.arange(6, dtype=torch.int16).view(2, 3).t()
    assert samebits.digest(x) == samebits.digest(x.contiguous())


def test_a_tensor_without_dense_elements_is_refused():
    for x in (torch.eye(2).to_sparse(), torch.empty(2, device="meta")):
        with pytest.raises(TypeError, match="expected a dense tensor"):
            samebits.digest(x)
