#pragma once

#include <cstdint>
#include <optional>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits::utils::data {

struct DataLoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  std::optional<Generator> generator = {};
  // How many batches a background thread makes ahead. The data set must not be written to during such a loop.
  std::int64_t prefetch = 0;
};

// Where a loader's next batch comes from. After an epoch's last batch it is the start of the next epoch.
struct LoaderPosition {
  std::int64_t epoch = 0;
  std::int64_t batch = 0;
  std::uint64_t seed = 0;  // the epoch's; it matters only within one
  bool operator==(const LoaderPosition&) const = default;
};

// Decides which items form each batch. Epoch e is shuffled by randperm under generator.fork({e}), so it takes no draw
// from the generator and depends on none. Without a generator, each epoch takes one draw from the default one for its
// seed, so that a loader which is made anew does not repeat an order.
class BatchOrder {
 public:
  // One pass over the items.
  struct Pass {
    Tensor items;
    LoaderPosition position;
  };

  explicit BatchOrder(DataLoaderOptions options);

  const DataLoaderOptions& options() const { return options_; }
  std::int64_t batch_count(std::int64_t item_count) const;
  // Goes on from a restored position, or else starts an epoch, giving up what is left of an unfinished one.
  Pass begin_pass(std::int64_t item_count);
  // The item numbers of the pass's next batch, as int64; nothing at its end.
  std::optional<Tensor> next(Pass& pass);
  // What `next` would give after `skipped` more calls.
  std::optional<Tensor> peek(const Pass& pass, std::int64_t skipped) const;

  const LoaderPosition& position() const { return position_; }
  void restore(const LoaderPosition& position, std::int64_t item_count);

 private:
  DataLoaderOptions options_;
  LoaderPosition position_;
  bool restored_ = false;
};

}  // namespace samebits::utils::data
