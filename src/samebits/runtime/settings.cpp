#include "samebits/runtime/settings.h"

#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "samebits/backend/cpu/backend.h"
#include "samebits/backend/device.h"
#include "samebits/backend/reference/backend.h"
#include "samebits/core/check.h"
#include "samebits/core/launcher.h"
#include "samebits/core/thread_pool.h"

namespace samebits {
namespace {

constexpr std::array<std::string_view, 3> kModeNames{"lazy", "eager", "reference"};

// `source` names the variable or function that the value came from.
Mode find_mode(std::string_view source, std::string_view name) {
  for (std::size_t i = 0; i < kModeNames.size(); ++i) {
    if (kModeNames[i] == name) return static_cast<Mode>(i);
  }
  fail<ValueError>("{}: unknown mode '{}', expected lazy, eager or reference", source, name);
}

const backend::Backend* find_isa(std::string_view source, std::string_view name) {
  std::string available;
  for (const backend::Backend* backend : cpu::backends()) {
    if (backend->name() == name) return backend;
    available += fmt::format("{}{}", available.empty() ? "" : ", ", backend->name());
  }
  fail<ValueError>("{}: instruction set '{}' is unknown or not available on this machine, expected one of {}", source,
                   name, available);
}

int parse_threads(std::string_view source, std::string_view text) {
  int threads = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), threads);
  SAMEBITS_CHECK_AS(ValueError,
                    error == std::errc{} && end == text.data() + text.size() && threads >= 1 && threads <= kMaxThreads,
                    "{}: expected a number of threads from 1 to {}, got '{}'", source, kMaxThreads, text);
  return threads;
}

bool parse_log(std::string_view source, std::string_view text) {
  SAMEBITS_CHECK_AS(ValueError, text == "compiles", "{}: unknown value '{}', expected compiles", source, text);
  return true;
}

// An empty variable counts as unset.
template <class T>
T from_environment(const char* variable, T (*parse)(std::string_view, std::string_view), T fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr || *text == '\0' ? fallback : parse(variable, text);
}

struct Settings {
  std::atomic<Mode> mode = from_environment("SAMEBITS_MODE", find_mode, Mode::Lazy);
  std::atomic<int> threads = from_environment("SAMEBITS_THREADS", parse_threads, default_thread_count());
  std::atomic<const backend::Backend*> isa = from_environment("SAMEBITS_ISA", find_isa, cpu::backends().back());
  std::atomic<bool> log_compiles = from_environment("SAMEBITS_LOG", parse_log, false);

  Settings() { backend::set_explain_gpu_compiles(log_compiles); }
};

Settings& settings() {
  static Settings instance;
  return instance;
}

}  // namespace

std::string_view to_string(Mode mode) { return kModeNames.at(static_cast<std::size_t>(mode)); }
Mode parse_mode(std::string_view name) { return find_mode("set_mode", name); }
Mode get_mode() { return settings().mode; }
void set_mode(Mode mode) { settings().mode = mode; }

int get_num_threads() { return settings().threads; }
void set_num_threads(std::int64_t threads) {
  settings().threads = parse_threads("set_num_threads", std::to_string(threads));
}

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const backend::Backend* backend : cpu::backends()) names.emplace_back(backend->name());
  return names;
}
std::string get_isa() { return std::string(settings().isa.load()->name()); }
void set_isa(std::string_view name) { settings().isa = find_isa("set_isa", name); }

bool get_log_compiles() { return settings().log_compiles; }
void set_log_compiles(bool enabled) {
  settings().log_compiles = enabled;
  backend::set_explain_gpu_compiles(enabled);
}

const backend::Backend& runtime::current_backend() {
  return get_mode() == Mode::Reference ? reference::backend() : *settings().isa.load();
}

}  // namespace samebits
