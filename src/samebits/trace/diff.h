#pragma once

// What can be asked of trace files. docs/reference/trace.md describes the JSON. Each function throws, naming the file,
// if one cannot be read at all; a trace that merely breaks off is reported in the result.

#include <optional>
#include <string>

namespace samebits::trace {

// Where two runs part. Rank 0's file stands for all of a job's.
// Differences of at most `rtol` times a value's largest magnitude are passed over.
std::string diff_as_json(const std::string& path_a, const std::string& path_b, std::optional<double> rtol = {});

// A run's size, environment and notes, and whether its trace is whole.
std::string overview_as_json(const std::string& path);

std::string ops_as_json(const std::string& path);

// The row-major elements of the value with this hash, if the trace kept them.
std::optional<std::string> kept_elements(const std::string& path, const std::string& hash);

}  // namespace samebits::trace
