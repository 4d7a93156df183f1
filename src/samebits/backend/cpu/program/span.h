#pragma once

#include <cstdint>

namespace samebits::cpu {

// The row-major positions [begin, end) of a program.
struct Span {
  std::int64_t begin;
  std::int64_t end;
  // A hint: the positions this much further on will be wanted soon. 0 if none will.
  std::int64_t ahead = 1024;
};

}  // namespace samebits::cpu
