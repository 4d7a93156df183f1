// Writes through indices that may repeat, bags of embeddings, and looking for a few indices among many.

#include <algorithm>

#include "samebits/aten/gradients.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/nn/embedding_bag.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

bool is_row_major(const TensorRef& x) { return !x.is_defined || is_contiguous(x.shape, x.strides); }

// PyTorch's kernels write in index order only on one thread, and only through contiguous indices and values.
bool writes_exactly(std::span<const TensorRef> indices, const Argument& source, const Argument& accumulate,
                    Caller& caller) {
  const auto& values = std::get<TensorRef>(source);
  if (std::get<Scalar>(accumulate).to_int() != 0) return values.type.is_integral();
  const auto is_mask = [](const TensorRef& index) { return !index.is_defined || index.type.code == ScalarType::kBool; };
  if (numel(values.shape) == 1 || std::all_of(indices.begin(), indices.end(), is_mask)) return true;
  return is_row_major(values) && std::all_of(indices.begin(), indices.end(), is_row_major) && caller.is_sequential();
}

bool index_puts_exactly(Arguments arguments, Caller& caller) {
  const auto* indices = std::get_if<std::vector<TensorRef>>(&arguments[1]);
  return indices == nullptr || writes_exactly(*indices, arguments[2], arguments[3], caller);
}

bool puts_exactly(Arguments arguments, Caller& caller) {
  return writes_exactly({&std::get<TensorRef>(arguments[1]), 1}, arguments[2], arguments[3], caller);
}

Tensor with_indices_put(T x, const Tensors& indices, T values, bool accumulate) {
  internal::check_same_dtype("index_put", "values", values, x);
  std::vector<Index> key;
  key.reserve(indices.size());
  for (T index : indices) key.push_back(index.defined() ? Index(index) : Index(Slice{}));
  return index_put_(clone(x), key, values, accumulate);
}

Tensor with_positions_put(T x, T places, T values, bool accumulate) {
  SAMEBITS_CHECK_AS(IndexError, places.numel() == values.numel(), "put: expected {} values, got {}", places.numel(),
                    values.numel());
  return reshape(with_indices_put(flatten(x), {flatten(places)}, flatten(values), accumulate), x.shape());
}

Tensor refuse_threads() {
  throw NotCovered("once PyTorch's own pool has more than one thread; use torch.set_num_threads to set threads");
}

internal::BagMode bag_mode(std::int64_t code) {
  SAMEBITS_CHECK(code >= 0 && code <= 2, "embedding_bag: expected a mode of 0, 1 or 2, got {}", code);
  return static_cast<internal::BagMode>(code);
}

Tensors bags_forward(T table, T indices, T offsets, Ignored /*scale_grad_by_freq*/, std::int64_t mode,
                     Ignored /*sparse*/, Optional weights, bool has_last_offset, std::int64_t padding_row) {
  const internal::Bags bags =
      internal::find_bags(table, indices, offsets, bag_mode(mode), has_last_offset, padding_row);
  return {reduce_bags(table, bags, weights), bags.owners, bags.sizes,
          bags.winners.defined() ? bags.winners : bags.sizes};
}

// The saved tensors are checked again, since a program may pass any.
internal::Bags saved_bags(T g, T indices, T owners, T sizes, T winners, std::int64_t rows, std::int64_t mode,
                          std::int64_t padding_row) {
  SAMEBITS_CHECK(
      g.dim() == 2 && indices.dim() == 1 && owners.shape() == indices.shape() && sizes.shape() == Shape{g.size(0)},
      "embedding_bag: a gradient of shape {} does not suit the saved bags", to_string(g.shape()));
  internal::Bags bags{internal::checked_indices("embedding_bag", "index", indices, rows),
                      internal::checked_indices("embedding_bag", "bag", owners, g.size(0) + 1, -1),
                      sizes,
                      {},
                      bag_mode(mode),
                      padding_row};
  if (bags.mode == internal::BagMode::Max)
    bags.winners = internal::checked_indices("embedding_bag", "row", expand(winners, g.shape()), rows, -1);
  return bags;
}

Tensor bags_backward(T g, T indices, Ignored /*offsets*/, T owners, T sizes, T winners, std::int64_t rows,
                     bool scales_by_frequency, std::int64_t mode, bool sparse, Optional weights,
                     std::int64_t padding_row) {
  if (sparse || scales_by_frequency) throw NotCovered("with sparse or scale_grad_by_freq");
  const internal::Bags bags = saved_bags(g, indices, owners, sizes, winners, rows, mode, padding_row);
  const auto forward = [&](const Tensors& in) { return reduce_bags(in[0], bags, weights); };
  return gradients(forward, g, {zeros({rows, g.size(1)}, g.dtype())}, {1})[0];
}

Tensor bag_weights_backward(T g, T table, T indices, Ignored /*offsets*/, T owners, std::int64_t mode,
                            std::int64_t padding_row) {
  const internal::Bags bags =
      saved_bags(g, indices, owners, zeros({g.size(0)}, DType::Int64), {}, table.size(0), mode, padding_row);
  const auto forward = [&](const Tensors& in) { return reduce_bags(table, bags, in[0]); };
  return gradients(forward, g, {zeros(indices.shape(), g.dtype())}, {1})[0];
}

// Text generation looks for a few tokens in the whole vocabulary at every step, which PyTorch's scalar loop makes slow.
bool is_other_search(Arguments arguments, Caller& /*caller*/) {
  constexpr std::int64_t kMostWanted = 16;
  const auto* elements = std::get_if<TensorRef>(arguments.data());
  const auto* wanted = std::get_if<TensorRef>(&arguments[1]);
  const bool has_out = arguments.size() > 4;
  return has_out || elements == nullptr || wanted == nullptr || elements->type.native() != DType::Int64 ||
         wanted->type != elements->type || elements->data == nullptr || wanted->data == nullptr ||
         numel(wanted->shape) > kMostWanted;
}

Tensor is_among(T elements, T wanted, Ignored /*assume_unique*/, bool invert) {
  Tensor found = zeros(elements.shape(), DType::Bool);
  for (T each : unbind(reshape(wanted, {wanted.numel()}), 0)) found = found | eq(elements, each);
  return invert ? logical_not(found) : found;
}

}  // namespace

void add_indexing_adapters(Overloads& all) {
  all.add("_index_put_impl_", {kStored, with_indices_put, false, index_puts_exactly});
  all.add("put_", {kStored, with_positions_put, false, puts_exactly});
  all.add("index_copy max_unpool2d max_unpool3d",
          {.traits = kPlain,
           .function = refuse_threads,
           .is_exact = [](Arguments /*arguments*/, Caller& caller) { return caller.is_sequential(); },
           .is_eager_only = true});
  all.add("isin.Tensor_Tensor",
          {.traits = kPlain, .function = is_among, .is_exact = is_other_search, .is_eager_only = true});
  all.add("_embedding_bag _embedding_bag_forward_only", kStored, bags_forward);
  all.add("_embedding_bag_backward", kPlain, bags_backward);
  all.add("_embedding_bag_per_sample_weights_backward", kPlain, bag_weights_backward);
}

}  // namespace samebits::aten
