#pragma once

#include <array>
#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include "samebits/ops/table/value.h"

namespace samebits::table {

class Op;

// A C++ function that takes Values. Its parameters' types say how a caller is to convert its arguments.
struct Function {
  Function() = default;

  // From a function, or a lambda without captures.
  template <class Callable>
  requires std::is_pointer_v<decltype(+std::declval<Callable>())> Function(Callable callable) { erase_type(+callable); }

  // `arguments` has an entry for each parameter.
  Value operator()(Values arguments) const { return invoke(*this, arguments); }

  Value (*invoke)(const Function& self, Values arguments) = nullptr;
  void (*target)() = nullptr;
  const Op* op = nullptr;  // for an `invoke` that needs its entry
  std::span<const ValueType> parameters;
  Type result = Type::Any;

 private:
  template <class Result>
  static constexpr Type result_type() {
    if constexpr (std::is_same_v<Result, ValuesAndIndices>) {
      return Type::ValuesAndIndices;
    } else if constexpr (std::is_same_v<Result, Value>) {
      return Type::Any;
    } else {
      return Unbox<Result>::kType.type;
    }
  }

  template <class Result, class... Parameters>
  static Value invoke_typed(const Function& self, Values arguments) {
    const auto typed = reinterpret_cast<Result (*)(Parameters...)>(self.target);
    const auto call = [&]<std::size_t... I>(std::index_sequence<I...>)->Value {
      return typed(Unbox<std::decay_t<Parameters>>::from(arguments[I])...);
    };
    return call(std::index_sequence_for<Parameters...>{});
  }

  template <class Result, class... Parameters>
  void erase_type(Result (*function)(Parameters...)) {
    static constexpr std::array<ValueType, sizeof...(Parameters)> kTypes{Unbox<std::decay_t<Parameters>>::kType...};
    invoke = invoke_typed<Result, Parameters...>;
    target = reinterpret_cast<void (*)()>(function);
    parameters = kTypes;
    result = result_type<std::decay_t<Result>>();
  }
};

}  // namespace samebits::table
