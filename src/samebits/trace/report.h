#pragma once

// The comparison of two files, as the JSON of docs/reference/trace.md.

#include <optional>

#include "samebits/trace/json.h"

namespace samebits::trace {

inline constexpr std::size_t kMostListed = 1000;

Json compare_files(const Source& a, const Source& b, std::optional<double> rtol);

}  // namespace samebits::trace
