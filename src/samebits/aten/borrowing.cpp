#include "samebits/aten/borrowing.h"

#include <cstring>

#include "samebits/core/array_ref.h"
#include "samebits/core/check.h"
#include "samebits/core/recycling.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits::aten {
namespace {

template <class Visitor>
void visit_narrow_integer(ScalarType type, const Visitor& visitor) {
  if (type.code == ScalarType::kInt) return type.bits == 8 ? visitor(std::int8_t{}) : visitor(std::int16_t{});
  return type.bits == 16 ? visitor(std::uint16_t{}) : visitor(std::uint32_t{});
}

Tensor widened_copy(const TensorRef& source) {
  check_fits_memory("a copy as int64", DType::Int64, source.shape);
  std::vector<std::int64_t> values;
  values.reserve(static_cast<std::size_t>(numel(source.shape)));
  visit_narrow_integer(source.type, [&](auto element) {
    for_each_offset(source.shape, source.strides, [&](std::int64_t offset) {
      std::memcpy(&element, source.data + offset * sizeof(element), sizeof(element));
      values.push_back(+element);
    });
  });
  return tensor(values, source.shape);
}

}  // namespace

Tensor borrow(const TensorRef& tensor, BufferPtr memory) {
  const DType dtype = tensor.type.computed_as();
  if (numel(tensor.shape) == 0) return wrap(graph::input(dtype, tensor.shape, std::make_shared<Buffer>(0)));
  SAMEBITS_CHECK(tensor.data != nullptr, "a tensor of shape {} has no memory", to_string(tensor.shape));
  if (tensor.type.is_narrow_integer()) return widened_copy(tensor);
  const Shape span{static_cast<std::int64_t>(memory->size() / size_of(dtype))};
  const bool is_whole = is_contiguous(tensor.shape, tensor.strides);
  return wrap(graph::input(dtype, is_whole ? tensor.shape : span, std::move(memory)),
              {tensor.shape, tensor.strides, 0});
}

Tensor borrow(const TensorRef& tensor) {
  return borrow(tensor, make_recycled<Buffer>(tensor.data, tensor.span_bytes()));
}

void store_narrowed(const Tensor& values, const TensorRef& destination) {
  SAMEBITS_CHECK(values.shape() == destination.shape, "output with shape {} doesn't match the result's shape {}",
                 to_string(destination.shape), to_string(values.shape()));
  const std::vector<std::int64_t> wide = to(values, DType::Int64).to_vector<std::int64_t>();
  const std::int64_t* next = wide.data();
  visit_narrow_integer(destination.type, [&]<class Element>(Element element) {
    for_each_offset(destination.shape, destination.strides, [&](std::int64_t offset) {
      element = static_cast<Element>(*next++);
      std::memcpy(destination.data + offset * sizeof(element), &element, sizeof(element));
    });
  });
}

}  // namespace samebits::aten
