#pragma once

// Records as the JSON of docs/reference/trace.md.

#include <nlohmann/json.hpp>
#include <string>

#include "samebits/trace/run.h"

namespace samebits::trace {

using Json = nlohmann::ordered_json;

inline constexpr const char* kSideKeys[] = {"a", "b"};

// Bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& json);

const std::string& name_of(const Op& op);
Json json_of(const Site& site);
Json json_of(const Summary& summary, const Reader& reader);
// With "operands" left for the caller to fill.
Json json_of(const Op& op, std::uint64_t index, std::uint64_t step, const Reader& reader);
Json json_of(const Overview& overview);

}  // namespace samebits::trace
