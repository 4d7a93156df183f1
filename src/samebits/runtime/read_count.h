#pragma once

#include <cstdint>

namespace samebits::runtime {

// How often this thread has asked for a value's elements. Code that leaves it as it was cannot depend on any.
std::uint64_t read_count();

}  // namespace samebits::runtime
