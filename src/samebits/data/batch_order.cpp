#include "samebits/data/batch_order.h"

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::utils::data {

namespace {

std::uint64_t epoch_seed(const DataLoaderOptions& options) {
  if (options.generator) return options.generator->initial_seed();
  if (!options.shuffle) return 0;
  const Generator::State draw = default_generator().next_draw();
  // No epoch is negative, so this path is apart from those of loaders that were given the generator.
  return Generator(draw.key).fork({-1, static_cast<std::int64_t>(draw.draws)}).initial_seed();
}

}  // namespace

BatchOrder::BatchOrder(DataLoaderOptions options) : options_(std::move(options)) {
  SAMEBITS_CHECK_AS(ValueError, options_.batch_size > 0, "DataLoader: expected a positive batch_size, got {}",
                    options_.batch_size);
  SAMEBITS_CHECK_AS(ValueError, options_.prefetch >= 0, "DataLoader: expected a prefetch of at least 0, got {}",
                    options_.prefetch);
}

std::int64_t BatchOrder::batch_count(std::int64_t item_count) const {
  const bool has_short_batch = !options_.drop_last && item_count % options_.batch_size != 0;
  return item_count / options_.batch_size + (has_short_batch ? 1 : 0);
}

BatchOrder::Pass BatchOrder::begin_pass(std::int64_t item_count) {
  LoaderPosition start = position_;
  if (!restored_ && start.batch > 0) start = {start.epoch + 1};
  if (start.batch == 0) start.seed = epoch_seed(options_);
  const InferenceModeGuard normal(false);  // the pass may go on outside inference mode
  const DeviceGuard placed(Device::Cpu);
  Tensor items = options_.shuffle ? randperm(item_count, DType::Int64, Generator(start.seed).fork({start.epoch}))
                                  : arange(item_count);
  position_ = start;
  return {std::move(items), start};
}

std::optional<Tensor> BatchOrder::peek(const Pass& pass, std::int64_t skipped) const {
  const std::int64_t item_count = pass.items.size(0);
  if (skipped >= batch_count(item_count) - pass.position.batch) return {};
  const std::int64_t first = (pass.position.batch + skipped) * options_.batch_size;
  return narrow(pass.items, 0, first, std::min(options_.batch_size, item_count - first));
}

std::optional<Tensor> BatchOrder::next(Pass& pass) {
  std::optional<Tensor> items = peek(pass, 0);
  if (!items) return {};
  const std::int64_t batches = batch_count(pass.items.size(0));

  // A pass that a later one has overtaken runs on, but no longer moves the loader.
  const bool is_current = pass.position == position_;
  ++pass.position.batch;
  if (is_current) {
    position_ = pass.position.batch < batches ? pass.position : LoaderPosition{position_.epoch + 1};
    restored_ = false;
  }
  return items;
}

void BatchOrder::restore(const LoaderPosition& position, std::int64_t item_count) {
  constexpr std::int64_t kMostEpochs = std::int64_t{1} << 62;
  const std::int64_t batches = batch_count(item_count);
  SAMEBITS_CHECK_AS(ValueError,
                    position.epoch >= 0 && position.epoch <= kMostEpochs && position.batch >= 0 &&
                        position.batch < std::max<std::int64_t>(batches, 1),
                    "DataLoader: cannot go on from batch {} of epoch {}, with {} batches an epoch", position.batch,
                    position.epoch, batches);
  position_ = position;
  restored_ = true;
}

}  // namespace samebits::utils::data
