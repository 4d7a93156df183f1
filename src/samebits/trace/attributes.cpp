#include "samebits/trace/attributes.h"

#include <charconv>

namespace samebits::trace {

std::vector<std::string_view> items_of(std::string_view attributes) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    if (attributes[i] == '[' || attributes[i] == '(') ++depth;
    if (attributes[i] == ']' || attributes[i] == ')') --depth;
    if (depth != 0 || !attributes.substr(i).starts_with(", ")) continue;
    items.push_back(attributes.substr(start, i - start));
    start = i + 2;
  }
  if (start < attributes.size()) items.push_back(attributes.substr(start));
  return items;
}

std::optional<std::string_view> attribute(std::string_view attributes, std::string_view name) {
  for (const std::string_view item : items_of(attributes)) {
    if (item.starts_with(name) && item.substr(name.size()).starts_with('=')) return item.substr(name.size() + 1);
  }
  return std::nullopt;
}

std::vector<double> numbers_in(std::string_view attributes, std::string_view name) {
  std::string_view text = attribute(attributes, name).value_or("");
  if (text.size() >= 2 && (text[0] == '[' || text[0] == '(')) text = text.substr(1, text.size() - 2);
  std::vector<double> numbers;
  for (const std::string_view item : items_of(text)) {
    if (std::from_chars(item.data(), item.data() + item.size(), numbers.emplace_back()).ec != std::errc()) return {};
  }
  return numbers;
}

}  // namespace samebits::trace
