#include "samebits/core/read_ahead.h"

#include <gtest/gtest.h>

namespace samebits {
namespace {

// Nothing is mapped at these addresses, as with weights that have been freed.
std::int64_t stream(std::intptr_t number, std::int64_t bytes) {
  return note_streamed(reinterpret_cast<const void*>(number << 12), bytes);  // NOLINT(performance-no-int-to-ptr)
}

std::int64_t pieces_of(ReadAhead& ahead, int part = 0, int parts = 1) {
  std::int64_t pieces = 0;
  while (ahead.fetch_a_little(part, parts)) ++pieces;
  return pieces;
}

TEST(ReadAhead, FetchesABoundedPartOfWhatFollowedLastTime) {
  constexpr std::int64_t kPiecesPerMebibyte = 256;
  ReadAhead ahead;
  for (std::intptr_t i = 1; i <= 40; ++i) {
    stream(i, 1 << 20);
    EXPECT_EQ(pieces_of(ahead), 0);
  }
  stream(1, 1 << 20);
  EXPECT_EQ(pieces_of(ahead) / kPiecesPerMebibyte, 4);
  stream(2, 1 << 20);
  EXPECT_EQ(pieces_of(ahead) / kPiecesPerMebibyte, 1);
  ReadAhead second;
  EXPECT_EQ(pieces_of(second, 1, 2) / kPiecesPerMebibyte, 2);
  stream(2, 1 << 20);
  EXPECT_EQ(pieces_of(second), 0);
}

TEST(ReadAhead, CountsWhatWasReadBetweenTwoUses) {
  EXPECT_EQ(stream(101, 1000), 0);
  stream(102, 200);
  stream(103, 30);
  EXPECT_EQ(stream(101, 1000), 230);
  EXPECT_EQ(stream(101, 1000), 0);
}

}  // namespace
}  // namespace samebits
