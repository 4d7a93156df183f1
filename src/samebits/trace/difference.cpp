#include "samebits/trace/difference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/half.h"

namespace samebits::trace {
namespace {

// The numbers of a value, unpacked a piece at a time. A complex element is two.
class Numbers {
 public:
  Numbers(Reader& reader, const Reader::ElementCursor& cursor, ElementType type)
      : reader_(reader), cursor_(cursor), type_(type) {
    if (type == ElementType::Complex64) type_ = ElementType::Float32;
    if (type == ElementType::Complex128) type_ = ElementType::Float64;
    width_ = info(type_).size;
  }

  std::size_t left() const { return (piece_.size() - offset_ + cursor_.bytes_left) / width_; }
  ElementType type() const { return type_; }

  // The bits of the next number, which the functions below interpret.
  std::uint64_t next() {
    while (piece_.size() - offset_ < width_) {
      piece_.erase(0, std::exchange(offset_, 0));
      reader_.read_elements(cursor_, piece_);
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, piece_.data() + offset_, width_);
    offset_ += width_;
    return bits;
  }

  double value(std::uint64_t raw) const {
    switch (type_) {
      case ElementType::Float64:
        return std::bit_cast<double>(raw);
      case ElementType::Float32:
        return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
      case ElementType::BFloat16:
        return std::bit_cast<float>(static_cast<std::uint32_t>(raw << 16));
      case ElementType::Float16:
        return half::widen(Float16{static_cast<std::uint16_t>(raw)});
      default:
        return is_signed_integer() ? static_cast<double>(sign_extended(raw)) : static_cast<double>(raw);
    }
  }

  double value_or_mask(std::uint64_t raw) const {
    const double lowest = type_ == ElementType::Float64 ? -1.79e308 : type_ == ElementType::Float16 ? -65504 : -3.38e38;
    const double number = value(raw);
    return number <= lowest ? -std::numeric_limits<double>::infinity() : number;
  }

  // A floating number's place among all of its type, in rising order.
  std::uint64_t place(std::uint64_t raw) const {
    const std::uint64_t sign = std::uint64_t{1} << (8 * width_ - 1);
    return (raw & sign) != 0 ? sign - (raw ^ sign) : sign + raw;
  }

  std::string text(std::uint64_t raw) const {
    if (type_ == ElementType::Float64) return fmt::format("{}", value(raw));
    if (type_ >= ElementType::Float16) return fmt::format("{}", static_cast<float>(value(raw)));
    return is_signed_integer() ? std::to_string(sign_extended(raw)) : std::to_string(raw);
  }

 private:
  bool is_signed_integer() const { return info(type_).name.starts_with("int"); }
  std::int64_t sign_extended(std::uint64_t raw) const {
    const std::size_t spare = 64 - 8 * width_;
    return static_cast<std::int64_t>(raw << spare) >> spare;
  }

  Reader& reader_;
  Reader::ElementCursor cursor_;
  std::string piece_;
  std::size_t offset_ = 0;
  ElementType type_;
  std::size_t width_;
};

std::optional<Numbers> numbers_of(Runs& runs, Side side, Index value) {
  const Slot& slot = runs[side].values[value];
  const std::optional<Reader::ElementCursor> cursor = runs.reader(side).find_elements(runs.hash(side, value));
  if (!cursor || cursor->bytes_left != static_cast<std::size_t>(slot.count) * info(slot.type).size) return std::nullopt;
  return Numbers(runs.reader(side), *cursor, slot.type);
}

}  // namespace

std::optional<Difference> measure(Runs& runs, Pair values) {
  const std::int64_t count = runs[kA].values[values[kA]].count;
  if (count != runs[kB].values[values[kB]].count || count == 0) return std::nullopt;
  std::optional<Numbers> a = numbers_of(runs, kA, values[kA]), b = numbers_of(runs, kB, values[kB]);
  if (!a || !b || a->left() != b->left()) return std::nullopt;

  const std::size_t size = a->left(), per_element = size / static_cast<std::size_t>(count);
  const bool same_type = a->type() == b->type();
  Difference found;
  double largest = 0, largest_mask = 0, widest_gap = -1;
  std::uint64_t worst_a = 0, worst_b = 0;
  std::int64_t last_counted = -1;
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint64_t bits_a = a->next(), bits_b = b->next();
    if (i == 0) std::tie(worst_a, worst_b) = std::pair(bits_a, bits_b);
    const double x = a->value_or_mask(bits_a), y = b->value_or_mask(bits_b);
    const bool is_mask = x == y && x <= kHighestMask;
    double& magnitude = is_mask ? largest_mask : largest;
    magnitude = std::max({magnitude, std::isfinite(x) ? std::abs(x) : 0, std::isfinite(y) ? std::abs(y) : 0});
    if (same_type ? bits_a == bits_b : x == y || (std::isnan(x) && std::isnan(y))) continue;
    const auto element = static_cast<std::int64_t>(i / per_element);
    if (std::exchange(last_counted, element) != element && found.elements++ == 0) found.first = element;
    const double gap = x == y ? 0 : std::isnan(x - y) ? std::numeric_limits<double>::infinity() : std::abs(x - y);
    if (gap > widest_gap)
      std::tie(widest_gap, found.worst, worst_a, worst_b) = std::tuple(gap, element, bits_a, bits_b);
  }
  found.text = {a->text(worst_a), b->text(worst_b)};
  if (same_type && a->type() >= ElementType::Float16 && !std::isnan(a->value(worst_a)) &&
      !std::isnan(b->value(worst_b))) {
    found.ulp = std::max(a->place(worst_a), b->place(worst_b)) - std::min(a->place(worst_a), b->place(worst_b));
  }
  if (largest == 0 || largest >= kLargestBesideMask) largest = std::max(largest, largest_mask);
  found.relative = widest_gap <= 0 ? 0 : widest_gap / largest;
  return found;
}

std::optional<std::vector<double>> load_numbers(Runs& runs, Side side, Index value) {
  std::optional<Numbers> source = numbers_of(runs, side, value);
  if (!source) return std::nullopt;
  std::vector<double> numbers(source->left());
  for (double& number : numbers) number = source->value_or_mask(source->next());
  return numbers;
}

Tolerance::Distance Tolerance::judge(Pair values) {
  if (runs_.equal(values)) return Distance::Close;
  const Slot &a = runs_[kA].values[values[kA]], &b = runs_[kB].values[values[kB]];
  if (a.count != b.count || std::max(a.type, b.type) < ElementType::Float16)
    return Distance::Far;  // integers are exact
  const std::uint64_t key = std::uint64_t{runs_.content(kA, values[kA])} << 32 | runs_.content(kB, values[kB]);
  const auto [entry, is_new] = judged_.try_emplace(key, Distance::Unknown);
  if (!is_new) return entry->second;
  if (const std::optional<Difference> difference = measure(runs_, values)) {
    entry->second = difference->relative <= rtol_ ? Distance::Close : Distance::Far;
  }
  return entry->second;
}

}  // namespace samebits::trace
