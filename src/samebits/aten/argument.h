#pragma once

// A call from PyTorch's dispatcher, without Python and without PyTorch's headers.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits::aten {

// A dtype of PyTorch's, as DLPack describes it.
struct ScalarType {
  enum Code : std::uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBFloat = 4, kComplex = 5, kBool = 6 };
  static constexpr std::uint8_t kFirstFloat8 = 10;  // from here on, the float8 kinds in DType's order
  std::uint8_t code = kBool;                        // any other stands for a kind of small floating-point number
  std::uint8_t bits = 8;

  static ScalarType of(DType dtype);
  std::optional<DType> native() const;
  // int8, int16, uint16 and uint32. They are copied to and from int64.
  bool is_narrow_integer() const { return (code == kInt || code == kUInt) && bits < 64 && !native(); }
  // The native dtype, or int64 for a narrow integer. Throws NotCovered for the rest.
  DType computed_as() const;
  // Whether it is bool or an integer.
  bool is_integral() const { return code == kInt || code == kUInt || code == kBool; }
  std::string name() const;

  bool operator==(const ScalarType&) const = default;
};

// A tensor of PyTorch's, whose memory the caller keeps alive during the call. It may be misaligned, as weights mapped
// from a file are. The kernels bear that as PyTorch's do: no vector access of theirs needs alignment.
struct TensorRef {
  std::byte* data = nullptr;
  ScalarType type;
  Device device = Device::Cpu;
  Shape shape;
  Shape strides;
  bool is_defined = true;      // a list may hold None
  bool is_conjugated = false;  // PyTorch's conjugate bit: the values are the conjugates of what is in memory

  // From the first element to just past the last.
  std::size_t span_bytes() const;
  bool is_same(const TensorRef& other) const {
    return data == other.data && type == other.type && shape == other.shape && strides == other.strides &&
           is_conjugated == other.is_conjugated;
  }
};

// An integer beyond int64, which can be used only as a floating-point number.
struct HugeInteger {
  double value;
};

// None is the first alternative, and also stands for what no overload reads, such as a layout or a device.
using Argument = std::variant<std::monostate, TensorRef, Scalar, Shape, std::vector<TensorRef>, std::string_view,
                              ScalarType, HugeInteger, std::vector<double>>;
using Arguments = std::span<const Argument>;

// As arguments, these are numbers.
enum class MemoryFormat : std::uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

// What an overload can ask of PyTorch.
class Caller {
 public:
  virtual ~Caller() = default;

  // Makes the tensor that is the call's result at `position`, with uninitialised elements.
  virtual std::byte* allocate(std::size_t position, const Shape& shape, const Shape& strides, ScalarType type,
                              Device device) = 0;
  // Takes the next draw of the call's generator, or of the default one, as a generator that is good for one op.
  virtual Generator draw() = 0;
  virtual DType default_dtype() = 0;
  // Whether PyTorch's own kernels run on one thread, and so write in index order.
  virtual bool is_sequential() = 0;
};

}  // namespace samebits::aten
