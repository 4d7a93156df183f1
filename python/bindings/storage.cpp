// What deep copies and pickles need in order to keep views of one storage together. The names are private.

#include "samebits/core/check.h"
#include "samebits/tensor/impl.h"
#include "training.h"

namespace samebits::python {
namespace {

std::int64_t storage_size(const Tensor& tensor) { return numel(tensor.impl().storage->value()->shape); }

// A tensor outside autograd over the storage of `tensor`. The layout may come from a file.
Tensor laid_over_storage(const Tensor& tensor, const Shape& shape, const Shape& strides, std::int64_t offset) {
  check_shape("rebuilding a view", shape);
  bool fits = strides.size() == shape.size() && offset >= 0;
  std::int64_t last = offset;
  for (std::size_t dim = 0; fits && dim < shape.size(); ++dim) {
    std::int64_t span = 0;
    fits = strides[dim] >= 0 && !__builtin_mul_overflow(shape[dim] - 1, strides[dim], &span) &&
           !__builtin_add_overflow(last, span, &last);
  }
  SAMEBITS_CHECK_AS(ValueError, fits && (numel(shape) == 0 || last < storage_size(tensor)),
                    "rebuilding a view: shape {}, strides {} and offset {} do not fit a storage of {} elements",
                    to_string(shape), to_string(strides), offset, storage_size(tensor));
  Tensor view = tensor.detach();
  view.impl().layout = {shape, strides, offset};
  return view;
}

}  // namespace

void bind_storage(nb::module_& module) {
  module.def("_storage_address",
             [](const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.impl().storage.get()); });
  module.def("_storage_size", storage_size);
  module.def("_copy_storage", snapshot, Guarded());
  module.def("_laid_over_storage", laid_over_storage, Guarded());
}

}  // namespace samebits::python
