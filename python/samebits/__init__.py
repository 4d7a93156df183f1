"""Tensors and autograd with PyTorch's API, whose results are the same bits everywhere."""

# The order of the imports matters: the subpackages at the end use the names before them.
# isort: skip_file
from math import e, inf, nan, pi

from samebits._core import (
    Generator, Tensor, abs, acos, acosh, add, addcdiv, addcmul, addmm, all, allclose, amax, amin, any, arange, argmax,
    argmin, argsort, as_tensor, asin, asinh, atan, atan2, atanh, available_isas, bernoulli, bitwise_and,
    bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, bmm, broadcast_tensors, broadcast_to,
    cat, ceil, chunk, clamp, clamp_max, clamp_min, clear_plan_cache, clip, clone, concat, concatenate, cos, cosh,
    count_nonzero, cumsum, default_generator, detach, diag, diagonal, div, divide, dot, einsum, empty, empty_like, eq,
    equal, erf, erfc, exp, exp2, expm1, eye, flatten, flip, floor, floor_divide, fma, fmod, frac, from_dlpack,
    from_numpy, full, full_like, gather, ge, get_default_device, get_isa, get_log_compiles, get_mode, get_num_threads,
    gt, index_add, index_put, index_select, is_floating_point, is_forward_grad_enabled, is_grad_enabled, is_inference,
    is_inference_mode_enabled, isclose, isfinite, isinf, isnan, le, lerp, linspace, log, log10, log1p, log2,
    log_softmax, logical_and, logical_not, logical_or, logical_xor, logsumexp, lt, masked_fill, masked_select, matmul,
    max, maximum, mean, metrics, min, minimum, mm, moveaxis, movedim, mul, multinomial, multiply, mv, nan_to_num,
    narrow, ne, neg, negative, nonzero, norm, normal, numel, ones, ones_like, outer, permute, pow, prod, promote_types,
    rand, rand_like, randint, randn, randn_like, randperm, reciprocal, relu, remainder, repeat_interleave,
    reset_metrics, reshape, result_type, roll, round, rsqrt, scatter, scatter_add, select, set_isa, set_log_compiles,
    set_mode, set_num_threads, sigmoid, sign, sin, sinh, softmax, sort, split, split_with_sizes, sqrt, square, squeeze,
    stack, std, sub, subtract, sum, swapaxes, swapdims, sync, t, take_along_dim, tan, tanh, tensor, tile, topk,
    transpose, tril, triu, true_divide, trunc, unbind, unflatten, unsqueeze, var, where, zeros, zeros_like,
)  # fmt: skip
from samebits._core import version as __version__
from samebits._types import (
    OutOfMemoryError, Size, bfloat16, bool, device, dtype, finfo, float16, float32, float64, iinfo, int32, int64, uint8,
    float16 as half, float32 as float, float64 as double, int32 as int, int64 as long,
)  # fmt: skip
from samebits._functions import (
    digest, get_default_dtype, get_rng_state, initial_seed, is_tensor, manual_seed, meshgrid, set_default_device,
    set_rng_state,
)  # fmt: skip
from samebits._tensor_types import (
    BFloat16Tensor, BoolTensor, ByteTensor, DoubleTensor, FloatTensor, HalfTensor, IntTensor, LongTensor,
)  # fmt: skip
from samebits._grad_mode import enable_grad, inference_mode, no_grad, set_forward_grad_enabled, set_grad_enabled
from samebits._thread_state import (
    DispatchLayer, ThreadLocalState, dispatch_set, exclude_layers, include_layers, launch, parallel_for,
    with_thread_state,
)  # fmt: skip
from samebits import _environment, _subset, autograd, cuda, func, nn, optim, profiler, utils
from samebits import distributed  # after nn, which it needs
from samebits._checkpoint import load_checkpoint, save_checkpoint
from samebits._files import load, load_metadata, save

__all__ = [  # noqa: RUF022
    "DispatchLayer", "Generator", "OutOfMemoryError", "Size", "Tensor", "ThreadLocalState", "__version__", "abs",
    "acos", "acosh", "add", "addcdiv", "addcmul", "addmm", "all", "allclose", "amax", "amin", "any", "arange", "argmax",
    "argmin", "argsort", "as_tensor", "asin", "asinh", "atan", "atan2", "atanh", "autograd", "available_isas",
    "bernoulli", "bfloat16", "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "bmm", "bool", "broadcast_tensors", "broadcast_to", "cat", "ceil", "chunk", "clamp", "clamp_max",
    "clamp_min", "clear_plan_cache", "clip", "clone", "concat", "concatenate", "cos", "cosh", "count_nonzero", "cuda",
    "cumsum", "default_generator", "detach", "device", "diag", "diagonal", "digest", "dispatch_set", "distributed",
    "div", "divide", "dot", "double", "dtype", "e", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal",
    "erf", "erfc", "exclude_layers", "exp", "exp2", "expm1", "eye", "finfo", "flatten", "flip", "float", "float16",
    "float32", "float64", "floor", "floor_divide", "fma", "fmod", "frac", "from_dlpack", "from_numpy", "full",
    "full_like", "func", "gather", "ge", "get_default_device", "get_default_dtype", "get_isa", "get_log_compiles",
    "get_mode", "get_num_threads", "get_rng_state", "gt", "half", "iinfo", "include_layers", "index_add", "index_put",
    "index_select", "inf", "inference_mode", "initial_seed", "int", "int32", "int64", "is_floating_point",
    "is_forward_grad_enabled", "is_grad_enabled", "is_inference", "is_inference_mode_enabled", "is_tensor", "isclose",
    "isfinite", "isinf", "isnan", "launch", "le", "lerp", "linspace", "load", "load_checkpoint", "load_metadata", "log",
    "log10", "log1p", "log2", "log_softmax", "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp",
    "long", "lt", "manual_seed", "masked_fill", "masked_select", "matmul", "max", "maximum", "mean", "meshgrid",
    "metrics", "min", "minimum", "mm", "moveaxis", "movedim", "mul", "multinomial", "multiply", "mv", "nan",
    "nan_to_num", "narrow", "ne", "neg", "negative", "nn", "no_grad", "nonzero", "norm", "normal", "numel", "ones",
    "ones_like", "optim", "outer", "parallel_for", "permute", "pi", "pow", "prod", "profiler", "promote_types", "rand",
    "rand_like", "randint", "randn", "randn_like", "randperm", "reciprocal", "relu", "remainder", "repeat_interleave",
    "reset_metrics", "reshape", "result_type", "roll", "round", "rsqrt", "save", "save_checkpoint", "scatter",
    "scatter_add", "select", "set_default_device", "set_forward_grad_enabled", "set_grad_enabled", "set_isa",
    "set_log_compiles", "set_mode", "set_num_threads", "set_rng_state", "sigmoid", "sign", "sin", "sinh", "softmax",
    "sort", "split", "split_with_sizes", "sqrt", "square", "squeeze", "stack", "std", "sub", "subtract", "sum",
    "swapaxes", "swapdims", "sync", "t", "take_along_dim", "tan", "tanh", "tensor", "tile", "topk", "transpose", "tril",
    "triu", "true_divide", "trunc", "uint8", "unbind", "unflatten", "unsqueeze", "utils", "var", "where",
    "with_thread_state", "zeros", "zeros_like",
]  # fmt: skip
__all__ += [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "HalfTensor", "IntTensor", "LongTensor"
]  # fmt: skip

_subset.explain_missing_names()
_environment.read_variables()
