#pragma once

// Decoding reads all of a model's weights for each token, in the same order, and the memory lies idle while Python runs
// between two products. So the pool's waiting workers fetch the weights that came next the last time. They only issue
// prefetches, which cannot fault, so a guess that is wrong or names freed memory costs nothing but their idle time.

#include <cstdint>

namespace samebits {

// Says that a kernel is about to read these bytes once, from end to end. Returns how many others were read since
// it last did, or 0 if that is not known.
std::int64_t note_streamed(const void* start, std::int64_t bytes);

// One worker's place in what is expected next.
class ReadAhead {
 public:
  // Asks for the next few lines of share `part` of `parts`. False if there is nothing to fetch for now.
  bool fetch_a_little(int part, int parts);

 private:
  std::int64_t stream_ = 0;    // a position in the history
  std::int64_t progress_ = 0;  // in bytes of the whole history
};

}  // namespace samebits
