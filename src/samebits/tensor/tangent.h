#pragma once

// Where forward mode keeps its tangents.

#include <memory>
#include <mutex>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

struct Tangent {
  Tensor value;  // undefined once the level has closed
  std::shared_ptr<DualLevel> level;
};

// One forward-mode computation. Closing it empties its tangents, which also breaks their cycles with the tape.
class DualLevel : public std::enable_shared_from_this<DualLevel> {
 public:
  std::shared_ptr<Tangent> make_tangent(Tensor value);
  // No other thread may still be computing with its tangents.
  void close();
  bool is_open() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Tangent>> tangents_;
  bool open_ = true;
};

// Null if the tensor has none.
const Tangent* tangent_of(const Tensor& tensor);

}  // namespace samebits
