"""Prints what becomes of calls whose operands have two dtypes: the result's dtype, or the exception's type."""

import itertools
import json
import warnings

import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

aten = torch.ops.aten
V, M, B, IMAGES = (2,), (2, 2), (2, 2, 2), (2, 2, 2, 2)
INDEX = torch.tensor([1, 0])


def math_attention(*operands):
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(*operands)


# Each with the shapes of its operands.
CALLS = {
    "mm": (torch.mm, M, M),
    "mm with out": (lambda a, b: torch.mm(a.detach(), b, out=a.new_empty(M)), M, M),
    "addmm": (torch.addmm, V, M, M),
    "addmm_": (torch.Tensor.addmm_, M, M, M),
    "bmm": (torch.bmm, B, B),
    "baddbmm": (torch.baddbmm, B, B, B),
    "addbmm": (torch.addbmm, M, B, B),
    "mv": (torch.mv, M, V),
    "addmv": (torch.addmv, V, M, V),
    "dot": (torch.dot, V, V),
    "vdot": (torch.vdot, V, V),
    "addr": (torch.addr, M, V, V),
    "outer": (torch.outer, V, V),
    "matmul": (torch.matmul, B, M),
    "matmul of batches": (torch.matmul, IMAGES, B),
    "einsum": (lambda a, b: torch.einsum("ij,jk", a, b), M, M),
    "linear": (F.linear, M, M, V),
    "linear of a batch": (F.linear, B, M, V),
    "linear without a bias": (F.linear, B, M),
    "sparse mm": (lambda a, b: a.to_sparse() @ b, M, M),
    "cross": (torch.linalg.cross, (3,), (3,)),
    "conv1d": (F.conv1d, B, B, V),
    "conv2d": (F.conv2d, IMAGES, IMAGES, V),
    "conv3d": (F.conv3d, (2, *IMAGES), (2, *IMAGES), V),
    "conv_transpose2d": (F.conv_transpose2d, IMAGES, IMAGES),
    "attention": (F.scaled_dot_product_attention, IMAGES, IMAGES, IMAGES, M),
    "math attention": (math_attention, IMAGES, IMAGES, IMAGES, M),
    "lstm_cell": (lambda x, w, v: torch.lstm_cell(x, (x, x), w, v)[0], M, (8, 2), (8, 2)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, V, w, b), M, V, V),
    "layer_norm without a bias": (lambda x, w: F.layer_norm(x, V, w), M, V),
    "group_norm": (lambda x, w, b: F.group_norm(x, 1, w, b), B, V, V),
    "batch_norm": (F.batch_norm, B, V, V, V, V),
    "batch_norm in training": (lambda x, w: F.batch_norm(x, w.clone(), w.clone(), w, w, training=True), B, V),
    "prelu": (F.prelu, M, V),
    "grid_sample": (F.grid_sample, IMAGES, IMAGES),
    "embedding_bag": (lambda w, s: F.embedding_bag(INDEX[None], w, mode="sum", per_sample_weights=s), M, (1, 2)),
    "nll_loss": (lambda x, w: F.nll_loss(x, INDEX, w), M, V),
    "cross_entropy": (lambda x, w: F.cross_entropy(x, INDEX, w), M, V),
    "binary_cross_entropy": (F.binary_cross_entropy, M, M, M),
    "binary_cross_entropy_with_logits": (F.binary_cross_entropy_with_logits, M, M, M),
    "mse_loss": (F.mse_loss, M, M),
    "huber_loss": (F.huber_loss, M, M),
    "lerp": (torch.lerp, V, V, V),
    "lerp by a number": (torch.lerp, V, V, ()),
    "index_add": (lambda x, y: x.index_add(0, INDEX, y), V, V),
    "index_put": (lambda x, y: x.index_put((INDEX,), y, accumulate=True), V, V),
    "put": (lambda x, y: x.put(INDEX, y, accumulate=True), V, V),
    "scatter_add": (lambda x, y: x.scatter_add(0, INDEX, y), V, V),
    "scatter_reduce": (lambda x, y: x.scatter_reduce(0, INDEX, y, "prod"), V, V),
    "solve": (torch.linalg.solve, M, M),
    "cholesky_solve": (torch.cholesky_solve, M, M),
    "cdist": (torch.cdist, M, M),
    "softmax's gradient": (lambda g, y: aten._softmax_backward_data(g.detach(), y, 0, y.dtype), M, M),
    "avg_pool2d's gradient": (lambda g, x: aten.avg_pool2d_backward(g, x, [1], [1], [0], False, True, None), B, B),
}
UNDER_AUTOCAST = ["mm", "addmm", "bmm", "baddbmm", "addbmm", "matmul", "linear", "conv2d", "attention", "prelu"]
MIXTURES = [
    (torch.float32, torch.bfloat16),
    (torch.bfloat16, torch.float32),
    (torch.bfloat16, torch.float16),
    (torch.float32, torch.float64),
]


def outcome(function, shapes, dtypes, autocast=False):
    operands = [torch.rand(shape).to(dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    first = operands[0].requires_grad_().clone()
    try:
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            result = function(first, *operands[1:])
        if result.requires_grad:
            result.sum().backward()
        return str(result.dtype)
    except RuntimeError:  # PyTorch's NotImplementedError, for a dtype that has no kernel, is one too
        return "RuntimeError"
    except Exception as error:
        return type(error).__name__


def outcomes():
    for (name, (function, *shapes)), (usual, odd) in itertools.product(CALLS.items(), MIXTURES):
        outcome(function, shapes, [usual] * len(shapes))  # a cached call must not serve the mixture
        for position in range(len(shapes)):
            dtypes = [odd if i == position else usual for i in range(len(shapes))]
            yield f"{name} of {dtypes}", outcome(function, shapes, dtypes)
            if name in UNDER_AUTOCAST:
                yield f"{name} of {dtypes} under autocast", outcome(function, shapes, dtypes, autocast=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    print(json.dumps(dict(outcomes())))
