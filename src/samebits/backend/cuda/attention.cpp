// Attention and its gradient. Tiles of queries compute their scores as they go, and store none. A few queries would
// leave most of the GPU idle that way, so they share their keys out among blocks.

#include <algorithm>

#include "samebits/backend/cuda/product.h"
#include "samebits/backend/cuda/program.h"
#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

using graph::AttentionOptions;

constexpr int kTileCompileCost = 9;

// Keys and values may have more dimensions than the [B, H, rows, columns] of other operands: see stored_caches.h.
std::int64_t rows_of(const Array& x) { return x.shape[x.rank() - 2]; }
std::int64_t width_of(const Array& x) { return x.shape.back(); }

// `x` is [heads..., row, depth]. The kernels fix which way they read it, so all layouts share one.
Fields head_operand(const Array& x, bool along_depth = true) {
  const std::size_t rows = x.rank() - 2;
  return matrix_operand(x.leading(rows), x.strides[rows], {{}, {width_of(x)}, {x.strides.back()}}, along_depth);
}

class AttentionLauncher {
 public:
  explicit AttentionLauncher(Builder& builder)
      : builder_(builder), options_(AttentionOptions::from(builder.call().attrs)), output_(builder.output()) {
    for (const plan::Access& input : builder.call().inputs) inputs_.push_back(builder.array(input));
  }

  void forward() {
    if (builder_.tuning().split_keys.value_or(has_few_queries())) return forward_by_chunks();
    const int stripes = stripes_for(width_of(value()));
    Fields fields = tile_fields(false).constant("kStripes", stripes);
    const std::int64_t blocks = add_result(fields, value(), output_.address, queries(), stripes);
    builder_.launch({"attention_tiles", "attend", kTileCompileCost}, fields, blocks, 1);
  }

  void backward() {
    const Address summaries = builder_.temporary(dtype(), {heads(), queries(), kPackElements}).address;
    builder_.launch({"attention_tiles", "summarize_queries", kTileCompileCost}, gradient_fields(false, summaries),
                    heads() * ceil_div(queries(), kScoreTile), 1);

    const int stripes = stripes_for(std::max(width_of(key()), width_of(value())));
    std::vector<Builder::Piece> pieces;
    std::int64_t taken = 0;
    const auto add_gradient = [&](const Array& of, const Array& summed) {
      const bool by_key = &of != &query();
      Fields fields = gradient_fields(by_key, summaries).constant("kStripes", stripes);
      fields.flag("of_values", &of == &value());
      const Address result = output_.slice(0, taken, of.size()).address;
      const std::int64_t blocks = add_result(fields, summed, result, rows_of(of), stripes);
      pieces.push_back({std::move(fields), blocks});
      taken += of.size();
    };
    add_gradient(query(), key());
    add_gradient(key(), query());
    add_gradient(value(), gradient());
    builder_.launch_together({"attention_tiles", "sum_gradient", kTileCompileCost}, pieces, 1);
  }

 private:
  const Array& query() const { return inputs_[AttentionOptions::kQuery]; }
  const Array& key() const { return inputs_[AttentionOptions::kKey]; }
  const Array& value() const { return inputs_[AttentionOptions::kValue]; }
  const Array& gradient() const { return inputs_[options_.gradient()]; }
  DType dtype() const { return query().dtype(); }
  std::int64_t heads() const { return query().shape[0] * query().shape[1]; }  // of all batches
  std::int64_t queries() const { return rows_of(query()); }
  std::int64_t keys() const { return rows_of(key()); }

  // Whether tiles would be nearly empty, or else few and long.
  bool has_few_queries() const {
    constexpr std::int64_t kFewInAll = 512;
    return queries() <= kScoreTile / 8 || (heads() * queries() <= kFewInAll && keys() > graph::kChainChunk);
  }

  // A block's sums are one or two tiles wide, as far as registers go. A wider result has its scores computed again.
  int stripes_for(std::int64_t width) const { return width > kScoreTile && dtype() == DType::Float32 ? 2 : 1; }

  // What Scores in kernels/attention.cuh reads. With `by_key` the rows are keys, and the columns queries.
  Fields score_fields(bool by_key) const {
    const auto oriented = [&](const Array& x) { return head_operand(by_key ? x.transposed() : x); };
    const bool mask_is_bool = options_.has_mask && inputs_[AttentionOptions::kMask].dtype() == DType::Bool;
    Fields fields;
    fields.type("T", dtype()).flag("causal", options_.causal).flag("by_key", by_key);
    fields.index("rows", by_key ? keys() : queries()).index("columns", by_key ? queries() : keys());
    fields.nest("a", head_operand(by_key ? key() : query())).nest("b", head_operand(by_key ? query() : key()));
    fields.index("depth", width_of(key())).pointer("scale", inputs_[AttentionOptions::kScale].address);
    fields.constant("kHasMask", options_.has_mask).constant("kMaskIsBool", mask_is_bool);
    fields.constant("kHasDropout", options_.has_dropout);
    if (options_.has_mask) fields.nest("mask", oriented(inputs_[AttentionOptions::kMask]));
    if (options_.has_dropout) {
      fields.nest("kept", oriented(inputs_[options_.kept()]));
      fields.pointer("kept_scale", inputs_[options_.kept_scale()].address);
    }
    return fields;
  }

  Fields tile_fields(bool by_key) const {
    return score_fields(by_key).divisor("row_tiles", ceil_div(by_key ? keys() : queries(), kScoreTile));
  }

  Fields gradient_fields(bool by_key, const Address& summaries) const {
    Fields fields = tile_fields(by_key).pointer("summaries", summaries).index("value_depth", width_of(value()));
    fields.nest("value_a", head_operand(by_key ? value() : gradient()));
    return fields.nest("value_b", head_operand(by_key ? gradient() : value()));
  }

  // Adds what RowSums reads, for `rows` weighted sums of the rows of `summed` in each head. Returns how many blocks.
  std::int64_t add_result(Fields& fields, const Array& summed, const Address& result, std::int64_t rows,
                          int stripes) const {
    const std::int64_t slabs = ceil_div(width_of(summed), std::int64_t{kScoreTile} * stripes);
    fields.nest("summed", head_operand(summed.transposed(), false)).index("width", width_of(summed));
    fields.divisor("slabs", slabs).pointer("result", result);
    return heads() * ceil_div(rows, kScoreTile) * slabs;
  }

  // See kernels/attention_chunks.cuh.
  void forward_by_chunks() {
    const std::int64_t rows = heads() * queries();
    const std::int64_t width = width_of(value());
    const std::int64_t chunks = ceil_div(keys(), graph::kChainChunk);
    const Address weights = builder_.temporary(dtype(), {rows, keys()}).address;
    const Address bounds = builder_.temporary(DType::Int64, {rows, chunks + 1}).address;
    const Address totals = builder_.temporary(dtype(), {rows}).address;
    const Address sums = builder_.temporary(dtype(), {chunks, output_.size()}).address;

    const Fields scores = score_fields(false).divisor("queries", queries()).pointer("weights", weights);
    const std::int64_t key_tiles = ceil_div(keys(), kScoreTile);
    builder_.launch({"attention_chunks", "score_keys"}, Fields(scores).divisor("key_tiles", key_tiles),
                    rows * key_tiles, 1);
    builder_.launch({"attention_chunks", "weigh_keys"},
                    Fields(scores).index("chunks", chunks).pointer("bounds", bounds).pointer("totals", totals), rows,
                    1);

    const std::int64_t strips = ceil_div(width, kValueStrip);
    Fields fields;
    fields.type("T", dtype()).divisor("queries", queries()).index("keys", keys()).pointer("weights", weights);
    fields.divisor("chunks", chunks).pointer("bounds", bounds).nest("values", head_operand(value()));
    fields.index("width", width).divisor("strips", strips).pointer("sums", sums).index("size", output_.size());
    builder_.launch({"attention_chunks", "sum_chunk"}, fields, rows * chunks * strips, 1);

    Fields quotient;
    quotient.extended_by("DivideRows").type("T", dtype()).pointer("data", output_.address);
    launch_chunk_sums(builder_, sums, chunks, output_.size(),
                      quotient.pointer("totals", totals).divisor("width", width));
  }

  Builder& builder_;
  AttentionOptions options_;
  Array output_;
  std::vector<Array> inputs_;
};

}  // namespace

void add_attention(Builder& builder) {
  AttentionLauncher launcher(builder);
  builder.call().op == graph::Op::AttentionGrad ? launcher.backward() : launcher.forward();
}

}  // namespace samebits::cuda
