"""What two runs of one script read on one line stands for each other, in value and in number."""

import pytest

from recorded_source import diff, line_of, record

JOB = """
torch.manual_seed(0)
x, held_out = torch.randn(6, 3), torch.randn(6, 3)
model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
    if step == 0:
        model(x if fault == "leak" else held_out).square().mean().item()  # validation
for rows in held_out.split(2)[: 2 if fault == "drop" else 3]:
    model(rows).mean().item()  # test
del rows
"""


@pytest.mark.parametrize("framework", ["samebits", "torch"])
@pytest.mark.parametrize(("options", "rtol"), [({}, None), ({}, 1e-4), ({"end_step": 0}, None)])
@pytest.mark.parametrize(("fault", "marker"), [("leak", "# validation"), ("drop", "# test")])
def test_another_evaluation_is_a_difference_though_the_weights_are_equal(
    tmp_path, framework, options, rtol, fault, marker
):
    traces = []
    for name in ("none", fault):
        (tmp_path / name).mkdir()
        traces.append(record(JOB, tmp_path / name / "job", framework, {"fault": name}, **options))
    report = diff(*traces, rtol)
    origin = report["origins"][0]
    assert (report["ending"]["state"], origin["lasting"], origin["a"]["line"]) == ("equal", True, line_of(JOB, marker))
    assert not [op for op in report["harmless"] if op["op"] in ("aten.addmm.default", "matmul")]
