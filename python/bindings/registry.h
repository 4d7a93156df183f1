#pragma once

// Makes Python functions and Tensor methods, with their stubs. Ops come from the op table. What only Python has takes
// one line:
//
//     registry.define(kMethod, "tolist(self) -> typing.Any", to_list);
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
#include "samebits/ops/table/table.h"
#include "signature.h"

namespace samebits::python {

using table::Forms;
using table::kEveryForm;
using table::kFactory;
using table::kFunction;
using table::kFunctionAndMethod;
using table::kInPlace;
using table::kMethod;
inline constexpr Forms kFactoryFunction = kFactory | kFunction;
inline constexpr Forms kFactoryMethod = kFactory | kMethod;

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
  const void* function;
  nb::object (*invoke)(const void* function, const Arguments& arguments);
  std::vector<ParameterType> types;
  const char* result_annotation;
};

template <class Result, class... Parameters>
Callable erase_type(Result (*function)(Parameters...)) {
  static constexpr std::array<ParameterType, sizeof...(Parameters)> kTypes{
      ParameterType{Converter<std::decay_t<Parameters>>::kAnnotation, Converter<std::decay_t<Parameters>>::accepts}...};
  const auto invoke = [](const void* erased, const Arguments& arguments) {
    const auto typed = reinterpret_cast<Result (*)(Parameters...)>(const_cast<void*>(erased));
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
  return {reinterpret_cast<const void*>(function),
          invoke,
          {kTypes.begin(), kTypes.end()},
          kResultAnnotation<std::decay_t<Result>>};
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
  void define(Forms forms, std::string_view declaration, Function function) {
    add(forms, declaration, erase_type(+function));
  }
  void add(Forms forms, std::string_view declaration, const Callable& callable, const std::string& doc = {});

  // A Tensor attribute, which is read-only without a setter.
  void define_property(const char* name, std::string_view annotation, nb::object (*get)(const Tensor& self),
                       void (*set)(const Tensor& self, nb::handle value) = nullptr);

  // A Tensor method whose body is the Python function of the same name, less any underscores around it, in
  // samebits._protocols. `declaration` is as a stub spells it.
  void define_in_python(std::string_view declaration);

  struct Overload;
  struct Overloads;

 private:
  void publish(const std::string& name, Forms form, Overload overload, std::string_view result, const std::string& doc);

  nb::module_& module_;
  nb::class_<Tensor> tensor_class_;
  // By name, and whether they are methods.
  std::map<std::pair<std::string, bool>, std::shared_ptr<Overloads>> overloads_;
  bool defines_ops_ = false;
};

}  // namespace samebits::python
