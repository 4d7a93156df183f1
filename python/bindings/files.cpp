// Safetensors files and the container of a checkpoint. The package wraps all of it, so the names are private.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "samebits/core/float_environment.h"
#include "samebits/io/checkpoint_file.h"
#include "samebits/io/safetensors.h"
#include "training.h"

namespace samebits::python {
namespace {

// OSError picks its subclass by the code.
void translate_file_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const FileError& error) {
    const nb::object path = nb::steal(PyUnicode_DecodeFSDefault(error.path().c_str()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code(), error.reason(), path).ptr());
  }
}

}  // namespace

void bind_files(nb::module_& module) {
  using Path = const std::filesystem::path&;
  nb::register_exception_translator(translate_file_error);
  // Python's conversions between floats and decimals follow the caller's floating-point flags.
  module.def("_in_default_float_environment", [](nb::handle function) {
    const FloatEnvironmentGuard environment;
    return function();
  });
  module.def("_save", samebits::save, Guarded());
  module.def(
      "_load", [](const std::filesystem::path& path, Device device) { return samebits::load(path, device); },
      Guarded());
  module.def("_load_metadata", load_metadata, Guarded());
  module.def(
      "_write_checkpoint",
      [](std::string state, std::map<std::string, Tensor> tensors, Path path) {
        internal::write_checkpoint_file({std::move(state), std::move(tensors)}, path);
      },
      Guarded());
  module.def(
      "_read_checkpoint",
      [](Path path) {
        internal::CheckpointFile file = internal::read_checkpoint_file(path);
        return std::pair(std::move(file.state), std::move(file.tensors));
      },
      Guarded());
}

}  // namespace samebits::python
