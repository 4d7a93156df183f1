// The functions of samebits.fft. They reach the transforms in the order that PyTorch's do, so that a program gives the
// same bits natively and under the bridge.

#include <numeric>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/complex/transforms.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/widening.h"

namespace samebits::table {
namespace {

using internal::FftScale;
using OptionalInts = const std::optional<Shape>&;
using Norm = std::optional<std::string_view>;

enum class FftKind : std::uint8_t { Fft, Ifft, Rfft, Irfft, Hfft, Ihfft };
constexpr std::string_view kFftNames[] = {"fft", "ifft", "rfft", "irfft", "hfft", "ihfft"};

FftScale scale_of(Norm norm, bool is_inverse) {
  const int mode = choose<int>("norm", norm.value_or("backward"), {"backward", "forward", "ortho"});
  return mode == 2 ? FftScale::ByRoot : ((mode == 0) == is_inverse ? FftScale::ByLength : FftScale::None);
}

// Without `dims`, the last `count` dimensions.
Shape transformed_axes(std::string_view op, T x, OptionalInts dims, std::int64_t count) {
  SAMEBITS_CHECK_AS(IndexError, dims ? x.dim() > 0 || dims->empty() : count <= x.dim(),
                    "{}: shape {} has too few dimensions", op, to_string(x.shape()));
  if (dims) return internal::wrap_dims(op, *dims, x.dim());
  Shape axes(static_cast<std::size_t>(count), 0);
  std::iota(axes.begin(), axes.end(), x.dim() - count);
  return axes;
}

Tensor transform_over(FftKind kind, T input, OptionalInts sizes, const Shape& axes, Norm norm) {
  const std::string_view op = kFftNames[static_cast<int>(kind)];
  const bool is_inverse = kind == FftKind::Ifft || kind == FftKind::Irfft || kind == FftKind::Ihfft;
  const bool takes_real = kind == FftKind::Rfft || kind == FftKind::Ihfft;
  const bool gives_real = kind == FftKind::Irfft || kind == FftKind::Hfft;
  const FftScale scale = scale_of(norm, is_inverse);
  SAMEBITS_CHECK(!sizes || sizes->size() == axes.size(), "{}: expected a size for each of the dimensions {}, got {}",
                 op, to_string(axes), to_string(*sizes));
  SAMEBITS_CHECK(!axes.empty() || !(takes_real || gives_real), "{}: expected at least one dimension to transform", op);
  SAMEBITS_CHECK(!takes_real || !input.is_complex(), "{}: expected a real tensor, got {}", op,
                 to_string(input.dtype()));

  const DType dtype = complex_type(input.dtype());
  Tensor x = to(input, takes_real ? real_type(dtype) : dtype);
  std::int64_t n = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool is_halved = gives_real && i + 1 == axes.size();
    const std::int64_t present = x.size(axes[i]);
    n = sizes && (*sizes)[i] != -1 ? (*sizes)[i] : (is_halved ? 2 * (present - 1) : present);
    SAMEBITS_CHECK(n >= 1, "{}: expected at least one data point in dimension {}, got {}", op, axes[i], n);
    x = internal::with_length(x, axes[i], is_halved ? n / 2 + 1 : n);
  }
  if (takes_real) x = internal::real_fft(x, axes.back(), scale);
  if (kind == FftKind::Ihfft) x = internal::conjugate(x);
  for (const std::int64_t axis : ShapeView(axes).first(axes.size() - (takes_real || gives_real ? 1 : 0))) {
    x = internal::complex_fft(x, axis, is_inverse, scale);
  }
  if (kind == FftKind::Hfft) x = internal::conjugate(x);
  return gives_real ? internal::inverse_real_fft(x, axes.back(), n, scale) : x;
}

template <FftKind kKind>
Tensor along_one(T x, std::optional<std::int64_t> n, std::int64_t dim, Norm norm) {
  const std::string_view op = kFftNames[static_cast<int>(kKind)];
  SAMEBITS_CHECK(!n || *n >= 1, "{}: expected at least one data point, got {}", op, n.value_or(0));
  const Shape axes = transformed_axes(op, x, Shape{dim}, 1);
  const std::optional<Shape> sizes = n ? std::optional(Shape{*n}) : std::nullopt;
  if (kKind != FftKind::Ifft || x.is_complex()) return transform_over(kKind, x, sizes, axes, norm);
  const Tensor z = internal::with_length(to(x, complex_type(x.dtype())), axes[0], n.value_or(x.size(axes[0])));
  return internal::conjugate(internal::complex_fft(z, axes[0], false, scale_of(norm, true)));
}

template <FftKind kKind>
Tensor along_two(T x, OptionalInts sizes, OptionalInts dims, Norm norm) {
  return transform_over(kKind, x, sizes, transformed_axes(kFftNames[static_cast<int>(kKind)], x, dims, 2), norm);
}

template <FftKind kKind>
Tensor along_any(T x, OptionalInts sizes, OptionalInts dims, Norm norm) {
  const std::int64_t count = sizes ? std::ssize(*sizes) : x.dim();
  return transform_over(kKind, x, sizes, transformed_axes(kFftNames[static_cast<int>(kKind)], x, dims, count), norm);
}

template <bool kIsInverse>
Tensor shifted_bins(T x, OptionalInts dims) {
  const Shape axes = transformed_axes(kIsInverse ? "ifftshift" : "fftshift", x, dims, x.dim());
  Shape shifts;
  for (const std::int64_t axis : axes) shifts.push_back((x.size(axis) + (kIsInverse ? 1 : 0)) / 2);
  return axes.empty() ? clone(x) : roll(x, shifts, axes);
}

template <bool kIsReal>
Tensor bin_frequencies(std::int64_t n, double spacing, OptionalDType dtype, OptionalDevice device) {
  const DType result = dtype.value_or(DType::Float32);
  SAMEBITS_CHECK(n >= 0 && is_inexact(result),
                 "fftfreq: expected an n of at least 0 and a floating-point dtype, got {} and {}", n,
                 to_string(result));
  const Tensor k = arange(kIsReal ? n / 2 + 1 : n, DType::Int64, device);
  const double step = in_default_float_environment([&] { return 1 / (static_cast<double>(n) * spacing); });
  return to(kIsReal ? k : where(k < (n + 1) / 2, k, k - n), result) * step;
}

template <FftKind kKind>
void declare_fft_family(Table& ops, std::string_view summary) {
  const std::string name(kFftNames[static_cast<int>(kKind)]);
  ops.add(kFft, name + "(input, n=None, dim=-1, norm=None)", along_one<kKind>)
      .define(kFft, name + "2(input, s=None, dim=None, norm=None)", along_two<kKind>)
      .define(kFft, name + "n(input, s=None, dim=None, norm=None)", along_any<kKind>)
      .doc(summary, "see [Fourier transforms](fft.md)");
}

}  // namespace

void declare_fft(Table& ops) {
  declare_fft_family<FftKind::Fft>(
      ops, "The discrete Fourier transform along one dimension, by default the last two, or by default all.");
  declare_fft_family<FftKind::Ifft>(ops, "The inverse of `fft`.");
  declare_fft_family<FftKind::Rfft>(ops,
                                    "`fft` of real numbers, with the bins from 0 to `n / 2` in the last dimension.");
  declare_fft_family<FftKind::Irfft>(ops, "The inverse of `rfft`. By default the length is even.");
  declare_fft_family<FftKind::Hfft>(ops, "`fft` of the first half of a Hermitian signal, which is real.");
  declare_fft_family<FftKind::Ihfft>(ops, "The inverse of `hfft`.");
  ops.add(kFft, "fftshift(input, dim=None)", shifted_bins<false>).doc("Rolls the bin of frequency 0 to the middle.");
  ops.add(kFft, "ifftshift(input, dim=None)", shifted_bins<true>).doc("The inverse of `fftshift`.");
  ops.add(kFft | kFactory, "fftfreq(n, d=1.0, *, dtype=None)", bin_frequencies<false>)
      .doc("The frequency of each bin of `fft`, for samples that are `d` apart.", "`k * {1 / (n * d)}`");
  ops.add(kFft | kFactory, "rfftfreq(n, d=1.0, *, dtype=None)", bin_frequencies<true>).doc("`fftfreq` for `rfft`.");
}

}  // namespace samebits::table
