#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace samebits {

// Where a tensor's elements are kept and its ops run. It changes no bit. A process uses one GPU.
class Device {
 public:
  enum Type : std::uint8_t { Cpu, Cuda };

  constexpr Device() = default;
  constexpr Device(Type type) : type_(type) {}
  // "cpu" or "cuda", perhaps followed by ":0". Throws for any other name, but does not ask whether there is a GPU.
  Device(std::string_view name);
  Device(const std::string& name) : Device(std::string_view(name)) {}
  Device(const char* name) : Device(std::string_view(name)) {}

  constexpr bool is_cuda() const { return type_ == Cuda; }
  bool operator==(const Device&) const = default;

 private:
  Type type_ = Cpu;
};

// "cpu" or "cuda:0".
constexpr std::string_view to_string(Device device) { return device.is_cuda() ? "cuda:0" : "cpu"; }

}  // namespace samebits
