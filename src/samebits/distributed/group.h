#pragma once

// The ranks of a job, and how they make sure that they are doing the same thing. Not part of the public interface.
//
// Whatever ranks do together starts with a roll call, and so does a rank's exit. So a rank that has failed, left or
// gone another way is met at once, and every rank gets the same account of it.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/distributed/random_streams.h"
#include "samebits/distributed/transport.h"

namespace samebits::distributed::internal {

inline constexpr Seconds kDefaultPatience{1800};

// What a rank says at a roll call.
struct Statement {
  // The values must be equal on all ranks. A topic only serves the message.
  struct Claim {
    std::string topic;
    std::string value;
  };

  std::string activity;  // completes "rank 2 is ..."
  std::vector<Claim> claims = {};
  std::string failure = {};  // completes "rank 2 failed ..."
};

// For one thread at a time.
class Group {
 public:
  // Without a transport it is one rank alone.
  explicit Group(Transport* transport = nullptr, RandomStreams& streams = process_streams())
      : transport_(transport), streams_(&streams) {}

  int rank() const { return transport_ != nullptr ? transport_->rank() : 0; }
  int size() const { return transport_ != nullptr ? transport_->size() : 1; }
  std::uint64_t bytes_sent() const { return bytes_sent_; }
  // This rank's own record of them.
  RandomStreams& streams() const { return *streams_; }

  // Throws, on every rank and naming one, unless all have made this statement and none has a failure.
  void roll_call(const Statement& statement, Seconds patience);

  // Runs work with exchanges that every rank is bound to after a roll call. If it throws, the others cannot be told,
  // and the group refuses all further use.
  void in_lockstep(FunctionRef<void()> work);
  void exchange(const Exchange& exchange, Seconds patience);
  // Every rank's text, by rank. All are equally long.
  std::vector<std::string> gather(const std::string& own, Seconds patience);

  // This rank's last roll call. Returns why the job must be aborted, or nothing if all ranks are ending. It is for an
  // exit handler, so it neither throws nor calls the host.
  std::optional<std::string> leave(Seconds patience);

 private:
  void run(const Exchange& exchange, Seconds patience);
  // `sizes` are those of every rank's text.
  std::vector<std::string> gather(Channel channel, const std::string& own, const std::vector<std::size_t>& sizes,
                                  Seconds patience);
  // What is wrong, if anything is.
  std::optional<std::string> compare(const Statement& statement, Seconds patience);

  Transport* transport_;
  RandomStreams* streams_;
  std::uint64_t bytes_sent_ = 0;
  std::optional<std::string> broken_;  // why nothing more can be exchanged
};

// The ranks that the launcher started, or this process alone. The first call starts MPI and arranges for the exit.
// It ends the process if the other ranks do not join within `patience`, since MPI's start cannot be interrupted.
Group& world(Seconds patience = kDefaultPatience);

}  // namespace samebits::distributed::internal
