#pragma once

// Small traces, written op by op.

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "samebits/trace/writer.h"

namespace samebits::testing {

class TraceFile {
 public:
  explicit TraceFile(const std::string& name)
      : path(std::filesystem::temp_directory_path() / ("samebits " + std::to_string(::getpid()) + " " + name)) {}
  ~TraceFile() { std::filesystem::remove(path); }

  std::string read() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void write(const std::string& bytes) const {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
  }

  const std::string path;
};

inline trace::Value add_op(trace::Writer& writer, trace::Role role, const std::string& kind,
                           const std::vector<trace::Value>& operands, const std::vector<float>& result) {
  const auto count = static_cast<std::int64_t>(result.size());
  trace::Op op;
  op.role = role;
  op.kind = kind;
  op.site = {"train.py", 7, "model." + kind};
  for (const trace::Value& operand : operands) op.operands.push_back(operand.id);
  op.outputs = {
      writer.describe({reinterpret_cast<const std::byte*>(result.data()), trace::ElementType::Float32, {count}, {4}})};
  return {writer.op(op), op.outputs[0]};
}

// Three steps with every kind of record. `nudge` is added to one product of the second.
inline void write_training(const std::string& path, float nudge = 0) {
  using trace::Role;
  trace::Writer writer(path, {});
  writer.environment({{{"threads", "2"}}});
  writer.note({"a compiled region", {"train.py", 3, ""}});
  std::vector<float> weights{0.5F, -2.0F};
  trace::Value weight = add_op(writer, Role::Weights, "parameter", {}, weights);
  for (int step = 0; step < 3; ++step) {
    const std::vector<float> batch{1.5F + static_cast<float>(step), 3.0F};
    const std::vector<float> products{batch[0] * weights[0] + (step == 1 ? nudge : 0), batch[1] * weights[1]};
    const trace::Value data = add_op(writer, Role::Data, "batch", {}, batch);
    const trace::Value product = add_op(writer, Role::Compute, "mul", {data, weight}, products);
    writer.output(product, {"train.py", 8, ""});
    weights = {weights[0] - products[0], weights[1] - products[1]};
    weight = add_op(writer, Role::Compute, "sub", {weight, product}, weights);
    const trace::LabelledValue state[] = {{"weight", weight}};
    writer.end_step(state, {"train.py", 9, ""});
  }
  const trace::LabelledValue variables[] = {{"weight", weight}};
  writer.finish({}, variables, 0);
}

}  // namespace samebits::testing
