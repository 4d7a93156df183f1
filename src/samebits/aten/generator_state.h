#pragma once

// A generator of PyTorch's holds the state of samebits' draws. Its seed is the key. The count of draws is kept, after a
// mark, in the words of its Mersenne Twister, so seeding clears it, and saving, restoring, cloning and pickling a
// generator carry it along. It stays a valid generator for PyTorch's own kernels, which stir the words before they use
// any.

#include <cstddef>
#include <span>

#include "samebits/ops/random/generator.h"

namespace samebits::aten {

// Takes the next draw from the bytes that `Generator.get_state` gives, as a generator that is good for one op.
Generator take_draw(std::span<std::byte> state);

}  // namespace samebits::aten
