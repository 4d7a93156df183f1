#pragma once

// Elementwise arithmetic, with PyTorch's broadcasting and type promotion.

#include <cstdint>
#include <optional>

#include "samebits/tensor/tensor.h"

namespace samebits {

DType result_type(const Operand& a, const Operand& b);

// `input` itself if it already has the dtype.
Tensor to(const Tensor& input, DType dtype);
// `input` itself if it is there already.
inline Tensor to(const Tensor& input, Device device) { return input.to(device); }
Tensor to(const Tensor& input, Device device, DType dtype);
Tensor clone(const Tensor& input);

enum class Rounding : std::uint8_t { None, Trunc, Floor };

// a + alpha * b, in one rounding.
Tensor add(const Operand& a, const Operand& b, Scalar alpha = 1);
Tensor sub(const Operand& a, const Operand& b, Scalar alpha = 1);
Tensor mul(const Operand& a, const Operand& b);
// Integer division checks its divisor for zeros at the call, which evaluates it.
Tensor div(const Operand& a, const Operand& b, Rounding rounding = Rounding::None);
Tensor floor_divide(const Operand& a, const Operand& b);
// The result has the sign of `a` for fmod, and of `b` for remainder.
Tensor fmod(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
Tensor pow(const Operand& base, const Operand& exponent);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor clamp(const Tensor& input, const std::optional<Operand>& min, const std::optional<Operand>& max = {});
// a * b + c in one rounding.
Tensor fma(const Operand& a, const Operand& b, const Operand& c);
Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight);
Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1);
Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1);

Tensor neg(const Tensor& input);
Tensor abs(const Tensor& input);
Tensor sign(const Tensor& input);
Tensor square(const Tensor& input);
Tensor reciprocal(const Tensor& input);
Tensor floor(const Tensor& input);
Tensor ceil(const Tensor& input);
Tensor trunc(const Tensor& input);
// To the nearest integer, ties to even.
Tensor round(const Tensor& input);
Tensor frac(const Tensor& input);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator-(const Tensor& input) { return neg(input); }

}  // namespace samebits
