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

// Whether each of the fewer numbers is among the others, once those of `x` are multiplied by `ratio`.
bool share_signatures(const std::vector<double>& x, const std::vector<double>& y, double ratio, double limit) {
  if (x.empty() || y.empty()) return false;
  if (x.size() > y.size()) return share_signatures(y, x, 1 / ratio, limit);
  const double slack = limit * std::max(-y.front(), y.back());
  return std::all_of(x.begin(), x.end(), [&](double signature) {
    const auto nearest = std::lower_bound(y.begin(), y.end(), signature * ratio - slack);
    return nearest != y.end() && *nearest <= signature * ratio + slack;
  });
}

double last_scale_of(Agreement& agreement, Side side, Index value) {
  const Run& run = agreement.runs()[side];
  const Index op = run.values[agreement.before_rearranging(side, value)].producer;
  if (run.nodes[op].operand_count != 1 || family_of_op(agreement.runs(), side, op) != Family::Scale) return 1;
  const double scale =
      agreement.range(side, value).magnitude() / agreement.range(side, run.operands(op)[0]).magnitude();
  return std::isnormal(scale) ? scale : 1;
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

Signatures signatures_of(Agreement& agreement, Side side, Index op, std::size_t position) {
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
  Signatures result{std::move(signatures), {}, last_scale_of(agreement, side, value)};
  if (shape.size() > 2 && kind != "linear" && !kind.starts_with("conv")) {
    const auto lines_in_matrix = static_cast<std::size_t>(shape[shape.size() - 2] * shape.back() / length);
    result.matrices.resize(result.lines.size() / lines_in_matrix);
    for (std::size_t i = 0; i < result.lines.size(); ++i)
      result.matrices[i / lines_in_matrix] += std::abs(result.lines[i]);
  }
  for (std::vector<double>* list : {&result.lines, &result.matrices}) {
    std::erase_if(*list, [](double x) { return !std::isfinite(x); });
    std::sort(list->begin(), list->end());
  }
  return result;
}

bool are_laid_out_alike(const Signatures& x, const Signatures& y, double limit) {
  const bool have_like_matrices = !x.matrices.empty() && !y.matrices.empty() &&
                                  x.lines.size() * y.matrices.size() == y.lines.size() * x.matrices.size();
  const auto are_alike_at = [&](double ratio) {
    return share_signatures(x.lines, y.lines, ratio, limit) &&
           (!have_like_matrices || share_signatures(x.matrices, y.matrices, ratio, limit));
  };
  return are_alike_at(1) || are_alike_at(y.scale / x.scale);
}

bool only_splits_or_merges(const Shape& x, const Shape& y) {
  std::set<std::int64_t> cuts = cuts_of(x);
  cuts.merge(cuts_of(y));
  const auto crosses = [](std::int64_t low, std::int64_t high) { return high % low != 0; };
  return std::adjacent_find(cuts.begin(), cuts.end(), crosses) == cuts.end();
}

bool reinterprets(const Runs& runs, Side side, Index op) {
  const Node& node = runs[side].nodes[op];
  if (node.role != Role::Move || node.operand_count != 1 || node.output_count != 1) return false;
  const Index operand = runs[side].operands(op)[0];
  const std::string_view kind = runs.text(node.kind);
  if (kind != "view" && kind != "reshape" && kind != "Reshape") return false;
  return !only_splits_or_merges(runs.shape(side, operand), runs.shape(side, node.first_output));
}

}  // namespace samebits::trace
