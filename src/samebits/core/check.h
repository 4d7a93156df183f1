#pragma once

// Argument checks for the library's own source files. Public headers do not include this, so users need no fmt.

#include <fmt/format.h>

#include <utility>

#include "samebits/core/error.h"

namespace samebits {

template <class Exception = Error, class... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace samebits

// Macros, so that a message's arguments cost nothing while the condition holds.
#define SAMEBITS_CHECK_AS(Exception, condition, ...) \
  ((condition) ? static_cast<void>(0) : ::samebits::fail<Exception>(__VA_ARGS__))
#define SAMEBITS_CHECK(condition, ...) SAMEBITS_CHECK_AS(::samebits::Error, condition, __VA_ARGS__)
