#pragma once

#include <span>

#include "samebits/core/array_ref.h"
#include "samebits/graph/attrs.h"
#include "samebits/graph/op.h"

namespace samebits::reference {

using Inputs = std::span<const ArrayRef>;

// Computes one primitive with plain loops. Inputs may be strided; the output is contiguous and overlaps none of them.
// A View's input must be contiguous.
void evaluate(graph::Op op, ShapeView attrs, const graph::Args& args, Inputs inputs, const ArrayRef& output);

// The families behind evaluate.
void evaluate_source(graph::Op op, const graph::Args& args, const ArrayRef& output);
void evaluate_elementwise(graph::Op op, Inputs inputs, const ArrayRef& output);
void evaluate_reduction(graph::Op op, ShapeView axes, const ArrayRef& input, const ArrayRef& output);
void evaluate_product(graph::Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output);
void evaluate_along_axis(graph::Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output);

// Copies between two arrays of one shape and dtype.
void copy(const ArrayRef& from, const ArrayRef& to);

// Steps through an array in row-major order, broadcast to `shape`.
class Cursor {
 public:
  Cursor(const ArrayRef& array, ShapeView shape)
      : data_(array.data),
        shape_(shape),
        strides_(broadcast_strides(array.shape, array.strides, shape)),
        position_(shape.size(), 0) {}

  template <class T>
  T& next() {
    T& element = reinterpret_cast<T*>(data_)[offset_];
    for (std::size_t d = shape_.size(); d-- > 0;) {
      offset_ += strides_[d];
      if (++position_[d] < shape_[d]) break;
      offset_ -= strides_[d] * shape_[d];
      position_[d] = 0;
    }
    return element;
  }

 private:
  std::byte* data_;
  ShapeView shape_;
  Shape strides_;
  Shape position_;
  std::int64_t offset_ = 0;
};

}  // namespace samebits::reference
