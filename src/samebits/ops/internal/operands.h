#pragma once

// What the ops share in checking, promoting and broadcasting their operands.

#include <initializer_list>
#include <limits>
#include <string_view>

#include "samebits/graph/op.h"
#include "samebits/tensor/tape.h"

namespace samebits::internal {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// PyTorch's promotion: a tensor without dimensions, and then a number, counts only if it is of a higher kind.
DType promote(std::initializer_list<Operand> operands);
// 0 for bool, 1 for integers, 2 for floats and 3 for complex numbers.
inline int kind_of(DType dtype) {
  return dtype == DType::Bool ? 0 : (is_floating(dtype) ? 2 : (is_complex(dtype) ? 3 : 1));
}
inline DType float_type(DType dtype) { return is_inexact(dtype) ? dtype : DType::Float32; }

// A tensor as it is, or a number as a tensor of `dtype`.
Tensor as_tensor(const Operand& operand, DType dtype);
// The same, for a value that fills elements: a number must fit `dtype` and is rounded to it, and a tensor must have no
// dimensions.
Tensor as_fill_value(std::string_view op, const Operand& value, DType dtype);
// The nearest value of float16 or bfloat16. For other dtypes, the number itself.
Scalar rounded_to_storage(Scalar number, DType dtype);

Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b);
void check_broadcasts_to(std::string_view op, std::string_view what, const Shape& shape, const Shape& target);
void check_floating(std::string_view op, const Tensor& tensor);
// Floating point or complex.
void check_inexact(std::string_view op, const Tensor& tensor);
// Passes if `other` is undefined.
void check_same_dtype(std::string_view op, std::string_view what, const Tensor& other, const Tensor& input);

// One elementwise primitive on operands converted to `dtype` (but for Where's condition), outside the gate. Like
// PyTorch, it gives the result its operands' order in memory, or that of `laid_out_like` if there are any.
Tensor map_elements(std::string_view op, graph::Op primitive, DType dtype, std::initializer_list<Tensor> operands,
                    std::initializer_list<Tensor> laid_out_like = {});
// The same as a whole op.
Tensor unary_op(std::string_view op, graph::Op primitive, DType dtype, const Tensor& input);
Tensor binary_op(std::string_view op, graph::Op primitive, DType dtype, const Operand& a, const Operand& b);

// run_formula, for a formula that also computes constants on the host.
Tensor run_composite(std::string_view op, std::initializer_list<Tensor> inputs, Formula formula);

// Integers and bools as float32.
Tensor as_floating(const Tensor& tensor);

// The tensor's present elements, contiguous in a storage of their own, outside autograd.
Tensor packed(const Tensor& tensor);

// Dimension numbers made non-negative, refusing repeats.
Shape wrap_dims(std::string_view op, const Shape& dims, std::int64_t rank);

}  // namespace samebits::internal
