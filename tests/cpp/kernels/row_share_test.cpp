#include "samebits/backend/cpu/kernels/matmul/driver/row_share.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

namespace samebits::cpu {
namespace {

// Workers that take turns at random on one rectangle, which the first of them starts with.
class SharingSimulation {
 public:
  SharingSimulation(std::int64_t rows, std::int64_t chunks) : chunks_(chunks), chunks_done_(rows) {
    begin(0, {0, 0, 0, rows});
  }

  bool busy() const {
    return std::any_of(workers_.begin(), workers_.end(), [](const Worker& w) { return w.busy; });
  }
  bool complete() const {
    return std::count(chunks_done_.begin(), chunks_done_.end(), chunks_) == std::ssize(chunks_done_);
  }
  int takeovers() const { return takeovers_; }

  void take_turn(int index) {
    Worker& worker = workers_[index];
    if (!worker.busy) {
      if (const auto taken = RowShare::take_from_any(shares_, index)) {
        EXPECT_GE(taken->end - taken->first, RowShare::kLeastRows);
        ++takeovers_;
        begin(index, *taken);
      }
      return;
    }
    for (; worker.claimed > 0; --worker.claimed) ++chunks_done_[worker.row++];
    worker.claimed = shares_[index].claim(48);
    for (std::int64_t i = 0; i < worker.claimed; ++i) EXPECT_EQ(chunks_done_[worker.row + i], worker.chunk);
    if (worker.claimed > 0) return;
    const RowRange kept = shares_[index].next_chunk();
    EXPECT_LT(kept.first, kept.end);
    worker = {kept.chunk < chunks_, kept.chunk, kept.first};
  }

  static constexpr int kWorkers = 4;

 private:
  struct Worker {
    bool busy = false;
    std::int64_t chunk = 0;
    std::int64_t row = 0;
    std::int64_t claimed = 0;
  };

  void begin(int index, const RowRange& range) {
    shares_[index].start(range, chunks_);
    workers_[index] = {true, range.chunk, range.first};
  }

  std::array<RowShare, kWorkers> shares_;
  std::array<Worker, kWorkers> workers_;
  std::int64_t chunks_;
  std::vector<std::int64_t> chunks_done_;
  int takeovers_ = 0;
};

TEST(RowShare, EachRowMeetsEachChunkOnceAndInOrder) {
  std::mt19937 random(1);
  int takeovers = 0;
  for (int trial = 0; trial < 500; ++trial) {
    SharingSimulation simulation(1 + trial, 1 + trial % 5);
    while (simulation.busy()) simulation.take_turn(static_cast<int>(random() % SharingSimulation::kWorkers));
    ASSERT_TRUE(simulation.complete()) << "trial " << trial;
    takeovers += simulation.takeovers();
  }
  EXPECT_GT(takeovers, 500);
}

}  // namespace
}  // namespace samebits::cpu
