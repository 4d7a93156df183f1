#pragma once

// Moves bytes between ranks, and does nothing else. Not part of the public interface.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace samebits::distributed::internal {

using Seconds = std::chrono::duration<double>;

// Messages meet only within a channel, so a rank that is out of step never takes data for a roll call.
enum class Channel : std::uint8_t { RollCall, Data };

// Messages that travel at once. Between two ranks they arrive in order, each in a receive of exactly its size.
struct Exchange {
  struct Send {
    int peer;
    std::span<const std::byte> bytes;
  };
  struct Receive {
    int peer;
    std::span<std::byte> bytes;
  };

  Channel channel = Channel::Data;
  std::vector<Send> sends = {};
  std::vector<Receive> receives = {};
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Waits for every message. If none completes for `patience`, it returns a rank that it waits for, and must not be
  // called again. Either way it touches the messages' memory no more.
  virtual std::optional<int> run(const Exchange& exchange, Seconds patience) = 0;
};

}  // namespace samebits::distributed::internal
