"""The inputs and weights of the small model that is written in three frameworks, as NumPy arrays in PyTorch's layouts.

The model is a strided convolution, BatchNorm and ReLU, then a pre-norm block of attention over the 16 pixels, and a
head with GELU on their mean.
"""

import numpy as np

_generator = np.random.default_rng(0)


def _normal(deviation, *shape):
    return _generator.normal(0, deviation, shape).astype("float32")


def _layer(name, *shape):
    return {
        f"{name}.weight": _normal(1.2 / np.sqrt(np.prod(shape[1:])), *shape),
        f"{name}.bias": _normal(0.2, shape[0]),
    }


def _gains():
    return _generator.uniform(0.5, 1.5, 12).astype("float32")


images = _normal(1, 3, 2, 8, 8)
labels = np.array([4, 0, 2])
weights = {
    **_layer("conv", 12, 2, 3, 3),
    "batch_norm.weight": _gains(),
    "batch_norm.bias": _normal(0.2, 12),
    "batch_norm.running_mean": _normal(0.2, 12),
    "batch_norm.running_var": _gains(),
    "layer_norm.weight": _gains(),
    "layer_norm.bias": _normal(0.2, 12),
    **_layer("query", 12, 12),
    **_layer("key", 12, 12),
    **_layer("value", 12, 12),
    **_layer("output", 12, 12),
    **_layer("hidden", 20, 12),
    **_layer("classes", 5, 20),
}
