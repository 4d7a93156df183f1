#pragma once

// The parts of summarize() that know about layouts and element types.

#include <cstddef>
#include <cstdint>
#include <span>

#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/survey.h"
#include "samebits/trace/summary.h"

namespace samebits::trace {

// Part of the file format: the hash is taken over blocks of this size.
inline constexpr std::size_t kHashBlockBytes = 16384;

// Those of this machine, slowest first.
std::span<const cpu::Surveyor> surveyors();
Summary summarize(const Array& array, int threads, const cpu::Surveyor& surveyor);

// Reads an array's bytes in row-major order.
class RowMajorReader {
 public:
  RowMajorReader(const Array& array, const cpu::Surveyor& surveyor);

  // The bytes themselves if they lie in order and aligned, or else null.
  const std::byte* in_place() const { return in_place_; }
  // The bytes repeat after this many, because outer dimensions were expanded.
  std::size_t period() const { return period_; }
  // The range must hold whole elements.
  void copy(std::size_t begin, std::size_t bytes, std::byte* to) const;

 private:
  const std::byte* data_;
  const std::byte* in_place_ = nullptr;
  std::int64_t width_;
  std::size_t period_;
  const cpu::Surveyor& surveyor_;
  cpu::Walk<1> walk_;
};

// Of at most one block of aligned elements. Each part of a complex number counts by itself.
cpu::Spread spread_of(ElementType type, std::span<const std::byte> block, const cpu::Surveyor& surveyor);

// Makes every NaN the canonical one, and every true 1.
void make_canonical(ElementType type, std::span<std::byte> elements);

}  // namespace samebits::trace
