#pragma once

// How to compute, never what: no setting changes a bit of any result. The settings are shared by all threads and start
// from the environment (SAMEBITS_THREADS, SAMEBITS_ISA, SAMEBITS_MODE, SAMEBITS_LOG), where a value that is unknown or
// unavailable makes the first use throw ValueError.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace samebits {

enum class Mode : std::uint8_t {
  Lazy,       // record ops, then run them fused
  Eager,      // run each op at once
  Reference,  // record ops, then run them as plain loops, with no planner and no cache
};
std::string_view to_string(Mode mode);
Mode parse_mode(std::string_view name);
Mode get_mode();
void set_mode(Mode mode);

int get_num_threads();
void set_num_threads(std::int64_t threads);

// The instruction sets that this machine can use, slowest first. The default is the last.
std::vector<std::string> available_isas();
std::string get_isa();
void set_isa(std::string_view name);

// Whether each compile is explained on standard error.
bool get_log_compiles();
void set_log_compiles(bool enabled);

namespace backend {
class Backend;
}
namespace runtime {
const backend::Backend& current_backend();
}

}  // namespace samebits
