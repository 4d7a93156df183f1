"""Tensors and autograd with PyTorch's API, whose results are the same bits everywhere.

PYTEST_DONT_REWRITE keeps pytest from warning, under `samebits run`, that its plugin's package was imported before it.
"""

# The order of the imports matters: the subpackages at the end use the names before them.
# isort: skip_file
from math import e, inf, nan, pi

# `make generate` writes the next two lists from the op table.
from samebits._core import (
    abs, acos, acosh, add, addbmm, addcdiv, addcmul, addmm, addmv, addr, all, allclose, amax, amin, aminmax, angle, any,
    arange, argmax, argmin, argsort, asin, asinh, atan, atan2, atanh, baddbmm, bernoulli, bincount, binomial,
    bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, bmm, broadcast_tensors,
    broadcast_to, cat, cdist, ceil, cholesky_inverse, cholesky_solve, chunk, clamp, clamp_max, clamp_min, clip, clone,
    complex, concat, concatenate, conj, conj_physical, cos, cosh, count_nonzero, cumprod, cumsum, deform_conv2d,
    deg2rad, det, diag, diagonal, digamma, dirichlet, div, divide, dot, einsum, empty, empty_like, eq, equal, erf, erfc,
    erfinv, exp, exp2, expm1, eye, flatten, flip, floor, floor_divide, fma, fmax, fmin, fmod, frac, full, full_like,
    gather, ge, geqrf, gt, hamming_window, hann_window, histc, histogram, histogramdd, hypot, i0, igamma, igammac, imag,
    index_add, index_put, index_reduce, index_select, inverse, isclose, isfinite, isinf, isnan, istft, kaiser_window,
    kthvalue, le, lerp, lgamma, linspace, log, log10, log1p, log2, log_softmax, logaddexp, logaddexp2, logcumsumexp,
    logdet, logical_and, logical_not, logical_or, logical_xor, logit, logspace, logsumexp, lt, lu_unpack, masked_fill,
    masked_select, matmul, matrix_exp, matrix_power, max, maximum, mean, median, min, minimum, mm, mode, moveaxis,
    movedim, mul, multinomial, multiply, mv, mvlgamma, nan_to_num, nanmedian, nansum, narrow, ne, neg, negative, nms,
    nonzero, norm, normal, ones, ones_like, ormqr, outer, permute, pinverse, poisson, polar, polygamma, pow, prod,
    promote_types, rad2deg, rand, rand_like, randint, randn, randn_like, randperm, real, reciprocal, relu, remainder,
    renorm, repeat_interleave, reshape, resolve_conj, resolve_neg, result_type, roi_align, roll, round, rsqrt,
    sampled_mm, scatter, scatter_add, scatter_reduce, segment_reduce, select, sgn, sigmoid, sign, sin, sinc, sinh,
    slogdet, softmax, sort, sparse_mm, split, split_with_sizes, sqrt, square, squeeze, stack, standard_gamma, std,
    std_mean, stft, sub, subtract, sum, swapaxes, swapdims, t, take_along_dim, tan, tanh, tile, topk, trace, transpose,
    triangular_solve, tril, triu, true_divide, trunc, unbind, unflatten, unsqueeze, var, var_mean, vdot,
    view_as_complex, view_as_real, where, xlogy, zeros, zeros_like,
)  # fmt: skip

__all__ = [  # noqa: RUF022, RUF100
    "abs", "acos", "acosh", "add", "addbmm", "addcdiv", "addcmul", "addmm", "addmv", "addr", "all", "allclose", "amax",
    "amin", "aminmax", "angle", "any", "arange", "argmax", "argmin", "argsort", "asin", "asinh", "atan", "atan2",
    "atanh", "baddbmm", "bernoulli", "bincount", "binomial", "bitwise_and", "bitwise_left_shift", "bitwise_not",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bmm", "broadcast_tensors", "broadcast_to", "cat", "cdist",
    "ceil", "cholesky_inverse", "cholesky_solve", "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone",
    "complex", "concat", "concatenate", "conj", "conj_physical", "cos", "cosh", "count_nonzero", "cumprod", "cumsum",
    "deform_conv2d", "deg2rad", "det", "diag", "diagonal", "digamma", "dirichlet", "div", "divide", "dot", "einsum",
    "empty", "empty_like", "eq", "equal", "erf", "erfc", "erfinv", "exp", "exp2", "expm1", "eye", "flatten", "flip",
    "floor", "floor_divide", "fma", "fmax", "fmin", "fmod", "frac", "full", "full_like", "gather", "ge", "geqrf", "gt",
    "hamming_window", "hann_window", "histc", "histogram", "histogramdd", "hypot", "i0", "igamma", "igammac", "imag",
    "index_add", "index_put", "index_reduce", "index_select", "inverse", "isclose", "isfinite", "isinf", "isnan",
    "istft", "kaiser_window", "kthvalue", "le", "lerp", "lgamma", "linspace", "log", "log10", "log1p", "log2",
    "log_softmax", "logaddexp", "logaddexp2", "logcumsumexp", "logdet", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logit", "logspace", "logsumexp", "lt", "lu_unpack", "masked_fill", "masked_select", "matmul",
    "matrix_exp", "matrix_power", "max", "maximum", "mean", "median", "min", "minimum", "mm", "mode", "moveaxis",
    "movedim", "mul", "multinomial", "multiply", "mv", "mvlgamma", "nan_to_num", "nanmedian", "nansum", "narrow", "ne",
    "neg", "negative", "nms", "nonzero", "norm", "normal", "ones", "ones_like", "ormqr", "outer", "permute", "pinverse",
    "poisson", "polar", "polygamma", "pow", "prod", "promote_types", "rad2deg", "rand", "rand_like", "randint", "randn",
    "randn_like", "randperm", "real", "reciprocal", "relu", "remainder", "renorm", "repeat_interleave", "reshape",
    "resolve_conj", "resolve_neg", "result_type", "roi_align", "roll", "round", "rsqrt", "sampled_mm", "scatter",
    "scatter_add", "scatter_reduce", "segment_reduce", "select", "sgn", "sigmoid", "sign", "sin", "sinc", "sinh",
    "slogdet", "softmax", "sort", "sparse_mm", "split", "split_with_sizes", "sqrt", "square", "squeeze", "stack",
    "standard_gamma", "std", "std_mean", "stft", "sub", "subtract", "sum", "swapaxes", "swapdims", "t",
    "take_along_dim", "tan", "tanh", "tile", "topk", "trace", "transpose", "triangular_solve", "tril", "triu",
    "true_divide", "trunc", "unbind", "unflatten", "unsqueeze", "var", "var_mean", "vdot", "view_as_complex",
    "view_as_real", "where", "xlogy", "zeros", "zeros_like",
]  # fmt: skip

from samebits._core import (
    Generator, Tensor, as_tensor, available_isas, clear_plan_cache, default_generator, detach, from_dlpack, from_numpy,
    get_default_device, get_isa, get_log_compiles, get_mode, get_num_threads, is_complex, is_floating_point,
    is_forward_grad_enabled, is_grad_enabled, is_inference, is_inference_mode_enabled, metrics, numel, reset_metrics,
    set_isa, set_log_compiles, set_mode, set_num_threads, sync, tensor,
)  # fmt: skip
from samebits._core import version as __version__
from samebits._types import (
    OutOfMemoryError, Size, bfloat16, bool, device, dtype, finfo, float16, float32, float64, iinfo, int32, int64, uint8,
    float16 as half, float32 as float, float64 as double, int32 as int, int64 as long,
    complex64, complex128, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu, int8, int16,
    complex64 as cfloat, complex128 as cdouble, int16 as short,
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
from samebits import _environment, _subset, autograd, cuda, fft, func, linalg, nn, optim, profiler, special, utils
from samebits import distributed  # after nn, which it needs
from samebits._checkpoint import load_checkpoint, save_checkpoint
from samebits._files import load, load_metadata, save

__all__ += [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "DispatchLayer", "DoubleTensor", "FloatTensor", "Generator",
    "HalfTensor", "IntTensor", "LongTensor", "OutOfMemoryError", "Size", "Tensor", "ThreadLocalState", "__version__",
    "as_tensor", "autograd", "available_isas", "bfloat16", "bool", "cdouble", "cfloat", "clear_plan_cache", "complex64",
    "complex128", "cuda", "default_generator", "detach", "device", "digest", "dispatch_set", "distributed", "double",
    "dtype", "e", "enable_grad", "exclude_layers", "fft", "finfo", "float", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu", "float16", "float32", "float64", "from_dlpack", "from_numpy",
    "func", "get_default_device", "get_default_dtype", "get_isa", "get_log_compiles", "get_mode", "get_num_threads",
    "get_rng_state", "half", "iinfo", "include_layers", "inf", "inference_mode", "initial_seed", "int", "int8", "int16",
    "int32", "int64", "is_complex", "is_floating_point", "is_forward_grad_enabled", "is_grad_enabled", "is_inference",
    "is_inference_mode_enabled", "is_tensor", "launch", "linalg", "load", "load_checkpoint", "load_metadata", "long",
    "manual_seed", "meshgrid", "metrics", "nan", "nn", "no_grad", "numel", "optim", "parallel_for", "pi", "profiler",
    "reset_metrics", "save", "save_checkpoint", "set_default_device", "set_forward_grad_enabled", "set_grad_enabled",
    "set_isa", "set_log_compiles", "set_mode", "set_num_threads", "set_rng_state", "short", "special", "sync", "tensor",
    "uint8", "utils", "with_thread_state",
]  # fmt: skip

_subset.explain_missing_names()
_environment.read_variables()
