"""Layers and losses as functions."""

# `make generate` writes this from the op table.
# isort: skip_file
from samebits._core import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool1d, adaptive_max_pool2d,
    adaptive_max_pool3d, avg_pool1d, avg_pool2d, avg_pool3d, batch_norm, binary_cross_entropy,
    binary_cross_entropy_with_logits, celu, conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d,
    conv_transpose3d, cross_entropy, ctc_loss, dropout, dropout2d, elu, embedding, embedding_bag, fold,
    fractional_max_pool2d, fractional_max_pool3d, gelu, glu, grid_sample, group_norm, hardshrink, hardsigmoid,
    hardswish, hardtanh, huber_loss, interpolate, l1_loss, layer_norm, leaky_relu, linear, log_softmax, logsigmoid,
    max_pool1d, max_pool2d, max_pool3d, mish, mse_loss, multi_margin_loss, multilabel_margin_loss, nll_loss, normalize,
    one_hot, pad, pdist, prelu, relu, relu6, rms_norm, scaled_dot_product_attention, selu, sigmoid, silu,
    smooth_l1_loss, softmax, softplus, softshrink, tanh, threshold,
)  # fmt: skip

__all__ = [  # noqa: RUF022, RUF100
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "celu", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
    "conv_transpose3d", "cross_entropy", "ctc_loss", "dropout", "dropout2d", "elu", "embedding", "embedding_bag",
    "fold", "fractional_max_pool2d", "fractional_max_pool3d", "gelu", "glu", "grid_sample", "group_norm", "hardshrink",
    "hardsigmoid", "hardswish", "hardtanh", "huber_loss", "interpolate", "l1_loss", "layer_norm", "leaky_relu",
    "linear", "log_softmax", "logsigmoid", "max_pool1d", "max_pool2d", "max_pool3d", "mish", "mse_loss",
    "multi_margin_loss", "multilabel_margin_loss", "nll_loss", "normalize", "one_hot", "pad", "pdist", "prelu", "relu",
    "relu6", "rms_norm", "scaled_dot_product_attention", "selu", "sigmoid", "silu", "smooth_l1_loss", "softmax",
    "softplus", "softshrink", "tanh", "threshold",
]  # fmt: skip
