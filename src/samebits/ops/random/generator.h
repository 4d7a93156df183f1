#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

namespace samebits {

// A stream of Philox draws. Copies of a handle are the same generator. A draw is numbered when its op is called, so
// the order of calls matters, and sharing one generator between threads gives up reproducibility.
class Generator {
 public:
  // All there is to a generator.
  struct State {
    std::uint64_t key = 0;
    std::uint64_t draws = 0;
    bool operator==(const State&) const = default;
  };

  explicit Generator(std::uint64_t seed = 0);

  // The seed is the key.
  const Generator& manual_seed(std::uint64_t seed) const;
  std::uint64_t initial_seed() const { return get_state().key; }
  // How often it has been seeded. This is no part of its state.
  std::uint64_t seedings() const { return shared_->seedings; }
  State get_state() const;
  void set_state(State state) const;

  // An independent generator that depends on this one's key and on `path` alone, not on its draws so far.
  Generator fork(std::span<const std::int64_t> path) const;
  Generator fork(std::initializer_list<std::int64_t> path) const { return fork(std::span(path.begin(), path.size())); }

  // Takes the next draw.
  State next_draw() const;

 private:
  friend class OwnGeneratorsGuard;

  struct Shared {
    std::atomic<std::uint64_t> key;
    std::atomic<std::uint64_t> draws;
    std::atomic<std::uint64_t> seedings;
  };
  std::shared_ptr<Shared> shared_;
};

// The generator that ops use unless given another. It starts with seed 0.
const Generator& default_generator();
const Generator& manual_seed(std::uint64_t seed);

}  // namespace samebits
