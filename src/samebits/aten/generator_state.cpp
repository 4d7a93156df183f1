#include "samebits/aten/generator_state.h"

#include <zlib.h>
#include <array>
#include <cstdint>
#include <cstring>

#include "samebits/ops/table/value.h"

namespace samebits::aten {
namespace {

constexpr std::size_t kStateBytes = 5056;
constexpr std::size_t kTwisterBytes = 5016;

// The start of the state. Each of the twister's 32-bit words takes 64 bits.
struct StateHead {
  std::uint64_t seed;
  std::int32_t words_left;
  std::int32_t is_seeded;
  std::uint64_t next_word;
  std::array<std::uint64_t, 2> mark;
  std::uint64_t draws_low;
  std::uint64_t draws_high;
};
constexpr std::array<std::uint64_t, 2> kMark{0x73616d65, 0x62697473};

// Each state from which PyTorch itself has drawn gets a stream of its own.
std::uint64_t stream_after_pytorch(std::span<const std::byte> state, std::int32_t words_left) {
  const std::span<const std::byte> words = state.first(kTwisterBytes).subspan(sizeof(StateHead));
  const std::array<Bytef, 2> left{static_cast<Bytef>(words_left), static_cast<Bytef>(words_left >> 8)};
  const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(words.data()), words.size());
  return std::uint64_t{crc32_z(sum, left.data(), left.size())} << 24;
}

}  // namespace

Generator take_draw(std::span<std::byte> state) {
  if (state.size() != kStateBytes) {
    throw table::NotCovered("with this PyTorch, whose generators have a state that samebits does not know");
  }
  StateHead head{};
  std::memcpy(&head, state.data(), sizeof(head));
  std::uint64_t draws = head.mark == kMark ? head.draws_high << 32 | head.draws_low : 0;
  if (head.words_left != 1 || head.next_word != 0) draws = stream_after_pytorch(state, head.words_left);
  const StateHead next{head.seed, 1, head.is_seeded, 0, kMark, (draws + 1) & 0xffffffff, (draws + 1) >> 32};
  std::memcpy(state.data(), &next, sizeof(next));
  Generator generator;
  generator.set_state({head.seed, draws});
  return generator;
}

}  // namespace samebits::aten
