#include "samebits/ops/complex/transforms.h"

#include <algorithm>
#include <bit>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/graph/fft_factors.h"
#include "samebits/math/lanes.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/complex/fft_tables.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::internal {
namespace {

// The squares of positions must fit int64.
constexpr std::int64_t kLongestFft = std::int64_t{1} << 31;

struct FftCall {
  std::int64_t axis;
  std::int64_t n;
  bool is_inverse;
  FftScale scale;

  std::string text(const Tensor& /*result*/) const {
    return tracing::format_arguments("dim={}, n={}, inverse={}, scale={}", axis, n, is_inverse,
                                     static_cast<std::int64_t>(scale));
  }

  double factor() const {
    const auto length = static_cast<double>(n);
    return in_default_float_environment(
        [&] { return scale == FftScale::None ? 1 : 1 / (scale == FftScale::ByRoot ? math::sqrt(length) : length); });
  }
};

Tensor run_transform(std::string_view op, const Tensor& input, const FftCall& call, std::int64_t result_length,
                     DType dtype, FunctionRef<Tensor()> compute) {
  SAMEBITS_CHECK(call.n >= 1 && call.n <= kLongestFft, "fft: expected from 1 to 2^31 data points, got {}", call.n);
  Shape shape = input.shape();
  shape[call.axis] = result_length;
  check_fits_memory("fft", dtype, shape);
  return run_op(op, {input}, call, [&] { return input.numel() == 0 ? zeros(shape, dtype) : compute(); });
}

// A vector as a tensor that broadcasts along `axis` of `like`.
Tensor along(const Tensor& vector, const Tensor& like, std::int64_t axis) {
  Shape shape(static_cast<std::size_t>(like.dim() - axis), 1);
  shape[0] = vector.numel();
  return reshape(vector, shape);
}

Tensor factored_transform(const Tensor& z, std::int64_t axis, bool is_inverse, double factor) {
  const DType dtype = real_type(z.dtype());
  const graph::NodePtr table = roots_table(z.size(axis), dtype);
  return wrap(graph::as_complex(graph::make(
      graph::Op::Fft, {graph::as_pairs(node_of(z)), table, graph::scalar(factor, dtype)}, {axis, is_inverse ? 1 : 0})));
}

// The shortest of 4, 5, 6 and 8 times a power of two that holds a linear convolution of two lines of length n.
std::int64_t convolution_length(std::int64_t n) {
  const auto unit = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(2 * n - 1)) / 4);
  const std::int64_t units = ceil_div(2 * n - 1, unit);
  return (units == 7 ? 8 : units) * unit;
}

// Bluestein's algorithm: the transform as a convolution with a chirp, in complex128 whatever the dtype.
Tensor chirp_transform(const Tensor& z, std::int64_t axis, bool is_inverse, double factor) {
  const std::int64_t n = z.size(axis);
  const std::int64_t length = convolution_length(n);
  const Tensor chirp = wrap(chirp_table(n));
  const Tensor spectrum = wrap(cached_fft_table(FftTable::ChirpSpectrum, n, DType::Complex128, [&] {
    const Tensor wrapped = cat({with_length(chirp, 0, length - n + 1), flip(narrow(chirp, 0, 1, n - 1), {0})});
    const Tensor bins = factored_transform(conjugate(wrapped), 0, false, 1);
    // The exact bins are symmetric, so the mean of the two that should be equal has less error than either.
    const Tensor both = bins + roll(flip(bins, {0}), {1}, {0});
    return make_complex(real_part(both) / (2 * length), imaginary_part(both) / (2 * length));
  }));
  const Tensor modulated = (is_inverse ? conjugate(z) : z) * along(chirp, z, axis);
  const Tensor bins = factored_transform(with_length(modulated, axis, length), axis, false, 1);
  const Tensor convolved = factored_transform(bins * along(spectrum, z, axis), axis, true, factor);
  const Tensor result = narrow(convolved, axis, 0, n) * along(chirp, z, axis);
  return to(is_inverse ? conjugate(result) : result, z.dtype());
}

Tensor any_transform(const Tensor& z, std::int64_t axis, bool is_inverse, double factor) {
  return graph::has_small_factors(z.size(axis)) ? factored_transform(z, axis, is_inverse, factor)
                                                : chirp_transform(z, axis, is_inverse, factor);
}

// FftFold along the last dimension.
Tensor folded_bins(const Tensor& z, std::int64_t n, bool is_inverse) {
  const DType dtype = real_type(z.dtype());
  Shape shape = z.shape();
  shape.back() = is_inverse ? n / 2 : n / 2 + 1;
  shape.push_back(2);
  return wrap(graph::as_complex(graph::make(graph::Op::FftFold, dtype, std::move(shape),
                                            {graph::as_pairs(node_of(z)), fold_table(n, is_inverse, dtype)})));
}

Tensor with_real_first_bin(const Tensor& z, std::int64_t axis) {
  return where(along(eq(arange(z.size(axis)), 0), z, axis), real_part(z), z);
}

Tensor moved_last(const Tensor& x, std::int64_t axis) { return axis == x.dim() - 1 ? x : movedim(x, {axis}, {-1}); }
Tensor moved_back(const Tensor& x, std::int64_t axis) {
  return axis == x.dim() - 1 ? x : contiguous(movedim(x, {-1}, {axis}));
}

}  // namespace

Tensor with_length(const Tensor& x, std::int64_t axis, std::int64_t length) {
  if (length <= x.size(axis)) return length == x.size(axis) ? x : narrow(x, axis, 0, length);
  Shape missing = x.shape();
  missing[axis] = length - x.size(axis);
  return cat({x, zeros(missing, x.dtype(), x.device())}, axis);
}

Tensor complex_fft(const Tensor& z, std::int64_t axis, bool is_inverse, FftScale scale) {
  SAMEBITS_CHECK(z.is_complex(), "fft: expected a complex tensor, got {}", to_string(z.dtype()));
  const FftCall call{axis, z.size(axis), is_inverse, scale};
  return run_transform("complex_fft", z, call, call.n, z.dtype(),
                       [&] { return any_transform(z, axis, is_inverse, call.factor()); });
}

Tensor real_fft(const Tensor& x, std::int64_t axis, FftScale scale) {
  const DType dtype = complex_type(x.dtype());
  SAMEBITS_CHECK(real_type(dtype) == x.dtype(), "rfft: expected a real tensor of float32 or float64, got {}",
                 to_string(x.dtype()));
  const std::int64_t n = x.size(axis);
  const FftCall call{axis, n, false, scale};
  return run_transform("real_fft", x, call, n / 2 + 1, dtype, [&] {
    if (n % 2 != 0) {
      const Tensor bins = any_transform(to(x, dtype), axis, false, call.factor());
      return with_real_first_bin(narrow(bins, axis, 0, n / 2 + 1), axis);
    }
    const Tensor pairs = wrap(graph::as_complex(node_of(unflatten(moved_last(x, axis), -1, {n / 2, 2}))));
    return moved_back(folded_bins(any_transform(pairs, x.dim() - 1, false, call.factor() / 2), n, false), axis);
  });
}

Tensor inverse_real_fft(const Tensor& z, std::int64_t axis, std::int64_t n, FftScale scale) {
  SAMEBITS_CHECK(z.is_complex() && z.size(axis) == n / 2 + 1, "irfft: expected {} complex bins for {} points, got {}{}",
                 n / 2 + 1, n, to_string(z.dtype()), to_string(z.shape()));
  const FftCall call{axis, n, true, scale};
  return run_transform("inverse_real_fft", z, call, n, real_type(z.dtype()), [&] {
    if (n % 2 != 0) {
      const Tensor mirrored = conjugate(flip(narrow(z, axis, 1, n / 2), {axis}));
      return real_part(any_transform(cat({with_real_first_bin(z, axis), mirrored}, axis), axis, true, call.factor()));
    }
    const Tensor pairs = any_transform(folded_bins(moved_last(z, axis), n, true), z.dim() - 1, true, call.factor());
    return moved_back(flatten(wrap(graph::as_pairs(node_of(pairs))), -2), axis);
  });
}

}  // namespace samebits::internal

namespace samebits::table {
namespace {

using internal::FftCall;
using internal::FftScale;

Tensor complex_fft_gradient(C c) {
  const auto& call = c.attributes<FftCall>();
  return internal::complex_fft(c.grad(), call.axis, !call.is_inverse, call.scale);
}

Tensor real_fft_gradient(C c) {
  const auto& call = c.attributes<FftCall>();
  return internal::complex_fft(internal::with_length(c.grad(), call.axis, call.n), call.axis, true, call.scale);
}

// Each bin that has a mirror image counts twice.
Tensor inverse_real_fft_gradient(C c) {
  const auto& call = c.attributes<FftCall>();
  const Tensor bins = internal::real_fft(c.grad(), call.axis, call.scale);
  const Tensor k = internal::along(arange(bins.size(call.axis)), bins, call.axis);
  return where((k > 0) & (2 * k < call.n), bins + bins, bins);
}

// PyTorch's three kernels transform several dimensions. The last of those is the real one.
Tensor several_complex(Tensor z, ShapeView dims, std::int64_t scale, bool is_inverse) {
  SAMEBITS_CHECK(scale >= 0 && scale <= 2, "fft: expected a normalization of 0, 1 or 2, got {}", scale);
  for (const std::int64_t dim : dims) {
    z = internal::complex_fft(z, wrap_dim("fft", dim, z.dim()), is_inverse, static_cast<FftScale>(scale));
  }
  return z;
}

std::int64_t real_axis(T x, const Shape& dims) {
  SAMEBITS_CHECK(!dims.empty() && x.dim() > 0, "fft: expected at least one dimension to transform");
  return wrap_dim("fft", dims.back(), x.dim());
}

Tensor several_from_real(T x, const Shape& dims, std::int64_t scale, bool is_onesided) {
  const std::int64_t axis = real_axis(x, dims);
  if (!is_onesided) return several_complex(to(x, complex_type(x.dtype())), dims, scale, false);
  const Tensor bins = internal::real_fft(x, axis, static_cast<FftScale>(scale));
  return several_complex(bins, ShapeView(dims).first(dims.size() - 1), scale, false);
}

Tensor several_to_real(T z, const Shape& dims, std::int64_t scale, std::int64_t n) {
  const std::int64_t axis = real_axis(z, dims);
  SAMEBITS_CHECK(n >= 1, "irfft: expected at least one data point, got {}", n);
  const Tensor bins =
      several_complex(internal::with_length(z, axis, n / 2 + 1), ShapeView(dims).first(dims.size() - 1), scale, true);
  return internal::inverse_real_fft(bins, axis, n, static_cast<FftScale>(scale));
}

}  // namespace

void declare_transforms(Table& ops) {
  constexpr AtenTraits kWithoutHalves{.sees_halves = true};  // which PyTorch refuses too
  ops.add("complex_fft")
      .derivative({{{kNothing, complex_fft_gradient}}})
      .traced()
      .aten("_fft_c2c", kPlain, [](T z, const Shape& dims, std::int64_t scale, bool is_forward) {
        return several_complex(z, dims, scale, !is_forward);
      });
  ops.add("real_fft")
      .derivative({{{kNothing, real_fft_gradient}}})
      .traced()
      .aten("_fft_r2c", kWithoutHalves, several_from_real);
  ops.add("inverse_real_fft")
      .derivative({{{kNothing, inverse_real_fft_gradient}}})
      .traced()
      .aten("_fft_c2r", kPlain, several_to_real);
}

}  // namespace samebits::table
