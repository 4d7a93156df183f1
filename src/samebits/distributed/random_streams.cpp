#include "samebits/distributed/random_streams.h"

#include <algorithm>

namespace samebits::distributed::internal {

void RandomStreams::notice_seeding() {
  if (seedings_ == default_generator().seedings()) return;
  seedings_ = default_generator().seedings();
  ++round_;
  taken_ = 0;
}

std::int64_t RandomStreams::taken() {
  notice_seeding();
  return taken_;
}

std::optional<std::int64_t> RandomStreams::stream_of(const Ticket& ticket) {
  notice_seeding();
  return ticket.round == round_ ? ticket.stream : std::nullopt;
}

RandomStreams::Ticket RandomStreams::issue(std::optional<std::int64_t> stream) {
  notice_seeding();
  if (stream) taken_ = std::max(taken_, *stream + 1);
  return {stream, round_};
}

void RandomStreams::restore(std::int64_t taken) {
  notice_seeding();
  taken_ = taken;
}

RandomStreams& process_streams() {
  static RandomStreams streams;
  return streams;
}

Generator shard_generator(std::int64_t stream, std::int64_t step, std::int64_t shard) {
  // No step is negative, and loaders fork by -1.
  constexpr std::int64_t kLaterStreams = -2;
  return stream == 0 ? default_generator().fork({step, shard})
                     : default_generator().fork({kLaterStreams, stream, step, shard});
}

}  // namespace samebits::distributed::internal
