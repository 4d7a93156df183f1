#include "samebits/autograd/rule.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/logic.h"

namespace samebits::autograd {
namespace {

using C = const Context&;

Tensor pass_on(C c) { return c.grad(); }
Tensor zero(C c) { return zeros_like(c.grad()); }

// An input in the dtype that the op computed in.
Tensor promoted(C c, std::size_t i) { return to(c.input(i), c.grad().dtype()); }

// The gradient for one side of maximum or minimum: none where it `loses`, and half on a tie.
Tensor share(C c, const Tensor& loses) {
  return where(loses, 0, where(eq(c.input(0), c.input(1)), c.grad() * 0.5, c.grad()));
}
Tensor share_unless_first_is_less(C c) { return share(c, lt(c.input(0), c.input(1))); }
Tensor share_unless_first_is_greater(C c) { return share(c, gt(c.input(0), c.input(1))); }

Tensor scalar_power(C c) {
  const double exponent = c.attrs().real;
  if (exponent == 0) return zero(c);
  if (exponent == 1) return c.grad();
  const Tensor& x = c.input(0);
  if (exponent == 2) return c.grad() * (x * 2);
  if (exponent == 0.5) return c.grad() / (sqrt(x) * 2);
  if (exponent == -1) return -c.grad() / x / x;
  return c.grad() * (pow(x, in_default_float_environment([&] { return exponent - 1; })) * exponent);
}

Tensor power_base(C c) {
  const Tensor exponent = promoted(c, 1);
  return where(eq(exponent, 0), 0, c.grad() * (exponent * pow(promoted(c, 0), exponent - 1)));
}

Tensor power_exponent(C c) {
  const Tensor base = promoted(c, 0);
  return where(bitwise_and(eq(base, 0), ge(c.input(1), 0)), 0, c.grad() * (c.result() * log(base)));
}

// As in PyTorch. An input equal to one bound shares the gradient with it, and one equal to both keeps it all.
void gradients_between_tensors(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const Tensor& low = c.input(1);
  const Tensor& high = c.input(2);
  const Tensor ordered = lt(low, high);
  const auto shared_with = [&](const Tensor& bound, const Tensor& otherwise) {
    return where(bitwise_and(eq(x, bound), ordered), c.grad() * 0.5, otherwise);
  };
  const Tensor outside = bitwise_or(lt(x, low), gt(x, high));
  if (c.needs(0)) gradients[0] = shared_with(low, shared_with(high, where(outside, 0, c.grad())));
  const Tensor unless_crossed = where(le(low, high), c.grad(), 0);
  if (c.needs(1)) gradients[1] = shared_with(low, where(lt(x, low), unless_crossed, 0));
  if (c.needs(2))
    gradients[2] = shared_with(high, where(gt(low, high), c.grad(), where(gt(x, high), unless_crossed, 0)));
}

// attrs: 1 if there are two bounds and one is a tensor. Otherwise they are numbers, of which one may be absent.
void clamp_gradients(C c, std::span<Tensor> gradients) {
  if (c.attrs().ints[0] != 0) return gradients_between_tensors(c, gradients);
  const Tensor& x = c.input(0);
  const Tensor above = c.input(1).defined() ? where(gt(x, c.input(1)), c.grad(), 0) : c.grad();
  gradients[0] = c.input(2).defined() ? where(lt(x, c.input(2)), above, 0) : above;
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  constexpr Reads kBoth = kFirst | kSecond;
  const Partial same{kNothing, pass_on};
  const Partial negated{kNothing, [](C c) { return -c.grad(); }};
  const Partial flat{kNothing, zero};
  const Partial times_second{kSecond, [](C c) { return c.grad() * c.input(1); }};
  const Partial times_first{kFirst, [](C c) { return c.grad() * c.input(0); }};

  for (const char* op : {"to", "clone", "contiguous", "expand", "frac"}) rules[op] = {{same}};
  for (const char* op : {"sign", "floor", "ceil", "trunc", "round"}) rules[op] = {{flat}};
  for (const char* op : {"floor_divide", "trunc_divide"}) rules[op] = {{flat, flat}};
  rules["neg"] = {{negated}};
  rules["abs"] = {{{kFirst, [](C c) { return c.grad() * sign(c.input(0)); }}}};
  rules["add"] = {{same, same}};
  rules["sub"] = {{same, negated}};
  rules["mul"] = {{times_second, times_first}};
  rules["fma"] = {{times_second, times_first, same}};
  rules["div"] = {{{kSecond, [](C c) { return c.grad() / c.input(1); }},
                   {kSecond | kResult, [](C c) { return -c.grad() * (c.result() / c.input(1)); }}}};
  rules["fmod"] = {{same, {kBoth, [](C c) { return -c.grad() * div(c.input(0), c.input(1), Rounding::Trunc); }}}};
  rules["remainder"] = {{same, {kBoth, [](C c) { return -c.grad() * floor_divide(c.input(0), c.input(1)); }}}};
  rules["pow_scalar"] = {{{kFirst, scalar_power}}};
  rules["pow"] = {{{kBoth, power_base}, {kBoth | kResult, power_exponent}}};
  rules["maximum"] =
      rules["clamp_min"] = {{{kBoth, share_unless_first_is_less}, {kBoth, share_unless_first_is_greater}}};
  rules["minimum"] =
      rules["clamp_max"] = {{{kBoth, share_unless_first_is_greater}, {kBoth, share_unless_first_is_less}}};
  rules["clamp"] = joint_rule(kAllInputs, clamp_gradients);
  rules["where"] = {{{},
                     {kFirst, [](C c) { return where(c.input(0), c.grad(), 0); }},
                     {kFirst, [](C c) { return where(c.input(0), 0, c.grad()); }}}};
}

}  // namespace samebits::autograd
