#include "samebits/backend/reference/evaluate.h"

#include "samebits/core/check.h"

namespace samebits::reference {
namespace {

using graph::Kind;
using graph::Op;

// The part of `array`'s memory that starts `offset` elements in.
ArrayRef region(const ArrayRef& array, std::int64_t offset, ShapeView shape, ShapeView strides) {
  return {array.data + offset * static_cast<std::int64_t>(size_of(array.dtype)), array.dtype, shape, strides};
}

void concat(std::int64_t axis, Inputs inputs, const ArrayRef& output) {
  std::int64_t start = 0;
  for (const ArrayRef& input : inputs) {
    copy(input, region(output, start * output.strides[axis], input.shape, output.strides));
    start += input.shape[axis];
  }
}

}  // namespace

void copy(const ArrayRef& from, const ArrayRef& to) {
  Cursor source(from, to.shape);
  visit_any_dtype(to.dtype, [&]<class T>(T) {
    for_each_offset(to.shape, to.strides, [&](std::int64_t offset) { to.as<T>()[offset] = source.next<T>(); });
  });
}

void evaluate(Op op, ShapeView attrs, const graph::Args& args, Inputs inputs, const ArrayRef& output) {
  if (numel(output.shape) == 0) return;
  const Kind kind = info(op).kind;
  const auto offset = static_cast<std::int64_t>(args[0]);
  if (kind == Kind::View) {
    copy(region(inputs[0], offset, output.shape, attrs), output);
  } else if (kind == Kind::Source) {
    evaluate_source(op, args, output);
  } else if (kind == Kind::Elementwise) {
    evaluate_elementwise(op, inputs, output);
  } else if (kind == Kind::Reduction) {
    evaluate_reduction(op, attrs, inputs[0], output);
  } else if (op == Op::Matmul || op == Op::MaskedChain) {
    evaluate_product(op, attrs, inputs, output);
  } else if (op == Op::Concat) {
    concat(attrs[0], inputs, output);
  } else if (op == Op::Update) {
    copy(inputs[0], output);
    copy(inputs[1], region(output, offset, inputs[1].shape, attrs));
  } else {
    SAMEBITS_CHECK(kind == Kind::Kernel || kind == Kind::Overwrite, "{}: not a primitive", info(op).name);
    evaluate_along_axis(op, attrs, inputs, output);
  }
}

}  // namespace samebits::reference
