#pragma once

// Where PyTorch puts the elements of a new result. A program may `view` it accordingly.

#include <span>

#include "samebits/ops/table/table.h"
#include "samebits/tensor/layout.h"

namespace samebits::aten {

// The strides that PyTorch's elementwise kernels give a result of `shape`. Earlier operands have more say.
Shape pointwise_strides(const Shape& shape, std::span<const Layout* const> operands);

// PyTorch's `suggest_memory_format`, in which the strides of dimensions of size 1 count too.
bool is_channels_last(const Layout& layout);

// `x` with its dimensions lying in memory in `order`, or with these strides, which leave no gaps.
Tensor arranged(const Tensor& x, const Shape& order);
Tensor with_strides(const Tensor& x, const Shape& strides);
Tensor as_channels_last(const Tensor& x);
// Channels last if any of the images is, and otherwise contiguous.
Tensor like_images(const Tensor& x, std::initializer_list<Tensor> images);
// `x` laid out as PyTorch's `empty_like(model)` is.
Tensor like_preserved(const Tensor& x, const Tensor& model);

// The strides for one of an overload's results. `operands` has an entry for each argument, which is null unless that
// is a tensor.
Shape result_strides(const table::AtenTraits& traits, const Tensor& result, std::span<const Layout* const> operands);

}  // namespace samebits::aten
