#pragma once

// Writes to a tensor, which its views see. Each returns `self`.

#include <string_view>

#include "samebits/tensor/tensor.h"

namespace samebits {

// Broadcasts and converts `source`.
const Tensor& copy_(const Tensor& self, const Tensor& source);
// `value` is a number or a tensor without dimensions.
const Tensor& fill_(const Tensor& self, const Operand& value);
const Tensor& zero_(const Tensor& self);

// The in-place form of any op: `update_("exp_", x, exp(x))`. As in PyTorch, the result must have self's shape, and a
// dtype of no higher kind (bool, integer, float).
const Tensor& update_(std::string_view op, const Tensor& self, const Tensor& result);

const Tensor& add_(const Tensor& self, const Operand& other, Scalar alpha = 1);
const Tensor& sub_(const Tensor& self, const Operand& other, Scalar alpha = 1);
const Tensor& mul_(const Tensor& self, const Operand& other);
const Tensor& div_(const Tensor& self, const Operand& other);

inline const Tensor& operator+=(const Tensor& self, const Operand& other) { return add_(self, other); }
inline const Tensor& operator-=(const Tensor& self, const Operand& other) { return sub_(self, other); }
inline const Tensor& operator*=(const Tensor& self, const Operand& other) { return mul_(self, other); }
inline const Tensor& operator/=(const Tensor& self, const Operand& other) { return div_(self, other); }

}  // namespace samebits
