// The callables that the bridge registers with PyTorch's dispatcher. Each takes an overload's arguments.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>

#include "bridge/bridge.h"
#include "bridge/pytorch.h"
#include "convert.h"
#include "samebits/aten/kernel.h"
#include "samebits/core/check.h"

namespace samebits::python {
namespace {

constexpr std::size_t kMostArguments = 20;

nb::object call_with(nb::handle function, nb::handle args, nb::handle kwargs) {
  nb::object result = nb::steal(PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()));
  if (!result) nb::raise_python_error();
  return result;
}

// Without dimensions it promotes like a number, unless the other operand has none either.
nb::object number_as_tensor(nb::handle number, nb::handle other) {
  const auto scalar_tensor = [&](nb::handle dtype) {
    return pytorch("scalar_tensor")(number, nb::arg("dtype") = dtype, nb::arg("device") = "cpu");
  };
  const nb::object dtype = pytorch("result_type")(number, other);
  const auto has = [&](const char* trait) { return dtype.attr(trait).is(Py_True); };
  const bool is_small = PyLong_Check(number.ptr()) && number < nb::int_(128) && number > nb::int_(-128);
  if (has("is_floating_point") || has("is_complex") || (has("is_signed") && is_small)) return scalar_tensor(dtype);
  return scalar_tensor(pytorch_dtype(aten::ScalarType::of(DType::Int64))).attr("to")(dtype);
}

// One of PyTorch's own kernels. The dispatcher gives a Python kernel numbers in place of some tensors, and they have to
// become tensors again.
nb::object original_kernel(const nb::object& call_boxed, const std::vector<std::size_t>& tensor_positions) {
  return nb::cpp_function([=](const nb::args& args, const nb::kwargs& kwargs) {
    static const nb::handle keys = pytorch("cpu_keys");
    const nb::object all = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(args.size() + 1)));
    PyTuple_SET_ITEM(all.ptr(), 0, keys.inc_ref().ptr());
    for (std::size_t i = 0; i < args.size(); ++i)
      PyTuple_SET_ITEM(all.ptr(), i + 1, nb::handle(args[i]).inc_ref().ptr());
    for (const std::size_t i : tensor_positions) {
      if (i >= args.size() || args[i].is_none() || is_pytorch_tensor(args[i])) continue;
      const auto other = std::find_if(tensor_positions.begin(), tensor_positions.end(),
                                      [&](std::size_t at) { return at < args.size() && is_pytorch_tensor(args[at]); });
      const WithoutTorchFunction plain;
      nb::object tensor = number_as_tensor(args[i], args[other == tensor_positions.end() ? i : *other]);
      PyTuple_SetItem(all.ptr(), static_cast<Py_ssize_t>(i + 1), tensor.release().ptr());
    }
    return call_with(call_boxed, all, kwargs);
  });
}

// Each part of a complex number is converted as a real tensor is.
void copy_to_complex(nb::handle target, nb::object source) {
  if (!is_pytorch_tensor(source))
    source = pytorch("as_tensor")(source, nb::arg("dtype") = pytorch_dtype({aten::ScalarType::kComplex, 128}));
  const bool has_parts = source.attr("is_complex")().is(Py_True);
  if (has_parts) source = pytorch("view_as_real")(source.attr("resolve_conj")());
  source = source.attr("to")(target.attr("dtype").attr("to_real")()).attr("contiguous")();
  target.attr("copy_")(has_parts ? pytorch("view_as_complex")(source) : source);
}

// Does a copy that involves complex numbers, a lazily negated view or zeros without memory by way of plain copies.
void copy_indirectly(nb::handle target, nb::handle source) {
  const WithoutTorchFunction plain;
  const bool is_tensor = is_pytorch_tensor(source);
  if (target.attr("is_complex")().is(Py_True)) return copy_to_complex(target, nb::borrow(source));
  if (has_negative_bit(target)) {
    pytorch("neg_view")(target).attr("copy_")(-source);
  } else if (PyComplex_Check(source.ptr()) || (is_tensor && source.attr("is_complex")().is(Py_True))) {
    target.attr("copy_")(source.attr("real"));
  } else if (has_negative_bit(source)) {
    target.attr("copy_")(-pytorch("neg_view")(source));
  } else {
    target.attr("zero_")();
  }
}

class LoweredKernel {
 public:
  // `schema` is what samebits.torch makes of the overload's schema.
  LoweredKernel(const std::string& name, nb::handle schema, nb::object original, nb::object refuse)
      : kernel_(aten::overloads().by_name().at(name),
                {nb::cast<std::size_t>(schema.attr("input_count")),
                 nb::cast<std::vector<std::size_t>>(schema.attr("written")),
                 nb::cast<std::size_t>(schema.attr("first_out")), nb::cast<std::size_t>(schema.attr("return_count"))}),
        names_(schema.attr("names")),
        defaults_(schema.attr("defaults")),
        generator_at_(nb::cast<std::size_t>(schema.attr("generator_position"))),
        returns_list_(nb::cast<bool>(schema.attr("returns_list"))),
        is_copy_(name == "aten::copy_"),
        is_clone_(name == "aten::clone"),
        original_(std::move(original)),
        refuse_(std::move(refuse)) {
    SAMEBITS_CHECK(names_.size() <= kMostArguments, "{} has too many arguments", name);
  }

  nb::object operator()(const nb::tuple& args, const nb::dict& kwargs) const {
    const Given given = bind(args, kwargs);
    PyTorchCaller caller(generator_at_ < names_.size() ? given[generator_at_] : nb::handle());
    std::optional<std::size_t> count;
    try {
      if (is_copy_ && PyComplex_Check(given[1].ptr())) return copied_indirectly(given);
      std::array<aten::Argument, kMostArguments> loaded;
      const std::span arguments(loaded.data(), names_.size());
      for (std::size_t i = 0; i < names_.size(); ++i) arguments[i] = load_argument(given[i]);
      const bool is_exact =
          !original_.is_none() && (kernel_.is_exact(arguments, caller) || (is_clone_ && has_negative_bit(given[0])));
      if (!is_exact && is_copy_ && is_unusual_copy(given, arguments)) return copied_indirectly(given);
      if (!is_exact && is_clone_ && is_short_plain_clone(arguments))
        return cloned_bytes(std::get<aten::TensorRef>(arguments[0]));
      if (!is_exact) count = kernel_.run(arguments, caller);
    } catch (const table::NotCovered& reason) {
      return refuse_(reason.what(), args, kwargs);
    } catch (const LinAlgError& error) {
      raise_as_pytorchs(error);
    }
    return count ? results(given, caller, *count) : call_with(original_, args, kwargs);
  }

 private:
  using Given = std::array<nb::handle, kMostArguments>;

  // The dispatcher leaves out arguments that have their defaults.
  Given bind(const nb::tuple& args, const nb::dict& kwargs) const {
    Given given;
    const bool has_keywords = PyDict_GET_SIZE(kwargs.ptr()) > 0;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (i < args.size()) {
        given[i] = PyTuple_GET_ITEM(args.ptr(), i);
      } else if (has_keywords) {
        given[i] = PyDict_GetItem(kwargs.ptr(), PyTuple_GET_ITEM(names_.ptr(), i));
      }
      if (!given[i]) given[i] = PyTuple_GET_ITEM(defaults_.ptr(), i);
    }
    return given;
  }

  static bool is_unusual_copy(const Given& given, aten::Arguments arguments) {
    for (std::size_t i = 0; i < 2; ++i) {
      const auto* tensor = std::get_if<aten::TensorRef>(&arguments[i]);
      if (tensor == nullptr) continue;
      const bool lacks_memory = i == 1 && tensor->data == nullptr && given[i].attr("_is_zerotensor")().is(Py_True);
      if (tensor->type.code == aten::ScalarType::kComplex || lacks_memory || has_negative_bit(given[i])) return true;
    }
    return false;
  }

  // Such a copy takes less time than finding its plan would.
  static bool is_short_plain_clone(aten::Arguments arguments) {
    constexpr std::size_t kShortBytes = 32 << 10;
    const auto& x = std::get<aten::TensorRef>(arguments[0]);
    const bool keeps_layout = std::holds_alternative<std::monostate>(arguments[1]) && is_contiguous(x.shape, x.strides);
    return keeps_layout && x.data != nullptr && x.span_bytes() <= kShortBytes;
  }

  static nb::object cloned_bytes(const aten::TensorRef& source) {
    nb::object copy = allocate_tensor(source.shape, source.strides, pytorch_dtype(source.type), source.device);
    if (source.span_bytes() > 0) std::memcpy(describe_tensor(copy).data, source.data, source.span_bytes());
    return copy;
  }

  static nb::object copied_indirectly(const Given& given) {
    copy_indirectly(given[0], given[1]);
    return nb::borrow(given[0]);
  }

  nb::object results(const Given& given, const PyTorchCaller& caller, std::size_t count) const {
    const aten::Form& form = kernel_.form();
    const auto result_at = [&](std::size_t i) -> nb::handle {
      const nb::handle made = caller.result(i);
      if (i >= form.written.size()) return made ? made : nb::handle(Py_None);
      if (made) replace_contents(given[form.written[i]], made);
      return given[form.written[i]];
    };
    if (!returns_list_ && form.return_count == 1) return nb::borrow(result_at(0));
    nb::list all;
    for (std::size_t i = 0; i < (returns_list_ ? count : form.return_count); ++i) all.append(result_at(i));
    if (returns_list_) return all;
    return form.return_count == 0 ? nb::none() : nb::object(nb::tuple(all));
  }

  static void replace_contents(nb::handle out, nb::handle result) {
    const WithoutTorchFunction plain;
    const Shape before = describe_tensor(out).shape;
    const Shape after = describe_tensor(result).shape;
    if (numel(before) > 0) {
      const std::string message = fmt::format(
          "An output with one or more elements was resized since it had shape {}, "
          "which does not match the required output shape {}",
          to_string(before), to_string(after));
      if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 1) != 0) nb::raise_python_error();
    }
    out.attr("resize_")(to_python(after)).attr("copy_")(result);
  }

  aten::Kernel kernel_;
  nb::tuple names_;
  nb::tuple defaults_;
  std::size_t generator_at_;
  bool returns_list_;
  bool is_copy_;
  bool is_clone_;
  nb::object original_;
  nb::object refuse_;
};

// Sets Python's error for the exception that is being handled, as nanobind does in its own functions.
PyObject* raise_in_python() noexcept {
  static const nb::handle rethrow = nb::cpp_function([] { throw; }).release();
  return PyObject_CallNoArgs(rethrow.ptr());
}

// A plain C function, since nanobind would take the arguments out of their tuple and dict and make those again.
PyObject* call_lowered(PyObject* capsule, PyObject* args, PyObject* kwargs) noexcept {
  try {
    const auto& kernel = *static_cast<const LoweredKernel*>(PyCapsule_GetPointer(capsule, nullptr));
    return kernel(nb::borrow<nb::tuple>(args), kwargs != nullptr ? nb::borrow<nb::dict>(kwargs) : nb::dict())
        .release()
        .ptr();
  } catch (...) {
    return raise_in_python();
  }
}

nb::object lowered_kernel(const std::string& name, nb::handle schema, nb::object original, nb::object refuse) {
  static PyMethodDef definition{"lowered_kernel",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_lowered)),
                                METH_VARARGS | METH_KEYWORDS, nullptr};
  // Never destroyed, since its address stands for it in the call cache.
  const nb::capsule kernel(new LoweredKernel(name, schema, std::move(original), std::move(refuse)));
  nb::object function = nb::steal(PyCFunction_New(&definition, kernel.ptr()));
  if (!function) nb::raise_python_error();
  return function;
}

// Zeroes the tensor's storage from byte `kept` on.
void zero_storage(nb::handle tensor, std::size_t kept) {
  const nb::object storage = tensor.attr("untyped_storage")();
  const auto bytes = nb::cast<std::size_t>(storage.attr("nbytes")());
  if (bytes > kept)
    std::memset(reinterpret_cast<std::byte*>(nb::cast<std::uintptr_t>(storage.attr("data_ptr")())) + kept, 0,
                bytes - kept);
}

// The dtype if `empty` or `empty_strided` was given no option that needs PyTorch's own kernel, and otherwise null.
nb::object dtype_if_plain(const nb::kwargs& options) {
  static const nb::handle contiguous = pytorch("memory_formats")[0];
  static const nb::handle default_dtype = pytorch("get_default_dtype");
  nb::object dtype;
  for (const auto [name, value] : options) {
    const auto option = load<std::string_view>(name);
    if (option == "dtype" && !value.is_none()) dtype = nb::borrow(value);
    if (option == "pin_memory" && value.is(Py_True)) return {};
    if (option == "memory_format" && !value.is_none() && !value.is(contiguous)) return {};
  }
  return dtype ? dtype : default_dtype();
}

// Null unless the call is an ordinary one. PyTorch's own kernel has the messages for the others.
nb::object plain_zeros(const nb::args& args, const nb::kwargs& options) {
  const nb::object dtype = dtype_if_plain(options);
  if (!dtype || !is_known_dtype(dtype)) return {};
  const auto shape = load<Shape>(args[0]);
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count)) return {};
  }
  const Shape strides = args.size() > 1 ? load<Shape>(args[1]) : contiguous_strides(shape);
  if (strides.size() != shape.size()) return {};
  nb::object tensor = allocate_tensor(shape, strides, dtype, Device::Cpu);
  if (const aten::TensorRef made = describe_tensor(tensor); made.span_bytes() > 0)
    std::memset(made.data, 0, made.span_bytes());
  return tensor;
}

// For the ops that obtain memory, which would otherwise hold whatever was there before.
nb::object zeroing_kernel(const nb::object& original, bool resizes) {
  return nb::cpp_function([=](const nb::args& args, const nb::kwargs& kwargs) {
    if (nb::object tensor = resizes ? nb::object() : plain_zeros(args, kwargs)) return tensor;
    const WithoutTorchFunction plain;
    const std::size_t kept = resizes ? nb::cast<std::size_t>(args[0].attr("untyped_storage")().attr("nbytes")()) : 0;
    nb::object tensor = call_with(original, args, kwargs);
    zero_storage(tensor, kept);
    return tensor;
  });
}

}  // namespace

void bind_bridge_kernels(nb::module_& module) {
  module.def("_original_kernel", original_kernel,
             nb::sig("def _original_kernel(call_boxed: object, tensor_positions: list[int], /) -> typing.Any"));
  module.def(
      "_lowered_kernel", lowered_kernel, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
      nb::sig("def _lowered_kernel(name: str, schema: object, original: object, refuse: object, /) -> typing.Any"));
  module.def("_zeroing_kernel", zeroing_kernel,
             nb::sig("def _zeroing_kernel(original: object, resizes: bool, /) -> typing.Any"));
}

}  // namespace samebits::python
