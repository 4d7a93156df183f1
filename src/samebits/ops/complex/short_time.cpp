// The short-time Fourier transform, its inverse, and their usual windows.

#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/complex/transforms.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

using OptionalLength = std::optional<std::int64_t>;

struct Framing {
  Framing(std::string_view op, T input, std::int64_t n_fft, OptionalLength hop_length, OptionalLength win_length,
          T given)
      : length(n_fft), hop(hop_length.value_or(n_fft / 4)), window_length(win_length.value_or(n_fft)) {
    SAMEBITS_CHECK(n_fft > 0 && hop > 0 && window_length > 0 && window_length <= n_fft,
                   "{}: expected a positive n_fft and hop_length, and a win_length from 1 to n_fft, got {}, {} and {}",
                   op, n_fft, hop, window_length);
    SAMEBITS_CHECK(!given.defined() || given.shape() == Shape{window_length},
                   "{}: expected a window of shape [{}], got {}", op, window_length, to_string(given.shape()));
    const std::int64_t left = (n_fft - window_length) / 2;
    window = pad(given.defined() ? given : ones({window_length}, real_type(input.dtype()), input.device()),
                 {left, n_fft - window_length - left});
  }

  // Where each element of each frame lies in the signal, frame after frame.
  Tensor positions(std::int64_t frames) const {
    const DeviceGuard placed(window.device());
    return flatten(unsqueeze(arange(frames), 1) * hop + arange(length));
  }

  // Adds up [batch, frames, length] where the frames overlap.
  Tensor overlapped(T frames) const {
    const Shape shape{frames.size(0), (frames.size(1) - 1) * hop + length};
    return internal::put(zeros(shape, frames.dtype(), frames.device()), 1,
                         internal::spread_index(positions(frames.size(1)), shape, 1), flatten(frames, 1), true);
  }

  std::int64_t length;
  std::int64_t hop;
  std::int64_t window_length;
  Tensor window;  // centred in `length` elements
};

Tensor short_time_transform(T input, std::int64_t n_fft, OptionalLength hop_length, OptionalLength win_length,
                            const OptionalTensor& window, bool center, std::string_view pad_mode, bool normalized,
                            std::optional<bool> onesided, std::optional<bool> return_complex) {
  SAMEBITS_CHECK(is_inexact(input.dtype()) && (input.dim() == 1 || input.dim() == 2),
                 "stft: expected floating-point or complex numbers in 1 or 2 dimensions, got {}{}",
                 to_string(input.dtype()), to_string(input.shape()));
  const Framing framing("stft", input, n_fft, hop_length, win_length, window);
  const bool is_real = !input.is_complex() && !framing.window.is_complex();
  SAMEBITS_CHECK(return_complex || !is_real, "stft: expected return_complex to be given for a real input");
  SAMEBITS_CHECK(is_real || onesided != true, "stft: a complex input or window cannot have a one-sided result");
  const auto mode = choose<PadMode>("pad_mode", pad_mode, {"constant", "reflect", "replicate", "circular"});

  Tensor signal = input.dim() == 1 ? unsqueeze(input, 0) : input;
  if (center) signal = pad(signal, {n_fft / 2, n_fft / 2}, mode);
  SAMEBITS_CHECK(n_fft <= signal.size(1), "stft: expected an n_fft of at most the signal's length {}, got {}",
                 signal.size(1), n_fft);
  const std::int64_t count = 1 + (signal.size(1) - n_fft) / framing.hop;
  check_fits_memory("stft", complex_type(input.dtype()), {signal.size(0), count, n_fft});
  const Tensor frames =
      unflatten(internal::take_slices(signal, 1, framing.positions(count)), 1, {count, n_fft}) * framing.window;

  const DType dtype = complex_type(frames.dtype());
  const internal::FftScale scale = normalized ? internal::FftScale::ByRoot : internal::FftScale::None;
  Tensor bins = is_real && onesided.value_or(true) ? internal::real_fft(to(frames, real_type(dtype)), 2, scale)
                                                   : internal::complex_fft(to(frames, dtype), 2, false, scale);
  bins = input.dim() == 1 ? t(squeeze(bins, {0})) : transpose(bins, 1, 2);
  return return_complex.value_or(true) ? bins : internal::view_as_pairs(bins);
}

Tensor inverse_short_time_transform(T input, std::int64_t n_fft, OptionalLength hop_length, OptionalLength win_length,
                                    const OptionalTensor& window, bool center, bool normalized,
                                    std::optional<bool> onesided, OptionalLength length, bool return_complex) {
  SAMEBITS_CHECK(input.is_complex() && (input.dim() == 2 || input.dim() == 3) && input.numel() > 0,
                 "istft: expected complex numbers in 2 or 3 dimensions, none of them empty, got {}{}",
                 to_string(input.dtype()), to_string(input.shape()));
  const Framing framing("istft", input, n_fft, hop_length, win_length, window);
  const bool is_onesided = onesided.value_or(input.size(-2) != n_fft);
  const std::int64_t wanted_bins = is_onesided ? n_fft / 2 + 1 : n_fft;
  SAMEBITS_CHECK(input.size(-2) == wanted_bins, "istft: expected {} frequencies for an n_fft of {}, got shape {}",
                 wanted_bins, n_fft, to_string(input.shape()));
  SAMEBITS_CHECK(framing.hop <= framing.window_length && length.value_or(0) >= 0,
                 "istft: expected a hop_length of at most win_length and a length of at least 0, got {} and {}",
                 framing.hop, length.value_or(0));
  SAMEBITS_CHECK(return_complex ? !is_onesided : !framing.window.is_complex(),
                 "istft: a complex result needs all frequencies, and a complex window needs return_complex");

  const Tensor bins = transpose(input.dim() == 2 ? unsqueeze(input, 0) : input, 1, 2);
  const internal::FftScale scale = normalized ? internal::FftScale::ByRoot : internal::FftScale::ByLength;
  const Tensor frames = return_complex ? internal::complex_fft(bins, 2, true, scale)
                                       : internal::inverse_real_fft(narrow(bins, 2, 0, n_fft / 2 + 1), 2, n_fft, scale);
  const std::int64_t start = center ? n_fft / 2 : 0;
  const auto kept = [&](T line) { return slice(line, 1, start, length ? start + *length : line.size(1) - start); };
  const Tensor envelope = kept(framing.overlapped(expand(square(framing.window), {1, bins.size(1), n_fft})));
  {
    const tracing::Pause own_check;
    SAMEBITS_CHECK(!any(abs(envelope.detach()) < 1e-11).item<bool>(),
                   "istft: the overlapping windows leave a gap, where the signal cannot be recovered");
  }
  Tensor signal = kept(framing.overlapped(frames * framing.window)) / envelope;
  if (length) signal = internal::with_length(signal, 1, *length);
  return input.dim() == 2 ? squeeze(signal, {0}) : signal;
}

Tensor cosine_window(std::int64_t length, bool periodic, double alpha, double beta, OptionalDType dtype,
                     OptionalDevice device) {
  const DType result = dtype.value_or(DType::Float32);
  SAMEBITS_CHECK(length >= 0 && is_floating(result),
                 "window: expected a length of at least 0 and a floating-point dtype, got {} and {}", length,
                 to_string(result));
  if (length <= 1) return ones({length}, result, device);
  const auto period = static_cast<double>(periodic ? length : length - 1);
  const double step = in_default_float_environment([&] { return 2 * std::numbers::pi / period; });
  return to(cos(arange(length, compute_type(result), device) * step) * -beta + alpha, result);
}

}  // namespace

void declare_short_time(Table& ops) {
  ops.add(kFunctionAndMethod,
          "stft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, pad_mode='reflect', "
          "normalized=False, onesided=None, return_complex=None)",
          short_time_transform)
      .doc("The Fourier transform of each frame of a signal, as frequencies by frames.",
           "`rfft` or `fft` of `frame * window`");
  ops.add(kFunctionAndMethod,
          "istft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, "
          "onesided=None, length=None, return_complex=False)",
          inverse_short_time_transform)
      .doc("The inverse of `stft`.",
           "the sum of `irfft(bins) * window` over the frames in their order, over that of `window * window`");
  ops.add(kFunction | kFactory, "hann_window(window_length, periodic=True, *, dtype=None)",
          [](std::int64_t length, bool periodic, OptionalDType dtype, OptionalDevice device) {
            return cosine_window(length, periodic, 0.5, 0.5, dtype, device);
          })
      .doc("`hamming_window` with an `alpha` and a `beta` of 0.5.");
  ops.add(kFunction | kFactory, "hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, *, dtype=None)",
          cosine_window)
      .doc("A raised cosine.", "`cos(i * {2 pi / n}) * -beta + alpha`, with `n - 1` for `n` unless it is periodic");
}

}  // namespace samebits::table
