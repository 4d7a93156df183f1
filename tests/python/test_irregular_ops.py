"""Sparse products, segments, histograms and the ops on boxes. The self-test compares their values with PyTorch's."""

import math

import pytest

import samebits as sb

INDICES = sb.tensor([[2, 0, 2, 2], [1, 0, 1, 2]])
IMAGES = sb.ones(1, 2, 4, 4)


def leaves(*shapes):
    generator = sb.Generator().manual_seed(0)
    return [sb.randn(shape, dtype=sb.float64, generator=generator).requires_grad_() for shape in shapes]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        *(
            (lambda v, x, how=how: sb.sparse_mm(INDICES, v, 4, x, how), [(4,), (3, 2)])
            for how in ("sum", "mean", "amax")
        ),
        (lambda a, b: sb.sampled_mm(INDICES, a, b), [(3, 9), (3, 9)]),
        (lambda x: sb.roi_align(x, sb.tensor([[0, -0.5, 0.3, 2.2, 4.0]], dtype=x.dtype), 2).square(), [(1, 1, 3, 3)]),
        (lambda x, offset, w: sb.deform_conv2d(x, offset, w), [(1, 1, 2, 3), (1, 4, 2, 2), (1, 1, 1, 2)]),
    ],
)
def test_first_and_second_derivatives(function, shapes):
    assert sb.autograd.gradcheck(function, leaves(*shapes))
    assert sb.autograd.gradgradcheck(function, leaves(*shapes))


def test_threads_change_no_bit(settings):
    def results(threads):
        sb.set_num_threads(threads)
        sb.manual_seed(0)
        indices, x = sb.randint(500, (2, 5000)), sb.randn(500, 70)
        products = sb.sparse_mm(indices, sb.sampled_mm(indices, x, x), 500, x)
        return sb.digest([products, sb.poisson(x.abs() * 20), sb.standard_gamma(x.abs()), sb.histogram(x)[0]])

    assert results(1) == results(3)


def test_a_long_row_is_rounded_once():
    count = 100_000
    indices = sb.zeros(2, count, dtype=sb.int64)
    total = sb.sparse_mm(indices, sb.full((count,), 0.1), 1, sb.ones(1, 1))
    assert total.item() == (sb.tensor(0.1).double() * count).float().item()


def test_what_lies_outside_the_images_adds_nothing():
    images = IMAGES * math.inf
    assert sb.roi_align(images, sb.tensor([[0.0, 9, 9, 12, 12]]), 1).tolist() == [[[[0]], [[0]]]]
    for shift in (-9.0, 1e30, math.nan):
        assert not sb.deform_conv2d(images, sb.full((1, 2, 4, 4), shift), sb.ones(1, 2, 1, 1)).any()


def test_a_box_that_is_given_backwards_is_mirrored():
    images = sb.arange(16.0).view(1, 1, 4, 4)
    forwards, backwards = sb.roi_align(images, sb.tensor([[0.0, 1, 1, 3, 3], [0, 3, 1, 1, 3]]), 2, 1, 2, True)
    assert sb.equal(forwards, backwards.flip(-1))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sb.sparse_mm(INDICES, sb.ones(4), 2, sb.ones(3, 1)), r"entry \(2, 1\) is outside"),
        (lambda: sb.sparse_mm(INDICES, sb.ones(4), 3, sb.ones(2, 1), "amax"), r"entry \(2, 2\) is outside"),
        (lambda: sb.sparse_mm(INDICES, sb.ones(3), 3, sb.ones(3, 1)), "expected 4 values"),
        (lambda: sb.sparse_mm(INDICES, sb.ones(4), 2**60, sb.ones(3, 1)), "overflows"),
        (lambda: sb.sampled_mm(INDICES[0], sb.ones(3, 1), sb.ones(3, 1)), r"int64\[2, count]"),
        (lambda: sb.segment_reduce(sb.ones(3), "sum", lengths=sb.tensor([4, -1])), "outside the 3 elements"),
        (lambda: sb.segment_reduce(sb.ones(3), "sum", lengths=sb.tensor([1, 1])), "add up to 3"),
        (lambda: sb.histogram(sb.tensor([math.nan])), "finite range"),
        (lambda: sb.histogram(sb.ones(2), 0), "at least one bin"),
        (lambda: sb.histogramdd(sb.ones(2, 3), [2, 2]), "points of 2 coordinates"),
        (lambda: sb.nms(sb.ones(2, 4), sb.ones(3), 0.5), "scores of"),
        (lambda: sb.roi_align(IMAGES, sb.ones(1, 5), 2), "names image 1 of 1"),
        (lambda: sb.roi_align(IMAGES, sb.tensor([[0, 0, 0, 1e30, 1]]), 2), "at most 1048576 samples"),
        (lambda: sb.roi_align(IMAGES, sb.tensor([[0, 0, 0, math.nan, 1]]), 2), "finite boxes"),
        (lambda: sb.deform_conv2d(IMAGES, sb.ones(1, 2, 3, 4), sb.ones(1, 2, 1, 1)), r"offsets of shape \[1, 2, 4, 4]"),
        (lambda: sb.binomial(sb.ones(2), sb.ones(3)), "binomial"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises((RuntimeError, IndexError, MemoryError), match=message):
        attempt()
