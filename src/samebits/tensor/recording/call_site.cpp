// Source lines for C++ programs, through GCC's libbacktrace where the build found it.

#include "samebits/tensor/recording/session.h"

#if defined(SAMEBITS_BACKTRACE_HEADER)

#include <algorithm>
#include <filesystem>

#include "samebits/tensor/recording/libbacktrace.h"

namespace samebits::tracing {
namespace {

bool is_library_source(std::string_view file) {
  constexpr std::string_view kMarks[] = {"/src/samebits/", "/include/samebits/", "/include/c++/",
                                         "/usr/include/",  "/sysdeps/",          "/libgcc/"};
  return std::any_of(std::begin(kMarks), std::end(kMarks),
                     [&](std::string_view mark) { return file.find(mark) != std::string_view::npos; });
}

// Without debug information there is simply no line.
void ignore_backtrace_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

// Sees the calls inlined at one address, innermost first.
int take_users_line(void* data, std::uintptr_t /*address*/, const char* file, int line, const char* /*function*/) {
  if (file == nullptr || line <= 0) return 0;
  std::string path = std::filesystem::path(file).lexically_normal();
  if (is_library_source("/" + path)) return 0;
  *static_cast<trace::Site*>(data) = {std::move(path), static_cast<std::uint64_t>(line), {}};
  return 1;
}

struct Lines {
  std::mutex mutex;
  backtrace_state* state = backtrace_create_state(nullptr, 1, ignore_backtrace_error, nullptr);
  std::unordered_map<std::uintptr_t, trace::Site> by_address;  // with line 0 for a library's
};

Lines& lines() {
  static auto* const instance = new Lines;
  return *instance;
}

int visit_frame(void* data, std::uintptr_t address) {
  Lines& known = lines();
  const std::lock_guard lock(known.mutex);
  const auto [found, is_new] = known.by_address.try_emplace(address);
  if (is_new) backtrace_pcinfo(known.state, address, take_users_line, ignore_backtrace_error, &found->second);
  if (found->second.line == 0) return 0;
  *static_cast<trace::Site*>(data) = found->second;
  return 1;
}

}  // namespace

trace::Site native_call_site() {
  trace::Site site;
  if (lines().state != nullptr) backtrace_simple(lines().state, 0, visit_frame, ignore_backtrace_error, &site);
  return site;
}

}  // namespace samebits::tracing

#else

samebits::trace::Site samebits::tracing::native_call_site() { return {}; }

#endif
