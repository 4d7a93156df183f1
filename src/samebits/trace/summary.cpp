#include "samebits/trace/summary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

#include "samebits/backend/cpu/backend.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_pool.h"
#include "samebits/trace/summary_elements.h"

namespace samebits::trace {
namespace {

static_assert(std::endian::native == std::endian::little, "the hash is of little-endian elements");

constexpr std::size_t kBlockDigestBytes = 16;
// A task's blocks are gathered together, which gives a transposed array whole cache lines to read.
constexpr std::size_t kBlocksPerTask = 16;
constexpr std::size_t kTaskBytes = kBlocksPerTask * kHashBlockBytes;

cpu::Surveyor surveyor_named([[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx512") return cpu::avx512::surveyor();
  if (isa == "avx2") return cpu::avx2::surveyor();
#else
  if (isa == "neon") return cpu::neon::surveyor();
#endif
  return cpu::portable::surveyor();
}

// Takes the hash and the spread of each block of an array.
class BlockSurvey {
 public:
  BlockSurvey(const Array& array, const cpu::Surveyor& surveyor)
      : type_(array.type), bytes_(array.bytes()), surveyor_(surveyor), reader_(array, surveyor) {}

  std::size_t blocks() const { return (bytes_ + kHashBlockBytes - 1) / kHashBlockBytes; }

  // Fills one digest and one spread for each block.
  void run(int threads, std::byte* digests, cpu::Spread* spreads) const {
    // In an expanded array only the first few whole blocks differ.
    const std::size_t whole = bytes_ / kHashBlockBytes;
    const std::size_t cycle = reader_.period() / std::gcd(reader_.period(), kHashBlockBytes);
    if (cycle >= whole) return run_range(0, blocks(), threads, digests, spreads);
    run_range(0, cycle, threads, digests, spreads);
    for (std::size_t b = cycle; b < whole; ++b) {
      std::memcpy(digests + b * kBlockDigestBytes, digests + (b - cycle) * kBlockDigestBytes, kBlockDigestBytes);
      spreads[b] = spreads[b - cycle];
    }
    if (whole < blocks()) run_range(whole, blocks(), 1, digests, spreads);
  }

 private:
  void run_range(std::size_t first, std::size_t end, int threads, std::byte* digests, cpu::Spread* spreads) const {
    const std::size_t tasks = (end - first + kBlocksPerTask - 1) / kBlocksPerTask;
    const std::size_t workers = std::min(static_cast<std::size_t>(std::max(threads, 1)), tasks);
    const std::byte* const in_place = reader_.in_place();
    // A multiple of 16 bytes if there are several workers, so each one's part is aligned.
    const std::size_t scratch_bytes = std::min(bytes_, in_place != nullptr ? kHashBlockBytes : kTaskBytes);
    alignas(16) std::array<std::byte, 1024> small;
    const auto large = workers * scratch_bytes > small.size()
                           ? std::make_unique_for_overwrite<std::byte[]>(workers * scratch_bytes)
                           : nullptr;
    run_tasks(static_cast<int>(workers), static_cast<std::int64_t>(tasks), [&](std::int64_t task, int worker) {
      std::byte* const scratch = large ? large.get() + static_cast<std::size_t>(worker) * scratch_bytes : small.data();
      const std::size_t begin = first * kHashBlockBytes + static_cast<std::size_t>(task) * kTaskBytes;
      const std::size_t stop = std::min({begin + kTaskBytes, end * kHashBlockBytes, bytes_});
      if (in_place == nullptr) reader_.copy(begin, stop - begin, scratch);
      for (std::size_t at = begin; at < stop; at += kHashBlockBytes) {
        std::byte* const own = in_place != nullptr ? scratch : scratch + (at - begin);
        const std::size_t b = at / kHashBlockBytes;
        spreads[b] = run_block({in_place != nullptr ? in_place + at : own, std::min(kHashBlockBytes, stop - at)}, own,
                               digests + b * kBlockDigestBytes);
      }
    });
  }

  // `own` is writable room for the block, and may be the block itself.
  cpu::Spread run_block(std::span<const std::byte> block, std::byte* own, std::byte* digest) const {
    // The hash goes first, as it prefetches.
    auto hash = surveyor_.hash(block.data(), block.size());
    const cpu::Spread spread = spread_of(type_, block, surveyor_);
    if (spread.has_nan || type_ == ElementType::Bool) {
      std::memmove(own, block.data(), block.size());
      make_canonical(type_, {own, block.size()});
      hash = surveyor_.hash(own, block.size());
    }
    for (std::uint64_t& half : hash) half = __builtin_bswap64(half);
    std::memcpy(digest, hash.data(), kBlockDigestBytes);
    return spread;
  }

  ElementType type_;
  std::size_t bytes_;
  const cpu::Surveyor& surveyor_;
  RowMajorReader reader_;
};

Statistics statistics_from(const cpu::Spread& spread, std::uint64_t numbers) {
  Statistics statistics{.not_finite = spread.not_finite};
  if (numbers == spread.not_finite) return statistics;
  const auto narrow = [](double x) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    // Instruction sets disagree on which zero is the lesser, and sums of the largest doubles may overflow both ways.
    return std::isnan(x) ? 0.0F : static_cast<float>(std::clamp(x, -kLargest, kLargest)) + 0.0F;
  };
  statistics.min = narrow(spread.min);
  statistics.max = narrow(spread.max);
  const double mean = spread.sum / static_cast<double>(numbers - spread.not_finite);
  statistics.mean = std::clamp(narrow(mean), statistics.min, statistics.max);
  return statistics;
}

Summary summarize_blocks(const Array& array, int threads, const cpu::Surveyor& surveyor) {
  const BlockSurvey survey(array, surveyor);
  const std::size_t blocks = survey.blocks();
  InlineVector<std::byte, 1 + kBlockDigestBytes> top(1 + blocks * kBlockDigestBytes, std::byte{0});
  InlineVector<cpu::Spread, 1> spreads(blocks, cpu::Spread{});
  top[0] = static_cast<std::byte>(array.type);
  if (blocks > 0) survey.run(threads, top.data() + 1, spreads.data());
  cpu::Spread total;
  for (const cpu::Spread& spread : spreads) total.merge(spread);
  const bool is_complex = array.type == ElementType::Complex64 || array.type == ElementType::Complex128;
  const auto [high, low] = surveyor.hash(top.data(), top.size());
  return {{high, low},
          array.type,
          array.shape,
          statistics_from(total, static_cast<std::uint64_t>(numel(array.shape)) * (is_complex ? 2 : 1))};
}

void check_array_layout(const Array& array) {
  check_shape("trace", array.shape);
  SAMEBITS_CHECK_AS(ValueError, array.strides.size() == array.shape.size(),
                    "trace: shape {} and strides {} differ in length", samebits::to_string(array.shape),
                    samebits::to_string(array.strides));
}

}  // namespace

std::span<const cpu::Surveyor> surveyors() {
  // Never destroyed: a trace is finished while the process exits.
  static const auto* const all = [] {
    auto* found = new std::vector<cpu::Surveyor>;
    for (const backend::Backend* backend : cpu::backends()) found->push_back(surveyor_named(backend->name()));
    return found;
  }();
  return *all;
}

std::string to_string(const Hash& hash) { return fmt::format("{:016x}{:016x}", hash.high, hash.low); }

Hash hash_bytes(std::span<const std::byte> bytes) {
  const auto [high, low] = surveyors().back().hash(bytes.data(), bytes.size());
  return {high, low};
}

Summary summarize(const Array& array, int threads, const cpu::Surveyor& surveyor) {
  check_array_layout(array);
  return in_default_float_environment([&] { return summarize_blocks(array, threads, surveyor); });
}

Summary summarize(const Array& array, int threads) { return summarize(array, threads, surveyors().back()); }

void copy_canonical(const Array& array, std::span<std::byte> out) {
  check_array_layout(array);
  SAMEBITS_CHECK_AS(ValueError, out.size() == array.bytes(), "trace: an array of {} bytes cannot be copied to {}",
                    array.bytes(), out.size());
  RowMajorReader(array, surveyors().back()).copy(0, out.size(), out.data());
  make_canonical(array.type, out);
}

}  // namespace samebits::trace
