// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the source of every random number.
#pragma once

#include <cstdint>

#include "samebits/math/lanes.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// One counter, or its random output, for each lane of the 32-bit unsigned U.
template <class U>
struct PhiloxBlock {
  U word[4];
};

template <class U>
SAMEBITS_INLINE PhiloxBlock<U> philox(PhiloxBlock<U> block, std::uint64_t key) {
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    PhiloxBlock<U> next = block;
    multiply_wide(block.word[2], 0xCD9E8D57U, next.word[0], next.word[1]);
    multiply_wide(block.word[0], 0xD2511F53U, next.word[2], next.word[3]);
    next.word[0] = next.word[0] ^ (block.word[1] ^ key_low);
    next.word[2] = next.word[2] ^ (block.word[3] ^ key_high);
    block = next;
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return block;
}

// The word at `index` in the stream of one draw.
inline std::uint32_t philox_word(std::uint64_t key, std::uint64_t draw, std::uint64_t index) {
  const std::uint64_t position = index / 4;
  const PhiloxBlock<std::uint32_t> counter{{static_cast<std::uint32_t>(position),
                                            static_cast<std::uint32_t>(position >> 32),
                                            static_cast<std::uint32_t>(draw), static_cast<std::uint32_t>(draw >> 32)}};
  return philox(counter, key).word[index % 4];
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
