#pragma once

// Arithmetic notation for nodes, so that a decomposition reads as its formula. Each operator is one primitive.

#include <utility>

#include "samebits/graph/build.h"

namespace samebits::graph {

inline NodePtr operator+(NodePtr a, NodePtr b) { return make(Op::Add, {std::move(a), std::move(b)}); }
inline NodePtr operator-(NodePtr a, NodePtr b) { return make(Op::Sub, {std::move(a), std::move(b)}); }
inline NodePtr operator*(NodePtr a, NodePtr b) { return make(Op::Mul, {std::move(a), std::move(b)}); }
inline NodePtr operator/(NodePtr a, NodePtr b) { return make(Op::Div, {std::move(a), std::move(b)}); }
inline NodePtr operator&(NodePtr a, NodePtr b) { return make(Op::And, {std::move(a), std::move(b)}); }
inline NodePtr operator|(NodePtr a, NodePtr b) { return make(Op::Or, {std::move(a), std::move(b)}); }

// `value` in the dtype of `like`.
inline NodePtr constant(Scalar value, const NodePtr& like) { return scalar(value, like->dtype); }

inline NodePtr where(NodePtr condition, NodePtr a, NodePtr b) {
  return make(Op::Where, {std::move(condition), std::move(a), std::move(b)});
}

inline NodePtr reduce_last(Op op, NodePtr x) {
  const auto axis = static_cast<std::int64_t>(x->shape.size()) - 1;
  return make(op, {std::move(x)}, {axis});
}

}  // namespace samebits::graph
