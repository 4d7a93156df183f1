#include "samebits/trace/values/inner_values.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "samebits/trace/attributes.h"
#include "samebits/trace/values/family.h"

namespace samebits::trace {
namespace {

// No operand and no inner value is larger than this, and attention takes no more multiplications than the second.
constexpr std::int64_t kLargestInnerValue = std::int64_t{1} << 23;
constexpr double kMostWork = 1e9;

// A tensor as [outer, length, inner], around the axes that an op works along.
struct Axis {
  std::int64_t length = 1;
  std::int64_t inner = 1;

  static Axis of(const Shape& shape, std::size_t first, std::size_t end) {
    const auto product = [&](std::size_t from, std::size_t to) {
      return std::accumulate(shape.begin() + from, shape.begin() + to, std::int64_t{1}, std::multiplies());
    };
    return {product(first, end), product(end, shape.size())};
  }
  std::size_t along(std::size_t i) const { return i / inner % length; }
  std::size_t across(std::size_t i) const { return i / (inner * length) * inner + i % inner; }
};

template <class Function>
Grid mapped(Grid grid, Function function) {
  for (std::size_t i = 0; i < grid.numbers.size(); ++i) grid.numbers[i] = function(grid.numbers[i], i);
  return grid;
}

class Opener {
 public:
  Opener(Agreement& agreement, Side side, Index op)
      : agreement_(agreement),
        runs_(agreement.runs()),
        side_(side),
        op_(op),
        kind_(runs_.text(node(op).kind)),
        attributes_(runs_.text(node(op).attributes)) {}

  std::vector<Grid> open() {
    const Family family = family_of_op(runs_, side_, op_);
    const bool is_masking = kind_ == "masked_fill";
    if ((family > Family::Softmax && !is_masking) || node(op_).phase != Phase::Forward || node(op_).output_count == 0)
      return {};
    for (const Index operand : runs_[side_].operands(op_)) {
      const std::int64_t count = runs_[side_].values[operand].count;
      std::optional<Grid> grid =
          count > 0 && count <= kLargestInnerValue ? agreement_.load(side_, operand) : std::nullopt;
      if (!grid || std::ssize(grid->numbers) != count) return {};
      operands_.push_back(std::move(*grid));
      shapes_.push_back(runs_.shape(side_, operand));
    }
    if (operands_.empty() || shapes_[0].empty()) return {};
    if (is_masking && operands_.size() >= 2)
      return forms_of_mask(mapped(operands_[1], [](double x, std::size_t) { return x != 0 ? -kFar : 0; }));
    if (family == Family::Product) open_product();
    if (family == Family::Attention) open_attention();
    if (kind_.starts_with("nll_loss")) {
      open_loss();
    } else if (family == Family::Softmax) {
      open_softmax(operands_[0], shapes_[0], number("dim", -1));
    }
    if (kind_.find("layer_norm") != std::string_view::npos) open_layer_norm();
    if (kind_.find("batch_norm") != std::string_view::npos) open_batch_norm();
    return std::move(found_);
  }

 private:
  const Node& node(Index op) const { return runs_[side_].nodes[op]; }
  double number(std::string_view name, double otherwise, std::size_t position = 0) const {
    const std::vector<double> numbers = numbers_in(attributes_, name);
    return numbers.empty() ? otherwise : numbers[std::min(position, numbers.size() - 1)];
  }
  Grid add(Grid grid) { return found_.emplace_back(std::move(grid)); }

  // One number for each line along the axis.
  template <class Function>
  static Grid reduced(const Grid& grid, const Shape& shape, std::size_t first, std::size_t end, double start,
                      Function function) {
    const Axis axis = Axis::of(shape, first, end);
    Shape rest = shape;
    std::fill(rest.begin() + first, rest.begin() + end, 1);
    Grid result{std::vector(grid.numbers.size() / axis.length, start), without_ones(rest)};
    for (std::size_t i = 0; i < grid.numbers.size(); ++i) {
      result.numbers[axis.across(i)] = function(result.numbers[axis.across(i)], grid.numbers[i]);
    }
    return result;
  }

  // Returns 1 / sqrt(variance + eps).
  Grid open_variance(const Grid& variance) {
    const double eps = number("eps", 1e-5);
    const Grid padded = add(mapped(variance, [&](double x, std::size_t) { return x + eps; }));
    const Grid root = add(mapped(padded, [](double x, std::size_t) { return std::sqrt(x); }));
    return add(mapped(root, [](double x, std::size_t) { return 1 / x; }));
  }

  void open_layer_norm() {
    const Shape& shape = shapes_[0];
    const std::size_t rank =
        std::clamp<std::size_t>(numbers_in(attributes_, "normalized_shape").size(), 1, shape.size());
    const Axis axis = Axis::of(shape, shape.size() - rank, shape.size());
    const auto mean_of = [&](const Grid& grid) {
      const auto share = [&](double sum, double x) { return sum + x / static_cast<double>(axis.length); };
      return add(reduced(grid, shape, shape.size() - rank, shape.size(), 0, share));
    };
    const Grid mean = mean_of(operands_[0]);
    const Grid centred =
        add(mapped(operands_[0], [&](double x, std::size_t i) { return x - mean.numbers[axis.across(i)]; }));
    const Grid scale = open_variance(mean_of(add(mapped(centred, [](double x, std::size_t) { return x * x; }))));
    const Grid unit = add(mapped(centred, [&](double x, std::size_t i) { return x * scale.numbers[axis.across(i)]; }));
    if (operands_.size() < 2 || std::ssize(operands_[1].numbers) != axis.length) return;
    add(mapped(unit, [&](double x, std::size_t i) { return x * operands_[1].numbers[axis.along(i)]; }));
  }

  // With running statistics, whose operands are the input, weight, bias, mean and variance.
  void open_batch_norm() {
    if (operands_.size() != 5 || shapes_[0].size() < 2 || attribute(attributes_, "training") == "True") return;
    const Axis axis = Axis::of(shapes_[0], 1, 2);
    const auto is_by_channel = [&](const Grid& grid) { return std::ssize(grid.numbers) == axis.length; };
    if (!std::all_of(operands_.begin() + 1, operands_.end(), is_by_channel)) return;
    const auto times = [&](const Grid& grid, const Grid& factors, const Axis& channels) {
      return add(mapped(grid, [&](double x, std::size_t i) { return x * factors.numbers[channels.along(i)]; }));
    };
    const Grid &weight = operands_[1], &bias = operands_[2], &mean = operands_[3];
    const Grid scale = open_variance(operands_[4]);
    const Grid centred =
        add(mapped(operands_[0], [&](double x, std::size_t i) { return x - mean.numbers[axis.along(i)]; }));
    times(times(centred, scale, axis), weight, axis);
    // The same as one factor and one shift, which may be folded into the convolution before it.
    const Grid factor = times(weight, scale, {axis.length, 1}), shift = times(mean, factor, {axis.length, 1});
    add(mapped(bias, [&](double x, std::size_t i) { return x - shift.numbers[i]; }));
    times(operands_[0], factor, axis);
    const Index maker = runs_[side_].values[runs_[side_].operands(op_)[0]].producer;
    if (!runs_.text(node(maker).kind).starts_with("conv") || node(maker).operand_count < 2) return;
    const std::optional<Grid> kernel = agreement_.load(side_, runs_[side_].operands(maker)[1]);
    if (kernel && std::ssize(kernel->numbers) >= axis.length)
      times(*kernel, factor, {axis.length, std::ssize(kernel->numbers) / axis.length});
  }

  void open_softmax(const Grid& scores, const Shape& shape, double dim) {
    if (!(dim >= -static_cast<double>(shape.size()) && dim < static_cast<double>(shape.size()))) return;
    const auto first = static_cast<std::size_t>(dim < 0 ? dim + static_cast<double>(shape.size()) : dim);
    const Axis axis = Axis::of(shape, first, first + 1);
    const Grid top =
        add(reduced(scores, shape, first, first + 1, -kFar, [](double x, double y) { return std::max(x, y); }));
    const Grid shifted = add(mapped(scores, [&](double x, std::size_t i) { return x - top.numbers[axis.across(i)]; }));
    const Grid odds = add(mapped(shifted, [](double x, std::size_t) { return std::exp(x); }));
    const Grid total = add(reduced(odds, shape, first, first + 1, 0, std::plus()));
    add(mapped(odds, [&](double x, std::size_t i) { return x / total.numbers[axis.across(i)]; }));
    add(mapped(total, [&](double x, std::size_t i) { return std::log(x) + top.numbers[i]; }));
  }

  // The labels as one-hot rows, and the log-probabilities that they pick.
  void open_loss() {
    if (operands_.size() < 2 || shapes_[0].size() != 2 || std::ssize(operands_[1].numbers) != shapes_[0][0]) return;
    const Axis classes = Axis::of(shapes_[0], 1, 2);
    const auto is_label = [&](std::size_t i) {
      return operands_[1].numbers[classes.across(i)] == static_cast<double>(classes.along(i));
    };
    add(mapped(operands_[0], [&](double, std::size_t i) { return is_label(i) ? 1.0 : 0.0; }));
    add(mapped(operands_[0], [&](double x, std::size_t i) { return is_label(i) ? x : 0; }));
    Grid picked;
    for (std::size_t i = 0; i < operands_[0].numbers.size(); ++i) {
      if (is_label(i)) picked.numbers.push_back(operands_[0].numbers[i]);
    }
    picked.shape = without_ones({std::ssize(picked.numbers)});
    add(mapped(add(picked), [](double x, std::size_t) { return -x; }));
  }

  // The mask's number for an element of the scores, which has the same four axes or leaves some to broadcasting.
  double mask_at(const Shape& scores, std::size_t i) const {
    const Shape& shape = shapes_[3];
    std::size_t offset = 0, stride = 1;
    for (std::size_t back = 1; back <= std::min(shape.size(), scores.size()); ++back) {
      const auto size = static_cast<std::size_t>(shape[shape.size() - back]);
      offset += i % scores[scores.size() - back] % size * stride;
      stride *= size;
      i /= scores[scores.size() - back];
    }
    const bool is_bool = runs_[side_].values[runs_[side_].operands(op_)[3]].type == ElementType::Bool;
    return !is_bool ? operands_[3].numbers[offset] : operands_[3].numbers[offset] != 0 ? 0 : -kFar;
  }

  void open_attention() {
    if (operands_.size() < 3 || shapes_[0].size() != 4 || shapes_[1].size() != 4) return;
    const Shape &q = shapes_[0], &k = shapes_[1], shape{q[0], q[1], q[2], k[2]};
    const double count = static_cast<double>(q[0] * q[1] * q[2]) * static_cast<double>(k[2]);
    if (q[0] != k[0] || q[1] % k[1] != 0 || q[3] != k[3] || count > kLargestInnerValue ||
        count * static_cast<double>(q[3]) > kMostWork)
      return;
    const Grid raw = add(
        mapped({std::vector(static_cast<std::size_t>(count), 0.0), without_ones(shape)}, [&](double, std::size_t i) {
          const auto row = static_cast<std::int64_t>(i) / k[2], head = row / q[2] / (q[1] / k[1]);
          const auto query = operands_[0].numbers.begin() + row * q[3];
          return std::inner_product(
              query, query + q[3],
              operands_[1].numbers.begin() + (head * k[2] + static_cast<std::int64_t>(i) % k[2]) * k[3], 0.0);
        }));
    const double scale = number("scale", 1 / std::sqrt(static_cast<double>(q[3])));
    const bool is_causal = attribute(attributes_, "is_causal") == "True";
    const Grid scaled = add(mapped(raw, [&](double x, std::size_t) { return x * scale; }));
    const Grid mask = mapped(raw, [&](double, std::size_t i) {
      if (is_causal && i % k[2] > i / k[2] % q[2]) return -kFar;
      return operands_.size() > 3 ? mask_at(shape, i) : 0;
    });
    for (Grid& form : forms_of_mask(mask)) add(std::move(form));
    open_softmax(add(mapped(scaled, [&](double x, std::size_t i) { return x + mask.numbers[i]; })), shape, -1);
  }

  void open_product() {
    const bool is_convolution = kind_.starts_with("conv");
    if (is_convolution && operands_.size() >= 2) open_windows();
    const Index result = node(op_).first_output;
    const Shape& shape = runs_.shape(side_, result);
    if (operands_.size() != 3 || shape.size() < 2 || runs_[side_].values[result].count > kLargestInnerValue) return;
    const Grid& bias = operands_[kind_ == "addmm" ? 0 : 2];
    const Axis axis = is_convolution ? Axis::of(shape, 1, 2) : Axis::of(shape, shape.size() - 1, shape.size());
    const std::optional<Grid> sums = agreement_.load(side_, result);
    if (!sums || std::ssize(bias.numbers) != axis.length) return;
    add(mapped(*sums, [&](double x, std::size_t i) { return x - bias.numbers[axis.along(i)]; }));
  }

  // A two-dimensional convolution's padded input, and the windows that a matrix product would take instead.
  void open_windows() {
    const Shape &in = shapes_[0], &kernel = shapes_[1], &out = runs_.shape(side_, node(op_).first_output);
    if (in.size() != 4 || kernel.size() != 4 || out.size() != 4) return;
    const auto setting = [&](std::string_view name, double otherwise, std::size_t axis) {
      const double value = number(name, otherwise, axis);
      return value >= 0 && value <= 1024 ? static_cast<std::int64_t>(value) : 0;
    };
    const std::array padding{setting("padding", 0, 0), setting("padding", 0, 1)};
    const auto gather = [&](const Shape& shape, std::array<std::int64_t, 2> stride,
                            std::array<std::int64_t, 2> dilation) {
      if (std::accumulate(shape.begin(), shape.end(), 1.0,
                          [](double x, std::int64_t y) { return x * static_cast<double>(y); }) > kLargestInnerValue)
        return;
      add(mapped({std::vector(static_cast<std::size_t>(numel(shape)), 0.0), without_ones(shape)}, [&](double,
                                                                                                      std::size_t i) {
        const auto at = [&](std::size_t axis) {
          return static_cast<std::int64_t>(Axis::of(shape, axis, axis + 1).along(i));
        };
        const std::int64_t row = at(2) * stride[0] + at(4) * dilation[0] - padding[0];
        const std::int64_t column = at(3) * stride[1] + at(5) * dilation[1] - padding[1];
        if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) return 0.0;
        return operands_[0].numbers[static_cast<std::size_t>(((at(0) * in[1] + at(1)) * in[2] + row) * in[3] + column)];
      }));
    };
    gather({in[0], in[1], in[2] + 2 * padding[0], in[3] + 2 * padding[1], 1, 1}, {1, 1}, {1, 1});
    gather({in[0], in[1], out[2], out[3], kernel[2], kernel[3]}, {setting("stride", 1, 0), setting("stride", 1, 1)},
           {setting("dilation", 1, 0), setting("dilation", 1, 1)});
  }

  Agreement& agreement_;
  Runs& runs_;
  Side side_;
  Index op_;
  std::string_view kind_, attributes_;
  std::vector<Grid> operands_, found_;
  std::vector<Shape> shapes_;  // the operands', with their axes of size 1
};

}  // namespace

std::vector<Grid> inner_values(Agreement& agreement, Side side, Index op) { return Opener(agreement, side, op).open(); }

std::vector<Grid> forms_of_mask(const Grid& mask) {
  if (!mask.is_two_valued()) return {};
  const Grid plain = mask.unbroadcast();
  const double high = *std::max_element(plain.numbers.begin(), plain.numbers.end());
  const auto form = [&](double if_high, double if_low) {
    return mapped(plain, [&](double x, std::size_t) { return x == high ? if_high : if_low; });
  };
  std::vector<Grid> forms{form(1, 0), form(0, 1)};
  // Only an additive mask tells which of its two numbers hides.
  if (high == 0) forms.push_back(form(0, -kFar));
  return forms;
}

}  // namespace samebits::trace
