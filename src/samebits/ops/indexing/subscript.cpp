// Python's square brackets.

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/write.h"

namespace samebits {
namespace {

bool is_mask(const Tensor& index) { return index.dtype() == DType::Bool || index.dtype() == DType::UInt8; }

// How many of the tensor's dimensions an entry stands for.
std::int64_t dims_consumed(const Index& entry) {
  if (const auto* index = std::get_if<Tensor>(&entry)) return is_mask(*index) ? index->dim() : 1;
  return std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
}

// A tensor index, which applies to `rank` dimensions of the view from `axis` on.
struct Pick {
  Tensor index;
  std::int64_t axis;
  std::int64_t rank;
};

// The view that the integers, slices and new axes give, and the tensor indices that remain.
struct Subscript {
  Tensor view;
  std::vector<Pick> picks;

  Subscript(const Tensor& input, const std::vector<Index>& indices) : view(input) {
    std::int64_t consumed = 0;
    int ellipses = 0;
    for (const Index& entry : indices) {
      consumed += dims_consumed(entry);
      ellipses += std::holds_alternative<Ellipsis>(entry) ? 1 : 0;
    }
    SAMEBITS_CHECK_AS(IndexError, consumed <= input.dim(), "index: too many indices for shape {}: got {}",
                      to_string(input.shape()), consumed);
    SAMEBITS_CHECK_AS(IndexError, ellipses <= 1, "index: expected at most one ellipsis, got {}", ellipses);

    std::int64_t axis = 0;
    for (const Index& entry : indices) {
      if (const auto* position = std::get_if<std::int64_t>(&entry)) {
        view = select(view, axis, *position);
      } else if (const auto* range = std::get_if<Slice>(&entry)) {
        if (range->start || range->stop || range->step != 1) {
          view = slice(view, axis, range->start, range->stop, range->step);
        }
        ++axis;
      } else if (const auto* index = std::get_if<Tensor>(&entry)) {
        axis += add_tensor(*index, axis);
      } else if (std::holds_alternative<NewAxis>(entry)) {
        view = unsqueeze(view, axis++);
      } else {
        axis += input.dim() - consumed;
      }
    }
  }

  // Returns how many dimensions of the view it covers.
  std::int64_t add_tensor(const Tensor& index, std::int64_t axis) {
    SAMEBITS_CHECK_AS(IndexError, !is_inexact(index.dtype()), "index: expected integers or a mask, got {}",
                      to_string(index.dtype()));
    SAMEBITS_CHECK(!index.is_cuda() || index.device() == view.device() || index.dim() == 0,
                   "index: indices should be either on cpu or on the same device as the indexed tensor ({})",
                   to_string(view.device()));
    if (!is_mask(index)) {
      if (index.dim() == 0) {
        view = select(view, axis, index.item().to_int());
        return 0;
      }
      picks.push_back({index, axis, 1});
      return 1;
    }
    if (index.dim() == 0) view = unsqueeze(view, axis);
    const Tensor mask = to(index.dim() == 0 ? unsqueeze(index, 0) : index, DType::Bool);
    const ShapeView covered = ShapeView(view.shape()).subspan(axis, mask.dim());
    SAMEBITS_CHECK_AS(IndexError, std::equal(covered.begin(), covered.end(), mask.shape().begin()),
                      "index: expected a mask of shape {}, got {}", to_string(covered), to_string(mask.shape()));
    picks.push_back({mask, axis, mask.dim()});
    return mask.dim();
  }
};

// The view as [outer, picked, inner], with the tensor indices as positions along the middle.
class Selection {
 public:
  explicit Selection(const Subscript& subscript) {
    const Tensor& view = subscript.view;
    const std::vector<Pick>& picks = subscript.picks;
    Shape picked;
    for (const Pick& pick : picks) {
      for (std::int64_t d = 0; d < pick.rank; ++d) picked.push_back(pick.axis + d);
    }
    // The indexed dimensions stay in place if they are neighbours, and otherwise come first.
    const auto count = static_cast<std::int64_t>(picked.size());
    const std::int64_t first = picked.back() - picked[0] + 1 == count ? picked[0] : 0;
    Shape destination;
    for (std::int64_t i = 0; i < count; ++i) destination.push_back(first + i);
    from_ = picked;
    to_ = destination;
    const Tensor moved = movedim(view, from_, to_);
    moved_shape_ = moved.shape();

    const ShapeView sizes = moved_shape_;
    const Shape index_shape = locate(view, picks);
    result_shape_.append(sizes.begin(), sizes.begin() + first);
    result_shape_.append(index_shape.begin(), index_shape.end());
    result_shape_.append(sizes.begin() + first + count, sizes.end());
    check_shape("index", result_shape_);
    block_ = reshape(
        moved, {numel(sizes.first(first)), numel(sizes.subspan(first, count)), numel(sizes.subspan(first + count))});
  }

  const Shape& result_shape() const { return result_shape_; }
  Tensor read() const { return reshape(internal::take_slices(block_, 1, positions_), result_shape_); }

  // The whole view, with `value`, of the result's shape, in the selected places.
  Tensor written(const Tensor& value, bool accumulate) const {
    const Tensor index = internal::spread_index(positions_, block_.shape(), 1);
    const Tensor block = internal::put(block_, 1, index, reshape(value, index.shape()), accumulate);
    return movedim(reshape(block, moved_shape_), to_, from_);
  }

 private:
  // Sets positions_, and returns the shape that the indices broadcast to.
  Shape locate(const Tensor& view, const std::vector<Pick>& picks) {
    std::vector<Tensor> indices;
    Shape shape;
    for (const Pick& pick : picks) {
      indices.push_back(is_mask(pick.index) ? flatten(nonzero(flatten(pick.index))) : pick.index);
      const auto both = broadcast_shapes(shape, indices.back().shape());
      if (!both) {
        fail<IndexError>("index: indices of shapes {} and {} do not broadcast", to_string(shape),
                         to_string(indices.back().shape()));
      }
      shape = *both;
    }
    check_fits_memory("index", DType::Int64, shape);
    std::vector<std::int64_t> positions(static_cast<std::size_t>(numel(shape)), 0);
    for (std::size_t p = 0; p < picks.size(); ++p) {
      const std::int64_t size = numel(ShapeView(view.shape()).subspan(picks[p].axis, picks[p].rank));
      std::int64_t* position = positions.data();
      for (const std::int64_t value : internal::read_integers("index", expand(indices[p], shape))) {
        SAMEBITS_CHECK_AS(IndexError, value >= -size && value < size,
                          "index: index {} is out of range for dimension {} of size {}", value, picks[p].axis, size);
        *position = *position * size + (value < 0 ? value + size : value);
        ++position;
      }
    }
    const DeviceGuard placed(view.device());
    positions_ = tensor(positions);
    if (tracing::is_on()) trace_positions(view, picks, indices);
    return shape;
  }

  void trace_positions(const Tensor& view, const std::vector<Pick>& picks, const std::vector<Tensor>& indices) const {
    std::vector<tracing::Memo> operands;
    Shape sizes;
    for (std::size_t p = 0; p < picks.size(); ++p) {
      operands.push_back(tracing::recall(indices[p]));
      sizes.push_back(numel(ShapeView(view.shape()).subspan(picks[p].axis, picks[p].rank)));
    }
    tracing::record("positions", "sizes=" + to_string(sizes), operands, {&positions_, 1});
  }

  Shape from_, to_, moved_shape_, result_shape_;
  Tensor block_, positions_;
};

// As in PyTorch, a value may have extra leading dimensions of size 1.
Tensor fitted(const Operand& value, DType dtype, const Shape& shape) {
  Tensor source = value.is_tensor() ? value.tensor() : internal::as_fill_value("index_put_", value, dtype);
  while (source.shape().size() > shape.size() && source.size(0) == 1) source = squeeze(source, {0});
  internal::check_broadcasts_to("index_put_", "a value", source.shape(), shape);
  return expand(to(source, dtype), shape);
}

}  // namespace

Tensor index(const Tensor& input, const std::vector<Index>& indices) {
  const Subscript subscript(input, indices);
  if (!subscript.picks.empty()) return Selection(subscript).read();
  return subscript.view.is_same(input) ? expand(input, input.shape()) : subscript.view;
}

const Tensor& index_put_(const Tensor& self, const std::vector<Index>& indices, const Operand& value, bool accumulate) {
  constexpr std::string_view kOp = "index_put_";
  const Subscript subscript(self, indices);
  const Tensor& view = subscript.view;
  const std::vector<Pick>& picks = subscript.picks;
  check_writable(kOp, view);
  if (picks.empty()) {
    const Tensor source = fitted(value, self.dtype(), view.shape());
    write(kOp, view, accumulate ? view + source : source, accumulate ? WriteKind::Update : WriteKind::Replace);
    return self;
  }
  // One value under one mask needs no positions, so the mask can stay lazy.
  const bool one_value = !value.is_tensor() || value.tensor().dim() == 0;
  if (picks.size() == 1 && is_mask(picks[0].index) && one_value && !accumulate) {
    Shape shape = picks[0].index.shape();
    shape.resize(static_cast<std::size_t>(view.dim() - picks[0].axis), 1);
    write(kOp, view,
          masked_fill(view, reshape(picks[0].index.to(view.device()), shape), fitted(value, self.dtype(), {})),
          WriteKind::Update);
    return self;
  }
  const Selection selection(subscript);
  write(kOp, view, selection.written(fitted(value, self.dtype(), selection.result_shape()), accumulate),
        WriteKind::Update);
  return self;
}

}  // namespace samebits
