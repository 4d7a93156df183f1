#pragma once

namespace samebits {

// The version of the rules and formulas that decide every bit. See docs/reference/numerics.md.
inline constexpr int kNumericsVersion = 2;

}  // namespace samebits
