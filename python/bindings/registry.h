#pragma once

// Makes a function, its Tensor method and its in-place method from one line:
//
//     registry.define(kEveryForm, "clamp|clip(input, min=None, max=None)", clamp);
//
// The C++ function's types say how to convert the arguments. Defining a name again adds an overload; a call takes the
// first that fits.

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings.h"
#include "signature.h"

namespace samebits::python {

// A set of the forms that an op takes.
using Form = unsigned;
inline constexpr Form kFunction = 1;
inline constexpr Form kMethod = 2;   // the first parameter is `self`
inline constexpr Form kInPlace = 4;  // the method `name_`, which writes the result to `self`
inline constexpr Form kFactory = 8;  // also takes `device`, its function's last parameter, and `requires_grad`
inline constexpr Form kFunctionAndMethod = kFunction | kMethod;
inline constexpr Form kEveryForm = kFunction | kMethod | kInPlace;
inline constexpr Form kFactoryFunction = kFactory | kFunction;
inline constexpr Form kFactoryMethod = kFactory | kMethod;

// Results of other types are annotated in the declaration, after "->".
template <class T>
inline constexpr const char* kResultAnnotation = nullptr;
#define SAMEBITS_RESULT(Type, annotation) \
  template <>                             \
  inline constexpr const char* kResultAnnotation<Type> = annotation
SAMEBITS_RESULT(void, "None");
SAMEBITS_RESULT(bool, "bool");
SAMEBITS_RESULT(std::int64_t, "int");
SAMEBITS_RESULT(std::string, "str");
SAMEBITS_RESULT(Shape, "tuple[int, ...]");
SAMEBITS_RESULT(Size, "samebits._types.Size");
SAMEBITS_RESULT(DType, "samebits._types.dtype");
SAMEBITS_RESULT(Device, "samebits._types.device");
SAMEBITS_RESULT(Tensor, "Tensor");
SAMEBITS_RESULT(std::vector<Tensor>, "tuple[Tensor, ...]");
SAMEBITS_RESULT(ValuesAndIndices, "samebits._types.ValuesAndIndices");
#undef SAMEBITS_RESULT

// A C++ function with its type erased.
struct Callable {
  void (*function)();
  nb::object (*invoke)(void (*function)(), const Arguments& arguments);
  std::span<const ParameterType> types;
  const char* result_annotation;
};

template <class Result, class... Parameters>
Callable erase_type(Result (*function)(Parameters...)) {
  static constexpr std::array<ParameterType, sizeof...(Parameters)> kTypes{
      ParameterType{Converter<std::decay_t<Parameters>>::kAnnotation, Converter<std::decay_t<Parameters>>::accepts}...};
  const auto invoke = [](void (*erased)(), const Arguments& arguments) {
    const auto typed = reinterpret_cast<Result (*)(Parameters...)>(erased);
    return [&]<std::size_t... I>(std::index_sequence<I...>)->nb::object {
      if constexpr (std::is_void_v<Result>) {
        typed(Converter<std::decay_t<Parameters>>::load(arguments.values[I])...);
        return nb::none();
      } else {
        return to_python(typed(Converter<std::decay_t<Parameters>>::load(arguments.values[I])...));
      }
    }
    (std::index_sequence_for<Parameters...>{});
  };
  return {reinterpret_cast<void (*)()>(function), invoke, kTypes, kResultAnnotation<std::decay_t<Result>>};
}

// Raises `error` as its Python exception, with `op` in front of the message.
[[noreturn]] void raise(std::string_view op, const ArgumentError& error);

class Registry {
 public:
  explicit Registry(nb::module_& module);

  // Each public function defined from here on is an op, whose failures all start with its name.
  void begin_ops() { defines_ops_ = true; }

  nb::module_& module() { return module_; }
  nb::class_<Tensor>& tensor_class() { return tensor_class_; }

  // `declaration` is "name|alias(parameters)", perhaps followed by " -> annotation"; see Signature. `function` is a
  // function or a lambda without captures. If it returns the tensor that was its first argument, Python gets that same
  // object back.
  template <class Function>
  void define(Form forms, std::string_view declaration, Function function) {
    add(forms, declaration, erase_type(+function));
  }

  // A Tensor attribute, which is read-only without a setter.
  void define_property(const char* name, std::string_view annotation, nb::object (*get)(const Tensor& self),
                       void (*set)(const Tensor& self, nb::handle value) = nullptr);

  // A Tensor method whose body is the Python function of the same name, less any underscores around it, in
  // samebits._protocols. `declaration` is as a stub spells it.
  void define_in_python(std::string_view declaration);

  struct Overloads;

 private:
  void add(Form forms, std::string_view declaration, const Callable& callable);
  void publish(const std::string& name, Form form, const Signature& signature, const Callable& callable,
               bool is_factory, std::string_view result);

  nb::module_& module_;
  nb::class_<Tensor> tensor_class_;
  // By name, and whether they are methods.
  std::map<std::pair<std::string, bool>, std::shared_ptr<Overloads>> overloads_;
  bool defines_ops_ = false;
};

}  // namespace samebits::python
