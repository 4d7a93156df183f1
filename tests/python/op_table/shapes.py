"""Creation, views, writes through views, and ops that rearrange elements."""

from .case import ALL, NUMBERS, Table, real

CASES = Table()
add = CASES.add

CUBE = real(3, 5, 4)
EMPTY = real(3, 0, 4)
# One of each width.
MOVED = ("float32", "float64", "uint8")

add("zeros ones", "torch.$(3, 5, dtype=dtype), torch.$((), dtype=dtype), torch.$(0, 2)", dtypes=ALL)
add("empty", "torch.empty(3, 5, dtype=dtype)", dtypes=ALL, peer_code="torch.zeros(3, 5, dtype=dtype)")
add("full", "torch.full((3, 5), 1, dtype=dtype), [torch.full((2,), v) for v in (True, 3, -0.0, 0.1)]", dtypes=ALL)
add("zeros_like ones_like", "torch.$(a), torch.$(a, dtype=torch.int32)", CUBE, real(), EMPTY, dtypes=ALL)
add("empty_like", "torch.empty_like(a)", CUBE, dtypes=ALL, peer_code="torch.zeros_like(a)")
add("full_like", "torch.full_like(a, 2.5), a.new_full((2,), 3), a.new_zeros(2), a.new_ones(())", CUBE, dtypes=NUMBERS)
add("arange", "torch.$(67, dtype=dtype), torch.$(9, 2, -3, dtype=dtype), torch.$(0, dtype=dtype)", dtypes=NUMBERS)
add("arange", "torch.$(5), torch.$(2, 5.5), torch.$(-1, 1, 0.3, dtype=dtype), torch.$(2**60, 2**60 + 3)")
add("linspace", [f"torch.linspace(1, 97, {steps}, dtype=dtype)" for steps in (0, 1, 2, 33)], dtypes=NUMBERS)
add("linspace", "torch.linspace(0.3, -2.5, 10, dtype=dtype)")
add("eye", "torch.eye(3, dtype=dtype), torch.eye(2, 5, dtype=dtype), torch.eye(5, 2), torch.eye(0)", dtypes=ALL)
add("eye", "torch.eye(0, 10**12), torch.zeros(0, 10**12).tril(1)")
add("tensor", "torch.$([[1, 0], [0, 1]], dtype=dtype), torch.$([]), torch.$(2.5), torch.$([True, 2])", dtypes=ALL)
add("from_numpy", "torch.from_numpy(a.cpu().numpy().T[::2])", real(3, 5, 4, constant=True), dtypes=ALL)

VIEWS = {
    "view": ["a.contiguous().view(-1)", "a.contiguous().view(2, 6, -1)", "a.contiguous()[:, 1:3].view(3, 8)"],
    "reshape": ["a.reshape(4, 15)", "a.permute(2, 0, 1).reshape(-1, 5)", "a.reshape_as(a.transpose(0, 1))"],
    "contiguous": ["a.transpose(0, 2).contiguous()"],
    "unflatten": ["a.unflatten(-1, (2, -1))", "a.unflatten(0, (1, 3, 1))"],
    "narrow": ["a.narrow(1, 1, 3)", "a.narrow(-1, -3, 2)", "a.narrow(0, 3, 0)"],
    "select": ["a.select(1, 2)", "a.select(-1, -4)"],
}
VIEWS_OF_ANY = {
    "flatten": ["a.flatten(), a.flatten(1), a.flatten(0, -2), a.flatten(1, 1)"],
    "unsqueeze": ["a.unsqueeze(0), a.unsqueeze(-1), a.unsqueeze(2)"],
    "squeeze": ["y = a[None, :1]; y.squeeze(), y.squeeze(1), y.squeeze((0, -1)), y.squeeze(3)"],
    "permute": ["a.permute(2, 0, 1)", "torch.permute(a, (-2, 2, 0))"],
    "transpose": ["a.transpose(0, -1), a.transpose(1, 1), a.mT"],
    "t": ["a[0].t(), a[0].T, a[0, :, 0].t()"],
    "movedim": ["a.movedim(0, -1), a.movedim((0, 2), (1, 0))"],
    "expand": ["a[:1].expand(2, 7, -1, 4)", "a[:1].expand(0, -1, -1)", "a[..., :1].expand_as(a)"],
    "diagonal": ["a.diagonal()", "a.diagonal(1, 2, 0)", "a.diagonal(-2, -2, -1)", "a.diagonal(9)"],
    "split": ["a.split(2)", "a.split(3, 1)", "a.split([1, 0, 3], -1)", "a.split(1, -1)[2]"],
    "split_with_sizes": ["a.split_with_sizes([3, 1], 2)"],
    "chunk": ["a.chunk(2)", "a.chunk(4, 1)", "a.chunk(3, -1)"],
    "unbind": ["a.unbind()", "a.unbind(1)", "a.unbind(-1)[1]"],
    "flip": ["a.flip(0)", "a.flip(-1, 1)", "a.flip(())"],
    "roll": ["a.roll(7)", "a.roll(-1, 1)", "a.roll((1, 9, 2), (0, -1, 0))"],
    "repeat": ["a.repeat(2, 1, 3)", "a.repeat(2, 1, 2, 1)", "a.repeat(1, 0, 1)"],
    "tile": ["a.tile(2)", "a.tile((2, 1, 1, 2))"],
    "repeat_interleave": ["a.$(2)", "a.$(3, 1)", "a.$(torch.tensor([2, 0, 3]), 0)", "a.$(torch.tensor([2]), -1)"],
}
for name, codes in VIEWS.items():
    add(name, codes, CUBE, dtypes=MOVED)
for name, codes in VIEWS_OF_ANY.items():
    add(name, codes, CUBE, EMPTY, dtypes=MOVED)
add("reshape", "a.reshape(1, 1), a.flatten(), a.squeeze(0), a.unsqueeze(0), a.t(), a.transpose(0, -1)", real())
add("flip", "a.flip(0), a.roll(1), a.repeat(3), a.expand(2, 3), a.permute(()), a.repeat_interleave(2)", real())
add("transpose", "a.t().contiguous()", real(131, 67), dtypes=ALL)
add("broadcast_tensors", "torch.broadcast_tensors(a, b, c)", (real(3, 1), real(5), real()), dtypes=MOVED)
add("meshgrid", "torch.meshgrid(a, b, indexing='ij'), torch.meshgrid(a, b, indexing='xy')", (real(3), real(5)))
add("diag", "a.diag(), a.diag(2), a.diag(-1)", real(5), real(3, 5), real(0), dtypes=MOVED)

add("cat", ["torch.cat([a, b, a], 1)", "torch.cat([b], -2)"], (CUBE, real(3, 2, 4)), (EMPTY, CUBE), dtypes=ALL)
add("cat", "torch.cat([a, b])", (CUBE, real(0)), (real(0), real(0)), (real(3), real(2, dtype="float64")), dtypes=MOVED)
add("stack", ["torch.stack([a, b, a])", "torch.stack([a, b], -1)"], (CUBE, CUBE), (real(), real()), dtypes=ALL)
add("stack", "torch.stack([a, b], 1)", (real(0), real(0)), (real(3), real(3, dtype="float64")), dtypes=MOVED)

add("pad", ["F.pad(a, (1, 2))", "F.pad(a, (0, 1, 2, 0, 1, 1), value=3)", "F.pad(a, ())"], CUBE, EMPTY, dtypes=MOVED)
add("pad", ["F.pad(a, (-1, 2, 1, -2))", "F.pad(a, (-4, 1))"], CUBE)
for mode in ("reflect", "replicate", "circular"):
    add("pad", [f"F.pad(a, {amounts}, '{mode}')" for amounts in ((3, 1), (-1, 2))], CUBE, real(3, 5))
    add("pad", f"F.pad(a, (1, 2, 4, 0), '{mode}')", CUBE, real(2, 3, 5, 4), real(0, 3, 5, 4))

add("fill_", ["y = a.clone(); y.fill_(1); y", "y = a.clone(); y[1].fill_(b); y"], (CUBE, real()), dtypes=ALL)
add("zero_", ["y = a.clone(); y.zero_(); y", "y = a.clone(); y[:, ::2].zero_(); y"], CUBE, EMPTY, dtypes=ALL)
add("copy", "y = a.clone(); y[1:].copy_(b); y", (CUBE, real(4, dtype="int32")), (CUBE, real(5, 1)), dtypes=ALL)
# Each writes through one view, and reads through the base or another view.
WRITES = [
    "y[1].mul_(b); y",
    "y[:, 1:4:2].add_(b); y",
    "y.transpose(0, 1)[2].sub_(b); y",
    "y.diagonal(0, 1, 2).copy_(b); y",
    "y[0, 0].exp_(); y * b",
    "v = y[1]; y.add_(b); v",
    "v = y[:, 1]; y[2].copy_(b); v, y",
    "v = y[0, :1].expand(6, 4); y[0].add_(b); v",
    "v = y.unsqueeze(0).permute(3, 1, 0, 2); v[1:3].neg_(); v[0].add_(b[0]); v, y",
    "y.narrow(1, 1, 2).select(0, 2).add_(b); y.select(2, 0).mul_(3); y",
    "y[0] += y[1]; y[2] = y[0] + b; y",
    "y[:, 3:3].add_(b); y",
    "z = y + 1; y[0].add_(b); z, y",
    "z = y.flip(0); w = y.repeat(1, 1, 1); r = y.roll(0); y.add_(b); z, w, r",
    "z = F.pad(y, (0, 0)); w = torch.cat([y]); z.add_(b); w.sub_(b); y, z, w",
    "y = y.contiguous(); y.view(-1)[7:11].add_(b); y.reshape(15, 4)[3].zero_(); y",
    "z = torch.zeros(2, 4, dtype=dtype); v = z[1]; z[:, 1:].add_(b[1:]); z, v",
]
add("writes", [f"y = a.clone(); {code}" for code in WRITES], (CUBE, real(4)))
