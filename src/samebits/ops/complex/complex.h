#pragma once

// Complex tensors, for other ops. Users reach these through the op table, as `complex`, `conj` and so on.
//
// An op takes complex tensors only if ops/complex/support.cpp lists it. The gate refuses them for any other.

#include <initializer_list>

#include "samebits/graph/op.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// From parts of one floating-point dtype, which broadcast.
Tensor make_complex(const Tensor& real, const Tensor& imaginary);
// Copies, which fuse with what made `z` and what reads them. A real tensor is its own real part and conjugate.
Tensor real_part(const Tensor& z);
Tensor imaginary_part(const Tensor& z);
Tensor conjugate(const Tensor& z);

// Views with and without a last dimension of 2.
Tensor view_as_pairs(const Tensor& z);
Tensor view_as_complex(const Tensor& pairs);
// view_as_pairs of a complex tensor. Any other is passed on, even an undefined one.
Tensor as_real(const Tensor& tensor);

// What `abs`, `angle` and `prod` are for complex tensors. `axes` are ascending.
Tensor complex_magnitude(const Tensor& z);
Tensor complex_angle(const Tensor& z);
Tensor complex_product(const Tensor& z, const Shape& axes, bool keepdim);

// The primitives that plans have only for real numbers, as formulas over the parts. Undefined if there is none.
Tensor complex_function(graph::Op primitive, DType dtype, std::initializer_list<Tensor> operands);

// Float64 for a real dtype, and complex128 for a complex one.
inline DType widest_type(DType dtype) { return is_complex(dtype) ? DType::Complex128 : DType::Float64; }

}  // namespace samebits::internal
