#pragma once

// The hyper-parameters that each step's end records.

#include <optional>

#include "samebits/trace/run.h"

namespace samebits::trace {

// The first step in which a setting that both optimizers have differs by more than its rounding to float32.
std::optional<std::uint64_t> step_where_settings_part(const Runs& runs);

}  // namespace samebits::trace
