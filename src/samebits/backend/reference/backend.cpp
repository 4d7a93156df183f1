#include "samebits/backend/reference/backend.h"

#include <cstring>
#include <utility>

#include "samebits/backend/reference/evaluate.h"

namespace samebits::reference {
namespace {

using graph::Op;
using graph::Value;

class Interpreter final : public backend::Executable {
 public:
  explicit Interpreter(graph::Graph graph)
      : graph_(expand_composites(std::move(graph), [](const graph::Graph&, const Value&) { return false; })),
        last_use_(graph_.values.size(), 0) {
    for (std::size_t i = 0; i < graph_.values.size(); ++i) {
      strides_.push_back(contiguous_strides(graph_.values[i].shape));
      if (info(graph_.values[i].op).kind != graph::Kind::Leaf) kernels_.push_back(i);
      for (const int operand : graph_.values[i].operands) last_use_[operand] = i;
    }
    for (const int output : graph_.outputs) last_use_[output] = graph_.values.size();
  }

  std::optional<std::vector<BufferPtr>> run(std::span<const backend::Argument> arguments,
                                            const backend::RunOptions& options) const override {
    std::vector<BufferPtr> buffers(graph_.values.size());
    std::size_t kernel = 0;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (options.interrupted()) return std::nullopt;
      if (kernel < kernels_.size() && kernels_[kernel] == i) options.mark_time(kernel++);
      compute(i, arguments, buffers);
      for (const int operand : graph_.values[i].operands) {
        if (last_use_[operand] == i) buffers[operand].reset();
      }
    }
    options.mark_time(kernel);
    std::vector<BufferPtr> outputs;
    outputs.reserve(graph_.outputs.size());
    for (const int output : graph_.outputs) outputs.push_back(buffers[output]);
    return outputs;
  }

  std::size_t kernel_count() const override { return kernels_.size(); }

  backend::KernelInfo kernel_info(std::size_t kernel) const override {
    const Value& value = graph_.values[kernels_[kernel]];
    return {std::string(info(value.op).name), value.cause};
  }

  std::size_t footprint() const override { return graph_.values.size() * (sizeof(Value) + sizeof(Shape)); }

 private:
  void compute(std::size_t index, std::span<const backend::Argument> arguments, std::vector<BufferPtr>& buffers) const {
    const Value& value = graph_.values[index];
    if (value.op == Op::Input) {
      buffers[index] = arguments[value.args.source].buffer;
      return;
    }
    buffers[index] = std::make_shared<Buffer>(value.bytes());
    const graph::Args& args = backend::resolve(value.args, arguments);
    if (value.op == Op::Scalar) {
      std::memcpy(buffers[index]->data(), args.data(), value.bytes());
      return;
    }
    const auto array = [&](std::size_t i) {
      return ArrayRef{buffers[i]->data(), graph_.values[i].dtype, graph_.values[i].shape, strides_[i]};
    };
    std::vector<ArrayRef> inputs;
    for (const int operand : value.operands) inputs.push_back(array(operand));
    evaluate(value.op, value.attrs, args, inputs, array(index));
  }

  graph::Graph graph_;
  std::vector<std::size_t> last_use_;
  std::vector<Shape> strides_;
  std::vector<std::size_t> kernels_;  // the values that are no leaves
};

class ReferenceBackend final : public backend::Backend {
 public:
  std::string_view name() const override { return "reference"; }
  std::unique_ptr<backend::Executable> compile(graph::Graph graph) const override {
    return std::make_unique<Interpreter>(std::move(graph));
  }
};

}  // namespace

const backend::Backend& backend() {
  static const ReferenceBackend instance;
  return instance;
}

}  // namespace samebits::reference
