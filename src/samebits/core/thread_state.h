#pragma once

// Everything thread-local that changes what an op does, and the snapshot that carries it to another thread.
// docs/guides/autograd.md has the table of modes.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "samebits/core/device.h"
#include "samebits/core/function_ref.h"

namespace samebits {

// Autograd's modes, packed into one byte so that reading or carrying them is a single access.
class AutogradState {
 public:
  // This thread's state. A new thread has both grad modes on and inference mode off.
  static AutogradState current();
  static void set_current(AutogradState state);

  constexpr bool grad_enabled() const { return (bits_ & kGrad) != 0; }
  constexpr bool inference_enabled() const { return (bits_ & kInference) != 0; }
  constexpr bool forward_grad_enabled() const { return (bits_ & kForwardGrad) != 0; }

  constexpr AutogradState with_grad_enabled(bool enabled) const { return with(kGrad, enabled); }
  constexpr AutogradState with_forward_grad_enabled(bool enabled) const { return with(kForwardGrad, enabled); }
  // Inference mode on with both grad modes off, or the reverse.
  static constexpr AutogradState for_inference(bool enabled) {
    return AutogradState().with(kInference, enabled).with(kGrad | kForwardGrad, !enabled);
  }

  bool operator==(const AutogradState&) const = default;

 private:
  static constexpr unsigned kGrad = 1, kInference = 2, kForwardGrad = 4;

  constexpr AutogradState with(unsigned flags, bool enabled) const {
    AutogradState state = *this;
    state.bits_ = static_cast<std::uint8_t>(enabled ? bits_ | flags : bits_ & ~flags);
    return state;
  }

  std::uint8_t bits_ = kGrad | kForwardGrad;
};
static_assert(sizeof(AutogradState) == 1);

// The layers that an op can pass through.
enum class DispatchLayer : std::uint8_t { Autograd = 1, Trace = 2, Profiler = 4 };

class DispatchSet {
 public:
  constexpr DispatchSet() = default;
  constexpr DispatchSet(DispatchLayer layer) : bits_(static_cast<std::uint8_t>(layer)) {}

  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has(DispatchLayer layer) const { return (bits_ & static_cast<std::uint8_t>(layer)) != 0; }
  constexpr DispatchSet operator|(DispatchSet other) const { return from_bits(bits_ | other.bits_); }
  constexpr DispatchSet operator-(DispatchSet other) const { return from_bits(bits_ & ~other.bits_); }
  bool operator==(const DispatchSet&) const = default;

 private:
  static constexpr DispatchSet from_bits(int bits) { return static_cast<DispatchLayer>(bits); }
  std::uint8_t bits_ = 0;
};

// The part of a thread's state that every op reads.
struct ThreadModes {
  AutogradState autograd;
  DispatchSet included = DispatchLayer::Autograd;
  DispatchSet excluded;
  bool inside_op = false;             // the ops that make up another pass through no layer
  Device device;                      // of a new tensor that no operand places; within an op, the op's
  Device current_gpu = Device::Cuda;  // what "cuda" stands for; without an index, the process's own GPU

  // Excluding beats including. Inference mode's effect is derived from its flag, so the two cannot disagree.
  constexpr DispatchSet dispatch_set() const {
    return autograd.inference_enabled() ? included - excluded - DispatchLayer::Autograd : included - excluded;
  }
  constexpr bool reaches(DispatchLayer layer) const { return !inside_op && dispatch_set().has(layer); }
  constexpr bool tracks_gradients() const { return autograd.grad_enabled() && reaches(DispatchLayer::Autograd); }
  constexpr bool tracks_tangents() const { return autograd.forward_grad_enabled() && reaches(DispatchLayer::Autograd); }
};

namespace detail {
extern constinit thread_local ThreadModes thread_modes;
}
inline const ThreadModes& thread_modes() { return detail::thread_modes; }
inline AutogradState AutogradState::current() { return detail::thread_modes.autograd; }
inline void AutogradState::set_current(AutogradState state) { detail::thread_modes.autograd = state; }

inline bool is_grad_enabled() { return AutogradState::current().grad_enabled(); }
inline bool is_inference_mode_enabled() { return AutogradState::current().inference_enabled(); }
inline bool is_forward_grad_enabled() { return AutogradState::current().forward_grad_enabled(); }
inline DispatchSet dispatch_set() { return thread_modes().dispatch_set(); }

inline void set_grad_enabled(bool enabled) {
  AutogradState::set_current(AutogradState::current().with_grad_enabled(enabled));
}
inline void set_forward_grad_enabled(bool enabled) {
  AutogradState::set_current(AutogradState::current().with_forward_grad_enabled(enabled));
}

// The base of the guards. Each restores what it changed and nothing else, on the thread that made it.
class ScopeGuard {
 public:
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;

 protected:
  ScopeGuard() = default;
  ~ScopeGuard() = default;
};

class GradModeGuard : ScopeGuard {
 public:
  explicit GradModeGuard(bool enabled) { set_grad_enabled(enabled); }
  ~GradModeGuard() { set_grad_enabled(previous_); }

 private:
  bool previous_ = is_grad_enabled();
};

class NoGradGuard : public GradModeGuard {
 public:
  NoGradGuard() : GradModeGuard(false) {}
};

class ForwardGradModeGuard : ScopeGuard {
 public:
  explicit ForwardGradModeGuard(bool enabled) { set_forward_grad_enabled(enabled); }
  ~ForwardGradModeGuard() { set_forward_grad_enabled(previous_); }

 private:
  bool previous_ = is_forward_grad_enabled();
};

// Sets all three flags: see AutogradState::for_inference.
class InferenceModeGuard : ScopeGuard {
 public:
  explicit InferenceModeGuard(bool enabled = true) {
    AutogradState::set_current(AutogradState::for_inference(enabled));
  }
  ~InferenceModeGuard() { AutogradState::set_current(previous_); }

 private:
  AutogradState previous_ = AutogradState::current();
};

// Where this thread's factories put a tensor unless told. Whether there is such a GPU, and which one "cuda" stands for,
// is asked when one is made.
inline Device get_default_device() { return thread_modes().device; }
inline void set_default_device(Device device) { detail::thread_modes.device = device; }

// Sets the default device, if it is given one.
class DeviceGuard : ScopeGuard {
 public:
  explicit DeviceGuard(std::optional<Device> device) { set_default_device(device.value_or(previous_)); }
  ~DeviceGuard() { set_default_device(previous_); }

 private:
  Device previous_ = get_default_device();
};

// Makes `device` the GPU that "cuda" stands for, if it is one with an index. It does not ask whether that exists.
class CurrentGpuGuard : ScopeGuard {
 public:
  explicit CurrentGpuGuard(Device device) {
    if (device.has_index()) detail::thread_modes.current_gpu = device;
  }
  ~CurrentGpuGuard() { detail::thread_modes.current_gpu = previous_; }

 private:
  Device previous_ = thread_modes().current_gpu;
};

namespace detail {
template <DispatchSet ThreadModes::*kSet>
class AddLayersGuard : ScopeGuard {
 public:
  explicit AddLayersGuard(DispatchSet layers) : added_(layers - thread_modes.*kSet) {
    thread_modes.*kSet = thread_modes.*kSet | added_;
  }
  ~AddLayersGuard() { thread_modes.*kSet = thread_modes.*kSet - added_; }

 private:
  DispatchSet added_;
};
}  // namespace detail
using IncludeLayersGuard = detail::AddLayersGuard<&ThreadModes::included>;
using ExcludeLayersGuard = detail::AddLayersGuard<&ThreadModes::excluded>;

// Defined by the layers above.
class OpCallback;
class DualLevel;
struct SavedTensorHooks;
struct Origin;

// The rest of a thread's state. It is immutable and shared, so carrying it copies one pointer.
struct ThreadContext {
  std::vector<std::string> tags;  // the user's, outermost first; errors and profiles show them
  std::vector<std::shared_ptr<OpCallback>> op_callbacks;
  std::shared_ptr<const SavedTensorHooks> saved_tensor_hooks;
  std::shared_ptr<DualLevel> dual_level;
  std::shared_ptr<const Origin> backward_of;  // the forward op whose derivative is being recorded, if it is known
  bool detect_anomaly = false;
  bool anomaly_checks_nan = true;
};
// Valid until this thread's context next changes.
const ThreadContext& thread_context();

// The tags as "outer > inner".
std::string joined_tags();

// Edits a copy of the thread's context, and uses that for a scope.
class ContextGuard : ScopeGuard {
 public:
  explicit ContextGuard(FunctionRef<void(ThreadContext&)> edit);
  ~ContextGuard();

 private:
  std::shared_ptr<const ThreadContext> previous_;
};

class DebugTagGuard : ContextGuard {
 public:
  explicit DebugTagGuard(const std::string& tag)
      : ContextGuard([&](ThreadContext& context) { context.tags.push_back(tag); }) {}
};

// A snapshot of all of it. A default one is the state of a new thread.
struct ThreadLocalState {
  ThreadModes modes;
  std::shared_ptr<const ThreadContext> context;  // null for the default
  bool keep_grad_mode = true;                    // if false, the thread that installs it keeps its own grad mode

  // Allocates nothing.
  static ThreadLocalState capture(bool keep_grad_mode = true);
};

// Installs a snapshot on this thread, and then puts the thread's own state back. Allocates nothing.
class ThreadLocalStateGuard : ScopeGuard {
 public:
  explicit ThreadLocalStateGuard(const ThreadLocalState& state);
  ~ThreadLocalStateGuard();

 private:
  ThreadModes modes_;
  std::shared_ptr<const ThreadContext> context_;
};

}  // namespace samebits
