#pragma once

// Remembers what a kernel did for a call, so that a like call runs the same plan without making a graph.
//
// A key holds all that an overload can learn about a call without reading elements: the kernel, the back end, every
// argument but the tensors' addresses, and which tensors are the same. A call whose overload read an element, drew a
// number or asked for the default dtype is not remembered, and one that writes to memory which another of its tensors
// overlaps has no key. A hit needs the whole key to be equal. A check of indices is no such read: each hit repeats it.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "samebits/aten/argument.h"
#include "samebits/aten/delivery.h"
#include "samebits/ops/internal/index_checks.h"

namespace samebits::aten {

using CallKey = InlineVector<std::int64_t, 64>;

// The tensors of a call, in the order of its arguments and with the lists spread out.
struct CallTensor {
  const TensorRef* ref;
  std::size_t first_same;  // the position of the first that is the same tensor, which may be its own
  bool is_written;
};

std::optional<CallKey> key_of(const void* kernel, Arguments arguments, std::span<const CallTensor> tensors);

struct NewResult {
  std::size_t position;
  Shape shape;
  Shape strides;
  DType dtype;
};

class CachedCall {
 public:
  // `memory` has the buffer of each of the call's tensors, and then of each new result. Null if the delivery or
  // a check read anything else.
  static std::shared_ptr<const CachedCall> from(Redelivery delivery, std::span<const BufferPtr> memory,
                                                std::vector<NewResult> results, std::size_t result_count,
                                                const internal::IndexCheckLog& checks);

  // False if an index is out of range. The overload has the message for that.
  bool accepts(std::span<const CallTensor> tensors) const;
  // Returns the number of the call's results.
  std::size_t run(std::span<const CallTensor> tensors, Caller& caller) const;
  // The memory that it keeps alive.
  std::size_t footprint() const;

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  Redelivery delivery_;              // without its buffers, which are known by their positions in `memory`
  std::vector<std::size_t> inputs_;  // for each argument of the plan, or kNone
  std::vector<std::size_t> places_;
  std::vector<bool> is_offered_;
  std::vector<std::pair<std::size_t, internal::IndexCheck>> checks_;
  std::vector<NewResult> new_results_;
  std::size_t result_count_ = 0;
};

// These are not thread-safe: the host's lock must be held, as Python's is.
std::shared_ptr<const CachedCall> find_call(const CallKey& key);
void remember_call(const CallKey& key, std::shared_ptr<const CachedCall> call);

}  // namespace samebits::aten
