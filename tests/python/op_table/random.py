"""Random ops. The default generator is seeded before each run."""

import functools

from .case import ALL, NUMBERS, Table, positive, probability, real
from .network import ATTENTION, attention

CASES = Table()
add = functools.partial(CASES.add, random=True)

ONE = real(5, 13), real(), real(0, 3)

add("rand randn", [f"torch.$({shape}, dtype=dtype)" for shape in ((5, 13), (), (0, 3), (3, 11003))])
add("rand randn", ["torch.$_like(a)", "torch.$(5, 13, dtype=dtype).t()[1::2] * 2 + a[0, 0]"], ONE[0])
add("randint", ["torch.randint(3, 200, (5, 13), dtype=dtype)", "torch.randint(2, (), dtype=dtype)"], dtypes=NUMBERS)
add("randperm", [f"torch.randperm({n}, dtype=dtype)" for n in (0, 1, 67)], dtypes=NUMBERS)
PARAMETERS = real(5, 13, constant=True), positive(5, 13, constant=True, bounded=True)
add("normal", ["torch.$(a, b)", "torch.$(a, 2.0)", "torch.$(1.0, b)", "torch.$(1.0, 2.0, (3, 5))"], PARAMETERS)
add("bernoulli", "torch.bernoulli(a)", probability(5, 13, constant=True), probability(0, constant=True))
WEIGHTS = positive(3, 19, bounded=True), positive(7, bounded=True)
add("multinomial", ["a.multinomial(5)", "a.multinomial(23, True)"], *WEIGHTS)
add("uniform_ normal_", ["a.clone().$()", "a.clone().$(-1.0, 2.5)"], *ONE)
add("exponential_", "a.clone().exponential_(2.5)", *ONE)
add("bernoulli_", "a.clone().bernoulli_(0.3)", *ONE, dtypes=ALL)
add("uniform_ normal_ bernoulli_ exponential_", "y = a.clone(); y.t()[1::2].$(); y", ONE[0])

add("dropout", ["F.dropout(a, 0.3)", "y = a.clone(); F.dropout(y, inplace=True); y"], *ONE)
add("dropout2d", "F.dropout2d(a, 0.3)", real(3, 5, 2, 7), real(3, 5, 7), real(0, 3, 2, 2))
add("dropout dropout2d", ["F.$(a, 0.3, False)", "F.$(a, 0.0)"], real(3, 5, 2, 7), random=False)
add(ATTENTION, "F.$(a, b, c, dropout_p=0.3, is_causal=True)", attention(), attention((2,), 37, 37))
add(ATTENTION, "F.$(a, b, c, d, dropout_p=0.3)", (*attention(), real(5, 7)))
add("log_normal_ cauchy_ geometric_", "a.clone().$(0.3)", *ONE)
