// A small trace cannot fill the memory of whoever reads it, and a real one that packs very well still opens.

#include <sys/resource.h>
#include <zstd.h>

#include <fstream>
#include <functional>

#include "samebits/core/error.h"
#include "samebits/trace/diff.h"
#include "samebits/trace/encoding.h"
#include "samebits/trace/reader.h"
#include "trace/traces.h"

namespace samebits::testing {
namespace {

class TraceLimit : public ::testing::Test {
 protected:
  static std::string bytes_of(const trace::Record& record, std::size_t copies = 1) {
    std::string one, all;
    trace::encode(record, 2, one);
    for (all.reserve(one.size() * copies); copies > 0; --copies) all += one;
    return all;
  }

  // A header, an op with one output, `frames` frames that each hold `records`, and the end of the run.
  void write_repeating(const std::string& records, int frames) const {
    trace::FrameWriter writer(file.path);
    const auto add = [&](const std::string& bytes, int times) {
      std::string packed(ZSTD_compressBound(bytes.size()), '\0');
      packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
      for (; times > 0; --times) writer.add(trace::FrameKind::Records, bytes.size(), packed);
    };
    trace::Op source;
    source.outputs.resize(1);
    add(bytes_of(trace::Header{}) + bytes_of(source), 1);
    add(records, frames);
    add(bytes_of(trace::RunEnd{}), 1);
    writer.flush();
  }

  // Runs `work` in a child that may map only `megabytes` more, and expects what it returns or throws to match.
  static void expect_within(rlim_t megabytes, const std::function<std::string()>& work, const char* pattern) {
    const auto child = [&] {
#if !defined(__SANITIZE_ADDRESS__)  // whose allocator maps far more than it uses
      rlim_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlim_t bytes = pages * static_cast<rlim_t>(getpagesize()) + (megabytes << 20);
      const rlimit cap{bytes, bytes};
      setrlimit(RLIMIT_AS, &cap);
#endif
      static_cast<void>(megabytes);
      try {
        std::fputs(work().c_str(), stderr);
      } catch (const Error& error) {
        std::fputs(error.what(), stderr);
      }
      std::_Exit(0);
    };
    EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), pattern);
  }

  void expect_every_reader_to_refuse() const {
    const char* refusal = "swelling unpacks past the limit";
    expect_within(
        100, [&] { return trace::diff_as_json(file.path, file.path, {}); }, refusal);
    expect_within(
        100, [&] { return trace::overview_as_json(file.path); }, refusal);
    expect_within(
        100, [&] { return trace::ops_as_json(file.path); }, refusal);
    expect_within(
        100, [&] { return trace::kept_elements(file.path, std::string(32, '0')).value_or(""); }, refusal);
  }

  std::string problem() const {
    trace::Reader reader(file.path);
    while (reader.next() != nullptr) {
    }
    return reader.problem();
  }

  const TraceFile file{"swelling"};
};

TEST_F(TraceLimit, SmallRecordsThatSwellInMemoryAreRefused) {
  write_repeating(bytes_of(trace::Note{"a", {}}, 100'000), 100);
  expect_every_reader_to_refuse();
  for (const trace::Record& record : {trace::Record(trace::StepEnd{}), trace::Record(trace::Environment{})}) {
    write_repeating(bytes_of(record, 100'000), 100);
    EXPECT_THROW(problem(), Error);
  }
}

TEST_F(TraceLimit, LongTextIsRefused) {
  trace::Op op;
  op.attributes.assign(60'000, 'a');
  write_repeating(bytes_of(op, 16), 4000);
  EXPECT_THROW(problem(), Error);
}

#if !defined(__SANITIZE_ADDRESS__)  // under which these are slow
TEST_F(TraceLimit, ManyOpsOperandsOrOutputsAreRefused) {
  trace::Op bare, reading, making;
  bare.kind = "identity";  // zeros alone pack less well
  reading.operands.assign(1000, 1);
  making.outputs.resize(1000);
  for (const std::string& frame : {bytes_of(bare, 40'000), bytes_of(reading, 1000), bytes_of(making, 30)}) {
    write_repeating(frame, static_cast<int>(900'000'000 / frame.size()));
    EXPECT_THROW(problem(), Error);
  }
}

TEST_F(TraceLimit, AMillionEqualOpsOpenWithNoPadding) {
  trace::Op op;
  op.replay.assign(500, 'r');
  op.operands = {1, 1, 1};
  op.outputs.resize(1);
  write_repeating(bytes_of(op, 1000), 1000);
  EXPECT_EQ(problem(), "");
}

TEST_F(TraceLimit, AConstantIsComparedAPieceAtATime) {
  const TraceFile other("other");
  for (const auto& [path, last] : {std::pair(file.path, 1.0F), std::pair(other.path, 3.0F)}) {
    std::vector<float> elements(10'000'000, 1.0F);
    elements.back() = last;
    trace::Writer writer(path, {.header = {}, .values = trace::KeptValues::All});
    writer.output(add_op(writer, trace::Role::Data, "batch", {}, elements), {});
    writer.finish({}, {}, 0);
  }
  expect_within(
      20, [&] { return trace::diff_as_json(file.path, other.path, {}); }, "\"first_index\":.9999999.");
}
#endif

TEST_F(TraceLimit, OneRecordCannotSwell) {
  const std::string four_million_and_one = "\x81\x80\x80\x02";
  const std::string op_up_to_operands = bytes_of(trace::Op{}).substr(0, 15);
  for (const std::string& start : {op_up_to_operands, std::string("\x01"), std::string("\x03")}) {
    write_repeating(start + four_million_and_one + std::string(5'000'000, '\x01'), 1);
    EXPECT_NE(problem().find("a record has 4194305 "), std::string::npos) << problem();
  }
}

TEST_F(TraceLimit, TheWriterPadsWhatWouldExceedIt) {
  const trace::Environment environment{{{"name", std::string(60'000, 'a')}}};
  {
    trace::Writer writer(file.path, {});
    for (int i = 0; i < 700; ++i) writer.environment(environment);
    writer.finish({}, {}, 0);
  }
  EXPECT_EQ(problem(), "");
  const std::string whole = file.read();
  file.write(whole.substr(0, whole.size() * 9 / 10));
  EXPECT_NE(problem().find("cut short"), std::string::npos);

  write_repeating(bytes_of(environment), 700);
  EXPECT_THROW(problem(), Error);
}

}  // namespace
}  // namespace samebits::testing
