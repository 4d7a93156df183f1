#include "samebits/api/printing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "samebits/ops/complex/complex.h"
#include "samebits/ops/shape/arrange.h"

namespace samebits {
namespace {

constexpr std::size_t kLineWidth = 80;
constexpr std::int64_t kSummaryThreshold = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::string_view kPrefix = "tensor(";

// The elements in one notation, right-aligned.
struct Cells {
  std::vector<std::string> texts;
  std::size_t width = 1;  // only finite numbers other than 0 count
  std::size_t room = 0;   // what a cell counts for in a line, if that is more than its width
};

Cells float_cells(const std::vector<double>& values) {
  const auto is_significant = [](double value) { return std::isfinite(value) && value != 0; };
  std::vector<double> sizes;
  for (const double value : values) {
    if (is_significant(value)) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) sizes.push_back(1);
  const auto [smallest, largest] = std::minmax_element(sizes.begin(), sizes.end());
  const bool is_scientific = *largest / *smallest > 1e3 || *largest > 1e8 || *smallest < 1e-4;
  const bool is_whole = std::all_of(sizes.begin(), sizes.end(), [](double size) { return size == std::floor(size); });
  const char* notation = is_scientific ? "{:.4e}" : (is_whole ? "{:#.0f}" : "{:.4f}");
  Cells cells;
  for (const double value : values) {
    cells.texts.push_back(fmt::format(fmt::runtime(notation), value));
    if (is_significant(value)) cells.width = std::max(cells.width, cells.texts.back().size());
  }
  return cells;
}

Cells cells_of(const Tensor& shown) {
  if (shown.is_complex()) {
    Cells cells = cells_of(internal::real_part(shown));
    const Cells imaginary = cells_of(internal::imaginary_part(shown));
    for (std::size_t i = 0; i < cells.texts.size(); ++i) {
      cells.texts[i] = fmt::format("{:>{}}{}{}j", cells.texts[i], cells.width,
                                   imaginary.texts[i].starts_with('-') ? "" : "+", imaginary.texts[i]);
    }
    cells.room = cells.width + imaginary.width + 1;
    return cells;
  }
  if (shown.is_floating_point()) return float_cells(shown.to(DType::Float64).to_vector<double>());
  Cells cells;
  for (const std::int64_t value : shown.to(DType::Int64).to_vector<std::int64_t>()) {
    cells.texts.push_back(shown.dtype() != DType::Bool ? std::to_string(value) : (value != 0 ? "True" : "False"));
    cells.width = std::max(cells.width, cells.texts.back().size());
  }
  return cells;
}

class NestedLists {
 public:
  // Of a large tensor only the edges are copied.
  explicit NestedLists(const Tensor& tensor) : whole_(tensor.shape()) {
    Tensor shown = tensor.detach();
    for (std::size_t dim = 0; dim < whole_.size(); ++dim) {
      const auto at = static_cast<std::int64_t>(dim);
      if (is_cut(dim)) shown = cat({shown.narrow(at, 0, kEdgeItems), shown.narrow(at, -kEdgeItems, kEdgeItems)}, at);
    }
    cells_ = cells_of(shown);
  }

  // The next list that starts at `dim`.
  std::string take(std::size_t dim) {
    if (dim == whole_.size()) return fmt::format("{:>{}}", cells_.texts[next_++], cells_.width);
    const bool is_row = dim + 1 == whole_.size();
    std::vector<std::string> items;
    for (std::int64_t i = 0; i < (is_cut(dim) ? 2 * kEdgeItems : whole_[dim]); ++i) {
      if (is_cut(dim) && i == kEdgeItems) items.emplace_back(is_row ? " ..." : "...");
      items.push_back(take(dim + 1));
    }
    const std::size_t indent = kPrefix.size() + dim;
    const std::size_t per_line =
        is_row ? std::max<std::size_t>(1, (kLineWidth - indent) / (std::max(cells_.width, cells_.room) + 2)) : 1;
    const std::string line_break =
        fmt::format(",{}{:{}}", std::string(is_row ? 1 : whole_.size() - dim - 1, '\n'), "", indent + 1);
    std::string text = items[0];
    for (std::size_t i = 1; i < items.size(); ++i) text += (i % per_line == 0 ? line_break : ", ") + items[i];
    return fmt::format("[{}]", text);
  }

 private:
  bool is_cut(std::size_t dim) const { return numel(whole_) > kSummaryThreshold && whole_[dim] > 2 * kEdgeItems; }

  Shape whole_;
  Cells cells_;
  std::size_t next_ = 0;
};

}  // namespace

std::string format_tensor(const Tensor& tensor, const std::vector<std::string>& notes) {
  std::string text = std::string(kPrefix) + (tensor.numel() > 0 ? NestedLists(tensor).take(0) : "[]");
  std::size_t column = text.size() - text.rfind('\n') + 1;  // npos counts as -1
  for (const std::string& note : notes) {
    const bool fits = column + note.size() + 2 <= kLineWidth;
    text += fits ? fmt::format(", {}", note) : fmt::format(",\n{:{}}{}", "", kPrefix.size(), note);
    column = (fits ? column + 2 : kPrefix.size()) + note.size();
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "tensor(undefined)";
  std::vector<std::string> notes;
  if (tensor.is_cuda()) notes.push_back(fmt::format("device={}", to_string(tensor.device())));
  if (tensor.numel() == 0) notes.push_back(fmt::format("size={}", to_string(tensor.shape())));
  if (tensor.dtype() != DType::Float32) notes.push_back(fmt::format("dtype={}", to_string(tensor.dtype())));
  if (tensor.requires_grad()) {
    notes.push_back(tensor.is_leaf() ? "requires_grad=true" : fmt::format("grad_fn={}", tensor.grad_fn_name()));
  }
  return stream << format_tensor(tensor, notes);
}

}  // namespace samebits
