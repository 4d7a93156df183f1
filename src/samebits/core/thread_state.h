#pragma once

#include <cstdint>

namespace samebits {

// Autograd's modes, packed into one byte so that reading or carrying them is a single access.
class AutogradState {
 public:
  // This thread's state. A new thread starts with grad mode on.
  static AutogradState current();
  static void set_current(AutogradState state);

  constexpr bool grad_enabled() const { return (bits_ & kGrad) != 0; }
  constexpr AutogradState with_grad_enabled(bool enabled) const {
    AutogradState state = *this;
    state.bits_ = static_cast<std::uint8_t>(enabled ? bits_ | kGrad : bits_ & ~kGrad);
    return state;
  }

 private:
  static constexpr std::uint8_t kGrad = 1;
  std::uint8_t bits_ = kGrad;
};
static_assert(sizeof(AutogradState) == 1);

inline bool is_grad_enabled() { return AutogradState::current().grad_enabled(); }
inline void set_grad_enabled(bool enabled) {
  AutogradState::set_current(AutogradState::current().with_grad_enabled(enabled));
}

// Sets grad mode for a scope, and restores that flag alone.
class GradModeGuard {
 public:
  explicit GradModeGuard(bool enabled) : previous_(is_grad_enabled()) { set_grad_enabled(enabled); }
  ~GradModeGuard() { set_grad_enabled(previous_); }
  GradModeGuard(const GradModeGuard&) = delete;
  GradModeGuard& operator=(const GradModeGuard&) = delete;

 private:
  bool previous_;
};

class NoGradGuard : public GradModeGuard {
 public:
  NoGradGuard() : GradModeGuard(false) {}
};

}  // namespace samebits
