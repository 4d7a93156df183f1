#include "samebits/trace/values/layout.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "samebits/trace/values/family.h"

namespace samebits::trace {
namespace {

constexpr std::int64_t kLargestFactor = std::int64_t{1} << 24;

// The products of the leading sizes: where the axes begin and end in the row-major order.
std::set<std::int64_t> cuts_of(const Shape& shape) {
  std::set<std::int64_t> cuts{1};
  for (const std::int64_t size : shape) cuts.insert(*cuts.rbegin() * std::max<std::int64_t>(size, 1));
  return cuts;
}

}  // namespace

std::vector<std::size_t> factors_of(const Runs& runs, Side side, Index op) {
  const Node& node = runs[side].nodes[op];
  const Family family = family_of_op(runs, side, op);
  if (family == Family::Attention && node.operand_count >= 3) return {0, 1, 2};
  if (family != Family::Product || node.operand_count < 2) return {};
  const std::string_view kind = runs.text(node.kind);
  const bool adds_first = (kind.starts_with("add") || kind == "baddbmm") && node.operand_count > 2;
  return adds_first ? std::vector<std::size_t>{1, 2} : std::vector<std::size_t>{0, 1};
}

std::vector<double> line_signatures(Agreement& agreement, Side side, Index op, std::size_t position) {
  const Runs& runs = agreement.runs();
  const Index value = runs[side].operands(op)[position];
  const Shape& shape = runs.shape(side, value);
  const std::int64_t count = runs[side].values[value].count;
  const std::optional<Grid> grid = count > 0 && count <= kLargestFactor ? agreement.load(side, value) : std::nullopt;
  if (!grid || shape.empty() || std::ssize(grid->numbers) != count) return {};
  const std::string_view kind = runs.text(runs[side].nodes[op].kind);
  const bool is_last = position == factors_of(runs, side, op).back();
  std::int64_t length = shape.back(), inner = 1;
  if (kind.starts_with("conv")) {
    if (!is_last) return {};
    length = count / shape[0];
  } else if (is_last && kind != "linear" && shape.size() >= 2) {
    std::tie(length, inner) = std::pair(shape[shape.size() - 2], shape.back());
  }
  std::vector<double> signatures(static_cast<std::size_t>(count / length));
  for (std::int64_t i = 0; i < count; ++i) {
    const double weight = std::sin(static_cast<double>(1 + i / inner % length));  // any that differ would do
    signatures[static_cast<std::size_t>(i / (inner * length) * inner + i % inner)] +=
        weight * grid->numbers[static_cast<std::size_t>(i)];
  }
  std::erase_if(signatures, [](double x) { return !std::isfinite(x); });
  std::sort(signatures.begin(), signatures.end());
  return signatures;
}

bool share_lines(const std::vector<double>& x, const std::vector<double>& y, double limit) {
  if (x.empty() || y.empty()) return false;
  if (x.size() > y.size()) return share_lines(y, x, limit);
  const double slack = limit * std::max(-y.front(), y.back());
  return std::all_of(x.begin(), x.end(), [&](double signature) {
    const auto nearest = std::lower_bound(y.begin(), y.end(), signature - slack);
    return nearest != y.end() && *nearest <= signature + slack;
  });
}

bool reinterprets(const Runs& runs, Side side, Index op) {
  const Node& node = runs[side].nodes[op];
  if (node.role != Role::Move || node.operand_count != 1 || node.output_count != 1) return false;
  const Index operand = runs[side].operands(op)[0];
  const std::string_view kind = runs.text(node.kind);
  if (kind != "view" && kind != "reshape" && kind != "Reshape") return false;
  const std::set<std::int64_t> before = cuts_of(runs.shape(side, operand)),
                               after = cuts_of(runs.shape(side, node.first_output));
  std::set<std::int64_t> all = before;
  all.insert(after.begin(), after.end());
  return std::adjacent_find(all.begin(), all.end(), [](std::int64_t x, std::int64_t y) { return y % x != 0; }) !=
         all.end();
}

}  // namespace samebits::trace
