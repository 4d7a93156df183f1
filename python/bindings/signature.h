#pragma once

// Matches Python calls to parameter lists. One line of text serves the call, its error messages and the type stub.

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert.h"

namespace samebits::python {

inline constexpr std::size_t kMaxParameters = 10;

struct ParameterType {
  const char* annotation;
  bool (*accepts)(nb::handle value);
};

struct Call {
  nb::handle self;  // null for a function
  nb::handle positional;
  nb::handle keywords;
};

// One value a parameter, borrowed from the call or from the defaults.
struct Arguments {
  std::array<nb::handle, kMaxParameters> values;
  nb::object gathered;  // owns the value of a starred parameter
};

class Signature {
 public:
  // `parameters` is written as in Python, "input, other, *, alpha=1", with an entry in `types` for each. An annotation
  // replaces the type's own in the stub. `*name` takes either one list or tuple, or all remaining positional arguments.
  Signature(std::string_view parameters, std::span<const ParameterType> types);

  std::size_t size() const { return parameters_.size(); }

  // Fills `arguments` if the call fits. If it does not, says why in `problem` unless that is null. NumPy's `axis` and
  // `keepdims` stand for `dim` and `keepdim`.
  bool match(const Call& call, Arguments& arguments, std::string* problem) const;

  // The annotated list in parentheses. A method's first parameter is `self`.
  std::string to_string(bool as_method) const;

 private:
  struct Parameter {
    std::string name;
    std::string annotation;
    std::string default_text;
    nb::handle default_value;
    bool (*accepts)(nb::handle value);
  };

  bool place_positional(const Call& call, Arguments& arguments, std::string* problem) const;
  bool place_keywords(const Call& call, Arguments& arguments, std::string* problem) const;

  std::vector<Parameter> parameters_;
  std::size_t positional_count_ = 0;
  bool starred_ = false;  // whether the last positional parameter is
};

// Annotations as people write them, without the modules' names.
std::string without_modules(std::string text);

}  // namespace samebits::python
