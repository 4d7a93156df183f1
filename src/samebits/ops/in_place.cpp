#include "samebits/ops/in_place.h"

#include "samebits/core/check.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/views.h"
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
