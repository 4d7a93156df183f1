// The ops whose elements follow from their position: Iota and RandomBits.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/math/philox.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using Word = std::uint32_t;
constexpr std::size_t kBatchWords = 4 * kLanes<Word>;

void write_positions(void* out, const graph::Args& /*args*/, std::int64_t begin, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) static_cast<std::int64_t*>(out)[i] = begin + i;
}

// The kBatchWords words of one draw that start at Philox counter `position`.
SAMEBITS_INLINE void write_batch(Word* out, std::uint64_t key, std::uint64_t draw, std::uint64_t position) {
  const auto first_low = static_cast<Word>(position);
  const auto first_high = static_cast<Word>(position >> 32);
  const Vec<Word> low = iota(first_low);
  const Vec<Word> high = select(low < first_low, first_high + 1, first_high);
  const auto block = math::philox(
      math::PhiloxBlock<Vec<Word>>{{low, high, static_cast<Word>(draw), static_cast<Word>(draw >> 32)}}, key);
  store_interleaved(block.word[0], block.word[1], block.word[2], block.word[3], out);
}

template <unsigned kWordsPerElement>
void write_random_bits(void* out, const graph::Args& args, std::int64_t begin, std::int64_t count) {
  static_assert(std::endian::native == std::endian::little, "an int64 takes its low word first");
  const auto [key, draw] = args;
  auto* to = static_cast<Word*>(out);
  std::uint64_t index = static_cast<std::uint64_t>(begin) * kWordsPerElement;
  const std::uint64_t end = index + static_cast<std::uint64_t>(count) * kWordsPerElement;
  while (index < end) {
    const std::size_t skipped = index % 4;
    const std::size_t taken = lesser<std::uint64_t>(kBatchWords - skipped, end - index);
    Word batch[kBatchWords];
    write_batch(taken == kBatchWords ? to : batch, key, draw, index / 4);
    if (taken != kBatchWords) std::memcpy(to, batch + skipped, taken * sizeof(Word));
    to += taken;
    index += taken;
  }
}

}  // namespace

SourceFunction source_function(graph::Op op, DType result) {
  if (op == graph::Op::Iota && result == DType::Int64) return write_positions;
  if (op == graph::Op::RandomBits && result == DType::Int32) return write_random_bits<1>;
  if (op == graph::Op::RandomBits && result == DType::Int64) return write_random_bits<2>;
  return nullptr;
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
