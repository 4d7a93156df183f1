// Safetensors files and the container of a checkpoint. The package wraps all of it, so the names are private.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "samebits/core/float_environment.h"
#include "samebits/io/checkpoint_file.h"
#include "samebits/io/safetensors.h"
#include "samebits/io/trainable_tensors.h"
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

  using internal::CheckpointFile;
  nb::class_<CheckpointFile>(module, "_CheckpointFile")
      .def(nb::init<std::string, std::map<std::string, Tensor>>())
      .def_static("read", internal::read_checkpoint_file, Guarded())
      .def_ro("state", &CheckpointFile::state)
      .def_prop_ro("tensors", [](const CheckpointFile& self) { return self.tensors; })
      .def("write", internal::write_checkpoint_file, Guarded())
      .def(
          "save_trainable",
          [](CheckpointFile& self, const internal::TrainableTensors& parts) { internal::save_trainable(parts, self); },
          Guarded())
      .def(
          "prepare_trainable",
          [](const CheckpointFile& self, const internal::TrainableTensors& parts) {
            return internal::prepare_trainable(parts, self);
          },
          Guarded())
      .def("take_numerics_notice", [](const CheckpointFile& self, Path path) {
        const std::string notice = internal::take_numerics_notice(path, self.numerics);
        return nb::bytes(notice.data(), notice.size());  // a path need not be UTF-8
      });
}

}  // namespace samebits::python
