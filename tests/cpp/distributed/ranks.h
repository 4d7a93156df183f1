#pragma once

// Ranks within one process. They are threads that take turns, each with its own state of the default generator.

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "samebits/distributed/replica.h"
#include "samebits/samebits.h"

namespace samebits::testing {

using distributed::internal::Exchange;
using distributed::internal::Group;
using distributed::internal::Members;
using distributed::internal::Replica;
using distributed::internal::Seconds;

struct RankOutcome {
  std::string error;
  std::uint64_t bytes_on_the_wire = 0;
  std::size_t messages = 0;
};

struct Wires {
  std::mutex turn;
  std::condition_variable changed;
  std::map<std::tuple<int, int, distributed::internal::Channel>, std::deque<std::vector<std::byte>>> queues;
};

class ThreadTransport final : public distributed::internal::Transport {
 public:
  ThreadTransport(Wires& wires, int rank, int size) : wires_(wires), turn_(wires.turn), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::optional<int> run(const Exchange& exchange, Seconds patience) override {
    for (const Exchange::Send& send : exchange.sends) {
      wires_.queues[{rank_, send.peer, exchange.channel}].emplace_back(send.bytes.begin(), send.bytes.end());
      bytes += send.bytes.size();
    }
    messages += exchange.sends.size();
    wires_.changed.notify_all();
    for (const Exchange::Receive& receive : exchange.receives) {
      auto& queue = wires_.queues[{receive.peer, rank_, exchange.channel}];
      const Generator::State own = default_generator().get_state();
      const bool has_come = wires_.changed.wait_for(turn_, patience, [&] { return !queue.empty(); });
      default_generator().set_state(own);
      if (!has_come) return receive.peer;
      if (queue.front().size() != receive.bytes.size()) throw std::logic_error("a message has another size");
      std::copy(queue.front().begin(), queue.front().end(), receive.bytes.begin());
      queue.pop_front();
    }
    return std::nullopt;
  }

  std::uint64_t bytes = 0;
  std::size_t messages = 0;

 private:
  Wires& wires_;
  std::unique_lock<std::mutex> turn_;
  int rank_, size_;
};

// Each rank starts from seed 0.
inline std::vector<RankOutcome> on_ranks(int count, const std::function<void(Group&)>& program) {
  Wires wires;
  std::vector<RankOutcome> outcomes(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadTransport transport(wires, rank, count);
      distributed::internal::RandomStreams streams;
      Group group(&transport, streams);
      manual_seed(0);
      try {
        program(group);
      } catch (const std::exception& error) {
        outcomes[rank].error = error.what();
      }
      outcomes[rank].bytes_on_the_wire = transport.bytes;
      outcomes[rank].messages = transport.messages;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return outcomes;
}

inline Tensor parameter(const Shape& shape, DType dtype = DType::Float32) {
  return ones(shape, dtype).requires_grad_();
}

}  // namespace samebits::testing
