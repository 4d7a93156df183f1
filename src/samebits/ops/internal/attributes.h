#pragma once

// The attributes that ops of several families have. See tensor/attributes.h.

#include <cstdint>
#include <string>

#include "samebits/tensor/layout.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// For an op whose only attribute is its result's shape.
struct ResultShape {
  static std::string text(const Tensor& result);
};

// Dimension numbers here are not negative.
struct Along {
  std::int64_t dim;
  std::string text(const Tensor& result) const;
};

struct OverDims {
  Shape dims;
  std::string text(const Tensor& result) const;
};

struct Reduced {
  Shape dims;  // ascending
  bool keepdim;
  std::string text(const Tensor& result) const;
};

// Where a part lies within the row-major elements of a whole.
struct Placement {
  Layout layout;
  std::string text(const Tensor& result) const;
};

// One number, which a trace shows under `name`.
struct NamedNumber {
  const char* name;
  double value;
  std::string text(const Tensor& result) const;
};

}  // namespace samebits::internal
