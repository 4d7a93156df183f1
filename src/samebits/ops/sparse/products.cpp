// Each sum runs in float64 in the order of the entries, and is rounded once. The two products are each other's
// derivatives, and neither stores a row for each entry.

#include "samebits/ops/sparse/products.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/host_loops.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using internal::HostArray;

// About how many multiplications make a task worth handing to another thread.
constexpr std::int64_t kWorkOfTask = 1 << 16;

// The indices on the host, checked against the matrix's size.
class Entries {
 public:
  Entries(std::string_view op, const Tensor& indices, std::int64_t rows, std::int64_t columns)
      : count(indices.size(1)), array_(indices) {
    for (std::int64_t i = 0; i < count; ++i) {
      SAMEBITS_CHECK_AS(IndexError, row(i) >= 0 && row(i) < rows && column(i) >= 0 && column(i) < columns,
                        "{}: the entry ({}, {}) is outside a sparse matrix of {} by {}", op, row(i), column(i), rows,
                        columns);
    }
  }

  std::int64_t row(std::int64_t i) const { return array_.data<std::int64_t>()[i]; }
  std::int64_t column(std::int64_t i) const { return array_.data<std::int64_t>()[count + i]; }

  const std::int64_t count;

 private:
  HostArray array_;
};

// The entries' numbers, sorted stably by row.
struct RowOrder {
  RowOrder(const Entries& entries, std::int64_t rows) : starts(rows + 2), sorted(entries.count) {
    for (std::int64_t i = 0; i < entries.count; ++i) ++starts[entries.row(i) + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (std::int64_t i = 0; i < entries.count; ++i) sorted[starts[entries.row(i) + 1]++] = i;
  }

  std::span<const std::int64_t> of_row(std::int64_t row) const {
    return std::span(sorted).subspan(starts[row], starts[row + 1] - starts[row]);
  }

  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> sorted;
};

// Fills an array of [rows, width] by calling `fill_row(row's result, its entries' numbers, term)`, where `term(i)` is
// the value of entry i and its row of the dense matrix.
template <class Element, class Result, class FillRow>
Tensor map_rows(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense, FillRow fill_row) {
  const std::int64_t width = dense.size(1);
  const Entries entries("sparse_mm", indices, rows, dense.size(0));
  const HostArray result({rows, width}, dtype_of<Result>());
  if (width == 0) return result.as_tensor();
  const RowOrder order(entries, rows);
  const HostArray factors(values);
  const HostArray matrix(dense);
  const auto term = [&](std::int64_t i) {
    return std::pair<double, const Element*>(factors.data<Element>()[i],
                                             matrix.data<Element>() + entries.column(i) * width);
  };
  const std::int64_t work_of_row = (entries.count / std::max<std::int64_t>(rows, 1) + 1) * width;
  internal::for_each_range(rows, kWorkOfTask / work_of_row + 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      fill_row(std::span(result.data<Result>() + row * width, width), order.of_row(row), term);
    }
  });
  return result.as_tensor();
}

template <class Element>
Element rounded_total(double total) {
  return static_cast<Element>(__builtin_isnan(total) != 0 ? internal::kNan : total);
}

template <class Element>
Tensor add_rows(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense) {
  const auto fill_row = [](std::span<Element> result, std::span<const std::int64_t> own, const auto& term) {
    constexpr std::size_t kBlock = 256;
    std::array<double, kBlock> totals;  // NOLINT(cppcoreguidelines-pro-type-member-init): zeroed as far as it is used
    for (std::size_t first = 0; first < result.size(); first += kBlock) {
      const std::size_t count = std::min(kBlock, result.size() - first);
      std::fill_n(totals.begin(), count, 0.0);
      for (const std::int64_t i : own) {
        const auto [value, row] = term(i);
        for (std::size_t j = 0; j < count; ++j) totals[j] += value * row[first + j];
      }
      std::transform(totals.begin(), totals.begin() + count, result.begin() + first, rounded_total<Element>);
    }
  };
  return map_rows<Element, Element>(indices, values, rows, dense, fill_row);
}

// For each element of the result, the first entry whose product times `sign` is largest or NaN, or else -1.
template <class Element>
Tensor winning_entries(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense,
                       double sign) {
  const auto fill_row = [sign](std::span<std::int64_t> result, std::span<const std::int64_t> own, const auto& term) {
    for (std::size_t j = 0; j < result.size(); ++j) {
      result[j] = -1;
      double best = 0;
      for (const std::int64_t i : own) {
        const auto [value, row] = term(i);
        const double product = sign * value * row[j];
        if (result[j] >= 0 && (product <= best || __builtin_isnan(best) != 0)) continue;
        best = product;
        result[j] = i;
      }
    }
  };
  return map_rows<Element, std::int64_t>(indices, values, rows, dense, fill_row);
}

Tensor extreme_product(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense,
                       double sign) {
  const Tensor factors = values.detach();
  const Tensor matrix = dense.detach();
  const Tensor winners =
      run_op("sparse_mm_argmax", {indices, factors, matrix}, internal::NamedNumber{"sign", sign}, [&] {
        const auto find = matrix.dtype() == DType::Float64 ? winning_entries<double> : winning_entries<float>;
        return find(indices, factors, rows, matrix, sign);
      });
  const Tensor chosen = flatten(maximum(winners, 0));
  const Tensor columns = view(internal::take(select(indices, 0, 1), 0, chosen), winners.shape());
  const Tensor value = where(winners < 0, 0, view(internal::take(values, 0, chosen), winners.shape()));
  return value * where(winners < 0, 0, internal::take(dense, 0, columns));
}

// Lane k adds up the terms at k, k + 8 and so on, and the lanes are then added in order.
template <class Element>
Tensor dot_rows(const Tensor& indices, const Tensor& a, const Tensor& b) {
  constexpr std::int64_t kLanes = 8;
  const std::int64_t width = a.size(1);
  const Entries entries("sampled_mm", indices, a.size(0), b.size(0));
  const HostArray left(a);
  const HostArray right(b);
  const HostArray result({entries.count}, a.dtype());
  internal::for_each_range(
      entries.count, kWorkOfTask / (width + kLanes) + 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          const Element* x = left.data<Element>() + entries.row(i) * width;
          const Element* y = right.data<Element>() + entries.column(i) * width;
          std::array<double, kLanes> lanes{};
          std::int64_t j = 0;
          for (; j + kLanes <= width; j += kLanes) {
            for (std::int64_t k = 0; k < kLanes; ++k) lanes[k] += static_cast<double>(x[j + k]) * y[j + k];
          }
          for (std::int64_t k = 0; j + k < width; ++k) lanes[k] += static_cast<double>(x[j + k]) * y[j + k];
          result.data<Element>()[i] = rounded_total<Element>(std::accumulate(lanes.begin(), lanes.end(), 0.0));
        }
      });
  return result.as_tensor();
}

void check_coordinates(std::string_view op, const Tensor& indices) {
  SAMEBITS_CHECK(indices.dtype() == DType::Int64 && indices.dim() == 2 && indices.size(0) == 2,
                 "{}: expected indices of int64[2, count], got {}{}", op, to_string(indices.dtype()),
                 to_string(indices.shape()));
}

}  // namespace

Tensor internal::sparse_product(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense,
                                std::string_view reduce) {
  enum class Reduce : std::uint8_t { Sum, Mean, Amax, Amin };
  const auto how = table::choose<Reduce>("reduce", reduce, {"sum", "mean", "amax", "amin"});
  check_coordinates("sparse_mm", indices);
  check_floating("sparse_mm", dense);
  check_same_dtype("sparse_mm", "values", values, dense);
  SAMEBITS_CHECK(values.shape() == Shape{indices.size(1)} && dense.dim() == 2 && rows >= 0,
                 "sparse_mm: expected {} values, at least 0 rows and a dense matrix, got {}, {} and {}",
                 indices.size(1), to_string(values.shape()), rows, to_string(dense.shape()));
  const DeviceGuard placed(dense.device());
  if (how == Reduce::Sum || values.numel() == 0) {
    return run_op("sparse_mm", {indices, values, dense}, ResultShape{}, [&] {
      return (dense.dtype() == DType::Float64 ? add_rows<double> : add_rows<float>)(indices, values, rows, dense);
    });
  }
  if (how != Reduce::Mean) return extreme_product(indices, values, rows, dense, how == Reduce::Amax ? 1 : -1);
  const Tensor totals = sparse_product(indices, widened(values), rows, widened(dense));
  const Tensor owners = select(indices, 0, 0);
  const Tensor counts = put(zeros({rows}, DType::Int64), 0, owners, ones_like(owners), true);
  return to(totals / unsqueeze(maximum(counts, 1), 1), dense.dtype());
}

Tensor internal::sampled_product(const Tensor& indices, const Tensor& a, const Tensor& b) {
  check_coordinates("sampled_mm", indices);
  check_floating("sampled_mm", a);
  check_same_dtype("sampled_mm", "a second matrix", b, a);
  SAMEBITS_CHECK(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(1),
                 "sampled_mm: expected two matrices with rows of one length, got {} and {}", to_string(a.shape()),
                 to_string(b.shape()));
  return run_op("sampled_mm", {indices, a, b},
                [&] { return (a.dtype() == DType::Float64 ? dot_rows<double> : dot_rows<float>)(indices, a, b); });
}

}  // namespace samebits

namespace samebits::table {

void declare_sparse_products(Table& ops) {
  using internal::sampled_product;
  using internal::sparse_product;
  const auto of_values = [](C c) { return sampled_product(c.input(0), c.grad(), c.input(2)); };
  const auto of_dense = [](C c) { return sparse_product(flip(c.input(0), {0}), c.input(1), c.shape(2)[0], c.grad()); };
  ops.add(kFunction, "sparse_mm(indices, values, rows, dense, reduce='sum')", sparse_product)
      .doc(
          "A sparse matrix times a dense one. `indices` holds each value's row and column, in the shape (2, count). "
          "A row's products may also be reduced by `'mean'`, `'amax'` or `'amin'`.",
          "in float64, a row's products are added to 0 in the order of the entries",
          "`sampled_mm(indices, g, dense)`, and `sparse_mm` of the transpose and `g`")
      .derivative({{{}, {kFirst | kThird, of_values}, {kFirst | kSecond, of_dense}}})
      .traced("indices values dense")
      .aten("samebits::sparse_mm", kPlain);
  ops.add("sparse_mm_argmax").traced("indices values dense");

  const auto of_a = [](C c) { return sparse_product(c.input(0), c.grad(), c.shape(1)[0], c.input(2)); };
  const auto of_b = [](C c) { return sparse_product(flip(c.input(0), {0}), c.grad(), c.shape(2)[0], c.input(1)); };
  ops.add(kFunction, "sampled_mm(indices, a, b)", sampled_product)
      .doc("The elements of `a @ b.T` at the rows and columns in `indices`, which has the shape (2, count).",
           "in float64, term `k` is added to lane `k % 8`, and the lanes are added in order", "two `sparse_mm` of `g`")
      .derivative({{{}, {kFirst | kThird, of_a}, {kFirst | kSecond, of_b}}})
      .traced("indices a b")
      .aten("samebits::sampled_mm", kPlain);
}

}  // namespace samebits::table
