#pragma once

#include <fmt/format.h>

#include <string>

#include "samebits/core/function_ref.h"

namespace stand_in {

// Results, with the values of cuda.h.
inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kInvalidImage = 200;
inline constexpr int kInvalidContext = 201;
inline constexpr int kInvalidHandle = 400;
inline constexpr int kNotFound = 500;
inline constexpr int kLaunchFailed = 719;

// Thrown to have a call return `result`.
struct Failure {
  int result;
  std::string message;
};

template <class... Args>
void require(bool condition, int result, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) throw Failure{result, fmt::format(message, std::forward<Args>(args)...)};
}

// Runs the body of an exported function under the one lock, counts the call, and gives its result.
int serve(const char* symbol, samebits::FunctionRef<void()> body);
// Why this thread's last call failed.
const std::string& last_failure();

// See control.h. Only under the lock.
long& counter(const std::string& name);
long& setting(const std::string& name);

}  // namespace stand_in
