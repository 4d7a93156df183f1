// Attention and its gradient, as products over a slab of the scores at a time. A slab has a bounded size, or else a few
// queries, so memory grows only linearly with the context.

#include <algorithm>

#include "samebits/backend/cuda/product.h"
#include "samebits/backend/cuda/program.h"
#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

using graph::AttentionOptions;

// A range of batches, heads and queries. One that is cut along an axis has size 1 along those before.
struct Slab {
  Shape begin{0, 0, 0};
  Shape size;

  // `x` is [B, H, ...], and then [B, H, L, ...].
  Array heads_of(const Array& x) const { return x.slice(0, begin[0], size[0]).slice(1, begin[1], size[1]); }
  Array queries_of(const Array& x) const { return heads_of(x).slice(2, begin[2], size[2]); }
};

class AttentionLauncher {
 public:
  explicit AttentionLauncher(Builder& builder)
      : builder_(builder),
        options_(AttentionOptions::from(builder.call().attrs)),
        is_gradient_(builder.call().op == graph::Op::AttentionGrad),
        query_(builder.input(AttentionOptions::kQuery)),
        key_(builder.input(AttentionOptions::kKey)),
        value_(builder.input(AttentionOptions::kValue)),
        scale_(builder.input(AttentionOptions::kScale).address),
        none_(null_address(query_.dtype())),
        pitch_(round_up(key_.shape[2], kPackElements)),
        largest_(largest_slab()),
        weights_(scores_memory()),
        grads_(is_gradient_ ? scores_memory() : none_),
        totals_(is_gradient_ ? none_ : builder.temporary(query_.dtype(), largest_).address),
        key_sums_(sums_over_queries(key_)),
        value_sums_(sums_over_queries(value_)) {}

  void run() {
    Slab slab;
    const auto advance = [&](std::size_t axis) { slab.begin[axis] += largest_[axis]; };
    for (slab.begin[0] = 0; slab.begin[0] < query_.shape[0]; advance(0)) {
      for (slab.begin[1] = 0; slab.begin[1] < query_.shape[1]; advance(1)) {
        for (slab.begin[2] = 0; slab.begin[2] < query_.shape[2]; advance(2)) {
          slab.size = largest_;
          for (std::size_t d = 0; d < 3; ++d) slab.size[d] = std::min(largest_[d], query_.shape[d] - slab.begin[d]);
          is_gradient_ ? backward(slab) : forward(slab);
        }
      }
    }
  }

 private:
  Shape largest_slab() const {
    constexpr std::int64_t kFewestQueries = 64;
    std::int64_t room = std::max(builder_.tuning().most_scores / pitch_, kFewestQueries);
    Shape size(3, 1);
    for (std::size_t d = 3; d-- > 0;) {
      size[d] = std::clamp<std::int64_t>(room, 1, query_.shape[d]);
      room /= query_.shape[d];
    }
    return size;
  }

  Address scores_memory() { return builder_.temporary(query_.dtype(), {numel(largest_), pitch_}).address; }

  // With memory to pause in, if a head's queries take several slabs.
  Masking sums_over_queries(const Array& per_key) {
    Masking masking = Masking::in_one_launch(query_.dtype());
    if (!is_gradient_ || largest_[2] >= query_.shape[2]) return masking;
    const Shape head{per_key.shape[2], per_key.shape[3]};
    masking.open_chains = builder_.temporary(query_.dtype(), head).address;
    masking.open_counts = builder_.temporary(DType::Int32, head).address;
    return masking;
  }

  Array scores(const Address& memory, const Slab& slab) const {
    const Shape padded{slab.size[0], slab.size[1], slab.size[2], pitch_};
    return Array{memory, padded, contiguous_strides(padded)}.slice(3, 0, key_.shape[2]);
  }

  void launch(Product product, Band band, std::int64_t shift) {
    product.band = options_.causal ? band : Band::Whole;
    product.shift = shift;
    launch_product(builder_, product);
  }

  // Each of the slab's rows of `per_query` times each row of `per_key`.
  void compare(const Slab& slab, const Array& per_query, const Array& per_key, const Address& memory) {
    launch(matrix_product(slab.queries_of(per_query), slab.heads_of(per_key).transposed(), scores(memory, slab),
                          write_program(memory)),
           Band::ColumnsUpToRow, slab.begin[2]);
  }

  void weigh(const Slab& slab) {
    Fields fields;
    fields.type("T", query_.dtype()).constant("kGradient", is_gradient_).flag("causal", options_.causal);
    fields.index("rows", numel(slab.size)).divisor("queries", slab.size[2]).index("first_query", slab.begin[2]);
    fields.index("keys", key_.shape[2]).index("pitch", pitch_).pointer("scale", scale_);
    fields.pointer("weights", weights_).pointer("grads", grads_).pointer("totals", totals_);
    fields.constant("kHasMask", options_.has_mask).constant("kHasDropout", options_.has_dropout);
    const bool mask_is_bool = options_.has_mask && builder_.input(AttentionOptions::kMask).dtype() == DType::Bool;
    fields.constant("kMaskIsBool", mask_is_bool);
    if (options_.has_mask) fields.lines("mask", slab.queries_of(builder_.input(AttentionOptions::kMask)));
    if (options_.has_dropout) {
      fields.lines("kept", slab.queries_of(builder_.input(options_.kept())));
      fields.pointer("kept_scale", builder_.input(options_.kept_scale()).address);
    }
    if (is_gradient_) {
      fields.lines("gradient", slab.queries_of(builder_.input(options_.gradient()))).index("width", value_.shape[3]);
    }
    builder_.launch({"attention", "weigh_keys"}, fields, numel(slab.size), kBlockWarps);
  }

  void chain_over_keys(const Slab& slab, const Address& memory, const Array& per_key, const Array& result,
                       const Address& scale) {
    const Array output = slab.queries_of(result);
    Product product =
        matrix_product(scores(memory, slab), slab.heads_of(per_key), output, rescale_program(output, scale, totals_));
    product.masking = Masking::in_one_launch(query_.dtype());
    launch(product, Band::DepthUpToRow, slab.begin[2]);
  }

  // The sums pause between the slabs of a head.
  void chain_over_queries(const Slab& slab, const Address& memory, const Array& per_query, const Array& result,
                          const Address& scale, Masking sums) {
    const Array output = slab.heads_of(result);
    sums.resumes = slab.begin[2] > 0;
    sums.pauses = slab.begin[2] + slab.size[2] < query_.shape[2];
    sums.start = output.address;
    Product product = matrix_product(scores(memory, slab).transposed(), slab.queries_of(per_query), output,
                                     rescale_program(output, sums.pauses ? none_ : scale, none_));
    product.masking = sums;
    launch(product, Band::DepthFromRow, -slab.begin[2]);
  }

  void forward(const Slab& slab) {
    compare(slab, query_, key_, weights_);
    weigh(slab);
    chain_over_keys(slab, weights_, value_, builder_.output(), none_);
  }

  void backward(const Slab& slab) {
    std::int64_t taken = 0;
    const auto next_result = [&](const Array& like) {
      const Address address = builder_.output().slice(0, taken, like.size()).address;
      taken += like.size();
      return Array{address, like.shape, contiguous_strides(like.shape)};
    };
    const Array gradient = builder_.input(options_.gradient());
    compare(slab, query_, key_, weights_);
    compare(slab, gradient, value_, grads_);
    weigh(slab);
    chain_over_keys(slab, grads_, key_, next_result(query_), scale_);
    chain_over_queries(slab, grads_, query_, next_result(key_), scale_, key_sums_);
    chain_over_queries(slab, weights_, gradient, next_result(value_), none_, value_sums_);
  }

  Builder& builder_;
  AttentionOptions options_;
  bool is_gradient_;
  Array query_, key_, value_;
  Address scale_, none_;
  std::int64_t pitch_;  // between rows of scores
  Shape largest_;
  Address weights_, grads_, totals_;
  Masking key_sums_, value_sums_;
};

}  // namespace

void add_attention(Builder& builder) { AttentionLauncher(builder).run(); }

}  // namespace samebits::cuda
