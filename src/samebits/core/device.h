#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace samebits {

// Where a tensor's elements are kept and its ops run. It changes no bit.
//
// A GPU without an index stands for the thread's current one, and as in PyTorch equals no GPU that has an index. A
// tensor's GPU always has one.
class Device {
 public:
  enum Type : std::uint8_t { Cpu, Cuda };
  static constexpr int kNoIndex = -1;
  static constexpr int kMostGpus = 128;

  // None of these asks whether the GPU exists.
  constexpr Device() = default;
  constexpr Device(Type type) : type_(type) {}
  Device(Type type, int index);
  // "cpu", "cuda" or "cuda:N". Throws for any other name.
  Device(std::string_view name);
  Device(const std::string& name) : Device(std::string_view(name)) {}
  Device(const char* name) : Device(std::string_view(name)) {}

  constexpr bool is_cuda() const { return type_ == Cuda; }
  // Among the GPUs that CUDA_VISIBLE_DEVICES leaves. The CPU has none.
  constexpr int index() const { return index_; }
  constexpr bool has_index() const { return index_ != kNoIndex; }
  bool operator==(const Device&) const = default;

 private:
  Type type_ = Cpu;
  std::int16_t index_ = kNoIndex;
};

// "cpu", "cuda" or "cuda:N".
std::string to_string(Device device);

// Throws PyTorch's error for an op whose tensors are on both.
[[noreturn]] void refuse_mixed_devices(std::string_view op, Device first, Device second);

}  // namespace samebits
