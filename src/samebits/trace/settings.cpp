#include "samebits/trace/settings.h"

#include <algorithm>
#include <cmath>

#include "samebits/trace/attributes.h"

namespace samebits::trace {
namespace {

bool have_other_numbers(std::string_view a, std::string_view b) {
  const std::string_view name = a.substr(0, a.find('='));
  const std::vector<double> x = numbers_in(a, name), y = numbers_in(b, name);
  const auto is_near = [](double u, double v) { return std::abs(u - v) <= 0x1p-23 * std::abs(u); };
  return x.size() == y.size() && !std::equal(x.begin(), x.end(), y.begin(), is_near);
}

}  // namespace

std::optional<std::uint64_t> step_where_settings_part(const Runs& runs) {
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  for (std::size_t step = 0; step < std::min(a.size(), b.size()); ++step) {
    const std::vector<std::string_view> x = items_of(a[step].training.schedule),
                                        y = items_of(b[step].training.schedule);
    // Other groups, or another framework's options, cannot be set side by side.
    for (std::size_t i = 0; x.size() == y.size() && i < x.size(); ++i) {
      if (have_other_numbers(x[i], y[i])) return step;
    }
  }
  return std::nullopt;
}

}  // namespace samebits::trace
