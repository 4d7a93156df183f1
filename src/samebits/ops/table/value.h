#pragma once

// Arguments and results of any type, for callers that find an op at run time: Python, and PyTorch's dispatcher.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "samebits/core/error.h"
#include "samebits/ops/random/generator.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/tensor/tensor.h"

namespace samebits::table {

// Parameter types that say more than the type they derive from.
struct OptionalTensor : Tensor {};  // undefined for None
struct Dims : Shape {};             // empty for None
struct SizeList : Shape {};         // one bare integer would more likely be a mistake, as in randint(0, 10)
struct Ignored {};                  // an argument of PyTorch's that decides nothing

// A tensor of PyTorch's that an overload only writes. For an integer dtype that samebits lacks, `dtype` is int64.
struct Destination {
  Shape shape;
  DType dtype;
  std::int64_t lowest;  // for integers, the range of PyTorch's dtype
  std::int64_t highest;
};

// The first alternative is None. A string is the caller's, and lasts for the call.
using Value = std::variant<std::monostate, Tensor, Scalar, Shape, std::vector<double>, std::vector<Tensor>,
                           std::string_view, DType, Device, Generator, ValuesAndIndices, Destination>;
using Values = std::span<const Value>;

inline bool is_none(const Value& value) { return value.index() == 0; }

enum class Type : std::uint8_t {
  Tensor,
  Operand,
  Tensors,
  Bool,
  Int,
  Real,
  Scalar,
  Ints,
  SizeList,
  Reals,
  Text,
  DType,
  Device,
  Generator,
  Destination,
  Ignored,
  // For results only.
  ValuesAndIndices,
  Any,
};

struct ValueType {
  Type type;
  bool is_optional = false;
};

// An option that PyTorch also refuses with Python's NotImplementedError.
class NotImplementedError : public Error {
 public:
  using Error::Error;
};

// The bridge refuses the call, unless the user has allowed the op. The message continues "samebits does not cover OP".
class NotCovered : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse_value(Type expected);

// The position of `value` among `choices`, or -1 and the message for that.
int find_choice(std::string_view value, std::initializer_list<std::string_view> choices);
std::string bad_choice(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices);

// The enumerator at the position of `value` among `choices`.
template <class Enum, class Exception = Error>
Enum choose(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices) {
  const int position = find_choice(value, choices);
  if (position < 0) throw Exception(bad_choice(name, value, choices));
  return static_cast<Enum>(position);
}

// How a C++ parameter of type T is declared, and taken from a Value.
template <class T>
struct Unbox;

template <class T, Type kTag>
struct UnboxAlternative {
  static constexpr ValueType kType{kTag};
  static const T& from(const Value& value) {
    const T* held = std::get_if<T>(&value);
    if (held == nullptr) refuse_value(kTag);
    return *held;
  }
};

template <>
struct Unbox<Tensor> : UnboxAlternative<Tensor, Type::Tensor> {};
template <>
struct Unbox<Scalar> : UnboxAlternative<Scalar, Type::Scalar> {};
template <>
struct Unbox<Shape> : UnboxAlternative<Shape, Type::Ints> {};
template <>
struct Unbox<std::vector<double>> : UnboxAlternative<std::vector<double>, Type::Reals> {};
template <>
struct Unbox<std::vector<Tensor>> : UnboxAlternative<std::vector<Tensor>, Type::Tensors> {};
template <>
struct Unbox<std::string_view> : UnboxAlternative<std::string_view, Type::Text> {};
template <>
struct Unbox<DType> : UnboxAlternative<DType, Type::DType> {};
template <>
struct Unbox<Device> : UnboxAlternative<Device, Type::Device> {};
template <>
struct Unbox<Destination> : UnboxAlternative<Destination, Type::Destination> {};

#define SAMEBITS_UNBOX(T, ...)                     \
  template <>                                      \
  struct Unbox<T> {                                \
    static constexpr ValueType kType{__VA_ARGS__}; \
    static T from(const Value& value);             \
  }
SAMEBITS_UNBOX(bool, Type::Bool);
SAMEBITS_UNBOX(std::int64_t, Type::Int);
SAMEBITS_UNBOX(double, Type::Real);
SAMEBITS_UNBOX(Operand, Type::Operand);
SAMEBITS_UNBOX(OptionalTensor, Type::Tensor, true);
SAMEBITS_UNBOX(Dims, Type::Ints, true);
SAMEBITS_UNBOX(SizeList, Type::SizeList);
SAMEBITS_UNBOX(Generator, Type::Generator, true);  // None is the default generator
SAMEBITS_UNBOX(Ignored, Type::Ignored, true);

template <class T>
struct Unbox<std::optional<T>> {
  static constexpr ValueType kType{Unbox<T>::kType.type, true};
  static std::optional<T> from(const Value& value) {
    if (is_none(value)) return std::nullopt;
    return Unbox<T>::from(value);
  }
};

// The other way, for C++ callers of the table.
inline Value box(const Tensor& tensor) { return tensor.defined() ? Value(tensor) : Value(); }
inline Value box(const Operand& x) { return x.is_tensor() ? Value(x.tensor()) : Value(x.scalar()); }
inline Value box(const Scalar& number) { return number; }
template <class T>
Value box(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return Scalar(value);
  } else {
    return Value(std::in_place_type<T>, value);
  }
}
template <class T>
Value box(const std::optional<T>& value) {
  return value ? box(*value) : Value();
}

}  // namespace samebits::table
