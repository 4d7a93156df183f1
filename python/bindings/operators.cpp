// Python's operators on tensors.

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/linalg/matmul.h"

namespace samebits::python {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&);

enum class Side : std::uint8_t { Left, Right, InPlace };

struct Operator {
  const char* method;  // "add" for __add__, __radd__ and __iadd__
  const char* in_place_name;
  Binary apply;
};

Tensor matrix_product(const Operand& a, const Operand& b) {
  if (a.is_tensor() && b.is_tensor()) return matmul(a.tensor(), b.tensor());
  throw ArgumentError(PyExc_TypeError, "expected two tensors, got a tensor and a number");
}

constexpr Operator kOperators[] = {
    {"add", "add_", [](const Operand& a, const Operand& b) { return add(a, b); }},
    {"sub", "sub_", [](const Operand& a, const Operand& b) { return sub(a, b); }},
    {"mul", "mul_", mul},
    {"truediv", "div_", [](const Operand& a, const Operand& b) { return div(a, b); }},
    {"floordiv", "floor_divide_", floor_divide},
    {"mod", "remainder_", remainder},
    {"pow", "pow_", pow},
    {"and", "bitwise_and_", bitwise_and},
    {"or", "bitwise_or_", bitwise_or},
    {"xor", "bitwise_xor_", bitwise_xor},
    {"lshift", "bitwise_left_shift_", bitwise_left_shift},
    {"rshift", "bitwise_right_shift_", bitwise_right_shift},
};

nb::object apply(const Operator& op, Side side, nb::handle self, nb::handle other) {
  const Tensor* tensor = as_tensor(self);
  const bool is_operand = accepts<Operand>(other);
  if (tensor == nullptr || (!is_operand && !is_numpy_array(other))) return nb::not_implemented();
  const ModeGuard modes;
  try {
    // Left to itself, NumPy would do the arithmetic.
    const Operand operand = is_operand ? load<Operand>(other) : tensor_from_data(other);
    Tensor result = side == Side::Right ? op.apply(operand, *tensor) : op.apply(*tensor, operand);
    if (side != Side::InPlace) return to_python(std::move(result));
    update_(op.in_place_name, *tensor, result);
    return nb::borrow(self);
  } catch (const ArgumentError& error) {
    raise(op.method, error);
  }
}

void define_operator(Registry& registry, const Operator& op, Side side) {
  constexpr const char* kPrefixes[] = {"", "r", "i"};
  const std::string name = fmt::format("__{}{}__", kPrefixes[static_cast<int>(side)], op.method);
  // Every object has == and !=, which take anything and give a bool.
  const bool overrides_object = name == "__eq__" || name == "__ne__";
  const std::string stub = fmt::format("def {}(self, other: {}, /) -> {}", name,
                                       overrides_object ? "object" : Converter<Operand>::kAnnotation,
                                       overrides_object ? "typing.Any" : "Tensor");
  registry.tensor_class().def(
      name.c_str(), [op, side](nb::handle self, nb::handle other) { return apply(op, side, self, other); },
      nb::arg().none(), nb::sig(stub.c_str()));
}

}  // namespace

void bind_operators(Registry& registry) {
  for (const Operator& op : kOperators) {
    for (const Side side : {Side::Left, Side::Right, Side::InPlace}) define_operator(registry, op, side);
  }
  for (const Side side : {Side::Left, Side::Right}) define_operator(registry, {"matmul", "", matrix_product}, side);
  for (const Operator& op :
       {Operator{"eq", "", eq}, {"ne", "", ne}, {"lt", "", lt}, {"le", "", le}, {"gt", "", gt}, {"ge", "", ge}}) {
    define_operator(registry, op, Side::Left);
  }
  registry.define(kMethod, "__neg__(self)", neg);
  registry.define(kMethod, "__abs__(self)", abs);
  registry.define(kMethod, "__invert__(self)", bitwise_not);
  registry.define(kMethod, "__pos__(self)", [](const Tensor& self) { return self; });
  registry.define(kMethod, "__hash__(self)",
                  [](nb::handle self) { return std::int64_t{PyBaseObject_Type.tp_hash(self.ptr())}; });
}

}  // namespace samebits::python
