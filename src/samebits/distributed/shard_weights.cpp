#include "samebits/distributed/shard_weights.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/distributed/tree.h"

namespace samebits::distributed::internal {

void ShardWeights::note(std::optional<Batches>& batches, std::int64_t rows) const {
  if (!batches) batches = Batches{rows, {}};
  const bool are_even = rows % shards_ == 0 && batches->rows % shards_ == 0;
  if (rows != batches->rows && !are_even) batches->other_rows = rows;
}

void ShardWeights::note_ahead(std::int64_t rows) {
  if (std::exchange(has_stepped_, false)) ahead_.reset();
  note(ahead_, rows);
}

double ShardWeights::weight(std::int64_t shard) const {
  const std::optional<Batches>& batches = within_ ? within_ : ahead_;
  if (!batches) return 1;
  const std::int64_t rows = batches->rows;
  SAMEBITS_CHECK_AS(ValueError, !batches->other_rows,
                    "DataParallel.backward: cannot weight shard {} by its rows, as parts were taken of batches of {} "
                    "and {} rows, which {} shards divide differently; give each batch its own call of backward, and "
                    "take its parts within that call",
                    shard, rows, batches->other_rows.value_or(0), shards_);
  const std::int64_t even_rows = even_part(rows, shards_, shard).size() * shards_;
  return in_default_float_environment([&] { return static_cast<double>(even_rows) / static_cast<double>(rows); });
}

}  // namespace samebits::distributed::internal
