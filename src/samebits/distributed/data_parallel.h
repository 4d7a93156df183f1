#pragma once

// Data-parallel training whose bits depend on the number of shards, and not on the ranks. See
// docs/guides/distributed.md.
//
//   distributed::DataParallel parallel(model, 8);
//   for (const std::vector<Tensor>& batch : loader) {
//     optimizer.zero_grad();
//     parallel.backward([&](std::int64_t shard) {
//       return cross_entropy(model(parallel.part(batch[0], shard)), parallel.part(batch[1], shard));
//     });
//     optimizer.step();
//   }

#include <cstdint>
#include <memory>
#include <optional>

#include "samebits/core/function_ref.h"
#include "samebits/nn/module.h"

namespace samebits::internal {
class DataParallelCodec;
}

namespace samebits::distributed {

// 0 and 1 unless a launcher such as mpirun started the process. Then the first call of anything here loads MPI, and
// throws if it cannot.
int get_rank();
int get_world_size();
// Returns once every rank has called it.
void barrier();

struct DataParallelOptions {
  // Steps between comparisons of the ranks' weights.
  std::int64_t check_every = 100;
  // Seconds that a rank waits for another before it gives up.
  double timeout = 1800;
};

namespace internal {
class Replica;
}

// Every rank makes one and calls its methods in the same order, from one thread at a time. Ranks that disagree throw.
// It is also a checkpoint's part, which holds the number of shards and steps, and makes rank 0 the only one to write.
class DataParallel {
 public:
  // The model must outlive it.
  DataParallel(nn::Module& model, std::int64_t shards, const DataParallelOptions& options = {});
  DataParallel(const DataParallel&) = delete;
  DataParallel& operator=(const DataParallel&) = delete;
  ~DataParallel();

  // One step. Differentiates `loss_of(shard)` for this rank's shards, adds the mean of all shards' gradients to the
  // parameters' grad(), averages the buffers, and returns the mean loss. Within a shard the default generator is its
  // own fork by (step, shard), and each DataParallel has other forks. If a shard throws, every rank does, and nothing
  // has changed.
  Tensor backward(FunctionRef<Tensor(std::int64_t shard)> loss_of);

  // The shard's consecutive rows of a batch. The first shards have one more if they do not divide, and `backward` then
  // weights each shard by its rows.
  Tensor part(const Tensor& batch, std::int64_t shard) const;

  // Compares the ranks' weights now.
  void check();

  std::int64_t shards() const;
  // How many calls of backward have succeeded.
  std::int64_t step() const;
  // By this rank, in those calls since this object was made.
  std::uint64_t bytes_sent() const;

 private:
  friend class samebits::internal::DataParallelCodec;

  void write_once(FunctionRef<void()> write);
  std::optional<std::int64_t> stream() const;
  void resume_at(std::int64_t step, std::optional<std::int64_t> stream);

  nn::Module* model_;
  std::unique_ptr<internal::Replica> replica_;
};

}  // namespace samebits::distributed
