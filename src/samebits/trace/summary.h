#pragma once

// What a trace keeps of a value, whichever framework made it. docs/reference/trace.md defines the hash.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "samebits/core/shape.h"

namespace samebits::trace {

// The numbers are part of the file format.
enum class ElementType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  UInt64,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

struct ElementInfo {
  std::string_view name;  // PyTorch's and NumPy's
  std::size_t size;
};
inline constexpr ElementInfo kElementTypes[] = {
    {"bool", 1},     {"uint8", 1},   {"int8", 1},    {"uint16", 2},    {"int16", 2},
    {"uint32", 4},   {"int32", 4},   {"uint64", 8},  {"int64", 8},     {"float16", 2},
    {"bfloat16", 2}, {"float32", 4}, {"float64", 8}, {"complex64", 8}, {"complex128", 16},
};
constexpr const ElementInfo& info(ElementType type) { return kElementTypes[static_cast<int>(type)]; }
constexpr std::optional<ElementType> element_type_named(std::string_view name) {
  for (std::size_t i = 0; i < std::size(kElementTypes); ++i) {
    if (kElementTypes[i].name == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

struct Hash {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  bool operator==(const Hash&) const = default;
  bool operator<(const Hash& other) const { return high != other.high ? high < other.high : low < other.low; }
};
struct HashOfHash {
  std::size_t operator()(const Hash& hash) const { return hash.low; }
};
// 32 hexadecimal digits.
std::string to_string(const Hash& hash);
// XXH3-128.
Hash hash_bytes(std::span<const std::byte> bytes);

// They never decide that two values agree. The first three are over the finite elements, and 0 if there is none.
struct Statistics {
  float min = 0;
  float max = 0;
  float mean = 0;
  std::uint64_t not_finite = 0;
};

struct Summary {
  Hash hash;  // of the type and the elements in row-major order, but not of the shape: a reshape keeps it
  ElementType type = ElementType::UInt8;
  Shape shape;
  Statistics statistics;
};

// Borrowed elements in the machine's byte order. Strides are in bytes, and may be negative or zero.
struct Array {
  const std::byte* data = nullptr;
  ElementType type = ElementType::UInt8;
  Shape shape;
  Shape strides;

  std::size_t bytes() const { return static_cast<std::size_t>(numel(shape)) * info(type).size; }
};

// The result depends on no setting, and the caller's floating-point flags stay as they were.
Summary summarize(const Array& array, int threads);

// Fills `out`, of array.bytes() bytes, with what the hash is taken of: row-major elements, every NaN canonical.
void copy_canonical(const Array& array, std::span<std::byte> out);

}  // namespace samebits::trace
