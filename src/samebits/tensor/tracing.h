#pragma once

// The trace layer: what the rest of the library tells a recording. While there is none, each hook costs one load.
//
// It sees every thread, but not the ops within an op, nor those under a Pause or with DispatchLayer::Trace excluded.
// In a step with detail it evaluates each op's result at once, so a hook may throw what evaluation throws.

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/gate.h"

namespace samebits::tracing {

class Call;
struct Slot;
// A value as the recording knows it. It keeps no elements alive.
using Memo = std::shared_ptr<Slot>;

namespace detail {
extern constinit std::atomic<bool> recording;
extern constinit thread_local int pauses;
std::string literal(const Scalar& value);
inline std::string literal(const Shape& value) { return to_string(value); }
inline std::string literal(std::string_view value) { return std::string(value); }
std::string fill_in(std::string_view format, std::initializer_list<std::string> values);
void set_arguments(std::string arguments);
void derived(std::string_view kind, Inputs inputs, const Tensor& result);
void wrote(std::string_view op, const Tensor& target, const Tensor& value, const graph::NodePtr& storage);
void read(const Tensor& tensor);
}  // namespace detail

inline bool is_on() { return detail::recording.load(std::memory_order_relaxed); }
// Whether an op that this thread called now would be a record.
bool wants_ops();

// Hides this thread's ops and reads: the library's own checks, and the making of a batch.
class Pause : ScopeGuard {
 public:
  Pause() { ++detail::pauses; }
  ~Pause() { --detail::pauses; }
};

inline Scalar unrecorded_item(const Tensor& tensor) {
  const Pause pause;
  return tensor.item();
}

// Spans the computation of one op in the gate.
class OpScope {
 public:
  explicit OpScope(const OpCall& call) {
    if (is_on()) begin(call);
  }
  void end(Inputs outputs) {
    if (call_ != nullptr) record(outputs);
  }

 private:
  struct Deleter {
    void operator()(Call* call) const;
  };
  void begin(const OpCall& call);
  void record(Inputs outputs);

  std::unique_ptr<Call, Deleter> call_;
};

// Puts a value in place of each "{}", as Python would write it.
template <class... Values>
std::string format_arguments(std::string_view format, const Values&... values) {
  return detail::fill_in(format, {detail::literal(values)...});
}

// Names, for the very next op, all that decides its result besides its inputs. Without this, an op that the
// op table does not mark as `traced` is described by the constants and ops that it is made of.
template <class... Values>
void arguments(std::string_view format, const Values&... values) {
  if (is_on()) detail::set_arguments(format_arguments(format, values...));
}

// Records that `result`, which no op made, follows from `inputs`, and returns it.
inline Tensor derived(std::string_view kind, std::initializer_list<Tensor> inputs, Tensor result) {
  if (is_on()) detail::derived(kind, inputs, result);
  return result;
}

// `target` is about to take `value`, by its storage taking the node `storage`. Evaluates nothing.
inline void wrote(std::string_view op, const Tensor& target, const Tensor& value, const graph::NodePtr& storage) {
  if (is_on()) detail::wrote(op, target, value, storage);
}

// The program read the elements.
inline void read(const Tensor& tensor) {
  if (is_on()) detail::read(tensor);
}

// The hooks below are for when is_on().

// Null unless wants_ops().
Memo recall(const Tensor& tensor);
// Records work that no op did. With a null operand, the results count as carried over from a step without detail.
void record(std::string_view kind, std::string attributes, const std::vector<Memo>& operands, Inputs results);
// `copy` has the elements of `original`, on another device. That is no event: the two are the same values.
void moved(const Tensor& original, const Tensor& copy);
// A loader hands this out.
// `seed` is that of the generator whose draw ordered it.
void batch(const Tensor& tensor, std::optional<std::uint64_t> seed);
// A loader took this draw for its order.
void shuffled(std::uint64_t key, std::uint64_t draws);
// A module holds this parameter or buffer. A later label replaces an earlier one.
void hold(const std::string& label, const Tensor& tensor);
// The place of an op that is called now, for its derivative; null unless wants_ops().
std::shared_ptr<const Origin> origin(std::string_view op, Inputs inputs);

// Marks this thread's ops as part of a backward pass or of an optimizer's step.
class PhaseScope : ScopeGuard {
 public:
  enum Kind : std::uint8_t {
    kBackward,
    // Backward, under a lock: nothing is evaluated, the host is not asked, and an exclusion that follows hides nothing.
    kAccumulation,
    kUpdate,
  };
  // The ops are charged to `forward`, or without one to their own lines.
  explicit PhaseScope(Kind kind, const Origin* forward = nullptr) : kind_(kind), forward_(forward) {
    if (is_on()) enter();
  }
  ~PhaseScope() {
    if (entered_) leave();
  }

  Kind kind() const { return kind_; }
  const Origin* forward() const { return forward_; }

 private:
  void enter();
  void leave();

  Kind kind_;
  bool entered_ = false;
  const Origin* forward_;
  std::shared_ptr<const Origin> own_origin_;
  const PhaseScope* outer_ = nullptr;
};

// One call of an optimizer's step. Calls within it add their state, and only the outermost ends a step of the trace.
class StepScope : ScopeGuard {
 public:
  StepScope();
  ~StepScope();

  // Adds a parameter, or with a name one of its state tensors.
  void keep(const Tensor& param, std::string_view name, const Tensor& tensor);
  // Call it if the step succeeded.
  void end();

  struct Kept {
    Tensor param;
    std::string name;
    Tensor tensor;
  };

 private:
  PhaseScope phase_{PhaseScope::kUpdate};
  StepScope* outermost_;
  std::vector<Kept> state_;
};

}  // namespace samebits::tracing
