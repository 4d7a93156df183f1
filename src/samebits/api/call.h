#pragma once

// How the generated functions call an entry of the op table. This is not part of the public interface.

#include <array>
#include <optional>
#include <variant>

#include "samebits/ops/table/table.h"

namespace samebits::api {

template <class List>
std::optional<List> none_if_empty(const List& list) {
  return list.empty() ? std::nullopt : std::optional(list);
}

inline table::Value boxed(const IntList& list) { return Shape(list); }
template <class Argument>
table::Value boxed(const Argument& argument) {
  return table::box(argument);
}
template <class Argument>
table::Value boxed(const std::optional<Argument>& argument) {
  return argument ? boxed(*argument) : table::Value();
}

template <class Result, class... Arguments>
Result call(const table::Function& entry, const Arguments&... arguments) {
  const std::array<table::Value, sizeof...(Arguments)> values{boxed(arguments)...};
  if constexpr (std::is_same_v<Result, bool>) {
    return std::get<Scalar>(entry(values)).to_int() != 0;
  } else {
    return std::get<Result>(entry(values));
  }
}

}  // namespace samebits::api
