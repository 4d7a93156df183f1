#include "registry.h"

#include <algorithm>
#include <memory>

#include "samebits/core/check.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/linalg/error.h"

namespace samebits::python {

struct Registry::Overload {
  Signature signature;
  Callable callable;
  Forms forms;  // of which kInPlace, kFactory and kInplaceOption count
};

struct Registry::Overloads {
  nb::object call(const Call& call) const {
    const ModeGuard modes;
    try {
      for (const Overload& overload : list) {
        Arguments arguments;
        if (overload.signature.match(call, arguments, nullptr)) return run(overload, arguments);
      }
      throw ArgumentError(PyExc_TypeError, explain_mismatch(call));
    } catch (const ArgumentError& error) {
      raise(name, error);
    } catch (const IndexError& error) {
      rethrow_named(error);
    } catch (const ValueError& error) {
      rethrow_named(error);
    } catch (const table::NotImplementedError& error) {
      rethrow_named(error);
    } catch (const OutOfMemoryError& error) {
      rethrow_named(error);
    } catch (const LinAlgError&) {
      throw;  // with PyTorch's words, which programs look for
    } catch (const Error& error) {
      rethrow_named(error);
    }
  }

  // An op that is made of others may fail in one of them. The message then starts with both names.
  template <class Exception>
  [[noreturn]] void rethrow_named(const Exception& error) const {
    const auto stem = [](std::string_view op) { return op.substr(0, op.find_last_not_of('_') + 1); };
    const std::string_view message = error.what();
    if (!is_op || stem(message.substr(0, message.find(':'))) == stem(name)) throw;
    fail<Exception>("{}: {}", name, message);
  }

  nb::object run(const Overload& overload, const Arguments& arguments) const {
    const std::size_t count = overload.signature.size();
    nb::object result = overload.callable.invoke(overload.callable.function, arguments);
    const Tensor* tensor = as_tensor(result);
    if (tensor == nullptr || count == 0) return result;
    const auto has_option = [&](Forms form) {
      return (overload.forms & form) != 0 && load<bool>(arguments.values[count - 1]);
    };
    if (has_option(kFactory)) tensor->requires_grad_();
    const nb::handle first = arguments.values[0];
    const Tensor* input = as_tensor(first);
    if (input == nullptr) return result;
    const bool is_in_place = (overload.forms & kInPlace) != 0 || has_option(table::kInplaceOption);
    if (is_in_place) update_(name, *input, *tensor);
    return is_in_place || tensor->is_same(*input) ? nb::borrow(first) : result;
  }

  std::string explain_mismatch(const Call& call) const {
    std::string text = "the arguments fit none of these:";
    for (const Overload& overload : list) {
      Arguments arguments;
      std::string problem;
      overload.signature.match(call, arguments, &problem);
      if (list.size() == 1) return problem;
      const std::string parameters = without_modules(overload.signature.to_string(call.self.is_valid()));
      text += fmt::format("\n  {}{}: {}", name, parameters, problem);
    }
    return text;
  }

  std::string name;
  bool is_op;
  std::vector<Overload> list;
};

void raise(std::string_view op, const ArgumentError& error) {
  PyErr_SetString(error.type, fmt::format("{}: {}", op, error.what()).c_str());
  nb::raise_python_error();
}

Registry::Registry(nb::module_& module)
    : module_(module),
      tensor_class_(module, "Tensor", nb::dynamic_attr(), nb::is_weak_referenceable(),
#if NB_VERSION_MAJOR > 2 || NB_VERSION_MINOR >= 15
                    nb::pooled(),
#endif
                    "An array of one dtype, with PyTorch's views, in-place ops and gradients.") {
}

void Registry::add(Forms forms, std::string_view declaration, const Callable& callable, const std::string& doc) {
  const std::size_t open = declaration.find('(');
  const std::size_t close = declaration.rfind(')');
  const std::string parameters(declaration.substr(open + 1, close - open - 1));
  const std::size_t arrow = declaration.find("-> ", close);
  SAMEBITS_CHECK(arrow != std::string_view::npos || callable.result_annotation != nullptr, "{} needs a result type",
                 declaration);
  const std::string_view result =
      arrow == std::string_view::npos ? callable.result_annotation : declaration.substr(arrow + 3);

  const auto overload_for = [&](Forms form) {
    const Forms option = forms & (form == table::kAnyFunction ? kFactory | table::kInplaceOption : kFactory);
    std::vector<ParameterType> types = callable.types;
    if (option != 0) types.push_back({Converter<bool>::kAnnotation, accepts<bool>});
    const char* more =
        option == 0 ? "" : (option == kFactory ? ", device=None, requires_grad=False" : ", inplace=False");
    return Overload{Signature(parameters + more, types), callable, form | option};
  };

  for (std::size_t start = 0; start < open;) {
    const std::size_t end = std::min(declaration.find('|', start), open);
    const std::string name(declaration.substr(start, end - start));
    for (const Forms form : {table::kAnyFunction, kMethod, kInPlace}) {
      if ((forms & form) == 0) continue;
      publish(form == kInPlace ? name + "_" : name, form, overload_for(form), result, doc);
    }
    start = end + 1;
  }
}

// Each overload is a nanobind overload too, for the sake of its stub. The first of them answers every call.
void Registry::publish(const std::string& name, Forms form, Overload overload, std::string_view result,
                       const std::string& doc) {
  const bool is_method = form != table::kAnyFunction;
  std::shared_ptr<Overloads>& overloads = overloads_[{name, is_method}];
  const bool is_op = defines_ops_ && !name.starts_with('_');
  if (overloads == nullptr) overloads = std::make_shared<Overloads>(Overloads{name, is_op, {}});
  const char* docstring = overloads->list.empty() ? doc.c_str() : "";
  const Signature& signature = overloads->list.emplace_back(std::move(overload)).signature;

  const std::string stub = fmt::format("def {}{} -> {}", name, signature.to_string(is_method), result);
  if (is_method) {
    const auto method = [overloads](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
      return overloads->call({self, args, kwargs});
    };
    tensor_class_.def(name.c_str(), method, nb::sig(stub.c_str()), docstring);
  } else {
    const auto function = [overloads](const nb::args& args, const nb::kwargs& kwargs) {
      return overloads->call({{}, args, kwargs});
    };
    module_.def(name.c_str(), function, nb::sig(stub.c_str()), docstring);
  }
}

void Registry::define_property(const char* name, std::string_view annotation, nb::object (*get)(const Tensor& self),
                               void (*set)(const Tensor& self, nb::handle value)) {
  const std::string getter_stub = fmt::format("def {}(self) -> {}", name, annotation);
  const auto getter = [get](const Tensor& self) {
    const ModeGuard modes;
    return get(self);
  };
  if (set == nullptr) {
    tensor_class_.def_prop_ro(name, getter, nb::sig(getter_stub.c_str()));
    return;
  }
  const std::string setter_stub = fmt::format("def {}(self, value: {}, /) -> None", name, annotation);
  const auto setter = [set](const Tensor& self, nb::handle value) {
    const ModeGuard modes;
    set(self, value);
  };
  tensor_class_.def_prop_rw(name, getter, setter, nb::for_getter(nb::sig(getter_stub.c_str())),
                            nb::for_setter(nb::sig(setter_stub.c_str())), nb::for_setter(nb::arg("value").none()));
}

void Registry::define_in_python(std::string_view declaration) {
  const std::string name(declaration.substr(0, declaration.find('(')));
  const std::size_t start = name.find_first_not_of('_');
  const std::string body = name.substr(start, name.find_last_not_of('_') + 1 - start);
  const auto method = [body](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
    return nb::module_::import_("samebits._protocols").attr(body.c_str())(self, *args, **kwargs);
  };
  tensor_class_.def(name.c_str(), method, nb::sig(fmt::format("def {}", declaration).c_str()));
}

}  // namespace samebits::python
