"""Image layers have kernels for each memory format and for bfloat16. All must give the plain float32 layer's bits."""

import pytest
import torch
from torch.nn import functional

import samebits

CHANNELS = 18


def batch_norm(x, weight, bias):
    return functional.batch_norm(x, None, None, weight.float(), bias.float(), training=True)


def layer_norm(x, weight, bias):
    return functional.layer_norm(x.permute(0, 2, 3, 1), [CHANNELS], weight.float(), bias.float()).permute(0, 3, 1, 2)


# Each layer, and the shapes of its parameters.
LAYERS = {
    "conv": (lambda *operands: functional.conv2d(*operands, 2, 1), [(20, CHANNELS, 3, 3), (20,)]),
    "pointwise": (functional.conv2d, [(33, CHANNELS, 1, 1), (33,)]),
    "depthwise": (
        lambda *operands: functional.conv2d(*operands, 1, 2, 1, CHANNELS),
        [(CHANNELS, 1, 5, 5), (CHANNELS,)],
    ),
    "transposed": (lambda x, weight: functional.conv_transpose2d(x, weight, stride=2), [(CHANNELS, 5, 3, 3)]),
    "max_pool": (lambda x: functional.max_pool2d(x, 3, 2, 1, ceil_mode=True), []),
    "avg_pool": (lambda x: functional.avg_pool2d(x, 2), []),
    "sum": (lambda x: x.sum((0, 2, 3), keepdim=True), []),
    "batch_norm": (batch_norm, [(CHANNELS,), (CHANNELS,)]),
    "layer_norm": (layer_norm, [(CHANNELS,), (CHANNELS,)]),
    "hardswish": (functional.hardswish, []),
}


def bytes_of(x):
    return x.flatten().contiguous().view(torch.uint8)


def results_and_gradients(layer, operands, dtype, memory_format):
    def stored(x):
        return x.to(dtype, copy=True, **({"memory_format": memory_format} if x.dim() == 4 else {}))

    inputs = [stored(x).requires_grad_() for x in operands]
    result = layer(*inputs)
    gradient = torch.arange(result.numel()).sin().bfloat16().reshape(result.shape)
    return result.detach(), *torch.autograd.grad(result, inputs, stored(gradient))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("dtype", "memory_format"),
    [
        (torch.float32, torch.channels_last),
        (torch.bfloat16, torch.contiguous_format),
        (torch.bfloat16, torch.channels_last),
    ],
)
def test_the_stored_form_changes_no_bit(name, dtype, memory_format):
    layer, shapes = LAYERS[name]
    operands = [torch.randn(shape).bfloat16() for shape in [(3, CHANNELS, 10, 14), *shapes]]
    expected = results_and_gradients(layer, operands, torch.float32, torch.contiguous_format)
    for actual, plain in zip(results_and_gradients(layer, operands, dtype, memory_format), expected, strict=True):
        assert actual.dtype == dtype
        assert torch.equal(bytes_of(actual), bytes_of(plain.to(dtype)))


def test_compiled_layers_compute_in_the_layout_that_they_are_traced_in():
    """Otherwise each saved result would wait in temporary memory, to be transposed at the end."""

    def stage(x, weight, scale):
        x = layer_norm(x, scale, scale)
        for _ in range(12):
            x = functional.conv2d(x, weight).relu()
        return x

    inputs = (
        torch.randn(4, CHANNELS, 64, 64),
        torch.randn(CHANNELS, CHANNELS, 1, 1).requires_grad_(),
        torch.ones(CHANNELS),
    )
    compiled = torch.compile(stage)
    samebits.reset_metrics()
    before = samebits.metrics()["live_bytes"]
    result = compiled(*inputs)
    temporary = samebits.metrics()["peak_bytes"] - max(before, samebits.metrics()["live_bytes"])
    assert temporary < 6 * result.nbytes
    assert torch.equal(result, stage(*inputs))
