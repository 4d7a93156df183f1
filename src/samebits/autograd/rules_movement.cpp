// Views, in-place writes, joins and indexing.

#include "samebits/autograd/rule.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/reduction.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/write.h"

namespace samebits::autograd {
namespace {

using C = const Context&;
using internal::embed;
using internal::extract;
using internal::to_layout;

Tensor zeros_for(C c, const Shape& shape) { return zeros(shape, c.grad().dtype()); }

// attrs: the layout of the part within a contiguous input.
Tensor embed_in_zeros(C c) { return embed(zeros_for(c, c.shape(0)), c.grad(), to_layout(c.attrs())); }

Tensor read_region_gradient(C c) {
  const Region region = Region::from(c.attrs());
  // An expanded view reads an element many times.
  Layout distinct = region.view;
  for (std::size_t d = 0; d < distinct.shape.size(); ++d) {
    if (distinct.strides[d] == 0 && distinct.shape[d] > 1) distinct.shape[d] = 1;
  }
  return extract(embed(zeros_for(c, {region.storage_size}), sum_to_size(c.grad(), distinct.shape), distinct),
                 region.base);
}

void write_region_gradients(C c, std::span<Tensor> gradients) {
  const Region region = Region::from(c.attrs());
  const Tensor storage = embed(zeros_for(c, {region.storage_size}), c.grad(), region.base);
  if (c.needs(0)) gradients[0] = extract(embed(storage, zeros_for(c, region.view.shape), region.view), region.base);
  if (c.needs(1)) gradients[1] = extract(storage, region.view);
}

// The pieces' gradients, with zeros for those that have none. `shape_of(i)` is piece i's shape.
template <class ShapeOf>
std::vector<Tensor> all_pieces(C c, const ShapeOf& shape_of) {
  std::vector<Tensor> pieces(c.grads().begin(), c.grads().end());
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].defined()) pieces[i] = zeros(shape_of(i), c.dtype(0));
  }
  return pieces;
}

// attrs: the pieces' sizes, then the axis.
Tensor split_gradient(C c) {
  const std::int64_t axis = c.attrs().ints.back();
  const auto shape_of = [&](std::size_t i) {
    Shape shape = c.shape(0);
    shape[axis] = c.attrs().ints[i];
    return shape;
  };
  return cat(all_pieces(c, shape_of), axis);
}

Tensor unbind_gradient(C c) {
  Shape shape = c.shape(0);
  shape.erase_at(c.attrs().ints[0]);
  return stack(all_pieces(c, [&](std::size_t) { return shape; }), c.attrs().ints[0]);
}

void cat_gradients(C c, std::span<Tensor> gradients) {
  const std::int64_t axis = c.attrs().ints[0];
  std::int64_t start = 0;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const bool is_placeholder = c.shape(i) == Shape{0};
    const std::int64_t length = is_placeholder ? 0 : c.shape(i)[axis];
    if (c.needs(i)) gradients[i] = is_placeholder ? zeros_for(c, {0}) : narrow(c.grad(), axis, start, length);
    start += length;
  }
}

void stack_gradients(C c, std::span<Tensor> gradients) {
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (c.needs(i)) gradients[i] = select(c.grad(), c.attrs().ints[0], static_cast<std::int64_t>(i));
  }
}

// Gather and scatter take (input, index, ...); attrs: the axis.
Tensor gather_gradient(C c) {
  return internal::put(zeros_for(c, c.shape(0)), c.attrs().ints[0], c.input(1), c.grad(), true);
}
Tensor scattered_gradient(C c) { return internal::take(c.grad(), c.attrs().ints[0], c.input(1)); }
Tensor overwritten_gradient(C c) {
  return internal::put(c.grad(), c.attrs().ints[0], c.input(1), zeros_for(c, c.shape(1)), false);
}

// attrs: the padding row, or -1.
Tensor embedding_gradient(C c) {
  const Tensor index = internal::spread_index(c.input(0), c.shape(1), 0);
  const std::int64_t padding = c.attrs().ints[0];
  Tensor rows = reshape(c.grad(), index.shape());
  if (padding >= 0) rows = where(eq(reshape(c.input(0), {index.size(0), 1}), padding), 0, rows);
  return internal::put(zeros_for(c, c.shape(1)), 0, index, rows, true);
}

}  // namespace

void add_movement_rules(Rules& rules) {
  rules["view"] = rules["reshape"] = {{{kNothing, [](C c) { return reshape(c.grad(), c.shape(0)); }}}};
  rules["permute"] = {{{kNothing, [](C c) { return permute(c.grad(), inverse_permutation(c.attrs().ints)); }}}};
  rules["flip"] = {{{kNothing, [](C c) { return flip(c.grad(), c.attrs().ints); }}}};
  for (const char* op : {"slice", "select", "diagonal", "extract"}) rules[op] = {{{kNothing, embed_in_zeros}}};
  rules["embed"] = {{{kNothing, [](C c) { return embed(c.grad(), zeros_for(c, c.shape(1)), to_layout(c.attrs())); }},
                     {kNothing, [](C c) { return extract(c.grad(), to_layout(c.attrs())); }}}};
  rules["read_region"] = {{{kNothing, read_region_gradient}}};
  rules["write_region"] = joint_rule(kNothing, write_region_gradients);

  rules["split"] = {{{kNothing, split_gradient}}};
  rules["unbind"] = {{{kNothing, unbind_gradient}}};
  rules["cat"] = joint_rule(kNothing, cat_gradients);
  rules["stack"] = joint_rule(kNothing, stack_gradients);

  rules["gather"] = {{{kSecond, gather_gradient}}};
  rules["scatter"] = {{{kSecond, overwritten_gradient}, {}, {kSecond, scattered_gradient}}};
  rules["scatter_add"] = {{{kNothing, [](C c) { return c.grad(); }}, {}, {kSecond, scattered_gradient}}};
  rules["embedding"] = {{{}, {kFirst, embedding_gradient}}};
}

}  // namespace samebits::autograd
