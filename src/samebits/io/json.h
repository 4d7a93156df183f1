#pragma once

// JSON that comes from a file, and so may be anything. Not part of the public interface.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "samebits/core/function_ref.h"

namespace samebits::internal {

using Json = nlohmann::json;

// Runs `work`, and puts the op and the path in front of what it throws. A FileError has its path already.
void with_file_named(std::string_view op, const std::filesystem::path& path, FunctionRef<void()> work);

struct JsonLimits {
  std::size_t depth = 128;
  std::size_t list_length = SIZE_MAX;
};

// Parses an object. Bad syntax, a repeated key or a passed limit is a ValueError that calls the text `what`, and is
// found before anything is built.
Json parse_json_object(std::string_view text, std::string_view what, JsonLimits limits = {});

// For messages: on one line, and shortened if long.
std::string shown(const Json& value);

// These throw a ValueError if the field is missing or of another type.
const Json& field(const Json& object, std::string_view key);
const Json& field(const Json& object, std::string_view key, Json::value_t type);
std::uint64_t unsigned_field(const Json& object, std::string_view key);
// Not negative.
std::int64_t count_field(const Json& object, std::string_view key);

}  // namespace samebits::internal
