#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "samebits/core/error.h"
#include "samebits/trace/diff.h"
#include "samebits/trace/reader.h"
#include "trace/traces.h"

namespace samebits::testing {
namespace {

using trace::Role;

std::vector<trace::Op> ops_in(trace::Reader& reader) {
  std::vector<trace::Op> ops;
  while (const trace::Record* record = reader.next()) {
    if (const auto* op = std::get_if<trace::Op>(record)) ops.push_back(*op);
  }
  return ops;
}

TEST(TraceFormat, KeepsOpsAndTheirElements) {
  const TraceFile file("kept");
  std::vector<float> large(700'000);  // three frames
  for (std::size_t i = 0; i < large.size(); ++i) large[i] = static_cast<float>(i % 1001);
  for (const trace::KeptValues kept : {trace::KeptValues::None, trace::KeptValues::Small, trace::KeptValues::All}) {
    {
      trace::Writer writer(file.path, {{3, {}}, kept, 2});
      const trace::Value data = add_op(writer, Role::Data, "batch", {}, large);
      add_op(writer, Role::Compute, "max", {data}, {1000.0F});
      writer.finish({}, {}, 0);
    }
    trace::Reader reader(file.path);
    const std::vector<trace::Op> ops = ops_in(reader);
    EXPECT_EQ(reader.problem(), "");
    EXPECT_EQ(reader.header().rank, 3U);
    ASSERT_EQ(ops.size(), 2U);
    EXPECT_EQ(ops[1].operands, std::vector<trace::ValueId>{1});
    EXPECT_EQ(ops[1].site.module, "model.max");
    EXPECT_EQ(ops[0].outputs[0].shape, Shape{700'000});
    EXPECT_EQ(ops[0].outputs[0].statistics.max, 1000.0F);
    EXPECT_EQ(reader.elements(ops[1].outputs[0].hash).has_value(), kept != trace::KeptValues::None);
    const std::string bytes(reinterpret_cast<const char*>(large.data()), large.size() * sizeof(float));
    EXPECT_EQ(reader.elements(ops[0].outputs[0].hash) == bytes, kept == trace::KeptValues::All);
  }
}

TEST(TraceFormat, LongAttributesStillCompare) {
  const TraceFile file("long");
  {
    trace::Writer writer(file.path, {});
    trace::Op op;
    for (const char last : {'a', 'b'}) {
      op.attributes = std::string(1 << 20, 'x') + last;
      writer.op(op);
    }
  }
  trace::Reader reader(file.path);
  const std::vector<trace::Op> ops = ops_in(reader);
  ASSERT_EQ(ops.size(), 2U);
  EXPECT_TRUE(ops[0].attributes != ops[1].attributes);
}

TEST(TraceFormat, AKilledRunLeavesItsRecordsAndAForkedChildAddsNone) {
  const TraceFile file("killed");
  const pid_t run = ::fork();
  if (run == 0) {
    trace::Writer writer(file.path, {});
    for (int i = 0; i < 100; ++i) add_op(writer, Role::Data, "batch", {}, {static_cast<float>(i)});
    if (::fork() == 0) {
      add_op(writer, Role::Data, "of the child", {}, {0.0F});
      writer.finish({}, {}, 0);
      ::_exit(0);
    }
    ::wait(nullptr);
    ::kill(::getpid(), SIGKILL);
  }
  ::waitpid(run, nullptr, 0);
  trace::Reader reader(file.path);
  EXPECT_EQ(ops_in(reader).size(), 100U);
  EXPECT_NE(reader.problem().find("is incomplete"), std::string::npos);
}

TEST(TraceFormat, ThreadsShareAWriter) {
  const TraceFile file("threads");
  {
    trace::Writer writer(file.path, {});
    const auto work = [&](float start) {
      trace::Value value = add_op(writer, Role::Data, "batch", {}, {start});
      for (int i = 1; i < 2000; ++i)
        value = add_op(writer, Role::Compute, "add", {value}, {start + static_cast<float>(i)});
    };
    std::thread second(work, 10'000.0F);
    work(0.0F);
    second.join();
    writer.finish({}, {}, 0);
  }
  trace::Reader reader(file.path);
  const std::vector<trace::Op> ops = ops_in(reader);
  ASSERT_EQ(ops.size(), 4000U);
  for (const trace::Op& op : ops) {
    if (op.operands.empty()) continue;
    ASSERT_EQ(ops[op.operands[0] - 1].outputs[0].statistics.max + 1, op.outputs[0].statistics.max);
  }
}

TEST(TraceFormat, AFullDiskIsReportedAtOnce) {
  EXPECT_THROW(trace::Writer("/dev/full", {}), Error);
  EXPECT_THROW(trace::Writer("/no such folder/trace", {}), Error);
}

}  // namespace
}  // namespace samebits::testing
