#pragma once

// An op's attributes are one text, such as "dim=[0, 1], keepdim=True".

#include <optional>
#include <string_view>
#include <vector>

namespace samebits::trace {

// Split at the commas outside brackets.
std::vector<std::string_view> items_of(std::string_view attributes);

std::optional<std::string_view> attribute(std::string_view attributes, std::string_view name);

// The attribute's number, or those of its list. Empty if it is absent or something else.
std::vector<double> numbers_in(std::string_view attributes, std::string_view name);

}  // namespace samebits::trace
