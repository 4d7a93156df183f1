#include "samebits/backend/cpu/kernels/conv/conv_pairs.h"

#include <atomic>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/kernels/images/driver/images.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// The biased exponents of an array's nonzero elements lie from `least` to `greatest`.
struct ExponentRange {
  int least;
  int greatest;
};

ExponentRange exponents_of_run(const BFloat16* values, std::int64_t count) {
  // Doubling drops the sign, and the subtraction makes a zero the greatest.
  std::uint16_t below_least = 0xfffe;
  std::uint16_t greatest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto doubled = static_cast<std::uint16_t>(values[i].bits * 2);
    const auto lowered = static_cast<std::uint16_t>(doubled - 1);
    below_least = lowered < below_least ? lowered : below_least;
    greatest = doubled > greatest ? doubled : greatest;
  }
  return {(below_least + 1) >> 8, greatest >> 8};
}

ExponentRange exponents_of(const ArrayRef& array, int threads) {
  std::atomic<int> least{0xff};
  std::atomic<int> greatest{0};
  for_each_range(numel(array.shape), grain_for(1), threads, [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
    const ExponentRange found = exponents_of_run(array.as<const BFloat16>() + begin, end - begin);
    for (int seen = least; found.least < seen && !least.compare_exchange_weak(seen, found.least);) {
    }
    for (int seen = greatest; found.greatest > seen && !greatest.compare_exchange_weak(seen, found.greatest);) {
    }
  });
  return {least, greatest};
}

}  // namespace

bool could_use_pairs(const KernelCall& call) {
  const auto suits = [](const ArrayRef& array) { return array.dtype == DType::BFloat16 && Images(array).is_dense(); };
  return suits(call.inputs[0]) && suits(call.inputs[1]) && gains_from_pairs();
}

bool pairs_are_exact(const KernelCall& call, int threads) {
  constexpr int kBias = 127;
  constexpr int kNotFinite = 0xff;
  const ExponentRange a = exponents_of(call.inputs[0], threads);
  const ExponentRange b = exponents_of(call.inputs[1], threads);
  const bool has_no_subnormals = a.least > 0 && b.least > 0 && a.least + b.least - 2 * kBias >= -112;
  // With no product beyond float32's range, it cannot matter whether the processor rounds one before it adds.
  const bool is_finite =
      a.greatest < kNotFinite && b.greatest < kNotFinite && a.greatest + b.greatest - 2 * kBias <= 126;
  return has_no_subnormals && is_finite;
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
