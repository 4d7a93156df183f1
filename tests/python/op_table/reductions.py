"""Reductions, scans, sorts and softmax."""

from .case import ALL, NUMBERS, Table, real

CASES = Table()
add = CASES.add

CUBE = real(3, 5, 7)
# Longer than a sum's lanes and than its blocks, along the rows and across them.
LONG = real(3, 4099), real(4099, 3), real(37, 67)
OVER_DIMS = ["a.$(1)", "a.$(-1, keepdim=True)", "a.$((2, 0))", "a.$((-3, 1), keepdim=True)"]
ALONG_DIM = ["a.$(0)", "a.$(1, keepdim=True)", "a.$(-1)"]

add("sum amax amin all any", ["a.$()", *OVER_DIMS], CUBE, real(1, 1, 1), dtypes=ALL)
add("mean var std logsumexp", OVER_DIMS, CUBE)
add("prod max min argmax argmin", ["a.$()", *ALONG_DIM], CUBE, dtypes=NUMBERS)
add("prod max min", "a.$(), a.$(1)", CUBE, dtypes=("bool",))
add("count_nonzero", "a.$(), a.$(1), a.$((0, -1))", CUBE, real(2, 0, 3), dtypes=ALL)
add("sum mean amax amin max min argmax argmin var logsumexp", "a.$(0), a.$(1)", *LONG)
add("sum mean max min argmax var norm", "a.$()", real(3, 4099))
# Enough to share between threads.
add("sum amax softmax cumsum", "a.$(0), a.$(1)", real(257, 521), dtypes=("float32",))
add("sum", "a.sum()", real(257, 521), dtypes=("float32",))
add("prod", "a.prod(0), a.prod(1)", real(37, 67, low=0.8, high=1.2, bounded=True))
add("sum prod mean amax amin max min argmax argmin all any count_nonzero", "a.$(), a.$(0), a.$(-1)", real())
add("sum prod mean all any", "a.$(), a.$(0), a.$(1, keepdim=True)", real(0, 3), real(3, 0))
add("amax amin max min argmax argmin var std logsumexp", "a.$(1)", real(0, 3))
add("logsumexp var std", "a.$(0)", real(0, 3))
add("logsumexp", "a.logsumexp(0)", real())
add("var std", "a.$(0), a.$(correction=0)", real(), true_gradient=False)
add("logsumexp", "a.logsumexp(1)", CUBE, dtypes=("int32",))
add("sum prod mean", "a.$(1, dtype=torch.float64)", CUBE, dtypes=ALL)
add("sum prod", "a.$(1, dtype=torch.int32)", CUBE, dtypes=("bool", "uint8", "int64"))
add("max min", "torch.$(a, b)", (CUBE, real(7)))
add("var std", ["a.$()", "a.$(1, correction=0)", "a.$(0, correction=2)", "a.$(-1, False, True)"], CUBE)
add("norm", [f"a.norm({p}, 1), a.norm({p})" for p in (2, 1, 3, 0.5, -1.5, "inf", "-inf")], real(3, 5, 3))
add("norm", ["a.norm(0, 1)"], real(3, 5, 3, constant=True))
add("norm", ["a.norm(2, (0, 2), True)", "a.norm('fro')", "a.norm(1, -1)"], CUBE, real(2, 3, 0))
add("sum_to_size", "a.$(5, 1), a.$(3, 1, 7), a.$(3, 5, 7), a.$(())", CUBE, dtypes=("float32", "float64", "int64"))

add("cumsum", ["a.cumsum(0)", "a.cumsum(-1)"], CUBE, real(), real(0, 3), dtypes=ALL)
add("cumsum", "a.cumsum(0), a.cumsum(1)", real(3, 777), real(521, 19))
add("cumsum", ["a.cumsum(1, dtype=torch.float64)", "y = a.clone(); y.cumsum_(1); y"], CUBE)
SORTS = ["a.$(stable=True)", "a.$(dim=0, descending=True, stable=True)"]
add("sort argsort", SORTS, CUBE, real(301), real(), real(0, 3), dtypes=ALL)
add("topk", ["a.topk(3)", "a.topk(2, 0, largest=False)", "a.topk(0)", "a.topk(5, -2)"], CUBE)
add("topk", "a.topk(3).values, a.topk(2, 0, False).values", CUBE, dtypes=NUMBERS)
add("topk", "a.topk(1)", real(), real(0, 3))

add("softmax log_softmax", ["a.$(0)", "a.$(-1)"], CUBE, real(), real(0, 3), real(37, 67), real(2, 4099))
add("softmax log_softmax", ["F.$(a * 50, 1)", "a.$(1, dtype=torch.float64)"], CUBE)

add("nansum", ["a.$()", *OVER_DIMS], CUBE)
add("var_mean std_mean", ["torch.$(a)", "torch.$(a, 1, correction=0, keepdim=True)"], CUBE)
add("vector_norm", ["torch.linalg.$(a)", "torch.linalg.$(a, 3, (0, 2), True)"], CUBE)
add("aminmax", "a.$(), a.$(dim=1)", real(3, 5, 7, constant=True), dtypes=NUMBERS)
add("cumprod logcumsumexp", "a.$(0), a.$(-1)", CUBE, real(0, 3))
add("median nanmedian", "a.$(), a.$(1)[0], a.$(-1, True)[0]", real(3, 4, 7, constant=True), dtypes=NUMBERS)
add("kthvalue", "a.$(2)[0], a.$(3, 1, True)[0]", real(3, 4, 7, constant=True), dtypes=NUMBERS)
add("mode", "a.$()[0], a.$(1, True)[0]", real(3, 4, 19), dtypes=("int64",))
add("trace", "a.$()", real(5, 7))
add("renorm", "a.$(2, 1, 8.0)", CUBE)
