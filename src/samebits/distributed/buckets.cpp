#include "samebits/distributed/buckets.h"

#include <algorithm>

#include "samebits/core/buffer.h"
#include "samebits/core/float_environment.h"
#include "samebits/distributed/tree.h"

namespace samebits::distributed::internal {
namespace {

// An array that fills less than this share of a slice is cheaper to copy than to give messages of its own.
constexpr std::size_t kSmallArraysInSlice = 8;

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
std::span<T> elements(T* first, std::int64_t count) {
  return {first, static_cast<std::size_t>(count)};
}

// Messages leave from the sums and arrive in the means, one for each piece of an array that lies in a slice.
// A missing sum travels as -0, since x + -0 is x for every x.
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
    }
    const std::int64_t whole_slice = (starts_.back() + group.size() - 1) / group.size();
    slice_ = std::max<std::int64_t>(std::min<std::int64_t>(traffic.slice_bytes / sizeof(T), whole_slice), 1);
    const auto lacks_a_sum = [](const PartialSums& array) {
      return std::find(array.nodes.begin(), array.nodes.end(), nullptr) != array.nodes.end();
    };
    if (std::any_of(arrays.begin(), arrays.end(), lacks_a_sum)) missing_.assign(slice_, -T{0});
  }

  void average() {
    const std::int64_t capacity = slice_ * group_.size();
    const Rows<T> received(nodes_.size(), slice_);
    for (std::int64_t first = 0; first < starts_.back(); first += capacity) {
      const Range bucket{first, std::min(first + capacity, starts_.back())};
      scatter(bucket, received);
      for_each_piece(bucket, group_.rank(), [&](const Piece& piece) { average_piece(piece, received); });
      gather(bucket);
    }
  }

 private:
  struct Node {
    Range shards;
    int rank;
    std::size_t index;  // among its rank's
  };

  struct Piece {
    const PartialSums& array;
    std::int64_t first;  // in the array
    std::int64_t place;  // in the slice
    std::int64_t count;

    std::span<T> mean() const { return elements(reinterpret_cast<T*>(array.mean) + first, count); }
  };

  // A node's sum. Only one that was received may be overwritten.
  struct Sum {
    const T* values;
    T* scratch;
  };

  // Of the slice of the bucket that `rank` adds up.
  template <class Visit>
  void for_each_piece(Range bucket, int rank, Visit visit) const {
    const Range part = even_part(bucket.size(), group_.size(), rank);
    const Range slice{bucket.first + part.first, bucket.first + part.end};
    auto i = static_cast<std::size_t>(std::upper_bound(starts_.begin(), starts_.end(), slice.first) - starts_.begin());
    for (--i; i < arrays_.size() && starts_[i] < slice.end; ++i) {
      const std::int64_t first = std::max(slice.first, starts_[i]), end = std::min(slice.end, starts_[i + 1]);
      if (first < end) visit(Piece{arrays_[i], first - starts_[i], first - slice.first, end - first});
    }
  }

  const T* own_sum(const Piece& piece, std::size_t node) const {
    const auto* sum = reinterpret_cast<const T*>(piece.array.nodes[node]);
    return sum != nullptr ? sum + piece.first : missing_.data();
  }

  void scatter(Range bucket, const Rows<T>& received) {
    Exchange exchange;
    for_each_peer([&](int peer) {
      for_each_piece(bucket, peer, [&](const Piece& piece) {
        for (std::size_t node = 0; node < piece.array.nodes.size(); ++node) {
          exchange.sends.push_back({peer, std::as_bytes(elements(own_sum(piece, node), piece.count))});
        }
      });
    });
    for_each_piece(bucket, group_.rank(), [&](const Piece& piece) {
      for (std::size_t i = 0; i < nodes_.size(); ++i) {
        if (nodes_[i].rank == group_.rank()) continue;
        const std::span<T> place = elements(received[i] + piece.place, piece.count);
        exchange.receives.push_back({nodes_[i].rank, std::as_writable_bytes(place)});
      }
    });
    group_.exchange(exchange, patience_);
  }

  void average_piece(const Piece& piece, const Rows<T>& received) const {
    const FloatEnvironmentGuard environment;
    const std::int64_t count = piece.count;
    const auto join = [&](auto& left, auto& right) {
      // No two of a rank's nodes are siblings, so one side was received.
      if (left.value.scratch == nullptr) std::swap(left.value, right.value);
      T* const sum = left.value.scratch;
      const T* const other = right.value.values;
      if (right.node.end - left.node.first < shards_) {
        for (std::int64_t k = 0; k < count; ++k) sum[k] += other[k];
        return;
      }
      T* const mean = piece.mean().data();
      const auto divisor = static_cast<T>(shards_);
      for (std::int64_t k = 0; k < count; ++k) mean[k] = (sum[k] + other[k]) / divisor;
    };
    TreeFold<Sum> fold(shards_);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      T* const row = received[i] + piece.place;
      const bool is_own = nodes_[i].rank == group_.rank();
      fold.push(nodes_[i].shards, is_own ? Sum{own_sum(piece, nodes_[i].index), nullptr} : Sum{row, row}, join);
    }
  }

  void gather(Range bucket) {
    Exchange exchange;
    for_each_peer([&](int peer) {
      for_each_piece(bucket, group_.rank(), [&](const Piece& piece) {
        exchange.sends.push_back({peer, std::as_bytes(piece.mean())});
      });
      for_each_piece(bucket, peer, [&](const Piece& piece) {
        exchange.receives.push_back({peer, std::as_writable_bytes(piece.mean())});
      });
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
  std::int64_t slice_ = 0;
  std::vector<T> missing_;  // a slice of -0, if any sum is missing
};

// The small arrays are copied end to end, and travel as one.
template <class T>
void average_arrays(Group& group, std::int64_t shards, const std::vector<PartialSums>& arrays, const Traffic& traffic) {
  std::vector<PartialSums> travelling, small;
  PartialSums joined;
  for (const PartialSums& array : arrays) {
    const bool is_small = array.count * sizeof(T) < traffic.slice_bytes / kSmallArraysInSlice;
    (is_small ? small : travelling).push_back(array);
    if (is_small) joined.count += array.count;
  }
  const std::size_t nodes = arrays.front().nodes.size();
  const Rows<T> rows(nodes + 1, joined.count);
  for (std::size_t node = 0; node < nodes; ++node) {
    T* next = rows[node];
    for (const PartialSums& array : small) {
      const auto* sum = reinterpret_cast<const T*>(array.nodes[node]);
      next = sum != nullptr ? std::copy_n(sum, array.count, next) : std::fill_n(next, array.count, -T{0});
    }
    joined.nodes.push_back(reinterpret_cast<const std::byte*>(rows[node]));
  }
  joined.mean = reinterpret_cast<std::byte*>(rows[nodes]);
  travelling.push_back(joined);

  Buckets<T>(group, shards, travelling, traffic).average();

  const T* next = rows[nodes];
  for (const PartialSums& array : small) {
    std::copy_n(next, array.count, reinterpret_cast<T*>(array.mean));
    next += array.count;
  }
}

}  // namespace

void average_across_ranks(Group& group, std::int64_t shards, DType dtype, const std::vector<PartialSums>& arrays,
                          const Traffic& traffic) {
  if (arrays.empty()) return;
  if (dtype == DType::Float64) {
    average_arrays<double>(group, shards, arrays, traffic);
  } else {
    average_arrays<float>(group, shards, arrays, traffic);
  }
}

}  // namespace samebits::distributed::internal
