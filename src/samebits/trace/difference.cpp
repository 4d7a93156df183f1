#include "samebits/trace/difference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/half.h"

namespace samebits::trace {
namespace {

// The numbers of a value. A complex element is two.
class Numbers {
 public:
  Numbers(std::string bytes, ElementType type) : bytes_(std::move(bytes)), type_(type) {
    if (type == ElementType::Complex64) type_ = ElementType::Float32;
    if (type == ElementType::Complex128) type_ = ElementType::Float64;
    width_ = info(type_).size;
  }

  std::size_t size() const { return bytes_.size() / width_; }
  ElementType type() const { return type_; }

  std::uint64_t bits(std::size_t i) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes_.data() + i * width_, width_);
    return bits;
  }

  double value(std::size_t i) const {
    const std::uint64_t raw = bits(i);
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

  // The number's place among all of its type, in rising order.
  std::uint64_t place(std::size_t i) const {
    const std::uint64_t raw = bits(i), sign = std::uint64_t{1} << (8 * width_ - 1);
    if (type_ >= ElementType::Float16) return (raw & sign) != 0 ? sign - (raw ^ sign) : sign + raw;
    return is_signed_integer() ? raw ^ sign : raw;
  }

  std::string text(std::size_t i) const {
    if (type_ == ElementType::Float64) return fmt::format("{}", value(i));
    if (type_ >= ElementType::Float16) return fmt::format("{}", static_cast<float>(value(i)));
    return is_signed_integer() ? std::to_string(sign_extended(bits(i))) : std::to_string(bits(i));
  }

 private:
  bool is_signed_integer() const { return info(type_).name.starts_with("int"); }
  std::int64_t sign_extended(std::uint64_t raw) const {
    const std::size_t spare = 64 - 8 * width_;
    return static_cast<std::int64_t>(raw << spare) >> spare;
  }

  std::string bytes_;
  ElementType type_;
  std::size_t width_;
};

std::optional<Numbers> numbers_of(Runs& runs, Side side, Index value) {
  const Slot& slot = runs[side].values[value];
  std::optional<std::string> bytes = runs.reader(side).elements(runs.hash(side, value));
  if (!bytes || bytes->size() != static_cast<std::size_t>(slot.count) * info(slot.type).size) return std::nullopt;
  return Numbers(std::move(*bytes), slot.type);
}

}  // namespace

std::optional<Difference> measure(Runs& runs, Pair values) {
  const std::int64_t count = runs[kA].values[values[kA]].count;
  if (count != runs[kB].values[values[kB]].count || count == 0) return std::nullopt;
  const std::optional<Numbers> a = numbers_of(runs, kA, values[kA]), b = numbers_of(runs, kB, values[kB]);
  if (!a || !b || a->size() != b->size()) return std::nullopt;

  const std::size_t per_element = a->size() / static_cast<std::size_t>(count);
  const bool same_type = a->type() == b->type();
  Difference found;
  double largest = 0, widest_gap = -1;
  std::size_t worst = 0;
  std::int64_t last_counted = -1;
  for (std::size_t i = 0; i < a->size(); ++i) {
    const double x = a->value(i), y = b->value(i);
    largest = std::max({largest, std::isfinite(x) ? std::abs(x) : 0, std::isfinite(y) ? std::abs(y) : 0});
    if (same_type ? a->bits(i) == b->bits(i) : x == y || (std::isnan(x) && std::isnan(y))) continue;
    const auto element = static_cast<std::int64_t>(i / per_element);
    if (std::exchange(last_counted, element) != element && found.elements++ == 0) found.first = element;
    const double gap = std::isnan(x - y) ? std::numeric_limits<double>::infinity() : std::abs(x - y);
    if (gap > widest_gap) std::tie(widest_gap, worst) = std::pair(gap, i);
  }
  found.worst = static_cast<std::int64_t>(worst / per_element);
  found.text = {a->text(worst), b->text(worst)};
  if (same_type && !std::isnan(a->value(worst)) && !std::isnan(b->value(worst))) {
    found.ulp = std::max(a->place(worst), b->place(worst)) - std::min(a->place(worst), b->place(worst));
  }
  found.relative = widest_gap <= 0 ? 0 : widest_gap / largest;
  return found;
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
