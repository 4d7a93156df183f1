#include "samebits/trace/values/family.h"

#include <algorithm>
#include <cctype>
#include <string>

namespace samebits::trace {
namespace {

struct Kinds {
  Family family;
  std::string_view whole;  // names, between spaces
  std::string_view part;   // what a name may contain instead
};

// In lower case, and without underscores.
constexpr Kinds kKinds[] = {
    {Family::Attention, " ", "attention"},
    {Family::Product, " mm addmm bmm baddbmm mv addmv dot linear einsum ", "matmul"},
    {Family::Product, " convolution conv1d conv2d conv3d ", "convolution"},
    {Family::Reduction, " mean sum var std varmean stdmean amax max logsumexp norm ", "vectornorm"},
    {Family::Norm, " ", "norm"},
    {Family::Softmax, " crossentropy nllloss nlllossforward ", "softmax"},
    {Family::Pool, " ", "pool"},
    {Family::Sum, " add addv2 biasadd sub rsub maskedfill where selectv2 ", "addc"},
    {Family::Scale, " mul div realdiv ", "divide"},
    {Family::Activation, " tanh sigmoid silu erf clamp clampmin maximum hardtanh hardswish mish softplus relu6 ",
     "elu"},
};

}  // namespace

Family family_of_op(const Runs& runs, Side side, Index op) {
  std::string name;
  for (const char letter : runs.text(runs[side].nodes[op].kind)) {
    if (letter != '_') name += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (const Kinds& kinds : kKinds) {
    if (kinds.whole.find(' ' + name + ' ') != std::string_view::npos || name.find(kinds.part) != std::string::npos)
      return kinds.family;
  }
  return Family::Other;
}

bool can_stand_for(Family x, Family y) {
  const auto [low, high] = std::minmax(x, y);
  if (low == Family::Product && high == Family::Attention) return true;
  if (high == Family::Reduction && (low == Family::Norm || low == Family::Softmax)) return true;
  return x == y || (low == Family::Reduction && high == Family::Pool);
}

}  // namespace samebits::trace
