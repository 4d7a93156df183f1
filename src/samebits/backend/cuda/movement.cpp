// Concatenation, partial writes and gathers.

#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

constexpr std::size_t kCommonRank = 4;
constexpr std::int64_t kMovedPerBlock = std::int64_t{kBlockThreads} * kCopyBatch;

// One kernel moves all the types of one size.
Address as_bits(Address address) {
  const std::size_t bytes = size_of(address.dtype);
  address.dtype = bytes == 1 ? DType::UInt8 : bytes == 2 ? DType::Float16 : bytes == 4 ? DType::Int32 : DType::Int64;
  return address;
}

void launch_copy(Builder& builder, const Array& from, const Array& to) {
  Fields fields;
  fields.index("size", from.size()).pointer("from", as_bits(from.address)).pointer("to", as_bits(to.address));
  fields.layout("from_layout", from, kCommonRank).layout("to_layout", to, kCommonRank);
  builder.launch({"movement", "copy"}, fields, from.size(), kMovedPerBlock);
}

}  // namespace

void start_overwrite(Builder& builder) {
  const plan::Call& call = builder.call();
  if (call.inputs[0].slot != call.output.slot) launch_copy(builder, builder.input(0), builder.output());
}

void add_concat(Builder& builder) {
  const auto axis = static_cast<std::size_t>(builder.call().attrs[0]);
  const Array output = builder.output();
  std::int64_t begin = 0;
  for (const plan::Access& input : builder.call().inputs) {
    launch_copy(builder, builder.array(input), output.slice(axis, begin, input.shape[axis]));
    begin += input.shape[axis];
  }
}

void add_update(Builder& builder) {
  start_overwrite(builder);
  const Array source = builder.input(1);
  Array part{builder.output().address, source.shape, builder.call().attrs};
  part.address.shift = builder.call().args;
  launch_copy(builder, source, part);
}

void add_gather(Builder& builder) {
  const auto axis = static_cast<std::size_t>(builder.call().attrs[0]);
  const Array x = builder.input(0);
  const Array index = builder.input(1);
  Shape other_strides = x.strides;
  other_strides[axis] = 0;
  Fields fields;
  fields.index("size", index.size()).pointer("to", as_bits(builder.output().address));
  fields.pointer("from", as_bits(x.address)).layout("from_layout", index.shape, other_strides, kCommonRank);
  fields.pointer("index", index.address).layout("index_layout", index, kCommonRank).index("stride", x.strides[axis]);
  builder.launch({"movement", "gather"}, fields, index.size(), kMovedPerBlock);
}

}  // namespace samebits::cuda
