// Cuts and mutates traces. The sanitizer builds turn any bad access into a failure. SAMEBITS_FUZZ_ROUNDS multiplies the
// number of random cases.

#include <zstd.h>

#include <cstdlib>
#include <random>

#include "samebits/core/error.h"
#include "samebits/trace/diff.h"
#include "samebits/trace/encoding.h"
#include "samebits/trace/reader.h"
#include "trace/traces.h"

namespace samebits::testing {
namespace {

int damage_cases(int usual) {
  const char* rounds = std::getenv("SAMEBITS_FUZZ_ROUNDS");
  return rounds == nullptr ? usual : usual * std::atoi(rounds);
}

class TraceDamage : public ::testing::Test {
 protected:
  TraceDamage() { write_training(good.path); }

  // "refused" for an error, which must name the file.
  std::string verdict(std::optional<double> rtol = {}) const {
    try {
      const std::string json = trace::diff_as_json(good.path, bad.path, rtol);
      const std::size_t start = json.find(R"("verdict":")") + 11;
      return json.substr(start, json.find('"', start) - start);
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(bad.path), std::string::npos) << error.what();
      return "refused";
    }
  }

  // A trace whose frames are sound, around any bytes as its records.
  void write_records(const std::string& records) const {
    std::string packed(ZSTD_compressBound(records.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
    std::filesystem::remove(bad.path);  // truncating makes some file systems flush
    trace::FrameWriter file(bad.path);
    file.add(trace::FrameKind::Records, records.size(), packed);
    file.flush();
  }

  std::vector<trace::Record> good_records() const {
    trace::Reader reader(good.path);
    std::vector<trace::Record> records{reader.header()};
    while (const trace::Record* record = reader.next()) records.push_back(*record);
    return records;
  }

  static std::string encoded(const std::vector<trace::Record>& records) {
    std::string bytes;
    trace::ValueId next_value = 1;
    for (const trace::Record& record : records) {
      trace::encode(record, next_value, bytes);
      if (const auto* op = std::get_if<trace::Op>(&record)) next_value += op->outputs.size();
    }
    return bytes;
  }

  const TraceFile good{"good"}, bad{"bad"};
};

TEST_F(TraceDamage, NoCutOrFlippedByteIsIdenticalOrDifferent) {
  const std::string whole = good.read();
  bad.write(whole);
  ASSERT_EQ(verdict(), "identical");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
    for (const std::string& bytes : {whole.substr(0, at), flipped}) {
      bad.write(bytes);
      const std::string found = verdict();
      ASSERT_TRUE(found == "unknown" || found == "refused") << found << " at byte " << at;
    }
  }
  bad.write(whole + whole);
  EXPECT_EQ(verdict(), "unknown");
}

TEST_F(TraceDamage, ADifferenceBeforeTheCutIsFound) {
  write_training(bad.path, 0.25F);
  const std::string whole = bad.read();
  bad.write(whole.substr(0, whole.size() * 4 / 5));
  EXPECT_EQ(verdict(), "different");
  bad.write(whole.substr(0, whole.size() / 4));
  EXPECT_EQ(verdict(), "unknown");
}

TEST_F(TraceDamage, MutatedRecordsInSoundFramesAreReadOrRefused) {
  const std::string whole = encoded(good_records());
  write_records(whole);
  ASSERT_EQ(verdict(), "identical");
  std::mt19937 random(1);
  std::map<std::string, int> verdicts;
  for (int i = 0; i < damage_cases(2000); ++i) {
    std::string bytes = whole;
    for (std::size_t edits = 1 + random() % 3; edits > 0; --edits) {
      const std::size_t at = random() % bytes.size();
      if (random() % 8 == 0) {
        bytes.insert(at, 1 + random() % 10, '\xff');
      } else {
        bytes[at] = static_cast<char>(random() % 2 == 0 ? random() % 12 : random());
      }
    }
    write_records(bytes);
    ++verdicts[verdict()];
  }
  EXPECT_GT(verdicts["unknown"], 100);
  EXPECT_GT(verdicts["different"], 50);
}

// Valid records that no recorder would write: the comparison must survive any graph.
TEST_F(TraceDamage, ArbitraryGraphsAreCompared) {
  std::mt19937 random(2);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  const auto random_op = [&](trace::ValueId values) {
    const char* kinds[] = {"add", "sub", "mul", "square", "sum", "view", "output"};
    trace::Op op;
    op.role = static_cast<trace::Role>(below(2) == 0 ? 0 : below(values == 0 ? 8 : 11));
    op.phase = static_cast<trace::Phase>(below(3));
    op.kind = kinds[below(std::size(kinds))];
    op.attributes = below(4) == 0 ? "other=" + std::to_string(below(2)) : "";
    op.site.line = below(4);
    op.operands.resize(trace::is_sink(op.role) ? 1 : values == 0 ? 0 : below(4));
    for (trace::ValueId& id : op.operands) id = values - below(std::min<trace::ValueId>(values, 5));
    op.outputs.resize(trace::is_sink(op.role) ? 0 : below(4) == 0 ? below(3) : 1);
    for (trace::Summary& output : op.outputs)
      output = {{0, below(40)}, trace::ElementType::Float32, Shape(below(2), static_cast<std::int64_t>(below(3))), {}};
    return op;
  };
  int different = 0;
  for (int i = 0; i < damage_cases(1500); ++i) {
    std::vector<trace::Record> records{trace::Header{}};
    trace::ValueId values = 0;
    for (std::size_t left = below(30); left > 0; --left) {
      if (below(12) == 0) records.emplace_back(trace::StepEnd{});
      values += std::get<trace::Op>(records.emplace_back(random_op(values))).outputs.size();
    }
    records.emplace_back(trace::RunEnd{});
    write_records(encoded(records));
    good.write(bad.read());
    ASSERT_NE(verdict(), "different") << "against itself, case " << i;

    values = 0;
    for (trace::Record& record : records) {
      auto* op = std::get_if<trace::Op>(&record);
      if (op == nullptr) continue;
      const std::size_t outputs = op->outputs.size();
      if (const trace::Op other = random_op(values); below(5) == 0 && other.outputs.size() == outputs) *op = other;
      if (outputs > 0 && below(3) == 0) op->outputs[0].hash.high = 1;
      values += outputs;
    }
    if (below(4) == 0) records[0] = trace::Header{0, {below(2), below(3)}};
    if (below(4) == 0) records.resize(1 + below(records.size()));
    write_records(encoded(records));
    const std::string found = verdict(below(4) == 0 ? std::optional(0.1) : std::nullopt);
    ASSERT_NE(found, "refused") << "case " << i;
    different += found == "different" ? 1 : 0;
  }
  EXPECT_GT(different, 300);
}

}  // namespace
}  // namespace samebits::testing
