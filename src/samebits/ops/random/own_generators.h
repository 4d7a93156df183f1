#pragma once

#include <memory>
#include <string_view>
#include <unordered_set>

#include "samebits/core/thread_state.h"

namespace samebits {

class Generator;

// For work whose timing is not reproducible. While it lives, this thread may draw from or set only the generators that
// it has made since; any other throws an Error with the message `refusal`, a literal.
class OwnGeneratorsGuard : ScopeGuard {
 public:
  explicit OwnGeneratorsGuard(std::string_view refusal);
  ~OwnGeneratorsGuard();

  // Counts one that was made earlier as this thread's own.
  void allow(const Generator& generator);

  // For Generator, which identifies itself by its shared state.
  static void note_new(const std::shared_ptr<const void>& generator);
  static void check_use(const std::shared_ptr<const void>& generator);

 private:
  std::string_view refusal_;
  std::unordered_set<std::shared_ptr<const void>> own_;
  OwnGeneratorsGuard* previous_;
};

}  // namespace samebits
