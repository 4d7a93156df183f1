#include "samebits/aten/layouts.h"

#include <algorithm>
#include <numeric>

#include "samebits/ops/shape/views.h"
#include "samebits/tensor/impl.h"

namespace samebits::aten {
namespace {

using Layouts = std::span<const Layout* const>;

Shape strides_in_order(const Shape& shape, const Shape& order) {
  return Layout::contiguous(Layout::contiguous(shape).permuted(order).shape)
      .permuted(inverse_permutation(order))
      .strides;
}

Shape channels_last_order(std::size_t rank) {
  Shape order(rank, 0);
  std::iota(order.begin() + 1, order.end(), 2);
  order.back() = 1;
  return order;
}

bool is_dense(const Layout& layout) { return layout.permuted(layout.memory_order()).is_contiguous(); }

// Positive if `inner` should lie outside `outer`, negative if it should not, and 0 if no operand says.
int compare_dims(const Shape& shape, std::span<const Shape> strides, std::int64_t inner, std::int64_t outer) {
  for (const Shape& operand : strides) {
    if (operand[inner] == 0 || operand[outer] == 0) continue;
    if (operand[inner] != operand[outer]) return operand[inner] > operand[outer] ? 1 : -1;
    if (shape[inner] > shape[outer]) return 1;
  }
  return 0;
}

// The comparison is no strict ordering, so the way of sorting matters. This is PyTorch's insertion sort.
Shape order_after(const Shape& shape, Layouts operands) {
  std::vector<Shape> strides;
  for (const Layout* operand : operands) {
    Shape& own = strides.emplace_back(shape.size(), 0);
    const std::size_t lead = shape.size() - operand->shape.size();
    for (std::size_t d = lead; d < shape.size(); ++d) {
      if (operand->shape[d - lead] == shape[d]) own[d] = operand->strides[d - lead];
    }
  }
  Shape inside_out(shape.size(), 0);
  std::iota(std::reverse_iterator(inside_out.end()), std::reverse_iterator(inside_out.begin()), 0);
  for (std::size_t i = 1; i < shape.size(); ++i) {
    for (std::size_t moving = i, other = i; other-- > 0;) {
      const int verdict = compare_dims(shape, strides, inside_out[other], inside_out[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(inside_out[other], inside_out[std::exchange(moving, other)]);
    }
  }
  std::reverse(inside_out.begin(), inside_out.end());
  return inside_out;
}

}  // namespace

Shape pointwise_strides(const Shape& shape, Layouts operands) {
  const auto for_all = [&](auto holds) {
    return std::all_of(operands.begin(), operands.end(),
                       [&](const Layout* x) { return x->shape == shape && holds(*x); });
  };
  if (shape.size() < 2 || for_all([](const Layout& x) { return x.is_contiguous(); })) return contiguous_strides(shape);
  if (shape.size() == 4 &&
      for_all([](const Layout& x) { return x.permuted(channels_last_order(4)).is_contiguous(); })) {
    return strides_in_order(shape, channels_last_order(4));
  }
  if (for_all([&](const Layout& x) { return x.strides == operands[0]->strides && is_dense(x); }))
    return operands[0]->strides;
  return strides_in_order(shape, order_after(shape, operands));
}

bool is_channels_last(const Layout& layout) {
  const std::size_t rank = layout.shape.size();
  if ((rank != 4 && rank != 5) || layout.strides[1] == 0 || numel(layout.shape) == 0) return false;
  const Shape order = channels_last_order(rank);
  std::int64_t least = 0;
  for (std::size_t i = rank; i-- > 0;) {
    const std::int64_t d = order[i];
    if (layout.strides[d] < least || (d == 0 && least == layout.strides[1])) return false;
    least = layout.strides[d] * layout.shape[d];
  }
  return true;
}

Tensor with_strides(const Tensor& x, const Shape& strides) {
  const Layout layout{x.shape(), strides, 0};
  return wrap(node_of(x, x.impl().layout.permuted(layout.memory_order())), layout);
}

Tensor arranged(const Tensor& x, const Shape& order) { return with_strides(x, strides_in_order(x.shape(), order)); }

Tensor as_channels_last(const Tensor& x) { return arranged(x, channels_last_order(x.shape().size())); }

Tensor like_images(const Tensor& x, std::initializer_list<Tensor> images) {
  if (!x.defined()) return x;
  const auto decides = [&](const Tensor& image) {
    return image.dim() == x.dim() && is_channels_last(image.impl().layout);
  };
  return std::any_of(images.begin(), images.end(), decides) ? as_channels_last(x)
                                                            : with_strides(x, contiguous_strides(x.shape()));
}

Tensor like_preserved(const Tensor& x, const Tensor& model) {
  const Layout* layout = &model.impl().layout;
  return is_dense(*layout) ? with_strides(x, layout->strides) : arranged(x, order_after(layout->shape, {&layout, 1}));
}

Shape result_strides(const table::AtenTraits& traits, const Tensor& result, Layouts operands) {
  using table::ResultLayout;
  const Layout& own = result.impl().layout;
  if (traits.layout == ResultLayout::AsComputed && is_dense(own)) return own.strides;
  if (traits.layout == ResultLayout::AsComputed && !own.overlaps_itself()) {
    return strides_in_order(own.shape, own.memory_order());
  }
  if (traits.layout == ResultLayout::Pointwise || traits.layout == ResultLayout::PointwiseFromLast) {
    InlineVector<const Layout*, 4> spanning;
    for (const Layout* operand : operands) {
      if (operand != nullptr && broadcast_shapes(operand->shape, own.shape) == own.shape) spanning.push_back(operand);
    }
    if (traits.layout == ResultLayout::PointwiseFromLast) std::reverse(spanning.begin(), spanning.end());
    return pointwise_strides(own.shape, {spanning.data(), spanning.size()});
  }
  if (traits.layout == ResultLayout::LikeFirstImages || traits.layout == ResultLayout::LikeSecondImages) {
    const Layout* images = operands[traits.layout == ResultLayout::LikeFirstImages ? 0 : 1];
    const std::size_t rank = own.shape.size();
    const bool is_batch =
        images != nullptr && images->shape.size() == rank && (traits.image_rank == 0 || traits.image_rank == rank);
    if (is_batch && is_channels_last(*images)) return strides_in_order(own.shape, channels_last_order(rank));
  }
  return contiguous_strides(own.shape);
}

}  // namespace samebits::aten
