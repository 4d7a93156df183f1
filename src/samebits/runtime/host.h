#pragma once

#include <string>

#include "samebits/core/function_ref.h"

namespace samebits::runtime {

// What a language binding lends the runtime. The defaults suit a plain C++ program.
struct Host {
  // Runs work that may take long or wait for other threads. Python lets go of its interpreter lock meanwhile.
  void (*run_blocking)(FunctionRef<void()> work) = [](FunctionRef<void()> work) { work(); };
  // Whether the user wants to stop. Asked from within run_blocking, on that thread, at most every 50 ms of a run. It
  // must not call samebits. After a yes the run is abandoned, with every value as it was.
  bool (*interrupt_pending)() = [] { return false; };
  // Then called outside run_blocking. It throws to stop; if it returns, the run starts again.
  void (*handle_interrupt)() = [] {};
  // The user's file and line, or nothing. Asked for large results, and while profiling or detecting anomalies.
  std::string (*call_site)() = [] { return std::string(); };
};

// Change it only before any op runs.
Host& host();

}  // namespace samebits::runtime
