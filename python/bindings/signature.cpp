#include "signature.h"

#include <nanobind/eval.h>

#include <algorithm>
#include <map>

#include "samebits/core/check.h"

namespace samebits::python {
namespace {

// Splits at each ", " outside brackets.
std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    if (text[i] != ',' || depth > 0) continue;
    items.push_back(text.substr(start, i - start));
    start = i + 2;
  }
  if (start < text.size()) items.push_back(text.substr(start));
  return items;
}

// Removes `separator` and what follows it from `text`, and returns what followed.
std::string take_after(std::string_view& text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {};
  std::string rest(text.substr(at + separator.size()));
  text = text.substr(0, at);
  return rest;
}

nb::handle evaluate_literal(const std::string& text) {
  static std::map<std::string, nb::handle> literals;
  nb::handle& value = literals[text];
  if (!value) value = nb::eval(nb::str(text.c_str()), nb::dict()).release();
  return value;
}

template <class... Args>
bool refuse(std::string* problem, fmt::format_string<const Args&...> message, const Args&... args) {
  if (problem != nullptr) *problem = fmt::format(message, args...);
  return false;
}

}  // namespace

Signature::Signature(std::string_view parameters, std::span<const ParameterType> types) {
  bool keyword_only = false;
  for (std::string_view item : split_list(parameters)) {
    const bool has_star = item.starts_with('*');
    if (has_star) item.remove_prefix(1);
    if (!item.empty()) {
      SAMEBITS_CHECK(size() < std::min(types.size(), kMaxParameters), "({}) has too many parameters", parameters);
      const ParameterType& type = types[size()];
      const std::string default_text = take_after(item, "=");
      const std::string annotation = take_after(item, ": ");
      parameters_.push_back({std::string(item), annotation.empty() ? type.annotation : annotation, default_text,
                             default_text.empty() ? nb::handle() : evaluate_literal(default_text), type.accepts});
      if (!keyword_only) positional_count_ = size();
      starred_ = starred_ || has_star;
    }
    keyword_only = keyword_only || has_star;
  }
  SAMEBITS_CHECK(size() == types.size(), "({}) has too few parameters", parameters);
}

bool Signature::place_positional(const Call& call, Arguments& arguments, std::string* problem) const {
  const std::size_t first = call.self ? 1 : 0;
  const std::size_t room = positional_count_ - first;
  const auto count = static_cast<std::size_t>(PyTuple_GET_SIZE(call.positional.ptr()));
  if (count > room && !starred_) {
    return refuse(problem, "takes at most {} positional argument{}, got {}", room, room == 1 ? "" : "s", count);
  }
  arguments.values[0] = call.self;
  for (std::size_t i = 0; i < std::min(count, room); ++i) {
    arguments.values[first + i] = PyTuple_GET_ITEM(call.positional.ptr(), i);
  }
  if (!starred_ || count < room) return true;
  nb::handle& last = arguments.values[positional_count_ - 1];
  if (count == room && (PyTuple_Check(last.ptr()) || PyList_Check(last.ptr()))) return true;
  arguments.gathered =
      nb::steal(PyTuple_GetSlice(call.positional.ptr(), static_cast<Py_ssize_t>(room - 1), PY_SSIZE_T_MAX));
  if (!arguments.gathered) nb::raise_python_error();
  last = arguments.gathered;
  return true;
}

bool Signature::place_keywords(const Call& call, Arguments& arguments, std::string* problem) const {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(call.keywords.ptr(), &position, &key, &value) != 0;) {
    const auto given = load<std::string_view>(key);
    std::string_view name = given;
    if (name == "axis") name = "dim";
    if (name == "keepdims") name = "keepdim";
    std::size_t i = 0;
    while (i < size() && parameters_[i].name != name) ++i;
    if (i == size()) return refuse(problem, "got the unknown or unsupported keyword argument '{}'", given);
    if (arguments.values[i]) return refuse(problem, "got several values for argument '{}'", name);
    arguments.values[i] = value;
  }
  return true;
}

bool Signature::match(const Call& call, Arguments& arguments, std::string* problem) const {
  if (!place_positional(call, arguments, problem) || !place_keywords(call, arguments, problem)) return false;
  for (std::size_t i = 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    nb::handle& value = arguments.values[i];
    if (!value) {
      value = parameter.default_value;
      if (!value) return refuse(problem, "argument '{}' is missing", parameter.name);
    } else if (!parameter.accepts(value)) {
      return problem != nullptr && refuse(problem, "argument '{}' must be {}, not {}", parameter.name,
                                          without_modules(parameter.annotation), describe_type(value));
    }
  }
  return true;
}

std::string Signature::to_string(bool as_method) const {
  std::string text = as_method ? "self" : "";
  for (std::size_t i = as_method ? 1 : 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    const bool is_starred = starred_ && i + 1 == positional_count_;
    if (!text.empty()) text += ", ";
    if (i == positional_count_ && !starred_) text += "*, ";
    text += fmt::format("{}{}: {}", is_starred ? "*" : "", parameter.name, parameter.annotation);
    if (parameter.default_value && !is_starred) text += " = " + parameter.default_text;
  }
  return "(" + text + ")";
}

std::string without_modules(std::string text) {
  const auto replace = [&](std::string_view from, std::string_view to) {
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from)) {
      text.replace(at, from.size(), to);
    }
  };
  replace("samebits._types.Ints", "int | Sequence[int]");
  replace("typing.SupportsIndex", "int");
  for (const std::string_view module : {"samebits._types.", "collections.abc.", "typing."}) replace(module, "");
  return text;
}

}  // namespace samebits::python
