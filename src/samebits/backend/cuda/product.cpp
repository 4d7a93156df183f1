#include "samebits/backend/cuda/product.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "samebits/backend/cuda/program.h"
#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

// A kernel's tile, with estimates of the cycles that one block needs: for each step along the depth, and besides.
struct Tile {
  int extent;
  double step_cycles;
  double fixed_cycles;
  KernelName kernel;
};
constexpr Tile kSingleElements{1, 60, 1000, {"product", "multiply_directly"}};
constexpr Tile kSmallTile{64, 58, 1500, {"product", "multiply_tiles", 4}};
constexpr Tile kLargeTile{128, 150, 6000, {"product", "multiply_tiles", 8}};

struct Division {
  Tile tile;
  std::int64_t parts;

  std::int64_t tasks(const Product& p) const {
    return p.batches.size() * parts * ceil_div(p.rows, tile.extent) * ceil_div(p.columns.size(), tile.extent);
  }
  std::int64_t tasks_per_block() const { return tile.extent == 1 ? kBlockThreads : 1; }
};

std::int64_t result_size(const Product& p) { return p.batches.size() * p.rows * p.columns.size(); }

// From the data sheets of large GPUs. Only the order of the estimates matters.
double estimate_cycles(const Product& p, const Division& division) {
  constexpr std::int64_t kMultiprocessors = 128;
  constexpr double kLaunchCycles = 6000;
  constexpr double kPartialsPerCycle = 250;
  const std::int64_t waves = ceil_div(ceil_div(division.tasks(p), division.tasks_per_block()), kMultiprocessors);
  const auto steps = static_cast<double>(division.parts > 1 ? graph::kMatmulChunk : p.depth);
  const double cycles = static_cast<double>(waves) * (division.tile.fixed_cycles + steps * division.tile.step_cycles);
  if (division.parts == 1) return cycles;
  return cycles + kLaunchCycles + static_cast<double>(division.parts * result_size(p)) / kPartialsPerCycle;
}

// The chunks' results may take a fixed amount of memory, or else as much as the operands.
bool may_split(const Product& p, std::int64_t chunks) {
  constexpr double kFreePartials = 1 << 25;
  const auto operands = static_cast<double>(p.batches.size() * (p.rows + p.columns.size())) * p.depth;
  const double partials = static_cast<double>(result_size(p)) * static_cast<double>(chunks);
  return p.is_dense && chunks > 1 && partials <= std::max(kFreePartials, operands);
}

std::vector<Tile> usable_tiles(const Product& p, const Tuning& tuning) {
  const bool has_large = p.dtype == DType::Float32 && !p.masked_chunk;
  if (tuning.tile_extent) {
    if (*tuning.tile_extent == 1) return {kSingleElements};
    return {*tuning.tile_extent == kLargeTile.extent && has_large ? kLargeTile : kSmallTile};
  }
  const std::int64_t columns = p.columns.size();
  if (p.rows * columns <= kBlockThreads || (std::min(p.rows, columns) < 4 && p.depth <= 64)) return {kSingleElements};
  return has_large ? std::vector{kSmallTile, kLargeTile} : std::vector{kSmallTile};
}

Division divide_work(const Product& p, const Tuning& tuning) {
  const std::int64_t chunks = ceil_div(p.depth, graph::kMatmulChunk);
  const bool splits = may_split(p, chunks) && tuning.split_depth.value_or(true);
  std::vector<Division> choices;
  for (const Tile& tile : usable_tiles(p, tuning)) {
    if (!splits || !tuning.split_depth) choices.push_back({tile, 1});
    if (splits) choices.push_back({tile, chunks});
  }
  return *std::min_element(choices.begin(), choices.end(), [&](const Division& a, const Division& b) {
    return estimate_cycles(p, a) < estimate_cycles(p, b);
  });
}

// `x` is [batch..., row, depth].
Fields strided_operand(const Array& x) {
  const std::size_t rows = x.rank() - 2;
  return matrix_operand(x.leading(rows), x.strides[rows], {{}, {x.shape.back()}, {x.strides.back()}});
}

}  // namespace

Fields matrix_operand(const Array& batches, std::int64_t row_stride, const Array& steps,
                      std::optional<bool> along_depth) {
  Array merged = steps;
  collapse_dims(merged.shape, merged.strides);
  const std::int64_t step = merged.rank() == 0 ? 1 : merged.strides.back();
  const bool is_along = along_depth.value_or(row_stride == 0 || (step != 0 && std::abs(step) <= std::abs(row_stride)));

  const auto are_whole_packs = [](const Array& array) {
    for (std::size_t d = 0; d < array.rank(); ++d) {
      if (array.shape[d] > 1 && array.strides[d] % kPackElements != 0) return false;
    }
    return true;
  };
  const bool packs = is_along ? merged.rank() == 1 && step == 1 && row_stride % kPackElements == 0
                              : row_stride == 1 && are_whole_packs(merged);
  Fields fields;
  fields.extended_by("Matrix").type("T", batches.dtype()).constant("kAlongDepth", is_along);
  fields.pointer("data", batches.address).layout("batches", batches, 2).index("row_stride", row_stride);
  return fields.layout("steps", merged, 1).flag("strides_allow_packs", packs && are_whole_packs(batches));
}

Product matrix_product(const Array& a, const Array& b, const Array& output, Fields program) {
  const std::size_t rows = output.rank() - 2;
  Product product;
  product.dtype = output.dtype();
  product.a = strided_operand(a);
  product.b = strided_operand(b.transposed());
  product.depth = a.shape.back();
  product.batches = output.leading(rows);
  product.rows = output.shape[rows];
  product.row_stride = output.strides[rows];
  product.columns = {{}, {output.shape.back()}, {output.strides.back()}};
  product.program = std::move(program);
  return product;
}

void launch_product(Builder& builder, const Product& product) {
  const Division division = divide_work(product, builder.tuning());
  const int extent = division.tile.extent;
  const std::int64_t size = result_size(product);
  const std::int64_t columns = product.columns.size();
  const bool splits = division.parts > 1;
  const Address chunks = splits ? builder.temporary(product.dtype, {division.parts, size}).address : Address{};
  builder.reach(product.depth);

  Fields fields;
  fields.type("T", product.dtype).constant("kExtent", extent).constant("kMasked", product.masked_chunk.has_value());
  fields.nest("a", product.a).nest("b", product.b).nest("program", splits ? write_program(chunks) : product.program);
  fields.index("rows", product.rows).index("columns", columns).index("depth", product.depth);
  fields.divisor("row_tiles", ceil_div(product.rows, extent)).divisor("column_tiles", ceil_div(columns, extent));
  fields.divisor("parts", division.parts).index("tasks", division.tasks(product)).index("part_stride", size);
  fields.layout("batch_positions", product.batches, 1).index("row_stride", product.row_stride);
  fields.layout("column_positions", product.columns, 1);
  if (product.masked_chunk) fields.value("int", "chunk", *product.masked_chunk);
  builder.launch(division.tile.kernel, fields, division.tasks(product), division.tasks_per_block());
  if (splits) launch_chunk_sums(builder, chunks, division.parts, size, product.program);
}

void launch_chunk_sums(Builder& builder, const Address& chunks, std::int64_t parts, std::int64_t size,
                       const Fields& program) {
  Fields fields;
  fields.type("T", chunks.dtype).pointer("chunks", chunks).index("parts", parts).index("size", size);
  builder.launch({"product", "add_chunks"}, fields.nest("program", program), size);
}

void add_matmul(Builder& builder) {
  Product product =
      matrix_product(builder.input(0), builder.input(1), builder.output(), epilogue(builder, kProductBatch));
  product.is_dense = true;
  launch_product(builder, product);
}

void add_masked_chain(Builder& builder) {
  const Array terms = builder.input(0);
  const Array keep = builder.input(2);
  const Array marked = builder.temporary(terms.dtype(), terms.shape);
  Fields fields;
  fields.index("size", terms.size()).pointer("marked", marked.address);
  fields.pointer("terms", terms.address).layout("terms_layout", terms, 4);
  fields.pointer("keep", keep.address).layout("keep_layout", keep, 4);
  builder.launch({"product", "mark_terms"}, fields, terms.size());

  const Array output = builder.output();
  Product product = matrix_product(marked, builder.input(1), output, write_program(output.address));
  product.masked_chunk = builder.call().attrs[0];
  launch_product(builder, product);
}

}  // namespace samebits::cuda
