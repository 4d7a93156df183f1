#pragma once

#include <cstdint>

namespace samebits {

// While it lives, this thread rounds to nearest even, keeps subnormals and traps nothing. It then puts back the
// caller's settings and sticky flags.
class FloatEnvironmentGuard {
 public:
  FloatEnvironmentGuard();
  ~FloatEnvironmentGuard();
  FloatEnvironmentGuard(const FloatEnvironmentGuard&) = delete;
  FloatEnvironmentGuard& operator=(const FloatEnvironmentGuard&) = delete;

 private:
  std::uint64_t control_ = 0;
  [[maybe_unused]] std::uint64_t status_ = 0;
};

namespace detail {
void call_in_default_float_environment(void (*function)(void*), void* context);
}

// Runs host arithmetic that reaches a result. Compilers move arithmetic on local values across a plain guard; they
// cannot move it out of this call.
template <class Compute>
auto in_default_float_environment(const Compute& compute) {
  decltype(compute()) result{};
  auto run = [&] { result = compute(); };
  detail::call_in_default_float_environment([](void* context) { (*static_cast<decltype(run)*>(context))(); }, &run);
  return result;
}

}  // namespace samebits
