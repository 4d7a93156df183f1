"""Layers and losses as functions."""

from samebits import _core
from samebits._core import (
    Tensor,
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    avg_pool1d,
    avg_pool2d,
    batch_norm,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    conv1d,
    conv2d,
    cross_entropy,
    embedding,
    gelu,
    glu,
    group_norm,
    huber_loss,
    l1_loss,
    layer_norm,
    linear,
    log_softmax,
    logsigmoid,
    max_pool1d,
    max_pool2d,
    mse_loss,
    nll_loss,
    normalize,
    one_hot,
    pad,
    rms_norm,
    scaled_dot_product_attention,
    sigmoid,
    smooth_l1_loss,
    softmax,
    softplus,
    tanh,
)

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "cross_entropy", "dropout", "dropout2d", "elu", "embedding",
    "gelu", "glu", "group_norm", "hardtanh", "huber_loss", "l1_loss", "layer_norm", "leaky_relu", "linear",
    "log_softmax", "logsigmoid", "max_pool1d", "max_pool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot",
    "pad", "relu", "relu6", "rms_norm", "scaled_dot_product_attention", "sigmoid", "silu", "smooth_l1_loss", "softmax",
    "softplus", "tanh",
]  # fmt: skip


def _deliver(op: str, input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return _core._update(input, result, op) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _deliver("relu", input, _core.relu(input), inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return _deliver("relu6", input, _core.relu6(input), inplace)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    return _deliver("hardtanh", input, _core.hardtanh(input, min_val, max_val), inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _deliver("leaky_relu", input, _core.leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _deliver("elu", input, _core.elu(input, alpha), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _deliver("silu", input, _core.silu(input), inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return _deliver("mish", input, _core.mish(input), inplace)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _core.dropout(input, p, training, inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _core.dropout2d(input, p, training, inplace)
