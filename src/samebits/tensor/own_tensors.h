#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_set>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

// For work that must leave no mark on what other work will read. While it lives, this thread may change only the
// tensors and the elements that were made since. Any other change throws an Error before it is made, with the message
// "<who> <the change><why>". Both are literals.
class OwnTensorsGuard : ScopeGuard {
 public:
  OwnTensorsGuard(std::string_view who, std::string_view why);
  ~OwnTensorsGuard();

  // Counts one that was made earlier, and its elements, as this thread's own.
  void allow(const Tensor& tensor);

  // How many guards there have been, on all threads. What is made takes this as its date.
  static std::uint64_t era();

  static void check_write(const Tensor& tensor);
  // For changes to the tensor itself. `change` reads like "gave a gradient to".
  static void check_change(const Tensor& tensor, std::string_view change);

 private:
  void check(const void* thing, std::uint64_t made_in, const Tensor& tensor, std::string_view change) const;

  std::string_view who_;
  std::string_view why_;
  std::uint64_t era_;
  std::unordered_set<const void*> allowed_;
  OwnTensorsGuard* previous_;
};

}  // namespace samebits
