// Making complex tensors, and taking them apart.

#include "samebits/ops/complex/complex.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits::internal {
namespace {

void check_parts(std::string_view op, const Tensor& a, const Tensor& b) {
  SAMEBITS_CHECK(a.dtype() == b.dtype() && real_type(complex_type(a.dtype())) == a.dtype(),
                 "{}: expected two tensors of float32 or two of float64, got {} and {}", op, to_string(a.dtype()),
                 to_string(b.dtype()));
  broadcast_shape(op, a.shape(), b.shape());
}

}  // namespace

Tensor make_complex(const Tensor& real, const Tensor& imaginary) {
  check_parts("complex", real, imaginary);
  return run_op("complex", {real, imaginary},
                [&] { return wrap(graph::complex_of(node_of(real), node_of(imaginary))); });
}

Tensor real_part(const Tensor& z) {
  return !z.is_complex() ? z : run_op("real_part", {z}, [&] { return wrap(graph::part_of(node_of(z), 0)); });
}

Tensor imaginary_part(const Tensor& z) {
  if (!z.is_complex()) return zeros_like(z);
  return run_op("imaginary_part", {z}, [&] { return wrap(graph::part_of(node_of(z), 1)); });
}

Tensor conjugate(const Tensor& z) {
  return !z.is_complex() ? z : run_op("conj", {z}, [&] { return make_complex(real_part(z), -imaginary_part(z)); });
}

Tensor view_as_pairs(const Tensor& z) {
  SAMEBITS_CHECK(z.is_complex(), "view_as_real: expected a complex tensor, got {}", to_string(z.dtype()));
  Layout layout = z.impl().layout.as_pairs();
  check_shape("view_as_real", layout.shape);
  return run_reinterpreting_view("view_as_real", z, std::move(layout));
}

Tensor view_as_complex(const Tensor& pairs) {
  SAMEBITS_CHECK(real_type(complex_type(pairs.dtype())) == pairs.dtype() && pairs.dim() > 0 && pairs.size(-1) == 2,
                 "view_as_complex: expected float32 or float64 with a last dimension of size 2, got {}{}",
                 to_string(pairs.dtype()), to_string(pairs.shape()));
  Layout layout = pairs.impl().layout;
  bool is_aligned = layout.strides.back() == 1 && layout.offset % 2 == 0;
  layout.shape.pop_back();
  layout.strides.pop_back();
  layout.offset /= 2;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    is_aligned = is_aligned && (layout.strides[d] % 2 == 0 || layout.shape[d] == 1);
    layout.strides[d] /= 2;
  }
  SAMEBITS_CHECK(is_aligned || pairs.numel() == 0,
                 "view_as_complex: expected a last stride of 1, and the others and the offset even, got {} and {}; "
                 "clone() it",
                 to_string(pairs.strides()), pairs.storage_offset());
  return run_reinterpreting_view("view_as_complex", pairs, std::move(layout));
}

Tensor as_real(const Tensor& tensor) {
  return tensor.defined() && tensor.is_complex() ? view_as_pairs(tensor) : tensor;
}

Tensor complex_angle(const Tensor& z) { return atan2(imaginary_part(z), real_part(z)); }

// Each round multiplies the first half of what is left by the second, and carries an odd element over.
Tensor complex_product(const Tensor& z, const Shape& axes, bool keepdim) {
  Tensor result = z;
  for (const std::int64_t axis : axes) {
    if (result.size(axis) == 0) result = sum(result, {axis}, true) + 1;
    for (std::int64_t left = result.size(axis); left > 1; left = result.size(axis)) {
      const std::int64_t half = left / 2;
      const Tensor products = narrow(result, axis, 0, half) * narrow(result, axis, half, half);
      result = left % 2 == 0 ? products : cat({products, narrow(result, axis, left - 1, 1)}, axis);
    }
  }
  return keepdim || axes.empty() ? result : squeeze(result, axes);
}

}  // namespace samebits::internal

namespace samebits::table {
namespace {

using internal::imaginary_part;
using internal::make_complex;
using internal::real_part;

Tensor from_polar(T magnitude, T angle) {
  internal::check_parts("polar", magnitude, angle);
  return run_formula("polar", {magnitude, angle},
                     [](Inputs in) { return make_complex(in[0] * cos(in[1]), in[0] * sin(in[1])); });
}

Tensor direction(T z) {
  if (!z.is_complex()) return sign(z);
  return run_formula("sgn", {z}, [](Inputs in) {
    const Tensor is_zero = eq(in[0], 0);
    const Tensor length = where(is_zero, 1, abs(in[0]));
    return where(is_zero, 0, make_complex(real_part(in[0]) / length, imaginary_part(in[0]) / length));
  });
}

Tensor pairs_gradient(C c) {
  // A gradient may have any strides, which a view could not take.
  return make_complex(select(c.grad(), -1, 0), select(c.grad(), -1, 1));
}

}  // namespace

void declare_complex(Table& ops) {
  ops.add(kFunction, "complex(real, imag)", make_complex)
      .doc("The complex tensor with these parts, which are both float32 or both float64.")
      .derivative({{{kNothing, [](C c) { return real_part(c.grad()); }},
                    {kNothing, [](C c) { return imaginary_part(c.grad()); }}}})
      .traced("real imag");
  ops.add(kFunction, "polar(abs, angle)", from_polar)
      .doc("The complex tensor with this magnitude and angle.", "`complex(r * cos(a), r * sin(a))`")
      .aten("polar", kPointwise);
  ops.add("real_part").derivative({{kPassedOn}}).traced("input", "real");
  ops.add("imaginary_part")
      .derivative({{{kNothing, [](C c) { return make_complex(zeros({}, c.grad().dtype()), c.grad()); }}}})
      .traced("input", "imag");
  ops.add(kFunction, "real(input)", [](T z) { return z.is_complex() ? select(internal::view_as_pairs(z), -1, 0) : z; })
      .doc("A view of the real parts. In Python it is also `Tensor.real`.");
  ops.add(kFunction, "imag(input)",
          [](T z) {
            SAMEBITS_CHECK(z.is_complex(), "imag: expected a complex tensor, got {}", to_string(z.dtype()));
            return select(internal::view_as_pairs(z), -1, 1);
          })
      .doc("A view of the imaginary parts. In Python it is also `Tensor.imag`.");
  ops.add(kFunction, "view_as_real(input)", internal::view_as_pairs)
      .doc("A view of a complex tensor as real numbers, with a last dimension of 2.")
      .derivative({{{kNothing, pairs_gradient}}})
      .traced();
  ops.add(kFunction, "view_as_complex(input)", internal::view_as_complex)
      .doc("A view of real numbers with a last dimension of 2 as a complex tensor.")
      .derivative({{{kNothing,
                     [](C c) {
                       return stack({real_part(c.grad()), imaginary_part(c.grad())}, -1);
                     }}}})
      .traced();
  ops.add(kFunctionAndMethod, "conj|conj_physical(input)", internal::conjugate)
      .doc("The complex conjugate. It is a copy, where PyTorch's `conj` is a view.")
      .derivative({{{kNothing, [](C c) { return internal::conjugate(c.grad()); }}}})
      .traced();
  ops.add(kFunctionAndMethod, "resolve_conj|resolve_neg(input)", [](T z) { return z; })
      .doc("The tensor itself, since no tensor here is lazily conjugated or negated.");
  ops.add(kFunctionAndMethod, "sgn(input)", direction)
      .doc("Each element over its magnitude, or 0 for 0. For real numbers it is `sign`.")
      .aten("sgn", kPointwiseForFloats);
  ops.add("complex_abs").derivative(from_input([](T g, T z) { return g * direction(z); })).traced("input", "abs");
}

}  // namespace samebits::table
