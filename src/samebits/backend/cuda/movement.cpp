// Concatenation, partial writes and gathers.

#include <algorithm>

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

Builder::Piece copy_piece(const Array& from, const Array& to, std::size_t least_rank) {
  Fields fields;
  fields.index("size", from.size()).pointer("from", as_bits(from.address)).pointer("to", as_bits(to.address));
  return {fields.layout("from_layout", from, least_rank).layout("to_layout", to, least_rank), from.size()};
}

void launch_copy(Builder& builder, const Array& from, const Array& to) {
  builder.launch_together({"movement", "copy"}, {copy_piece(from, to, kCommonRank)}, kMovedPerBlock);
}

}  // namespace

void start_overwrite(Builder& builder) {
  const plan::Call& call = builder.call();
  if (call.inputs[0].slot != call.output.slot) launch_copy(builder, builder.input(0), builder.output());
}

void add_concat(Builder& builder) {
  const auto axis = static_cast<std::size_t>(builder.call().attrs[0]);
  const Array output = builder.output();
  // Many pieces of a vector, such as a stack of norms, get a kernel with short fields, which fit a launch's parameters.
  constexpr std::size_t kFewPieces = 16;
  const bool is_long_list = output.rank() == 1 && builder.call().inputs.size() > kFewPieces;
  const std::size_t rank = is_long_list ? 1 : std::max(kCommonRank, output.rank());
  std::vector<Builder::Piece> pieces;
  std::int64_t begin = 0;
  for (const plan::Access& input : builder.call().inputs) {
    const Array place = output.slice(axis, begin, input.shape[axis]);
    pieces.push_back(copy_piece(builder.array(input), place, rank));
    begin += input.shape[axis];
  }
  builder.launch_together({"movement", "copy"}, pieces, kMovedPerBlock);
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
