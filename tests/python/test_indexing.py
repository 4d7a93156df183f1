"""Square brackets, against PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import samebits
from snippets import assert_alike, check, check_error, for_each_line

torch = pytest.importorskip("torch")


@for_each_line("""
    cube[1], cube[-1, 2], cube[1, 2, 3], cube[np.int32(1)], cube[()], cube[...], cube[..., 1], cube[0, ..., None]
    cube[:, 1:], cube[::2, -2:, 1:-1:2], cube[5:], cube[:, 2:1], cube[-(2**70) : 2**70], cube[:, n[1, 0] :], v[::9]
    cube[True], cube[False], cube[0, True], cube[True, :, True], v[0][None], v[0][...], v[0][True]
    cube[[1, 0]], cube[:, [2, -1]], cube[[0, 1], :, [3, 2]], cube[0, :, [1]], cube[[]], cube[:, (0, 1)], v[range(2)]
    cube[np.array([[1], [0]])], cube[np.array(1)], v[np.int16([2, 0])], cube[m.numpy()], cube[[True, False]]
    cube[m], cube[m, 1:], cube[m, [0, 1, 2]], x[x > 0], x[:, m[0]], cube[torch.tensor([1], dtype=torch.int32)]
    cube[torch.tensor(1)].zero_(); cube[[0]].zero_(); cube
    x[0] = 7; x[:, 1] = v[:2]; x[1, 2] = torch.tensor(3); x
    x[m] = 0; y[m] = v; n[[1, 0], [0, 2]] = 2.9; m[0] = 0; x, y, n, m
    x[...] = v; y[None, 0] = v[None, None]; v[True] = 1; n[False] = 1; x, y, v, n
    x[[0, 0]] += 1; y[m] *= 2; cube[:, 1:] -= 1; x, y, cube
    (w[[0, 0, 1], [2, 2, 0]] * v).sum().backward(); w.grad
    a = w * 2; a[m] = w[0]; a[1, :2] = 0; (a * a).sum().backward(); w.grad
""")
def test_index(snippet):
    check(snippet)


@for_each_line("""
    x[2]
    x[0, -4]
    x[0, 0, 0]
    v[0][0]
    x[[0, 2]]
    x[[0, 1], [0, 1, 2]]
    x[m.T]
    x[1.0]
    x[v]
    x[::0]
    x[::-1]
    x[0.5:]
    x[0] = cube; 0
    x[[5]] = 1; 0
    x[0] = None; 0
    x[0] = [1, 2, 3]; 0
    w[0] = 1; 0
""")
def test_index_error(snippet):
    check_error(snippet)


def test_an_enormous_integer_is_out_of_range():
    with pytest.raises(IndexError, match="__getitem__"):
        samebits.ones(2)[2**70]


def test_the_last_of_repeated_indices_wins():
    tensor = samebits.zeros(2)
    tensor[[1, 1, 1]] = samebits.tensor([1.0, 2.0, 3.0])
    assert tensor.tolist() == [0, 3]


@st.composite
def shapes_and_keys(draw):
    """A shape, and a key that mostly fits it."""
    shape = draw(array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=4))
    bound = st.none() | st.integers(-5, 5)
    key, dim = [], 0
    while dim < len(shape) and draw(st.integers(0, 7)):
        position = st.integers(-shape[dim], shape[dim] - 1)
        item = draw(
            st.one_of(
                st.builds(slice, bound, bound, st.none() | st.integers(1, 3)),
                position,
                arrays(np.int64, st.sampled_from([(), (1,), (2,), (2, 1), (0,)]), elements=position),
                arrays(np.bool_, st.sampled_from([shape[dim : dim + 1], shape[dim : dim + 2]])),
                st.sampled_from([None, True, ...]),
            )
        )
        if item is ...:
            if any(earlier is ... for earlier in key):
                continue
            dim = draw(st.integers(dim, len(shape)))
        elif item is not None and item is not True:
            dim += item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1
        key.append(item)
    return shape, key


def get_and_set(module, shape, key):
    key = tuple(module.tensor(item) if isinstance(item, np.ndarray) else item for item in key)
    leaf = module.arange(float(np.prod(shape))).view(shape).requires_grad_()
    tensor = leaf * 1
    try:
        picked = tensor[key].clone()
    except IndexError:
        return "refused"
    (picked * picked).sum().backward()
    # Each value depends on its destination alone, since PyTorch leaves open which of repeated indices wins.
    written, filled, aliased = (tensor.detach().clone() for _ in range(3))
    written[key] = -picked.detach()
    filled[key] = 0.5
    aliased[key].add_(100)
    return picked, leaf.grad, written, filled, aliased


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(shapes_and_keys())
def test_random_keys(case):
    assert_alike(get_and_set(samebits, *case), get_and_set(torch, *case))
