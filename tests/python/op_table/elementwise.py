"""Arithmetic, elementary functions, comparisons, activations and their in-place forms."""

from .case import ALL, BITS, INTEGERS, NUMBERS, Table, mask, positive, real

CASES = Table()
add = CASES.add

ONE = real(5, 13), real(), real(0, 3)
TWO = (real(5, 13), real(5, 13)), (real(3, 1, 5), real(7, 1)), (real(), real(19)), (real(0, 3), real(3))
THREE = (real(5, 13),) * 3, (real(3, 1), real(5), real()), (real(0, 3), real(3), real(1))
DIVISIONS = [(real(*a.shape, low=-9, high=9), real(*b.shape, divisor=True)) for a, b in TWO]
# The second operand has a dtype of its own, with and without dimensions.
MIXED = [(real(7), real(*shape, low=1, dtype=dtype)) for dtype in ("uint8", "int32", "float64") for shape in ((7,), ())]
IN_PLACE = "y = a.clone(); y.$_(); y"
SIGNED = ("int32", "int64")

add("exp exp2 expm1 sin cos tan atan sinh cosh tanh asinh erf erfc sigmoid", "torch.$(a)", *ONE, dtypes=ALL)
add("log log2 log10 log1p sqrt rsqrt reciprocal", "torch.$(a)", positive(5, 13), positive(), real(0), dtypes=ALL)
add("asin acos atanh", "torch.$(a)", real(5, 13, low=-0.95, high=0.95), real(0), dtypes=ALL)
add("acosh", "torch.$(a)", real(5, 13, low=1.1, high=9), real(0), dtypes=ALL)
add("neg abs floor ceil trunc round relu", "torch.$(a)", *ONE, dtypes=NUMBERS)
add("sign square clone isnan isinf isfinite logical_not nan_to_num", "torch.$(a)", *ONE, dtypes=ALL)
add("round", "torch.round(a * 0.5)", real(5, 13))
add("frac", "torch.frac(a)", *ONE)
add("bitwise_not", ["torch.$(a)", "~a"], *ONE, dtypes=BITS)
add("exp sin tanh sigmoid neg abs floor round relu square sign frac", IN_PLACE, real(3, 7))
add("nan_to_num", "a.nan_to_num(1.5, 7.0, -9.0)", real(5, 13))
add("to", [f"a.to(torch.{name})" for name in ALL], real(5, 13, low=0, high=200), real(0), dtypes=ALL)
add("to", "a.int(), a.long(), a.bool()", real(5, 13), dtypes=ALL)

add("add mul maximum minimum eq ne lt le gt ge", "torch.$(a, b)", *TWO, *MIXED, dtypes=ALL)
add("logical_and logical_or logical_xor equal", "torch.$(a, b)", *TWO, dtypes=ALL)
add("sub", "torch.sub(a, b)", *TWO, *MIXED, dtypes=NUMBERS)
add("add sub", ["torch.$(a, b, alpha=3)", "y = a.clone(); y.$_(b, alpha=2); y"], TWO[0], dtypes=NUMBERS)
add("add sub", "torch.$(a, b, alpha=-0.5)", *TWO)
add("add mul eq ne lt le gt ge", ["a.$(2)", "a.$(0.5)", "a.$(True)"], real(19), real(), dtypes=ALL)
add("sub", "a - 2, 2 - a, a - 0.1, 0.1 - a, -a", real(19), real(), dtypes=NUMBERS)
add("mul", "a * a + a, 3 * a * a", real(5, 13), dtypes=NUMBERS)
add("mul", "(a * b + a).tanh()", (real(257, 521), real(521)))  # enough to share between threads
add("div", "a / b", *DIVISIONS, *MIXED, dtypes=NUMBERS)
add("div", "a / 3, a / 0.1, 3 / a", positive(19), dtypes=ALL)
add("div", ["a.div(b, rounding_mode='trunc')", "a.div(b, rounding_mode='floor')"], *DIVISIONS, dtypes=NUMBERS)
add("floor_divide", ["a.detach().$(b.detach())"], *DIVISIONS, dtypes=NUMBERS, true_gradient=False)
add("fmod remainder", "torch.$(a, b)", *DIVISIONS, dtypes=NUMBERS)
add("fmod remainder", ["a.$(2)", "a.$(-0.75)"], real(5, 13), dtypes=NUMBERS)
add("div", "a.div(-1, rounding_mode='trunc'), a // -1, a % -1", real(67), dtypes=SIGNED, peer_code="-a, -a, a * 0")
add("atan2", "torch.atan2(a, b)", *TWO, dtypes=NUMBERS)
add("pow", "a.pow(b)", (positive(5, 13), real(5, 13)), (positive(3, 1), real(7)), (real(0), real()), dtypes=NUMBERS)
add("pow", ["a ** 0", "a ** 1", "a ** 2", "a ** 3", "a ** 5", "2 ** a", "0.5 ** a"], real(5, 13), dtypes=NUMBERS)
add("pow", ["a ** 0.5", "a ** -0.5", "a ** -1.0", "a ** -2.0", "a ** 1.7"], positive(5, 13), dtypes=NUMBERS)
add("mul div pow copy", "y = a.clone(); y.$_(b); y", (positive(3, 7), positive(7)), (positive(7), positive()))
add("mul", "y = a.clone(); y *= b; y += 1; y -= b; y", (real(3, 7), real(7)), dtypes=NUMBERS)
add("add", "y = a.clone(); y += b; y", (real(3, 7), real(7, dtype="float64")))
add("result_type", "torch.$(a, b), torch.$(a, 1), torch.$(a, 1.0), torch.$(b, True)", *MIXED, dtypes=ALL)

add("bitwise_and bitwise_or bitwise_xor", ["torch.$(a, b)", "a.$(5)", "a.$(True)"], *TWO, dtypes=BITS)
SHIFTS = real(5, 13, low=-99, high=99), real(13, low=0, high=7)
add("bitwise_left_shift bitwise_right_shift", ["torch.$(a, b)", "a.$(3)"], SHIFTS, dtypes=INTEGERS)

add("clamp", ["a.clamp(0, 2)", "a.clamp(min=1)", "a.clamp(max=0.5)", "a.clamp(2, 1)"], *ONE, dtypes=NUMBERS)
add("clamp", ["a.clamp(b, c)", "a.clamp(min=b)", "a.clamp(max=c)"], *THREE, dtypes=NUMBERS)
add("clamp", "y = a.clone(); y.clamp_(-1, 1); y, a.clamp_min(0), a.clamp_max(1)", real(5, 13))
add("fma", "torch.fma(a, b, c)", *THREE, peer_code="a * b + c")
add("lerp", ["a.lerp(b, c)", "a.lerp(b, 0.25)", "a.lerp(b, 1)"], *THREE)
add("addcmul", ["a.addcmul(b, c)", "a.addcmul(b, c, value=2)"], *THREE, dtypes=NUMBERS)
add("addcdiv", "a.addcdiv(b, c, value=-0.5)", *[(a, b, positive(*c.shape)) for a, b, c in THREE])
add("isclose allclose", ["torch.$(a, b, 0.25, 0.75)", "torch.$(a, a, equal_nan=True)"], *TWO, dtypes=ALL)
add("isclose allclose equal", "torch.$(a, a), torch.$(a, a + 1e-10)", real(5, 13))

add("where", "torch.where(c, a, b)", *[(a, b, mask(*c.shape)) for a, b, c in THREE], dtypes=ALL)
add("where", "torch.where(b, a, 2), torch.where(b, 0.5, a), torch.where(b, 1, 0)", (real(3, 7), mask(7)), dtypes=ALL)
MASKED = (real(3, 7), mask(7), real()), (real(), mask(), real()), (real(0, 3), mask(3), real())
add("masked_fill", ["a.$(b, 1)", "a.$(b, c)", "y = a.clone(); y.$_(b, 0); y"], *MASKED, dtypes=ALL)
add("masked_fill", "a.masked_fill(b, -inf).exp()", MASKED[0])
add("tril triu", "a.$(), a.$(1), a.$(-2), a.$(99), a.$(-99)", real(2, 5, 7), real(7, 3), real(0, 3), dtypes=ALL)

WIDE = real(5, 13, low=-8, high=8), real(), real(0, 3)
add("relu6 hardtanh leaky_relu elu gelu silu mish softplus logsigmoid", "F.$(a)", *WIDE)
add("relu relu6 hardtanh leaky_relu elu silu mish", "y = a.clone(); F.$(y, inplace=True); y", WIDE[0])
add("gelu silu mish softplus logsigmoid elu sigmoid tanh", "F.$(a * 40)", real(5, 13))
add("hardtanh", "F.hardtanh(a, -2.0, 0.5)", WIDE[0])
add("leaky_relu elu", "F.$(a, 0.3)", WIDE[0])
add("gelu", ["F.gelu(a, approximate='tanh')", "F.gelu(a * 40, approximate='tanh')"], *WIDE)
add("softplus", "F.softplus(a, 2.0, 5.0)", WIDE[0])
add("glu", ["F.glu(a)", "F.glu(a, 0)"], real(6, 3, 10), real(0, 4))
