// Makes the Python functions and methods of the op table, and describes the table to the scripts that generate files.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/linalg/error.h"

namespace samebits::python {
namespace {

using table::Type;
using table::Value;
using table::ValueType;

// Calls `visit` with a null pointer to the C++ type that an argument of `type` is loaded as.
template <class Visit>
auto visit_type(Type type, Visit visit) {
  switch (type) {
#define SAMEBITS_CASE(Enumerator, Loaded) \
  case Type::Enumerator:                  \
    return visit(static_cast<std::add_pointer_t<Loaded>>(nullptr))
    SAMEBITS_CASE(Tensor, Tensor);
    SAMEBITS_CASE(Operand, Operand);
    SAMEBITS_CASE(Tensors, std::vector<Tensor>);
    SAMEBITS_CASE(Bool, bool);
    SAMEBITS_CASE(Int, std::int64_t);
    SAMEBITS_CASE(Real, double);
    SAMEBITS_CASE(Scalar, Scalar);
    SAMEBITS_CASE(Ints, Shape);
    SAMEBITS_CASE(SizeList, SizeList);
    SAMEBITS_CASE(Reals, std::vector<double>);
    SAMEBITS_CASE(Text, std::string_view);
    SAMEBITS_CASE(DType, DType);
    SAMEBITS_CASE(Device, Device);
    SAMEBITS_CASE(Generator, Generator);
#undef SAMEBITS_CASE
    default:
      fail("Python cannot pass a parameter of type {}", static_cast<int>(type));
  }
}

ParameterType parameter_type(ValueType parameter) {
  return visit_type(parameter.type, [&]<class T>(T* /*tag*/) {
    if (!parameter.is_optional || std::is_same_v<T, Generator>)
      return ParameterType{Converter<T>::kAnnotation, accepts<T>};
    return ParameterType{Converter<std::optional<T>>::kAnnotation, accepts<std::optional<T>>};
  });
}

const char* result_annotation(Type result) {
  if (result == Type::Tensor) return kResultAnnotation<Tensor>;
  if (result == Type::Tensors) return kResultAnnotation<std::vector<Tensor>>;
  if (result == Type::ValuesAndIndices) return kResultAnnotation<ValuesAndIndices>;
  if (result == Type::Bool) return kResultAnnotation<bool>;
  return result == Type::DType ? kResultAnnotation<DType> : "typing.Any";
}

void load_into(Value& value, Type type, nb::handle argument) {
  visit_type(type, [&]<class T>(T* /*tag*/) {
    if constexpr (std::is_same_v<T, Operand>) {
      value = table::box(load<T>(argument));
    } else if constexpr (std::is_arithmetic_v<T>) {
      value.emplace<Scalar>(load<T>(argument));
    } else {
      value.emplace<std::conditional_t<std::is_same_v<T, SizeList>, Shape, T>>(load<T>(argument));
    }
  });
}

nb::object result_to_python(Value result) {
  if (auto* tensor = std::get_if<Tensor>(&result)) return to_python(std::move(*tensor));
  if (const auto* tensors = std::get_if<std::vector<Tensor>>(&result)) return to_python(*tensors);
  if (const auto* pair = std::get_if<ValuesAndIndices>(&result)) return to_python(*pair);
  if (const auto* dtype = std::get_if<DType>(&result)) return to_python(*dtype);
  return to_python(std::get<Scalar>(result));
}

// Most ops have few parameters, and need not pay for the room that the others take.
template <std::size_t kRoom>
nb::object invoke_entry(const void* erased, const Arguments& arguments) {
  const auto& function = *static_cast<const table::Function*>(erased);
  std::array<Value, kRoom> values;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    if (!arguments.values[i].is_none()) load_into(values[i], function.parameters[i].type, arguments.values[i]);
  }
  return result_to_python(function(values));
}

// A declaration that ends in " -> Name" gives its tensors as that named tuple of samebits._results.
constexpr std::string_view kArrow = " -> ";

struct NamedResults {
  const table::Function& function;
  std::string type_name;
  mutable nb::handle type = {};  // found at the first call
};

nb::object invoke_named(const void* erased, const Arguments& arguments) {
  const auto& entry = *static_cast<const NamedResults*>(erased);
  if (!entry.type)
    entry.type = nb::getattr(nb::module_::import_("samebits._results"), entry.type_name.c_str()).release();
  return entry.type(*invoke_entry<kMaxParameters>(&entry.function, arguments));
}

std::string docstring_of(const table::Op& op) {
  const auto& [summary, value, gradient] = op.documentation;
  return fmt::format("{}{}{}{}{}", summary, value.empty() ? "" : "\n\nValue: ", value,
                     gradient.empty() ? "" : "\n\nGradient: ", gradient);
}

std::string_view name_of(Type type) {
  constexpr std::array<std::string_view, 18> kNames{
      "Tensor",           "Operand", "Tensors", "Bool",  "Int",    "Real",      "Scalar",      "Ints",
      "SizeList",         "Reals",   "Text",    "DType", "Device", "Generator", "Destination", "Ignored",
      "ValuesAndIndices", "Any"};
  static_assert(kNames.size() == static_cast<std::size_t>(Type::Any) + 1);
  return kNames[static_cast<std::size_t>(type)];
}

nb::dict describe(const table::Signature& signature) {
  constexpr std::array<std::string_view, 9> kForms{"function", "functional", "special",        "linalg", "method",
                                                   "in_place", "factory",    "inplace_option", "fft"};
  nb::list forms;
  for (std::size_t bit = 0; bit < kForms.size(); ++bit) {
    if ((signature.forms >> bit & 1) != 0) forms.append(kForms[bit]);
  }
  nb::list types;
  for (const auto [type, is_optional] : signature.function.parameters) {
    types.append(fmt::format("{}{}", name_of(type), is_optional ? "?" : ""));
  }
  nb::dict facts;
  facts["declaration"] = signature.declaration.substr(0, signature.declaration.find(kArrow));
  facts["forms"] = forms;
  facts["types"] = types;
  facts["result"] = name_of(signature.function.result);
  return facts;
}

nb::list describe_table() {
  nb::list entries;
  for (const table::Op& op : table::op_table().ops()) {
    nb::list signatures;
    for (const table::Signature& signature : op.signatures) signatures.append(describe(signature));
    nb::list overloads;
    for (const table::AtenMapping& mapping : op.aten_mappings)
      overloads.extend(nb::str(mapping.names.c_str()).attr("split")());
    nb::dict entry;
    entry["name"] = op.name;
    entry["family"] = op.family;
    entry["summary"] = op.documentation.summary;
    entry["value"] = op.documentation.value;
    entry["gradient"] = op.documentation.gradient;
    entry["signatures"] = signatures;
    entry["aten"] = overloads;
    entries.append(entry);
  }
  return entries;
}

}  // namespace

void bind_op_table(Registry& registry) {
  const nb::exception<LinAlgError> error(registry.module(), "LinAlgError", PyExc_RuntimeError);
  error.attr("__doc__") =
      "A matrix is singular, not positive-definite or not finite, where the op needs it to be otherwise.";
  for (const table::Op& op : table::op_table().ops()) {
    const std::string docstring = docstring_of(op);
    for (const auto& [forms, declaration, function] : op.signatures) {
      Callable callable{&function,
                        function.parameters.size() <= 3 ? invoke_entry<3> : invoke_entry<kMaxParameters>,
                        {},
                        result_annotation(function.result)};
      for (const ValueType parameter : function.parameters) callable.types.push_back(parameter_type(parameter));
      std::string annotated = declaration;
      if (const std::size_t arrow = declaration.find(kArrow); arrow != std::string::npos) {
        // Never destroyed, like the function that holds it.
        callable.function = new NamedResults{function, declaration.substr(arrow + kArrow.size())};
        callable.invoke = invoke_named;
        annotated.insert(arrow + kArrow.size(), "samebits._results.");
      }
      registry.add(forms, annotated, callable, docstring);
    }
  }
  registry.module().def("_op_table", describe_table, nb::sig("def _op_table() -> list[dict[str, typing.Any]]"));
}

}  // namespace samebits::python
