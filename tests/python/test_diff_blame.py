"""The origin is on the line that made a wrong operand or order, though a later line's result first differs."""

import numpy as np
import pytest

from recorded_source import diff, line_of, record

INPUTS = """
def given(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32))
grid, first, places, gain = given(2, 3, 3, 8), given(2, 1, 8), given(10, 8), given(8)
wa, wb, ba, bb = given(5, 8), given(5, 8, seed=1), given(5), given(5, seed=1)
labels = torch.from_numpy(np.random.default_rng(0).integers(5, size=(2, 10)))
"""
REFERENCE = f"""{INPUTS}
x = F.layer_norm(torch.cat([first, grid.flatten(1, 2)], 1) + places, (8,), gain)
a, b = F.linear(x, wa, ba), F.linear(x, wb, bb)
F.cross_entropy((a.tanh() * b).flatten(0, 1), labels.flatten()).item()
"""
# It has the tokens' axis first, and one matrix for both products.
PORT = f"""{INPUTS}
weight = torch.cat([wa, wb])
bias = torch.cat([ba, bb])
patches = grid.permute(1, 2, 0, 3).reshape(9, 2, 8)
tokens = torch.cat([first.transpose(0, 1), patches])
x = tokens + places[:, None]
centred = x - x.mean(-1, keepdim=True)
x = centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gain
a, b = F.linear(x, weight, bias).chunk(2, -1)
gate = torch.tanh(a)
scores = gate * b
targets = labels.T.flatten()
F.cross_entropy(scores.flatten(0, 1), targets).item()
"""


@pytest.fixture(params=["samebits", "torch"])
def against_reference(request, tmp_path):
    def trace_of(name, source):
        return record(source, tmp_path / name, request.param, {"np": np}, values="all")

    return lambda port: diff(trace_of("a", REFERENCE), trace_of("b", port), 1e-4)


def test_the_port_is_right(against_reference):
    assert against_reference(PORT)["verdict"] == "identical"


@pytest.mark.parametrize(
    ("right", "slip"),
    [
        ("[wa, wb]", "[wb, wa]"),
        ("[ba, bb]", "[bb, ba]"),
        ("permute(1, 2, 0, 3)", "permute(2, 1, 0, 3)"),
        ("[first.transpose(0, 1), patches]", "[patches, first.transpose(0, 1)]"),
        ("tokens + places[:, None]", "tokens + places.flip(0)[:, None]"),
        ("gate * b", "a * b"),
        ("labels.T.flatten()", "labels.flatten()"),
        ("labels.T.flatten()", "labels.flip(1).T.flatten()"),
    ],
)
def test_the_slips_line_is_the_origin(against_reference, right, slip):
    (origin,) = against_reference(PORT.replace(right, slip))["origins"]
    assert origin["b"]["line"] == line_of(PORT, right)
