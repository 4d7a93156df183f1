#pragma once

// An op's arguments other than tensors. They are a struct of the op's choice, which its derivative gets back from the
// tape. If the struct has `std::string text(const Tensor& result) const`, that is what a trace shows of them.

#include <memory>
#include <string>
#include <type_traits>

#include "samebits/tensor/tensor.h"

namespace samebits {
namespace detail {

struct AttributesType {
  std::shared_ptr<const void> (*copy)(const void* value);
  std::string (*text)(const void* value, const Tensor& result);
};

template <class T>
inline constexpr AttributesType kAttributesType{
    []([[maybe_unused]] const void* value) -> std::shared_ptr<const void> {
      if constexpr (std::is_empty_v<T>) {
        return nullptr;
      } else {
        return std::make_shared<T>(*static_cast<const T*>(value));
      }
    },
    []([[maybe_unused]] const void* value, [[maybe_unused]] const Tensor& result) -> std::string {
      if constexpr (requires { &T::text; }) {
        return static_cast<const T*>(value)->text(result);
      } else {
        return {};
      }
    }};

[[noreturn]] void refuse_attributes_type();

}  // namespace detail

// Refers to the caller's struct, which must outlive it, so that an op that is not recorded copies nothing.
class AttributesRef {
 public:
  AttributesRef() = default;
  template <class T>
  requires std::is_aggregate_v<T> AttributesRef(const T& value) : value_(&value), type_(&detail::kAttributesType<T>) {}

  std::string text(const Tensor& result) const { return type_ != nullptr ? type_->text(value_, result) : ""; }

  // Null unless they are a T.
  template <class T>
  const T* get_if() const {
    return type_ == &detail::kAttributesType<T> ? static_cast<const T*>(value_) : nullptr;
  }

 private:
  friend class Attributes;

  const void* value_ = nullptr;
  const detail::AttributesType* type_ = nullptr;
};

// A copy, for the tape.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(AttributesRef source)
      : value_(source.type_ != nullptr ? source.type_->copy(source.value_) : nullptr), type_(source.type_) {}

  template <class T>
  bool holds() const {
    return type_ == &detail::kAttributesType<T>;
  }

  template <class T>
  const T& get() const {
    static_assert(!std::is_empty_v<T>);
    if (!holds<T>()) detail::refuse_attributes_type();
    return *static_cast<const T*>(value_.get());
  }

 private:
  std::shared_ptr<const void> value_;
  const detail::AttributesType* type_ = nullptr;
};

// Marks the op "to" as a copy between devices, and not a conversion.
struct BetweenDevices {};

}  // namespace samebits
