"""Kernels for sparse tensors, in place of those of PyTorch's that add or multiply in loops of their own.

Each only rearranges indices, and leaves the values to dense ops. The compressed layouts go by way of coordinates.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from samebits.torch import compat
from samebits.torch.dispatch import _custom_ops
from samebits.torch.dispatch._kernels import Kernel, original_kernel

COO, COMPRESSED = "SparseCPU", "SparseCsrCPU"


def _is_sparse(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.layout is not torch.strided


def _entries(x: Any) -> tuple[Any, Any]:
    """The indices and values, with any repeats."""
    return compat.sparse_parts(x if x.is_sparse else x.to_sparse())


def _sparse(indices: Any, values: Any, shape: Any, *, is_coalesced: bool = False) -> Any:
    return torch.sparse_coo_tensor(indices, values, shape, is_coalesced=is_coalesced, check_invariants=False)


def _laid_out_like(model: Any, x: Any) -> Any:
    if model.layout in (torch.sparse_bsr, torch.sparse_bsc):
        first = model.dim() - model.dense_dim() - 1
        return x.to_sparse(layout=model.layout, blocksize=model.values().shape[first : first + 2])
    return x if model.is_sparse else x.to_sparse(layout=model.layout)


def _coalesce(x: Any) -> Any:
    """Repeats are added in the order of the entries."""
    indices, values = _entries(x)
    keys = indices.new_zeros(indices.shape[1])
    for coordinates, size in zip(indices, x.shape, strict=False):
        keys = keys * size + coordinates
    distinct, places = keys.unique(return_inverse=True)
    totals = values.new_zeros(len(distinct), *values.shape[1:]).index_add_(0, places, values)
    kept = indices.new_empty(len(indices), len(distinct)).index_copy_(1, places, indices)
    return _sparse(kept, totals, x.shape, is_coalesced=True)


def _check_addends(x: Any, other: Any) -> None:
    if not _is_sparse(other):
        raise RuntimeError("add(sparse, dense) is not supported. Use add(dense, sparse) instead.")
    if x.shape != other.shape:
        raise RuntimeError(f"add: expected a sparse tensor of shape {list(x.shape)}, got {list(other.shape)}")


def _add_to_dense(x: Any, other: Any, *, alpha: Any = 1) -> Any:
    """In place. It touches only the elements that `other` has, and gives them the bits of a dense addition."""
    _check_addends(x, other)
    indices, values = _entries(other.coalesce() if other.is_sparse else other)
    if len(indices) == 0:
        return x.add_(values.sum(0), alpha=alpha)
    return x.index_put_(tuple(indices), x[tuple(indices)].add_(values, alpha=alpha))


def _add(x: Any, other: Any, *, alpha: Any = 1) -> Any:
    dtype = torch.result_type(x, other)
    if not _is_sparse(x):
        return _add_to_dense(x.to(dtype, copy=True), other, alpha=alpha)
    if not x.is_sparse and isinstance(other, torch.Tensor) and not _is_sparse(other):
        return x.to_dense().add(other, alpha=alpha)
    _check_addends(x, other)
    (indices, values), (more_indices, more_values) = _entries(x), _entries(other)
    if len(values) == 0:  # such as the zeros that a gradient starts from, whose dimensions are all sparse
        indices, values = more_indices[:, :0], more_values[:0]
    elif len(more_values) == 0:
        more_indices, more_values = indices[:, :0], values[:0]
    more_values = more_values.to(dtype) if alpha == 1 else more_values.to(dtype) * alpha
    both = _sparse(torch.cat([indices, more_indices], 1), torch.cat([values.to(dtype), more_values]), x.shape)
    return _laid_out_like(x, _coalesce(both))


def _copy_result(out: Any, result: Any) -> Any:
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"result type {result.dtype} can't be cast to the desired output type {out.dtype}")
    if not _is_sparse(out):
        return out.resize_(result.shape).copy_(result.to_dense())
    return (out.zero_() if out.is_sparse else out.resize_as_sparse_(result)).copy_(result.to(out.dtype))


def _in_place(function: Kernel) -> Kernel:
    return lambda x, *args, **kwargs: _copy_result(x, function(x, *args, **kwargs))


def _with_out(function: Kernel) -> Kernel:
    return lambda *args, out, **kwargs: _copy_result(out, function(*args, **kwargs))


def _add_in_place(x: Any, other: Any, *, alpha: Any = 1) -> Any:
    return (_in_place(_add) if _is_sparse(x) else _add_to_dense)(x, other, alpha=alpha)


def _multiplying(original: Kernel) -> Kernel:
    """PyTorch's kernel rounds each product once, but would add up repeats by itself."""

    def multiply(x: Any, other: Any, *, out: Any) -> Any:
        if _is_sparse(x) and _is_sparse(other):
            return _copy_result(out, original(x.coalesce(), other.coalesce(), out=torch.empty_like(out)))
        if isinstance(x, torch.Tensor) and isinstance(other, torch.Tensor):
            return original(x, other, out=out)
        x, number = (x, other) if _is_sparse(x) else (other, x)
        indices, values = _entries(x)
        return _copy_result(out, _sparse(indices, values * number, x.shape, is_coalesced=x.is_coalesced()))

    return multiply


def _masking(original: Kernel) -> Kernel:
    return lambda x, *rest: original(x.coalesce() if x.is_sparse else x, *rest)


def _projecting(original: Kernel) -> Kernel:
    def project(x: Any, mask: Any, accumulate_matches: bool = False) -> Any:
        return original(x, mask.coalesce() if accumulate_matches else mask, accumulate_matches)

    return project


def _sum_compressed(x: Any, dim: list[int], keepdim: bool = False, *, dtype: Any = None) -> Any:
    if not keepdim or x.dim() != 2:
        raise RuntimeError("sum: a compressed sparse tensor must be a matrix, and needs keepdim=True")
    indices, values = _entries(x)
    indices, shape = indices.clone(), list(x.shape)
    for axis in dim or (0, 1):
        indices[axis], shape[axis] = 0, 1
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    return _laid_out_like(x, _sparse(indices, values.to(dtype), shape).coalesce())


def _check_factors(a: Any, b: Any, rank: int = 2) -> None:
    is_hybrid = any(_is_sparse(x) and x.dense_dim() > 0 for x in (a, b))
    if is_hybrid or not a.dim() == b.dim() == rank or a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-2]:
        raise RuntimeError(f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied as sparse matrices")


def _times_dense(indices: Any, values: Any, rows: int, dense: Any, reduce: str = "sum") -> Any:
    if values.is_floating_point() or values.is_complex() or values.dtype != dense.dtype:
        return _custom_ops.sparse_mm(indices, values, rows, dense, reduce)
    terms = dense.index_select(0, indices[1]) * values[:, None]
    return dense.new_zeros(rows, dense.shape[1]).index_add_(0, indices[0], terms)


def _times_sparse(a: Any, b: Any) -> Any:
    """Pairs each entry of `a` with those in the row of `b` that its column names."""
    _check_factors(a, b)
    (rows, inner), left = _entries(a.to_sparse().coalesce())
    (owners, columns), right = _entries(b.to_sparse().coalesce())
    starts = torch.searchsorted(owners, inner)
    counts = torch.searchsorted(owners, inner, right=True) - starts
    first = torch.repeat_interleave(counts)
    second = torch.arange(len(first)) + (starts + counts - counts.cumsum(0))[first]
    terms = _sparse(torch.stack([rows[first], columns[second]]), left[first] * right[second], (len(a), b.shape[1]))
    return _laid_out_like(a, _coalesce(terms))


def _mm(a: Any, b: Any) -> Any:
    _check_factors(a, b)
    if not _is_sparse(b):
        return _times_dense(*_entries(a), len(a), b) if _is_sparse(a) else a.mm(b)
    if _is_sparse(a):
        return _times_sparse(a, b)
    indices, values = _entries(b)
    return _times_dense(indices.flip(0), values, b.shape[1], a.t()).t().contiguous()


def _scaled_sum(x: Any, product: Any, beta: Any, alpha: Any) -> Any:
    if not _is_sparse(x):
        x, product = x.expand(product.shape), product.to_dense()
    if beta == 0:
        return product if alpha == 1 else product * alpha
    return torch.add(x if beta == 1 else x * beta, product, alpha=alpha)


def _addmm(x: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    return _scaled_sum(x, _mm(a, b), beta, alpha)


def _addmv(x: Any, a: Any, vector: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    return _scaled_sum(x, _mm(a, vector.unsqueeze(1)).squeeze(1), beta, alpha)


def _bmm(a: Any, b: Any) -> Any:
    """As one product with a block-diagonal matrix."""
    _check_factors(a, b, 3)
    (matrices, rows, columns), values = _entries(a)
    count, height, width = a.shape
    indices = torch.stack([matrices * height + rows, matrices * width + columns])
    return _times_dense(indices, values, count * height, b.flatten(0, 1)).view(count, height, b.shape[2])


def _with_values(x: Any, values: Any) -> Any:
    """Of a matrix in compressed rows, which is repeated if the values have a batch that it lacks."""
    batch = values.shape[:-1]
    parts = (part.expand(*batch, -1).clone() for part in (x.crow_indices(), x.col_indices()))
    return torch.sparse_csr_tensor(*parts, values, (*batch, *x.shape[-2:]), check_invariants=False)


def _stacked_indices(x: Any, batch: Any = ()) -> Any:
    """Those of matrices in compressed rows, in the order of their values, as blocks on one diagonal."""
    count = math.prod(batch)
    rows = torch.repeat_interleave(x.crow_indices().diff().expand(*batch, -1).flatten().long())
    columns = x.col_indices() + (torch.arange(count) * x.shape[-1]).view(*batch, 1)
    return torch.stack([rows, columns.flatten()])


def _sampled_addmm(x: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    _check_factors(a, b, max(a.dim(), 2))
    batch = a.shape[:-2]
    if x.shape[-2:] != (a.shape[-2], b.shape[-1]):
        raise RuntimeError(f"sampled_addmm: expected a sparse matrix of the product's shape, got {list(x.shape)}")
    if x.dtype != a.dtype:
        raise RuntimeError(f"sampled_addmm: expected operands of one dtype, got {x.dtype} and {a.dtype}")
    products = _custom_ops.sampled_mm(_stacked_indices(x, batch), a.flatten(0, -2), b.mT.flatten(0, -2))
    return _with_values(x, _scaled_sum(x.values(), products.view(*batch, x.values().shape[-1]), beta, alpha))


_REDUCTIONS = {"max": "amax", "min": "amin"}


def _mm_reduce(a: Any, b: Any, reduce: str) -> Any:
    """The second result is for the gradient, which finds the extremes again."""
    _check_factors(a, b)
    result = _custom_ops.sparse_mm(_stacked_indices(a), a.values(), len(a), b, _REDUCTIONS.get(reduce, reduce))
    return result, a.col_indices().new_empty(0)


def _mm_reduce_backward(a: Any, gradient: Any, b: Any, reduce: str, _extremes: Any, needed: list[bool]) -> Any:
    operands = _stacked_indices(a), a.values(), b
    of_values, of_dense = _custom_ops.sparse_mm_backward(gradient, *operands, _REDUCTIONS.get(reduce, reduce), needed)
    return _with_values(a, of_values) if needed[0] else None, of_dense


def with_sparse_bags(dense_kernel: Kernel) -> Kernel:
    """The gradient of `embedding_bag`. PyTorch composes the sparse one from dense ops."""

    def backward(*args: Any) -> Any:
        if not args[9]:
            return dense_kernel(*args)
        return compat.sparse_bag_gradient(*args[:5], *args[6:9], *args[10:])

    return backward


_FOR_BOTH: dict[str, Kernel] = {
    "add.Tensor": _add,
    "add_.Tensor": _add_in_place,
    "add.out": _with_out(_add),
    "mm": _mm,
    "mm.out": _with_out(_mm),
    "addmm": _addmm,
    "addmm.out": _with_out(_addmm),
}
_FOR_COO: dict[str, Kernel] = {
    "_coalesce": _coalesce,
    "_sparse_sparse_matmul": _times_sparse,
    "addmm_": _in_place(_addmm),
    "bmm": _bmm,
    "bmm.out": _with_out(_bmm),
}
_FOR_COMPRESSED: dict[str, Kernel] = {
    "_sparse_csr_sum.dim_dtype": _sum_compressed,
    "_sparse_mm_reduce_impl": _mm_reduce,
    "_sparse_mm_reduce_impl_backward": _mm_reduce_backward,
    "addmv.out": _with_out(_addmv),
    "sparse_sampled_addmm": _sampled_addmm,
    "sparse_sampled_addmm.out": _with_out(_sampled_addmm),
}
_AROUND_COO: dict[str, Callable[[Kernel], Kernel]] = {
    "mul.out": _multiplying,
    "sparse_mask": _masking,
    "_sparse_mask_projection": _projecting,
}


def kernels() -> Iterator[tuple[str, str, Kernel]]:
    """Each overload and dispatch key with its kernel. Call it before any is registered."""
    around = {name: wrap(original_kernel(f"aten::{name}", COO)) for name, wrap in _AROUND_COO.items()}
    for key, table in ((COO, _FOR_BOTH | _FOR_COO | around), (COMPRESSED, _FOR_BOTH | _FOR_COMPRESSED)):
        for name, kernel in table.items():
            yield f"aten::{name}", key, compat.skip_frames(kernel, callees=True)
