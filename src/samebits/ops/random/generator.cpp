#include "samebits/ops/random/generator.h"

#include "samebits/core/check.h"
#include "samebits/math/philox.h"
#include "samebits/ops/random/own_generators.h"

namespace samebits {

Generator::Generator(std::uint64_t seed) : shared_(std::make_shared<Shared>()) {
  OwnGeneratorsGuard::note_new(shared_);
  manual_seed(seed);
}

const Generator& Generator::manual_seed(std::uint64_t seed) const {
  set_state({seed, 0});
  ++shared_->seedings;
  return *this;
}

Generator::State Generator::get_state() const { return {shared_->key, shared_->draws}; }

void Generator::set_state(State state) const {
  OwnGeneratorsGuard::check_use(shared_);
  shared_->key = state.key;
  shared_->draws = state.draws;
}

Generator Generator::fork(std::span<const std::int64_t> path) const {
  SAMEBITS_CHECK_AS(ValueError, !path.empty(), "fork: expected at least one integer");
  // Each integer fills half of a counter whose last word is all ones, which no generator's draws ever reach.
  constexpr std::uint64_t kLow = 0xffffffff;
  std::uint64_t key = shared_->key;
  for (const std::int64_t step : path) {
    const auto bits = static_cast<std::uint64_t>(step);
    const auto word = [&](std::uint64_t which) -> std::uint64_t {
      return math::philox_word(key, ~kLow | bits >> 32, 4 * (bits & kLow) + which);
    };
    key = word(0) | word(1) << 32;
  }
  return Generator(key);
}

Generator::State Generator::next_draw() const {
  OwnGeneratorsGuard::check_use(shared_);
  return {shared_->key, shared_->draws++};
}

const Generator& default_generator() {
  static const Generator generator;
  return generator;
}

const Generator& manual_seed(std::uint64_t seed) { return default_generator().manual_seed(seed); }

}  // namespace samebits
