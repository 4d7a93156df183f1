#pragma once

// Memory as a plan sees it before it runs.

#include <cstdint>

#include "samebits/graph/graph.h"

namespace samebits::cuda {

// A place in GPU memory that each run works out anew. By default it is the null pointer.
struct Address {
  static constexpr int kNowhere = -1;

  int slot = kNowhere;  // of the plan, or a temporary of one of its steps
  DType dtype = DType::Float32;
  std::int64_t offset = 0;  // in bytes
  graph::ArgsRef shift;     // its first word is a further offset, in elements
};

inline Address null_address(DType dtype) { return {Address::kNowhere, dtype, 0, {}}; }

struct Array {
  Address address;
  Shape shape;
  Shape strides;

  DType dtype() const { return address.dtype; }
  std::int64_t size() const { return numel(shape); }
  std::size_t rank() const { return shape.size(); }

  Array slice(std::size_t axis, std::int64_t begin, std::int64_t count) const;
  // The same elements, with `axis` after all the others.
  Array with_last(std::size_t axis) const;
  Array transposed() const { return with_last(rank() - 2); }
  // The first `count` axes.
  Array leading(std::size_t count) const;
};

}  // namespace samebits::cuda
