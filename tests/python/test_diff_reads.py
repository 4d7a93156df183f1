"""What two runs of one script read on one line stands for each other, in value and in number."""

import pytest

from commands import Folder, training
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


LOGGING = """
torch.manual_seed(0)
x, model = torch.randn(6, 3), nn.Linear(3, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    y = model(x)
    loss = y.square().mean()
    loss.backward()
    {before}
    optimizer.step()
    {after}
"""


@pytest.mark.parametrize("framework", ["samebits", "torch"])
@pytest.mark.parametrize("rtol", [None, 1e-4])
@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(
    ("a", "b", "name_of_b"),
    [
        ("loss", "loss.sqrt()", "other"),
        ("loss.exp()", "loss.sqrt()", "other"),
        ("(loss * 2)", "(loss * 3)", "other"),
        ("y.mean()", "y.max()", "job"),
        ("y.mean()", "x.mean()", "job"),
    ],
)
def test_a_logged_number_differs_if_it_is_made_of_one_number_or_on_one_line(
    tmp_path, framework, rtol, place, a, b, name_of_b
):
    traces = []
    for folder, name, number in (("a", "job", a), ("b", name_of_b, b)):
        (tmp_path / folder).mkdir()
        source = LOGGING.format(**{"before": "pass", "after": "pass", place: f"{number}.item()"})
        traces.append(record(source, tmp_path / folder / name, framework))
    report = diff(*traces, rtol)
    assert (report["verdict"], report["ending"]["state"]) == ("different", "equal")
    assert {origin["b"]["line"] for origin in report["origins"]} == {line_of(LOGGING, place)}


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--rtol", "1e-4"]])
def test_compare_sees_a_logged_number_that_differs(tmp_path, options):
    folder = Folder(tmp_path)
    folder.write("a.py", training(extra="print(loss.item())"))
    folder.write("b.py", training(extra="print(loss.sqrt().item())"))
    origin = folder.json("compare", "a.py", "b.py", *options, status=1)["origins"][0]
    assert origin["b"]["line"] == folder.line_of("b.py", "sqrt")
