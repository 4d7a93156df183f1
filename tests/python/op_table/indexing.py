"""Reading and writing by index."""

from .case import ALL, NUMBERS, Table, indices, mask, real

CASES = Table()
add = CASES.add

CUBE = real(3, 5, 4)
MOVED = ("float32", "float64", "uint8")

BASIC = ["1", "-1, 2, -3", "1:", ":, ::2", "..., 1:-1", "None, 0, ..., None", "2:1", "-9:9, 1:99:3", "()", "True"]
add("getitem", [f"a[{key}]" for key in BASIC], CUBE, dtypes=MOVED)
add("setitem", [f"y = a.clone(); y[{key}] = b; y" for key in BASIC], (CUBE, real()), dtypes=MOVED)
add("getitem", "a[...], a[None], a[False]", real(), real(0, 3))

KEYS = ["b", ":, b", "..., b", "b, b", "b, :, b", ":, b, b", "b[..., None], b", "1, :, b", "b, 1:, None", "b, 0, b"]
add("getitem", [f"a[{key}]" for key in KEYS], *[(CUBE, indices(n, low=-3, below=3)) for n in (7, 0)], dtypes=MOVED)
add("getitem", "a[b], a[:, b]", (CUBE, indices(2, 3, below=3, dtype="int32")), (CUBE, indices(below=3)), dtypes=ALL)
add("getitem", "a[[2, 0]], a[[0, 1], :, [3, 3]], a[:, []]", CUBE)
add("getitem", "a[b]", *[(CUBE, mask(*shape)) for shape in ((3,), (3, 5), (3, 5, 4), ())], dtypes=MOVED)
add("getitem", "a[:, b], a[1, b, 2:], a[[1], b]", (CUBE, mask(5)))

DISTINCT = indices(3, below=3, distinct=True)
add("setitem", [f"y = a.clone(); y[{key}] = 2; y" for key in KEYS], (CUBE, DISTINCT), dtypes=MOVED)
add("setitem", [f"y = a.clone(); y[{key}] = c[{key}]; y" for key in KEYS], (CUBE, DISTINCT, CUBE))
add("setitem", [f"y = a.clone(); y[{key}] = c; y" for key in ("b", ":, b", "1", ":, 2:")], (CUBE, DISTINCT, real(1, 4)))
add("setitem", ["y = a.clone(); y[b] += c; y", "y = a.clone(); y[1:][:, b] = c; y"], (CUBE, DISTINCT, real(4)))
BY_MASK = ["y = a.clone(); y[b] = 1; y", "y = a.clone(); y[b] = c; y"]
add("setitem", BY_MASK, (CUBE, mask(3, 5, 4), real()), (CUBE, mask(3, 5), real(4)), (CUBE, mask(3), real()), dtypes=ALL)
add("setitem", "y = a.clone(); y[:, b] = c[:, b]; y", (CUBE, mask(5), CUBE))
REPEATS = CUBE, indices(9, below=3), real(9, 4)
add("index_put", ["a.$((b, b), c, True)", "y = a.clone(); y.$_((b, b), c, accumulate=True); y"], REPEATS, dtypes=ALL)

GATHERS = (CUBE, indices(3, 9, 4, below=3)), (CUBE, indices(2, 3, 3, below=3)), (CUBE, indices(3, 0, 4, below=3))
add("gather", "a.gather(1, b)", *GATHERS, dtypes=ALL)
add("gather", "a.gather(0, b), a.gather(-1, b)", GATHERS[1], (real(), indices(below=1)), (real(5), indices(below=5)))
add("take_along_dim", ["a.$(b, 1)", "a.$(b)"], GATHERS[0], (CUBE, indices(1, 2, 1, below=5)), dtypes=MOVED)
add("take_along_dim", "a.$(b, -1)", (real(1, 4), indices(3, 6, below=4)))
SCATTERS = [
    (CUBE, indices(3, 5, 3, below=4, distinct=True), real(3, 5, 3)),
    (CUBE, indices(2, 3, 2, below=4, distinct=True), real(2, 3, 2)),
    (real(), indices(below=1), real()),
    (CUBE, indices(3, 5, 0, below=4), real(3, 5, 0)),
]
add("scatter", ["a.$(-1, b, c)", "a.$(-1, b, 1)", "y = a.clone(); y.$_(-1, b, c); y"], *SCATTERS, dtypes=MOVED)
add("scatter scatter_add", "a.$(2, b, c)", (*SCATTERS[1][:2], real(3, 5, 4, constant=True)), dtypes=ALL)
add("scatter_add", "a.$(1, b, c)", *[(a, b, real(*b.shape)) for a, b in GATHERS], dtypes=ALL)
add("scatter_add", "y = a.clone(); y.$_(0, b, c); y", (real(5), indices(301, below=5), real(301)))

PICKS = indices(7, below=3), indices(below=3), indices(0, below=3), indices(2, below=3, dtype="int32")
add("index_select", "a.$(0, b), a.$(-1, b)", *[(CUBE, pick) for pick in PICKS], dtypes=MOVED)
add("index_select", "a.$(0, b)", (real(), indices(1, below=1)))
add("index_add", ["a.$(1, b, c)", "a.$(-2, b, c, alpha=2)"], (CUBE, PICKS[0], real(3, 7, 4)), dtypes=NUMBERS)
add("index_add", "y = a.clone(); y.$_(0, b, c); y", (real(3), PICKS[0], real(7)), (real(3), PICKS[2], real(0)))
add("masked_select", "a.$(b)", (CUBE, mask(5, 1)), (real(4), mask(3, 4)), (real(), mask()), dtypes=MOVED)
add("nonzero", "a.nonzero(), a.nonzero(as_tuple=True), torch.where(a > 0)", CUBE, real(), real(0, 3), dtypes=ALL)

LOOKUPS = [(indices(*shape, below=5), real(5, 19)) for shape in ((3, 7), (), (0, 2))]
add("embedding", "F.embedding(a, b)", *LOOKUPS, (indices(9, below=5, dtype="int32"), real(5, 3)))
add("embedding", ["F.embedding(a, b, 0)", "F.embedding(a, b, padding_idx=-2)"], *LOOKUPS, true_gradient=False)
add("one_hot", ["F.one_hot(a)", "F.one_hot(a, 7)"], indices(3, 5, below=5), indices(below=5), dtypes=("int64",))
add("one_hot", "F.one_hot(a, 3)", indices(0, below=3), dtypes=("int64",))

REDUCTIONS = "'prod'", "'amax'", "'amin', include_self=False", "'mean'", "'mean', include_self=False"
SCATTERED = real(5, 7), indices(9, 7, below=5), real(9, 7)
add("scatter_reduce", [f"a.$(0, b, c, {how})" for how in ("'sum'", *REDUCTIONS)], SCATTERED)
add("index_reduce", [f"a.$(0, b[:, 0], c, {how})" for how in REDUCTIONS], SCATTERED)
add("bincount", "b.$(), b.$(a, 9)", (real(19, constant=True), indices(19, below=5)))
add("histc", "a.$(7, -2.5, 2.5)", real(67, constant=True, bounded=True))
