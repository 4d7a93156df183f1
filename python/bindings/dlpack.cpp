// DLPack capsules, legacy and versioned. Both directions copy, so no other library ever sees a tensor's own memory.

#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>
#include <type_traits>

#include "registry.h"
#include "samebits/aten/argument.h"
#include "samebits/core/buffer.h"
#include "samebits/core/check.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/gate.h"

namespace samebits::python {
namespace {

// The two structures that a capsule can hold, as the DLPack specification lays them out.
struct LegacyDlpack {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(LegacyDlpack*);
};

struct VersionedDlpack {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr std::uint32_t kMajorVersion = 1;
  static constexpr std::uint64_t kReadOnly = 1, kIsCopied = 2;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(VersionedDlpack*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

nb::dlpack::dtype dlpack_type(DType dtype) {
  const aten::ScalarType type = aten::ScalarType::of(dtype);
  return {type.code, type.bits, 1};
}

DType dtype_from_dlpack(nb::dlpack::dtype type) {
  for (int code = 0; code < kDTypeCount; ++code) {
    if (dlpack_type(static_cast<DType>(code)) == type) return static_cast<DType>(code);
  }
  constexpr std::string_view kKinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string name = type.code < std::size(kKinds) ? fmt::format("{}{}", kKinds[type.code], type.bits)
                                                         : fmt::format("type code {} of {} bits", type.code, type.bits);
  throw ArgumentError(PyExc_TypeError, fmt::format("expected a dtype that samebits has, got {}{}", name,
                                                   type.lanes == 1 ? "" : fmt::format(" in {} lanes", type.lanes)));
}

Tensor copy_dlpack_tensor(const nb::dlpack::dltensor& source) {
  const std::int32_t device = source.device.device_type;
  if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw ArgumentError(PyExc_BufferError,
                        fmt::format("expected data in the CPU's memory, got DLPack device type {}", device));
  }
  const DType dtype = dtype_from_dlpack(source.dtype);
  SAMEBITS_CHECK(source.ndim >= 0 && source.ndim <= static_cast<std::int32_t>(kMaxRank),
                 "from_dlpack: expected at most {} dimensions, got {}", kMaxRank, source.ndim);
  const Shape shape(source.shape, source.shape + source.ndim);
  check_fits_memory("from_dlpack", dtype, shape);
  if (numel(shape) == 0) return zeros(shape, dtype);
  SAMEBITS_CHECK(source.data != nullptr, "from_dlpack: got no memory for an array of shape {}", to_string(shape));
  const Shape strides =
      source.strides != nullptr ? Shape(source.strides, source.strides + source.ndim) : contiguous_strides(shape);
  return from_array({static_cast<std::byte*>(source.data) + source.byte_offset, dtype, shape, strides});
}

// A capsule that is refused stays its owner's.
template <class Managed>
Tensor consume_capsule(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  if constexpr (std::is_same_v<Managed, VersionedDlpack>) {
    if (managed->major_version != Managed::kMajorVersion) {
      throw ArgumentError(PyExc_BufferError, fmt::format("expected DLPack version 1, got {}.{}", managed->major_version,
                                                         managed->minor_version));
    }
  }
  Tensor result = copy_dlpack_tensor(managed->tensor);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  if (managed->deleter != nullptr) managed->deleter(managed);
  return result;
}

nb::object ask_for_capsule(nb::handle source) {
  // PyTorch exports a lazily negated view, such as `z.conj().imag`, without its sign.
  const nb::object producer = nb::hasattr(source, "resolve_neg") ? source.attr("resolve_neg")() : nb::borrow(source);
  try {
    return producer.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(VersionedDlpack::kMajorVersion, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  // A producer from before versions takes no such argument.
  return producer.attr("__dlpack__")();
}

Tensor from_dlpack(nb::handle source, OptionalDevice device, std::optional<bool> copy) {
  const DeviceGuard placed(device.value_or(Device::Cpu));
  if (copy == false)
    throw ArgumentError(PyExc_BufferError, "a tensor cannot share memory, so copy=False is not possible");
  // DLPack cannot describe every byte order and stride that NumPy has.
  if (is_numpy_array(source)) return tensor_from_data(source);
  const nb::object capsule = nb::hasattr(source, "__dlpack__") ? ask_for_capsule(source) : nb::borrow(source);
  const auto is_named = [&](const char* name) { return PyCapsule_IsValid(capsule.ptr(), name) != 0; };
  if (is_named(VersionedDlpack::kName)) return consume_capsule<VersionedDlpack>(capsule);
  if (is_named(LegacyDlpack::kName)) return consume_capsule<LegacyDlpack>(capsule);
  if (is_named(VersionedDlpack::kUsedName) || is_named(LegacyDlpack::kUsedName)) {
    throw ArgumentError(PyExc_RuntimeError, "the capsule has been consumed already; each can be read only once");
  }
  throw ArgumentError(PyExc_TypeError,
                      "expected an object with __dlpack__ or a DLPack capsule, got " + describe_type(capsule));
}

// Holds no Python object, so the consumer may delete it on any thread, and after the interpreter has ended.
template <class Managed>
struct DlpackExport {
  explicit DlpackExport(const Tensor& source)
      : elements(static_cast<std::size_t>(source.numel()) * size_of(source.dtype())),
        shape(source.shape()),
        strides(contiguous_strides(shape)) {
    source.copy_to({elements.data(), elements.size()});
    managed.tensor.data = elements.data();
    managed.tensor.device = {nb::device::cpu::value, 0};
    managed.tensor.ndim = static_cast<std::int32_t>(shape.size());
    managed.tensor.dtype = dlpack_type(source.dtype());
    managed.tensor.shape = shape.begin();
    managed.tensor.strides = strides.begin();
    managed.context = this;
    managed.deleter = [](Managed* self) { delete static_cast<DlpackExport*>(self->context); };
  }

  Buffer elements;
  Shape shape;
  Shape strides;
  Managed managed{};
};

template <class Managed>
nb::object make_capsule(const Tensor& source, [[maybe_unused]] bool writable) {
  auto copy = std::make_unique<DlpackExport<Managed>>(source);
  if constexpr (std::is_same_v<Managed, VersionedDlpack>) {
    copy->managed.major_version = Managed::kMajorVersion;
    copy->managed.flags = Managed::kIsCopied | (writable ? 0 : Managed::kReadOnly);
  }
  // A consumer renames the capsule, and then calls the deleter itself.
  const auto delete_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    managed->deleter(managed);
  };
  nb::object capsule = nb::steal(PyCapsule_New(&copy->managed, Managed::kName, delete_if_unused));
  if (!capsule) nb::raise_python_error();
  copy.release();  // NOLINT(bugprone-unused-return-value): the capsule owns it
  return capsule;
}

Shape dlpack_device(const Tensor& self) {
  if (self.is_cuda()) return {nb::device::cuda::value, self.device().index()};
  return {nb::device::cpu::value, 0};
}

nb::object to_dlpack(const Tensor& self, std::optional<std::int64_t> stream, const std::optional<SizeList>& max_version,
                     const std::optional<SizeList>& device, std::optional<bool> copy) {
  const auto refuse = [](const std::string& reason) { throw ArgumentError(PyExc_BufferError, reason); };
  if (self.requires_grad()) refuse("the tensor requires grad; use detach()");
  if (self.is_cuda()) refuse("only a tensor on the CPU can be exported; use cpu()");
  if (stream && *stream != -1) refuse(fmt::format("expected no stream for a tensor on the CPU, got {}", *stream));
  if (device && static_cast<const Shape&>(*device) != dlpack_device(self)) {
    refuse("expected the CPU, (1, 0), as dl_device, got " + to_string(*device));
  }
  if (copy == false) refuse("a tensor cannot share its memory, so copy=False is not possible");
  if (max_version && max_version->size() != 2) {
    throw ArgumentError(PyExc_ValueError, "expected (major, minor) as max_version, got " + to_string(*max_version));
  }
  check_fits_memory("__dlpack__", self.dtype(), self.shape());
  const bool versioned = max_version && (*max_version)[0] >= VersionedDlpack::kMajorVersion;
  return versioned ? make_capsule<VersionedDlpack>(self, copy.has_value()) : make_capsule<LegacyDlpack>(self, true);
}

}  // namespace

void bind_dlpack(Registry& registry) {
  registry.define(kFunction, "from_dlpack(ext_tensor, *, device=None, copy=None)", from_dlpack);
  registry.define(kMethod,
                  "__dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None) -> typing.Any",
                  to_dlpack);
  registry.define(kMethod, "__dlpack_device__(self) -> tuple[int, int]", dlpack_device);
}

}  // namespace samebits::python
