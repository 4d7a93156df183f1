"""Modules and layers, with PyTorch's names and meanings. docs/guides/training.md lists the departures."""

from samebits.nn import functional, init, utils
from samebits.nn._activation import ReLU, ReLU6, SiLU, Mish, SELU, Hardsigmoid, Hardswish, LeakyReLU, ELU, CELU, Threshold, Hardshrink, Softshrink, PReLU, Hardtanh, Sigmoid, Tanh, LogSigmoid, GELU, Softplus, Softmax, LogSoftmax, GLU, Dropout, Dropout2d
from samebits.nn._attention import MultiheadAttention
from samebits.nn._container import Sequential, ModuleList, ParameterList, ModuleDict
from samebits.nn._conv import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from samebits.nn._linear import Identity, Flatten, Linear, Embedding, EmbeddingBag
from samebits.nn._loss import MSELoss, L1Loss, SmoothL1Loss, HuberLoss, BCELoss, BCEWithLogitsLoss, NLLLoss, CrossEntropyLoss, MultiMarginLoss, MultiLabelMarginLoss, CTCLoss
from samebits.nn._module import Module
from samebits.nn._normalization import LayerNorm, RMSNorm, GroupNorm, BatchNorm1d, BatchNorm2d
from samebits.nn._pooling import MaxPool1d, MaxPool2d, MaxPool3d, AvgPool1d, AvgPool2d, AvgPool3d, AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d, FractionalMaxPool2d, FractionalMaxPool3d
from samebits.nn._recurrent import LSTMCell, GRUCell, LSTM, GRU
from samebits.nn._resampling import Upsample, Fold
from samebits.nn.parameter import Buffer, Parameter

__all__ = ["ReLU", "ReLU6", "SiLU", "Mish", "SELU", "Hardsigmoid", "Hardswish", "LeakyReLU", "ELU", "CELU", "Threshold", "Hardshrink", "Softshrink", "PReLU", "Hardtanh", "Sigmoid", "Tanh", "LogSigmoid", "GELU", "Softplus", "Softmax", "LogSoftmax", "GLU", "Dropout", "Dropout2d", "MultiheadAttention", "Sequential", "ModuleList", "ParameterList", "ModuleDict", "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "Identity", "Flatten", "Linear", "Embedding", "EmbeddingBag", "MSELoss", "L1Loss", "SmoothL1Loss", "HuberLoss", "BCELoss", "BCEWithLogitsLoss", "NLLLoss", "CrossEntropyLoss", "MultiMarginLoss", "MultiLabelMarginLoss", "CTCLoss", "Module", "LayerNorm", "RMSNorm", "GroupNorm", "BatchNorm1d", "BatchNorm2d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d", "LSTMCell", "GRUCell", "LSTM", "GRU", "Upsample", "Fold", "Buffer", "Parameter", "functional", "init", "utils"]
