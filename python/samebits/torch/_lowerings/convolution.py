"""Convolutions of one to three dimensions, plain and transposed, and the sums that undo an unfolding."""

import math
from typing import NamedTuple

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.table import Ints, Kind, Mask, define, gradients, like_images, lowers, require


def per_dimension(values: Ints, count: int, what: str) -> list[int]:
    require(len(values) in (1, count), f"expected {what} of 1 or {count} values, got {list(values)}")
    return list(values) * (count // len(values))


class _Window(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int

    @classmethod
    def of(cls, x: Tensor, weight: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> "_Window":
        require(
            3 <= weight.dim() == x.dim() <= 5,
            f"convolution: expected an input and a weight of one rank from 3 to 5, got {x.shape} and {weight.shape}",
        )
        count = weight.dim() - 2
        given = {"a stride": stride, "a padding": padding, "a dilation": dilation}
        stride, padding, dilation = (per_dimension(values, count, what) for what, values in given.items())
        return cls(stride, padding, dilation, groups)

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight.dim() < 5:
            return (_core.conv1d if weight.dim() == 3 else _core.conv2d)(x, weight, bias, *self)
        # Each output plane is a 2-D convolution whose channels are the input's (channel, depth) pairs.
        stride, padding, dilation = self.stride[0], self.padding[0], self.dilation[0]
        require(min(stride, dilation) > 0 and padding >= 0, "convolution: expected positive strides and dilations")
        x = _core.pad(x, [0, 0, 0, 0, padding, padding])
        depth = (x.shape[2] - dilation * (weight.shape[2] - 1) - 1) // stride + 1
        require(depth > 0, f"convolution: a padded input of shape {x.shape} is too small for a weight {weight.shape}")
        taps = [x[:, :, k * dilation :: stride][:, :, :depth] for k in range(weight.shape[2])]
        planes = sb.stack(taps, 2).movedim(3, 1).flatten(0, 1).flatten(1, 2)
        rest = self.stride[1:], self.padding[1:], self.dilation[1:], self.groups
        return _core.conv2d(planes, weight.flatten(1, 2), bias, *rest).unflatten(0, [len(x), depth]).transpose(1, 2)

    def shrink(self, y: Tensor, weight: Tensor, like: Tensor) -> Tensor:
        """The adjoint of a transposed convolution of `like`. Output padding can make room for windows that it lacks."""
        result = self.convolve(y, weight)
        return result[(..., *(slice(size) for size in like.shape[2:]))]

    def spread(self, x: Tensor, weight: Tensor, bias: Tensor | None, output_padding: Ints) -> Tensor:
        require(x.dtype == weight.dtype, f"convolution: expected one dtype, got {x.dtype} and {weight.dtype}")
        require(x.shape[1] == len(weight), f"convolution: expected {len(weight)} input channels, got shape {x.shape}")
        sizes = []
        for d, extra in enumerate(per_dimension(output_padding, x.dim() - 2, "an output padding")):
            stride, dilation = self.stride[d], self.dilation[d]
            require(0 <= extra < max(stride, dilation), "convolution: expected output padding below stride or dilation")
            sizes.append((x.shape[2 + d] - 1) * stride - 2 * self.padding[d] + dilation * (weight.shape[2 + d] - 1))
            sizes[-1] += extra + 1
        blank = sb.zeros([len(x), weight.shape[1] * self.groups, *sizes], dtype=x.dtype)
        (result,) = gradients(lambda y: self.shrink(y, weight, x), x, [blank], [True])
        assert result is not None
        require(bias is None or bias.shape == result.shape[1:2], "convolution: expected a bias for each output channel")
        return result if bias is None else result + bias.reshape([-1] + [1] * len(sizes))


@lowers("convolution", Kind.ARRANGED)
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    window = _Window.of(x, weight, stride, padding, dilation, groups)
    if not x.is_floating_point():
        raise Unsupported(f"for {x.dtype}")
    result = window.spread(x, weight, bias, output_padding) if transposed else window.convolve(x, weight, bias)
    return like_images(result, x, weight)


define({"_convolution": lambda x, w, b, s, p, d, t, o, groups, *_: _convolution(x, w, b, s, p, d, t, o, groups)})


@lowers("convolution_backward", Kind.ARRANGED)
def _convolution_backward(
    g: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    _output_padding: Ints,
    groups: int,
    needed: Mask,
) -> tuple[Tensor | None, ...]:
    window = _Window.of(x, weight, stride, padding, dilation, groups)
    if transposed:
        dx = window.shrink(g, weight, x) if needed[0] else None
        (dweight,) = gradients(lambda w: window.shrink(g, w, x), x, [weight], needed[1:2])
    else:
        dx, dweight = gradients(window.convolve, g, [x, weight], needed[:2])
    return (
        None if dx is None else like_images(dx, x, weight),
        None if dweight is None else like_images(dweight, weight),
        _core._channel_sums(g) if needed[2] else None,
    )


@lowers("unfold_backward")
def _unfold_backward(g: Tensor, shape: Ints, dim: int, size: int, step: int) -> Tensor:
    if not shape:
        return g.sum()
    dim %= len(shape)
    places = sb.arange(g.shape[dim]).unsqueeze(1) * step + sb.arange(size)
    return sb.zeros(shape, dtype=g.dtype).index_add(dim, places.flatten(), g.movedim(-1, dim + 1).flatten(dim, dim + 1))


@lowers("col2im")
def _fold(columns: Tensor, sizes: Ints, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    require(all(len(v) == 2 for v in (sizes, kernel, dilation, padding, stride)), "fold: expected pairs of sizes")
    require(min(*kernel, *dilation, *stride) > 0 and min(padding) >= 0, "fold: expected positive sizes and steps")
    padded = [size + 2 * margin for size, margin in zip(sizes, padding, strict=True)]
    counts = [max((padded[d] - dilation[d] * (kernel[d] - 1) - 1) // stride[d] + 1, 0) for d in range(2)]
    taps = math.prod(kernel)
    require(
        columns.dim() in (2, 3) and columns.shape[-2] % taps == 0 and columns.shape[-1] == math.prod(counts) > 0,
        f"fold: expected {math.prod(counts)} columns whose length is a multiple of {taps}, got shape {columns.shape}",
    )
    rows, across = (sb.arange(kernel[d]).unsqueeze(1) * dilation[d] + sb.arange(counts[d]) * stride[d] for d in (0, 1))
    places = (rows[:, None, :, None] * padded[1] + across[None, :, None, :]).flatten()
    values = columns.unflatten(-2, [columns.shape[-2] // taps, taps]).flatten(-2)
    images = sb.zeros([*values.shape[:-1], math.prod(padded)], dtype=values.dtype).index_add(-1, places, values)
    return images.unflatten(-1, padded).narrow(-2, padding[0], sizes[0]).narrow(-1, padding[1], sizes[1])
