#include "samebits/backend/cuda/first_use.h"

#define XXH_INLINE_ALL
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <future>
#include <limits>
#include <vector>

#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/backend/cuda/driver/pass_record.h"
#include "samebits/backend/cuda/executable.h"
#include "samebits/backend/cuda/launches.h"
#include "samebits/backend/reference/backend.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/expression.h"
#include "samebits/graph/key.h"

namespace samebits::cuda {
namespace {
namespace self_test {

using graph::make;
using graph::NodePtr;
using graph::Op;

struct Probe {
  std::string name;
  NodePtr result;
};

template <class T>
NodePtr input_of(const std::vector<T>& values, const Shape& shape) {
  auto buffer = std::make_shared<Buffer>(values.size() * sizeof(T));
  std::copy(values.begin(), values.end(), reinterpret_cast<T*>(buffer->data()));
  return graph::input(sizeof(T) == sizeof(float) ? DType::Float32 : DType::Float64, shape, std::move(buffer));
}

// From -4 to 4, with every bit of the significand in use.
template <class T>
std::vector<T> ordinary_numbers(std::int64_t count) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::vector<T> values;
  for (std::uint64_t i = 1; std::ssize(values) < count; ++i) {
    values.push_back(std::ldexp(static_cast<T>(static_cast<std::int64_t>(i * i * kGoldenRatio)), -61));
  }
  return values;
}

NodePtr ordinary_input(const Shape& shape) { return input_of(ordinary_numbers<float>(numel(shape)), shape); }

// Every pair of some ordinary and special numbers. These show flushed subnormals, a contracted product and sum, and an
// approximate quotient or root.
template <class T>
void add_elementwise_probes(std::vector<Probe>& probes) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = ordinary_numbers<T>(10);
  values.insert(values.end(), {-T{0}, 3 * Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(),
                               Limits::quiet_NaN()});
  const NodePtr a = input_of(values, {std::ssize(values), 1});
  const NodePtr b = input_of(values, {1, std::ssize(values)});
  const auto add = [&](std::string_view name, const NodePtr& x) {
    // All NaNs are one value, and a GPU's have other bits.
    probes.push_back(
        {fmt::format("{} in {}", name, to_string(x->dtype)), where(make(Op::Equal, {x, x}), x, graph::constant(7, x))});
  };
  add("a * b + a", a * b + a);
  add("fma", make(Op::Fma, {a, b, a}));
  add("div", a / b);
  add("sqrt", make(Op::Sqrt, {a * b}));
  add("maximum", make(Op::Maximum, {a, b}));
  if (a->dtype != DType::Float32) return;
  for (const Op op : {Op::Exp, Op::Log, Op::Tanh}) add(info(op).name, make(op, {a + b}));
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Int32}) {
    add(fmt::format("a cast to {} and back", to_string(dtype)), graph::cast(graph::cast(a / b, dtype), a->dtype));
  }
}

// The product passes one chunk and the sum one block, so both have a second level.
std::vector<Probe> make_probes() {
  std::vector<Probe> probes;
  add_elementwise_probes<float>(probes);
  add_elementwise_probes<double>(probes);
  constexpr std::int64_t kDepth = graph::kMatmulChunk + 7;
  probes.push_back({"matmul", make(Op::Matmul, {ordinary_input({33, kDepth}), ordinary_input({kDepth, 17})})});
  probes.push_back({"sum", reduce_last(Op::Sum, ordinary_input({3, graph::kSumBlock + 7}))});
  probes.push_back({"softmax", make(Op::Softmax, {ordinary_input({5, 70})})});
  probes.push_back({"random bits", graph::random_bits({300}, DType::Int32, 1, 2)});
  return probes;
}

// The probes as one graph, so that their kernels compile at the same time.
class ProbeGraph {
 public:
  ProbeGraph() {
    std::vector<NodePtr> roots;
    for (const Probe& probe : probes_) roots.push_back(probe.result);
    capture_.take_exactly(roots, {});
    for (const NodePtr& node : capture_.nodes) arguments_.push_back({node->buffer(), node->args});
  }

  // Changes with the probes, and with the kernels that this build makes of them.
  std::string identity() const {
    std::string text = fmt::format("{}", fmt::join(capture_.key.words, " "));
    for (const Source& source : make_launches(make_plan(graph()), {}).sources) text += source;
    for (const Header& header : kernel_headers()) text += header.text;
    return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
  }

  // The probes whose digests on the selected GPU are not the reference's.
  std::vector<std::string> differences() const {
    const std::vector<BufferPtr> expected = run(*reference::backend().compile(graph()));
    const std::vector<BufferPtr> found = download_in_buckets(run(*make_executable(graph())));
    const auto digest = [](const BufferPtr& result) { return XXH3_64bits(result->data(), result->size()); };
    std::vector<std::string> names;
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (digest(found[i]) != digest(expected[i])) names.push_back(name_of(capture_.nodes[capture_.outputs[i]]));
    }
    return names;
  }

 private:
  graph::Graph graph() const { return reorder(decode(capture_.key), capture_.creation_order()); }

  std::vector<BufferPtr> run(const backend::Executable& plan) const {
    std::optional<std::vector<BufferPtr>> results = plan.run(arguments_, {1, [] { return false; }});
    if (!results) fail("the GPU's self-test was interrupted");
    return std::move(*results);
  }

  const std::string& name_of(const NodePtr& result) const {
    return std::find_if(probes_.begin(), probes_.end(), [&](const Probe& probe) { return probe.result == result; })
        ->name;
  }

  std::vector<Probe> probes_ = make_probes();
  graph::Capture capture_;
  std::vector<backend::Argument> arguments_;
};

bool is_wanted() {
  const char* set = std::getenv("SAMEBITS_CUDA_SELFTEST");
  const std::string_view value = set != nullptr ? set : "";
  SAMEBITS_CHECK_AS(ValueError, value.empty() || value == "0" || value == "1",
                    "SAMEBITS_CUDA_SELFTEST: expected 0 or 1, got '{}'", value);
  return value != "0";
}

std::string find_verdict(int gpu) {
  const GpuSelection selection(gpu);
  const FloatEnvironmentGuard environment;
  const ProbeGraph probes;
  const PassRecord record = pass_record_for(probes.identity());
  if (is_on_record(record)) return "";
  const std::vector<std::string> differing = probes.differences();
  if (differing.empty()) {
    put_on_record(record);
    return "";
  }
  return fmt::format(
      "{} failed the self-test, with the driver for CUDA {} and {}. These digests differ from the CPU's: {}. To see "
      "every op that does, run `SAMEBITS_CUDA_SELFTEST=0 samebits selftest --device cuda:{}`",
      gpu_info().name, gpu_info().cuda_version, gpu_info().compiler, fmt::join(differing, "; "), gpu);
}

}  // namespace self_test
}  // namespace

std::string FirstUse::why_refused() {
  const std::lock_guard lock(mutex_);
  if (!verdict_) {
    // The caller may be within an op, whose modes and watchers of nodes a new thread does not have.
    verdict_ = self_test::is_wanted() ? std::async(std::launch::async, self_test::find_verdict, gpu_).get() : "";
  }
  return *verdict_;
}

}  // namespace samebits::cuda
