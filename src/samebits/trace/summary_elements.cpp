#include "samebits/trace/summary_elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace samebits::trace {
namespace {

template <class T>
T element_at(const std::byte* data, std::size_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

// Copies the rectangle of `block` from (first_row, first_column) on. `to` is the place of the block's first element.
template <std::int64_t kWidth>
void copy_one_by_one(const std::byte* from, const cpu::Block<1>& block, std::int64_t first_row,
                     std::int64_t first_column, std::byte* to) {
  const std::int64_t row_stride = block.row_stride[0];
  const std::int64_t column_stride = block.column_stride[0];
  const std::int64_t rows = block.rows;
  const std::int64_t columns = block.columns;
  // Where neighbouring rows share cache lines, a narrow strip uses each line up before it is evicted.
  const std::int64_t strip = std::abs(row_stride) < std::abs(column_stride) ? 8 : columns;
  for (std::int64_t left = first_column; left < columns; left += strip) {
    const std::int64_t right = std::min(left + strip, columns);
    for (std::int64_t r = first_row; r < rows; ++r) {
      for (std::int64_t c = left; c < right; ++c) {
        std::memcpy(to + (r * columns + c) * kWidth, from + r * row_stride + c * column_stride, kWidth);
      }
    }
  }
}

template <std::int64_t kWidth>
void repeat_in_rows(const std::byte* from, const cpu::Block<1> block, std::byte* to) {
  for (std::int64_t r = 0; r < block.rows; ++r) {
    const auto element = element_at<std::array<std::byte, kWidth>>(from + r * block.row_stride[0], 0);
    for (std::int64_t c = 0; c < block.columns; ++c, to += kWidth) std::memcpy(to, &element, kWidth);
  }
}

bool is_aligned_to(const std::byte* data, std::int64_t width) {
  return reinterpret_cast<std::uintptr_t>(data) % static_cast<std::uintptr_t>(std::min<std::int64_t>(width, 8)) == 0;
}

template <std::int64_t kWidth>
void copy_rectangle(const std::byte* from, const cpu::Block<1>& block, std::byte* to, const cpu::Surveyor& surveyor) {
  const std::int64_t column_stride = block.column_stride[0];
  if (column_stride == 0) return repeat_in_rows<kWidth>(from, block, to);
  if (column_stride == kWidth) {
    const std::int64_t row_bytes = block.columns * kWidth;
    for (std::int64_t r = 0; r < block.rows; ++r) {
      std::memcpy(to + r * row_bytes, from + r * block.row_stride[0], static_cast<std::size_t>(row_bytes));
    }
    return;
  }
  if (kWidth != 4 || block.row_stride[0] != 4 || column_stride % 4 != 0 || !is_aligned_to(from, 4) ||
      !is_aligned_to(to, 4)) {
    return copy_one_by_one<kWidth>(from, block, 0, 0, to);
  }
  surveyor.transpose_squares(reinterpret_cast<const float*>(from), column_stride / 4, block.rows, block.columns,
                             reinterpret_cast<float*>(to));
  copy_one_by_one<kWidth>(from, block, 0, block.columns - block.columns % surveyor.square, to);
  copy_one_by_one<kWidth>(from, block, block.rows - block.rows % surveyor.square, 0, to);
}

float float_from_float16(std::uint16_t bits) {
  const std::uint32_t magnitude = std::uint32_t{bits & 0x7fffU} << 13;
  const std::uint32_t sign = std::uint32_t{bits & 0x8000U} << 16;
  const float finite = std::bit_cast<float>(magnitude) * 0x1p112F;
  const std::uint32_t top_exponent = magnitude >= (0x7c00U << 13) ? 0x7f800000U : 0;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(finite) | top_exponent | sign);
}

template <class T, class ToFloat>
cpu::Spread spread_as_floats(std::span<const std::byte> block, const cpu::Surveyor& surveyor, const ToFloat& to_float) {
  constexpr std::size_t kBatch = 2048;
  std::array<float, kBatch> floats;
  cpu::Spread total;
  for (std::size_t begin = 0, count = block.size() / sizeof(T); begin < count; begin += kBatch) {
    const std::size_t size = std::min(kBatch, count - begin);
    for (std::size_t i = 0; i < size; ++i) floats[i] = to_float(element_at<T>(block.data(), begin + i));
    total.merge(surveyor.spread_of_floats(floats.data(), size));
  }
  return total;
}

template <class T>
cpu::Spread spread_of_integers(std::span<const std::byte> block, const cpu::Surveyor& surveyor) {
  return spread_as_floats<T>(block, surveyor, [](T value) { return static_cast<float>(value); });
}

template <class Bits>
void replace_nans(std::span<std::byte> elements, Bits infinity, Bits quiet_nan) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1;
  for (std::size_t i = 0; i < elements.size() / sizeof(Bits); ++i) {
    const Bits bits = element_at<Bits>(elements.data(), i);
    const Bits canonical = (bits & kMagnitude) > infinity ? quiet_nan : bits;
    std::memcpy(elements.data() + i * sizeof(Bits), &canonical, sizeof(Bits));
  }
}

}  // namespace

RowMajorReader::RowMajorReader(const Array& array, const cpu::Surveyor& surveyor)
    : data_(array.data),
      width_(static_cast<std::int64_t>(info(array.type).size)),
      period_(array.bytes()),
      surveyor_(surveyor),
      walk_(array.shape, {array.strides}) {
  if (period_ == 0) return;
  for (std::size_t d = 0; d < array.shape.size() && (array.shape[d] == 1 || array.strides[d] == 0); ++d) {
    period_ /= static_cast<std::size_t>(array.shape[d]);
  }
  std::int64_t next_stride = width_;
  for (std::size_t d = array.shape.size(); d-- > 0; next_stride *= array.shape[d]) {
    if (array.shape[d] != 1 && array.strides[d] != next_stride) return;
  }
  if (is_aligned_to(data_, width_)) in_place_ = data_;
}

void RowMajorReader::copy(std::size_t begin, std::size_t bytes, std::byte* to) const {
  const auto copy_block = width_ == 1   ? copy_rectangle<1>
                          : width_ == 2 ? copy_rectangle<2>
                          : width_ == 4 ? copy_rectangle<4>
                          : width_ == 8 ? copy_rectangle<8>
                                        : copy_rectangle<16>;
  const std::int64_t first = static_cast<std::int64_t>(begin) / width_;
  walk_.for_each_block(first, first + static_cast<std::int64_t>(bytes) / width_, [&](const cpu::Block<1>& block) {
    copy_block(data_ + block.offset[0], block, to + (block.position - first) * width_, surveyor_);
  });
}

cpu::Spread spread_of(ElementType type, std::span<const std::byte> block, const cpu::Surveyor& surveyor) {
  switch (type) {
    case ElementType::Bool:
      return spread_as_floats<std::uint8_t>(block, surveyor, [](std::uint8_t x) { return static_cast<float>(x != 0); });
    case ElementType::UInt8:
      return spread_of_integers<std::uint8_t>(block, surveyor);
    case ElementType::Int8:
      return spread_of_integers<std::int8_t>(block, surveyor);
    case ElementType::UInt16:
      return spread_of_integers<std::uint16_t>(block, surveyor);
    case ElementType::Int16:
      return spread_of_integers<std::int16_t>(block, surveyor);
    case ElementType::UInt32:
      return spread_of_integers<std::uint32_t>(block, surveyor);
    case ElementType::Int32:
      return spread_of_integers<std::int32_t>(block, surveyor);
    case ElementType::UInt64:
      return spread_of_integers<std::uint64_t>(block, surveyor);
    case ElementType::Int64:
      return spread_of_integers<std::int64_t>(block, surveyor);
    case ElementType::Float16:
      return spread_as_floats<std::uint16_t>(block, surveyor, [](std::uint16_t x) { return float_from_float16(x); });
    case ElementType::BFloat16:
      return spread_as_floats<std::uint16_t>(
          block, surveyor, [](std::uint16_t x) { return std::bit_cast<float>(std::uint32_t{x} << 16); });
    case ElementType::Float32:
    case ElementType::Complex64:
      return surveyor.spread_of_floats(reinterpret_cast<const float*>(block.data()), block.size() / sizeof(float));
    case ElementType::Float64:
    case ElementType::Complex128:
      break;
  }
  return surveyor.spread_of_doubles(reinterpret_cast<const double*>(block.data()), block.size() / sizeof(double));
}

void make_canonical(ElementType type, std::span<std::byte> elements) {
  switch (type) {
    case ElementType::Bool:
      for (std::byte& element : elements) element = static_cast<std::byte>(element != std::byte{0});
      return;
    case ElementType::Float16:
      return replace_nans<std::uint16_t>(elements, 0x7c00, 0x7e00);
    case ElementType::BFloat16:
      return replace_nans<std::uint16_t>(elements, 0x7f80, 0x7fc0);
    case ElementType::Float32:
    case ElementType::Complex64:
      return replace_nans<std::uint32_t>(elements, 0x7f800000, 0x7fc00000);
    case ElementType::Float64:
    case ElementType::Complex128:
      return replace_nans<std::uint64_t>(elements, 0x7ff0000000000000, 0x7ff8000000000000);
    default:
      return;
  }
}

}  // namespace samebits::trace
