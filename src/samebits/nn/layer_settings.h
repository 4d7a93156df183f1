#pragma once

// The options that decide what a built-in layer computes, under Python's names. A checkpoint compares them.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "samebits/core/shape.h"

namespace samebits::nn {

using LayerSetting = std::variant<std::monostate, bool, std::int64_t, double, std::string, Shape>;
using LayerSettings = std::map<std::string, LayerSetting>;

namespace detail {

template <class T>
LayerSetting setting_or_none(const std::optional<T>& value) {
  return value ? LayerSetting(*value) : LayerSetting();
}

}  // namespace detail
}  // namespace samebits::nn
