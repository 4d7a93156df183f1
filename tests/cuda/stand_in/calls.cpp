#include "cuda/stand_in/calls.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "cuda/stand_in/control.h"

namespace stand_in {
namespace {

struct Injection {
  int result;
  long skipped;
  long times;
};

long gpus_from_environment() {
  const char* text = std::getenv("STAND_IN_GPUS");
  return text != nullptr ? std::strtol(text, nullptr, 10) : 1;
}

struct Controls {
  std::mutex mutex;
  std::map<std::string, long> counters;
  std::map<std::string, long> settings{{"memory_bytes", 8L << 30},
                                       {"driver_version", 13000},
                                       {"architecture", 90},
                                       {"pools_supported", 1},
                                       {"rehearsing", 0},
                                       {"fault", 0},
                                       {"gpus", gpus_from_environment()},
                                       {"misrounding_gpu", -1},
                                       {"full_gpu", -1}};
  std::map<std::string, Injection> injections;
};

Controls& controls() {
  static auto* const instance = new Controls;
  return *instance;
}

thread_local std::string failure_message;
bool is_forked_child = false;

}  // namespace

int serve(const char* symbol, samebits::FunctionRef<void()> body) {
  if (is_forked_child) {
    std::fprintf(stderr, "stand-in: a forked child called %s\n", symbol);
    std::abort();
  }
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  const std::lock_guard lock(controls().mutex);
  ++counter(symbol);
  try {
    if (const auto found = controls().injections.find(symbol); found != controls().injections.end()) {
      Injection& injection = found->second;
      require(injection.skipped-- > 0 || injection.times-- <= 0, injection.result, "a planted failure");
    }
    body();
    return 0;
  } catch (const Failure& failure) {
    failure_message = failure.message;
    return failure.result;
  }
}

const std::string& last_failure() { return failure_message; }
long& counter(const std::string& name) { return controls().counters[name]; }
long& setting(const std::string& name) { return controls().settings.at(name); }

}  // namespace stand_in

long stand_in_count(const char* name) {
  const std::lock_guard lock(stand_in::controls().mutex);
  return stand_in::counter(name);
}

void stand_in_set(const char* name, long value) {
  const std::lock_guard lock(stand_in::controls().mutex);
  stand_in::setting(name) = value;
}

void stand_in_fail(const char* symbol, int result, long skipped, long times) {
  const std::lock_guard lock(stand_in::controls().mutex);
  stand_in::controls().injections[symbol] = {result, skipped, times};
}
