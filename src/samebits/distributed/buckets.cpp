#include "samebits/distributed/buckets.h"

#include <algorithm>

#include "samebits/core/buffer.h"
#include "samebits/core/float_environment.h"
#include "samebits/distributed/tree.h"

namespace samebits::distributed::internal {
namespace {

// Rows of uninitialised elements.
template <class T>
class Rows {
 public:
  Rows(std::size_t rows, std::int64_t length) : length_(length), memory_(rows * length * sizeof(T)) {}

  T* operator[](std::size_t row) const { return reinterpret_cast<T*>(memory_.data()) + row * length_; }

 private:
  std::int64_t length_;
  Buffer memory_;
};

template <class T>
class Buckets {
 public:
  Buckets(Group& group, std::int64_t shards, const std::vector<PartialSums>& arrays, const Traffic& traffic)
      : group_(group), shards_(shards), arrays_(arrays), patience_(traffic.patience) {
    for (const PartialSums& array : arrays) starts_.push_back(starts_.back() + array.count);
    for (int rank = 0; rank < group.size(); ++rank) {
      std::size_t index = 0;
      for (const Range node : nodes_within(even_part(shards, group.size(), rank), shards)) {
        nodes_.push_back({node, rank, index++});
      }
      if (rank == group.rank()) own_nodes_ = index;
    }
    const std::int64_t whole_slice = (starts_.back() + group.size() - 1) / group.size();
    slice_ = std::max<std::int64_t>(std::min<std::int64_t>(traffic.slice_bytes / sizeof(T), whole_slice), 1);
  }

  void average() {
    const std::int64_t capacity = slice_ * group_.size();
    const Rows<T> own(own_nodes_, capacity), received(nodes_.size(), slice_), means(1, capacity);
    for (std::int64_t first = 0; first < starts_.back(); first += capacity) {
      const Range bucket{first, std::min(first + capacity, starts_.back())};
      pack(bucket, own);
      scatter(bucket, own, received);
      average_slice(slice_of(bucket, group_.rank()), own, received, means[0]);
      gather(bucket, means[0]);
      for_each_piece(bucket, [&](const PartialSums& array, Range piece, std::int64_t place) {
        std::copy_n(means[0] + place, piece.size(), reinterpret_cast<T*>(array.mean) + piece.first);
      });
    }
  }

 private:
  struct Node {
    Range shards;
    int rank;
    std::size_t index;  // among its rank's
  };

  // Counted from the bucket's start.
  Range slice_of(Range bucket, int rank) const { return even_part(bucket.size(), group_.size(), rank); }

  static std::span<std::byte> bytes_of(T* elements, Range range) {
    return std::as_writable_bytes(std::span(elements + range.first, static_cast<std::size_t>(range.size())));
  }

  // Calls `visit(array, its elements in the bucket, their place there)`.
  template <class Visit>
  void for_each_piece(Range bucket, Visit visit) const {
    auto i = static_cast<std::size_t>(std::upper_bound(starts_.begin(), starts_.end(), bucket.first) - starts_.begin());
    for (--i; i < arrays_.size() && starts_[i] < bucket.end; ++i) {
      const std::int64_t first = std::max(bucket.first, starts_[i]), end = std::min(bucket.end, starts_[i + 1]);
      visit(arrays_[i], Range{first - starts_[i], end - starts_[i]}, first - bucket.first);
    }
  }

  // A missing sum travels as -0, since x + -0 is x for every x.
  void pack(Range bucket, const Rows<T>& own) const {
    for_each_piece(bucket, [&](const PartialSums& array, Range piece, std::int64_t place) {
      for (std::size_t node = 0; node < own_nodes_; ++node) {
        if (const auto* sum = reinterpret_cast<const T*>(array.nodes[node])) {
          std::copy_n(sum + piece.first, piece.size(), own[node] + place);
        } else {
          std::fill_n(own[node] + place, piece.size(), -T{0});
        }
      }
    });
  }

  void scatter(Range bucket, const Rows<T>& own, const Rows<T>& received) {
    Exchange exchange;
    for_each_peer([&](int peer) {
      for (std::size_t node = 0; node < own_nodes_; ++node) {
        exchange.sends.push_back({peer, bytes_of(own[node], slice_of(bucket, peer))});
      }
    });
    const Range place{0, slice_of(bucket, group_.rank()).size()};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].rank != group_.rank()) exchange.receives.push_back({nodes_[i].rank, bytes_of(received[i], place)});
    }
    group_.exchange(exchange, patience_);
  }

  void average_slice(Range slice, const Rows<T>& own, const Rows<T>& received, T* means) const {
    const FloatEnvironmentGuard environment;
    const std::int64_t count = slice.size();
    TreeFold<T*> fold(shards_);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      T* const sum = nodes_[i].rank == group_.rank() ? own[nodes_[i].index] + slice.first : received[i];
      fold.push(nodes_[i].shards, sum, [&](const auto& left, const auto& right) {
        for (std::int64_t k = 0; k < count; ++k) left.value[k] += right.value[k];
      });
    }
    const T* const total = fold.entries().front().value;
    for (std::int64_t k = 0; k < count; ++k) means[slice.first + k] = total[k] / static_cast<T>(shards_);
  }

  void gather(Range bucket, T* means) {
    Exchange exchange;
    for_each_peer([&](int peer) {
      exchange.sends.push_back({peer, bytes_of(means, slice_of(bucket, group_.rank()))});
      exchange.receives.push_back({peer, bytes_of(means, slice_of(bucket, peer))});
    });
    group_.exchange(exchange, patience_);
  }

  // Each rank starts with its neighbour, so that they do not all write to one at once.
  template <class Visit>
  void for_each_peer(Visit visit) const {
    for (int distance = 1; distance < group_.size(); ++distance) visit((group_.rank() + distance) % group_.size());
  }

  Group& group_;
  std::int64_t shards_;
  const std::vector<PartialSums>& arrays_;
  Seconds patience_;
  std::vector<std::int64_t> starts_{0};  // of each array, and the end of the last
  std::vector<Node> nodes_;              // of all ranks, in order
  std::size_t own_nodes_ = 0;
  std::int64_t slice_ = 0;
};

}  // namespace

void average_across_ranks(Group& group, std::int64_t shards, DType dtype, const std::vector<PartialSums>& arrays,
                          const Traffic& traffic) {
  if (arrays.empty()) return;
  if (dtype == DType::Float64) {
    Buckets<double>(group, shards, arrays, traffic).average();
  } else {
    Buckets<float>(group, shards, arrays, traffic).average();
  }
}

}  // namespace samebits::distributed::internal
