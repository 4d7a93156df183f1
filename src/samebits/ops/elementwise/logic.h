#pragma once

// Comparisons, logic, bit operations and selection.

#include <concepts>
#include <optional>

#include "samebits/tensor/tensor.h"

namespace samebits {

Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);

Tensor isnan(const Tensor& input);
Tensor isinf(const Tensor& input);
Tensor isfinite(const Tensor& input);
Tensor isclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false);
// These two evaluate their arguments.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false);
bool equal(const Tensor& a, const Tensor& b);

Tensor logical_not(const Tensor& input);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

Tensor bitwise_not(const Tensor& input);
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
// `value` is a number or a tensor without dimensions.
Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
// Infinities become the largest finite values unless others are given.
Tensor nan_to_num(const Tensor& input, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});
Tensor tril(const Tensor& input, std::int64_t diagonal = 0);
Tensor triu(const Tensor& input, std::int64_t diagonal = 0);

// Operators for which one side at least is a tensor. `==` and `!=` are left out, since they would read as identity.
template <class A, class B>
concept WithATensor = std::convertible_to<A, Operand> && std::convertible_to<B, Operand> &&
    (std::derived_from<A, Tensor> || std::derived_from<B, Tensor>);
#define SAMEBITS_OPERATOR(symbol, function) \
  template <class A, class B>               \
  requires WithATensor<A, B> Tensor operator symbol(const A& a, const B& b) { return function(a, b); }
SAMEBITS_OPERATOR(<, lt)
SAMEBITS_OPERATOR(<=, le)
SAMEBITS_OPERATOR(>, gt)
SAMEBITS_OPERATOR(>=, ge)
SAMEBITS_OPERATOR(&, bitwise_and)
SAMEBITS_OPERATOR(|, bitwise_or)
SAMEBITS_OPERATOR(^, bitwise_xor)
#undef SAMEBITS_OPERATOR
inline Tensor operator~(const Tensor& input) { return bitwise_not(input); }

}  // namespace samebits
