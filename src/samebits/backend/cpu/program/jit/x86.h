#pragma once

#include <memory>

#include "samebits/backend/cpu/program/jit/listing.h"

namespace samebits::cpu::jit {

// With AVX-512 if `is_wide`, and else AVX2. Null where `compile` is, and on other processors.
std::shared_ptr<const Code> generate_x86(const Listing& listing, bool is_wide);

}  // namespace samebits::cpu::jit
