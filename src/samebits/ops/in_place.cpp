#include "samebits/ops/in_place.h"

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/write.h"

namespace samebits {
namespace {

const Tensor& replace(std::string_view op, const Tensor& self, const Tensor& source) {
  internal::check_broadcasts_to(op, "a source", source.shape(), self.shape());
  write(op, self, expand(to(source, self.dtype()), self.shape()), WriteKind::Replace);
  return self;
}

}  // namespace

const Tensor& copy_(const Tensor& self, const Tensor& source) { return replace("copy_", self, source); }

const Tensor& fill_(const Tensor& self, const Operand& value) {
  return replace("fill_", self, internal::as_fill_value("fill_", value, self.dtype()));
}

const Tensor& zero_(const Tensor& self) { return replace("zero_", self, internal::as_tensor(0, self.dtype())); }

const Tensor& update_(std::string_view op, const Tensor& self, const Tensor& result) {
  SAMEBITS_CHECK(internal::kind_of(result.dtype()) <= internal::kind_of(self.dtype()),
                 "{}: a result of dtype {} cannot be stored in a tensor of {}", op, to_string(result.dtype()),
                 to_string(self.dtype()));
  SAMEBITS_CHECK(result.shape() == self.shape(), "{}: expected a result of the tensor's shape {}, got {}", op,
                 to_string(self.shape()), to_string(result.shape()));
  write(op, self, to(result, self.dtype()), WriteKind::Update);
  return self;
}

const Tensor& add_(const Tensor& self, const Operand& other, Scalar alpha) {
  return update_("add_", self, add(self, other, alpha));
}
const Tensor& sub_(const Tensor& self, const Operand& other, Scalar alpha) {
  return update_("sub_", self, sub(self, other, alpha));
}
const Tensor& mul_(const Tensor& self, const Operand& other) { return update_("mul_", self, mul(self, other)); }
const Tensor& div_(const Tensor& self, const Operand& other) { return update_("div_", self, div(self, other)); }

}  // namespace samebits

namespace samebits::table {
namespace {

// A view of a tensor that was written to reads this region of its base.
Tensor read_region_gradient(C c) {
  const auto& region = c.attributes<Region>();
  // An expanded view reads an element many times.
  Layout distinct = region.view;
  for (std::size_t d = 0; d < distinct.shape.size(); ++d) {
    if (distinct.strides[d] == 0 && distinct.shape[d] > 1) distinct.shape[d] = 1;
  }
  const Tensor blank = zeros({region.storage_size}, c.grad().dtype());
  return internal::extract(internal::embed(blank, sum_to_size(c.grad(), distinct.shape), distinct), region.base);
}

void write_region_gradients(C c, std::span<Tensor> gradients) {
  const auto& region = c.attributes<Region>();
  const Tensor storage = internal::embed(zeros({region.storage_size}, c.grad().dtype()), c.grad(), region.base);
  if (c.needs(0)) {
    const Tensor blank = zeros(region.view.shape, c.grad().dtype());
    gradients[0] = internal::extract(internal::embed(storage, blank, region.view), region.base);
  }
  if (c.needs(1)) gradients[1] = internal::extract(storage, region.view);
}

}  // namespace

void declare_in_place(Table& ops) {
  ops.add("read_region").derivative({{{kNothing, read_region_gradient}}});
  ops.add("write_region").derivative(joint_rule(kNothing, write_region_gradients));
  ops.add(kMethod, "copy_(self, src, non_blocking=False)",
          [](T self, const Operand& source, bool /*non_blocking*/) {
            return source.is_tensor() ? copy_(self, source.tensor()) : fill_(self, source);
          })
      .doc("Overwrites the elements with those of `src`, broadcast and converted.");
  ops.add(kMethod, "fill_(self, value)", fill_).doc("Sets every element to `value`.");
  ops.add(kMethod, "zero_(self)", zero_).doc("Sets every element to 0.");
}

}  // namespace samebits::table
