#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "samebits/data/batch_order.h"
#include "samebits/tensor/tensor.h"

namespace samebits::utils::data {

class Prefetcher;

// Items that are the rows of some tensors, whose first sizes agree.
class TensorDataset {
 public:
  explicit TensorDataset(std::vector<Tensor> tensors);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  std::int64_t size() const { return tensors_.front().size(0); }
  std::vector<Tensor> operator[](std::int64_t item) const;
  // Of each tensor, the rows that `items` lists.
  std::vector<Tensor> batch(const Tensor& items) const;

 private:
  std::vector<Tensor> tensors_;
};

// Each loop over it is one epoch: `for (const std::vector<Tensor>& batch : loader)`.
class DataLoader {
 public:
  class Iterator {
   public:
    explicit Iterator(DataLoader& loader);
    Iterator(Iterator&& other) noexcept;
    Iterator& operator=(Iterator&& other) noexcept;
    ~Iterator();

    const std::vector<Tensor>& operator*() const { return batch_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return batch_.empty(); }

   private:
    void request_batches();

    DataLoader* loader_;
    BatchOrder::Pass pass_;
    std::vector<Tensor> batch_;
    std::unique_ptr<Prefetcher> prefetcher_;
  };

  explicit DataLoader(TensorDataset dataset, DataLoaderOptions options = {})
      : dataset_(std::move(dataset)), order_(std::move(options)) {}

  const TensorDataset& dataset() const { return dataset_; }
  const DataLoaderOptions& options() const { return order_.options(); }
  // Batches in an epoch.
  std::int64_t size() const { return order_.batch_count(dataset_.size()); }
  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

  LoaderPosition state_dict() const { return order_.position(); }
  // The next loop goes on from there.
  void load_state_dict(const LoaderPosition& position) { order_.restore(position, dataset_.size()); }

 private:
  TensorDataset dataset_;
  BatchOrder order_;
};

}  // namespace samebits::utils::data
