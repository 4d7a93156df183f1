// Mutates valid files. Each parser must read the result, or refuse it with a ValueError that names the file.
// The sanitizer builds turn any bad access into a failure. SAMEBITS_FUZZ_ROUNDS multiplies the number of cases.

#include <cstring>
#include <random>
#include <string_view>

#include "io/fixture.h"
#include "samebits/core/buffer.h"
#include "samebits/io/checkpoint_file.h"

namespace samebits::testing {
namespace {

class Mutator {
 public:
  explicit Mutator(int seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return limit == 0 ? 0 : random_() % limit; }

  std::string bytes(std::string text) {
    for (std::size_t edits = 1 + below(3); edits > 0 && !text.empty(); --edits) {
      const std::size_t at = below(below(2) == 0 ? text.size() : std::min<std::size_t>(text.size(), 16));
      const std::size_t length = 1 + below(12);
      const std::size_t source = below(text.size());
      switch (below(6)) {
        case 0:
          text.resize(source);
          break;
        case 1:
          text.erase(at, length);
          break;
        case 2:
          text.insert(at, text.substr(source, length));
          break;
        case 3:
          text[at] = below(2) == 0 ? '\0' : '\xff';
          break;
        default:
          text[at] = static_cast<char>(text[at] ^ (1 << below(8)));
      }
    }
    return text;
  }

  // Replaces words and numbers, so that most results are still JSON and reach the checks behind the syntax.
  std::string json(std::string text) {
    constexpr std::string_view kValues[] = {"0",
                                            "1",
                                            "4",
                                            "8",
                                            "-1",
                                            "1.5",
                                            "1e999",
                                            "2147483648",
                                            "288230376151711744",
                                            "9223372036854775807",
                                            "9223372036854775808",
                                            "18446744073709551616",
                                            "null",
                                            "true",
                                            "[]",
                                            "{}",
                                            "[[[[[[[[[0]]]]]]]]]",
                                            "0,0",
                                            "\"\"",
                                            "\"F64\"",
                                            "\"BOOL\"",
                                            "\"\\ud800\"",
                                            "\"__metadata__\"",
                                            R"({"float":"nan"})",
                                            R"({"tensor":"0/step"})"};
    for (std::size_t edits = 1 + below(2); edits > 0; --edits) {
      const std::string donor(token(text));
      const std::string_view old = token(text);
      text.replace(old.data() - text.data(), old.size(), below(3) == 0 ? donor : kValues[below(std::size(kValues))]);
    }
    return text;
  }

 private:
  std::string_view token(std::string_view text) {
    constexpr std::string_view kPunctuation = "{}[]:, ";
    const std::size_t inside = text.find_last_not_of(kPunctuation, 2 + below(text.size() - 2));
    if (inside == std::string_view::npos) return text.substr(1, 0);
    const std::size_t first = text.find_last_of(kPunctuation, inside) + 1;
    return text.substr(first, text.find_first_of(kPunctuation, inside) - first);
  }

  std::mt19937_64 random_;
};

class Fuzz : public InFolder {
 protected:
  // `attempt` writes a file and parses it. Returns the share that was accepted.
  template <class Attempt>
  double fuzz(int cases, const Attempt& attempt) {
    const char* rounds = std::getenv("SAMEBITS_FUZZ_ROUNDS");
    cases *= rounds != nullptr ? std::stoi(rounds) : 1;
    int accepted = 0;
    for (int seed = 0; seed < cases && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Mutator mutator(seed);
      reset_peak_bytes();
      const std::size_t live = live_bytes();
      try {
        attempt(mutator);
        ++accepted;
      } catch (const ValueError& error) {
        EXPECT_NE(std::string_view(error.what()).find(path.native()), std::string_view::npos) << error.what();
      } catch (const std::exception& error) {
        ADD_FAILURE() << "not a ValueError: " << error.what();
      }
      EXPECT_LT(peak_bytes(), live + (1 << 20));
    }
    return static_cast<double>(accepted) / cases;
  }
};

TEST_F(Fuzz, Safetensors) {
  save({{"a", arange(2.0)},
        {"b", ones({2, 2}, DType::Bool)},
        {"c", zeros({0, 3})},
        {"d", full({}, 7)},
        {"é", ones({2}, DType::Float16)}},
       path, {{"key", "value"}});
  const std::string valid = contents_of(path);
  std::uint64_t length = 0;
  std::memcpy(&length, valid.data(), sizeof(length));
  const double accepted = fuzz(6000, [&](Mutator& mutator) {
    const std::string old_header = valid.substr(sizeof(length), length);
    const std::string header = mutator.below(4) == 0 ? mutator.bytes(old_header) : mutator.json(old_header);
    const std::uint64_t new_length = header.size();
    std::string file(reinterpret_cast<const char*>(&new_length), sizeof(new_length));
    file += header;
    file += valid.substr(sizeof(length) + length);
    put(path, mutator.below(3) == 0 ? mutator.bytes(valid) : file);
    std::size_t bytes = 0;
    for (const auto& entry : load(path)) bytes += entry.second.numel() * size_of(entry.second.dtype());
    EXPECT_EQ(bytes, valid.size() - sizeof(length) - length);
  });
  EXPECT_GT(accepted, 0.02);
  EXPECT_LT(accepted, 0.5);
}

TEST_F(Fuzz, NoDamagedCheckpointLoads) {
  const Tensor weights = arange(5.0);
  save_checkpoint({{"weights", weights}}, path, {{"step", 3}});
  const std::string valid = contents_of(path);
  for (std::size_t bit = 0; bit < valid.size() * 8; ++bit) {
    std::string flipped = valid;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    put(path, flipped);
    EXPECT_THROW(load_checkpoint({{"weights", weights}}, path), ValueError) << "bit " << bit;
  }
  fuzz(1500, [&](Mutator& mutator) {
    put(path, mutator.bytes(valid));
    load_checkpoint({{"weights", weights}}, path);
    EXPECT_EQ(contents_of(path), valid);
  });
}

// These have a right checksum, as a faulty writer's would.
TEST_F(Fuzz, CheckpointState) {
  Training<optim::AdamW> run(1, optim::AdamWOptions{});
  run.train(3);
  const fs::path valid_path = folder / "valid";
  save_checkpoint(run.parts(), valid_path, {{"step", 3}, {"loss", 0.5}}, {{"--width", 4}});
  const internal::CheckpointFile valid = internal::read_checkpoint_file(valid_path);
  Training<optim::AdamW> other(2, optim::AdamWOptions{});
  const double accepted = fuzz(600, [&](Mutator& mutator) {
    internal::CheckpointFile file = valid;
    if (mutator.below(6) != 0) {
      file.state = mutator.json(file.state);
    } else {
      auto entry = file.tensors.extract(std::next(file.tensors.begin(), mutator.below(file.tensors.size())));
      if (mutator.below(2) == 0) file.tensors.emplace(entry.key(), full({1}, -1));
    }
    internal::write_checkpoint_file(file, path);
    const std::string before = other.fingerprint();
    try {
      load_checkpoint(other.parts(), path, {{"--width", 4}});
    } catch (const ValueError&) {
      EXPECT_EQ(other.fingerprint(), before);
      throw;
    }
    try {
      other.train(1);
    } catch (const Error& error) {
      // A state whose entries have other names loads, as with load_state_dict, and the step says what it lacks.
      EXPECT_NE(std::string_view(error.what()).find(" lacks "), std::string_view::npos) << error.what();
    }
  });
  EXPECT_GT(accepted, 0.01);
}

TEST_F(Fuzz, Idx) {
  using namespace std::string_literals;
  const std::string plain = "\0\0\x0b\x02\0\0\0\x02\0\0\0\x03"s + "abcdefghijkl";
  const std::string gzipped = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xe0\x66\x62\x60\x60\x00\x61\xe6"s +
                              "\xc4\xa4\xe4\x94\xd4\xb4\xf4\x8c\xcc\xac\xec\x1c\x00\x5f\x61\x65\x23\x18\x00\x00\x00"s;
  for (const std::string& valid : {plain, gzipped}) {
    put(path, valid);
    ASSERT_EQ(utils::data::read_idx(path).shape(), (Shape{2, 3}));
    const double accepted = fuzz(1500, [&](Mutator& mutator) {
      put(path, mutator.bytes(valid));
      EXPECT_LE(utils::data::read_idx(path).numel(), 64);
    });
    EXPECT_GT(accepted, 0.01);
  }
}

}  // namespace
}  // namespace samebits::testing
