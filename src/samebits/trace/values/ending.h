#pragma once

// How far apart two runs are: at their end, after each step, and along the model within a step.

#include "samebits/trace/analysis.h"
#include "samebits/trace/json.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {

// The report's field `ending`. Null if the runs have neither weights nor outputs to compare.
// `outputs` are those that a tolerance has compared, if any.
Json ending_json(const Analysis& analysis, Runs& runs, std::optional<double> rtol, std::vector<Couple> outputs);

// The distances of the gradients and of the state, for steps with detail.
Json distances_by_step(Runs& runs, std::optional<double> rtol);

// The distances of a sample of the step's forward values, in run A's order.
struct DepthPoint {
  Index op;
  double distance;
};
std::vector<DepthPoint> distances_by_depth(const Analysis& analysis, Runs& runs, std::uint64_t step);

}  // namespace samebits::trace
