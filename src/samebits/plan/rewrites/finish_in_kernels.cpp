// A convolution or a pooling whose result is wanted with its channels last, or as bfloat16, would store it as float32
// planes for a later pass to rearrange. Its kernel has each finished tile at hand, and can store that as it is wanted.

#include <numeric>
#include <utility>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Op;
using graph::Value;

constexpr int kNoUser = -1;
constexpr int kSeveralUsers = -2;

// By value. Being an output counts as several.
std::vector<int> find_only_users(const Graph& graph) {
  std::vector<int> users(graph.values.size(), kNoUser);
  for (int index = 0; index < std::ssize(users); ++index) {
    for (const int operand : graph.values[index].operands) {
      users[operand] = users[operand] == kNoUser ? index : kSeveralUsers;
    }
  }
  for (const int output : graph.outputs) users[output] = kSeveralUsers;
  return users;
}

bool adds_bias(const Graph& graph, const Value& user, int images) {
  if (user.op != Op::Add || user.operands[0] != images || user.shape != graph.values[images].shape) return false;
  const Shape& bias = graph.values[user.operands[1]].shape;
  return bias.size() >= 3 && bias[bias.size() - 3] == user.shape[1] && numel(bias) == user.shape[1];
}

// Such a view holds every element, and so its offset is 0.
bool puts_channels_last(const Value& user, const Shape& images) {
  if (user.op != Op::View) return false;
  Shape wanted_shape{images[0], images[2], images[3], images[1]};
  Shape wanted_strides{images[1] * images[2] * images[3], images[3], 1, images[2] * images[3]};
  Shape shape = user.shape;
  Shape strides = user.attrs;
  collapse_dims(wanted_shape, wanted_strides);
  collapse_dims(shape, strides);
  return shape.size() > 1 && shape == wanted_shape && strides == wanted_strides;
}

bool rounds_to_bfloat16(const Value& user, const Value& operand) {
  return user.op == Op::Cast && user.dtype == DType::BFloat16 && compute_type(operand.dtype) == DType::Float32 &&
         user.shape == operand.shape;
}

// Has a kernel do the work of the values after it, and notes it in `new_index` for the last of them. It runs no later
// than its bias makes it, since it keeps its operands alive.
void take_over_users(Graph& graph, int index, KernelExtras extras, const std::vector<int>& only_users,
                     std::vector<int>& new_index) {
  Value kernel = graph.values[index];
  int last = index;
  if (extras.adds_bias && only_users[last] >= 0 && adds_bias(graph, graph.values[only_users[last]], last)) {
    last = only_users[last];
    kernel.operands.push_back(graph.values[last].operands[1]);
  }
  const int place = last;
  for (; only_users[last] >= 0; last = only_users[last]) {
    const Value& user = graph.values[only_users[last]];
    if (channels_last_shape(kernel.attrs).empty() && puts_channels_last(user, kernel.shape)) {
      kernel.attrs.append(kernel.shape.begin(), kernel.shape.end());
      kernel.shape = user.shape;
    } else if (rounds_to_bfloat16(user, kernel)) {
      kernel.dtype = user.dtype;
    } else {
      break;
    }
  }
  if (last == place) return;  // a bias alone is as well left to an epilogue
  graph.values[place] = std::move(kernel);
  new_index[last] = place;
}

}  // namespace

Graph finish_in_kernels(Graph graph, const Target& target) {
  std::vector<std::pair<int, KernelExtras>> kernels;
  for (int index = 0; index < std::ssize(graph.values); ++index) {
    const KernelExtras extras = target.extras_of(graph, graph.values[index]);
    if (extras.stores_result) kernels.emplace_back(index, extras);
  }
  if (kernels.empty()) return graph;
  const std::vector<int> only_users = find_only_users(graph);
  std::vector<int> new_index(graph.values.size());
  std::iota(new_index.begin(), new_index.end(), 0);
  for (const auto& [index, extras] : kernels) take_over_users(graph, index, extras, only_users, new_index);
  for (Value& value : graph.values) {
    for (int& operand : value.operands) operand = new_index[operand];
  }
  for (int& output : graph.outputs) output = new_index[output];
  return without_unused_values(std::move(graph));
}

}  // namespace samebits::plan
