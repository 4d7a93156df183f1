"""A draw or a batch that differs is followed back to the draw that only one run makes."""

import pytest
from torch.utils.data import DataLoader

from commands import Folder
from recorded_source import diff, line_of, record

DRAW = "an extra or missing draw"
NOISY = """
torch.manual_seed(0)
weight = torch.randn(4).requires_grad_()
optimizer = torch.optim.SGD([weight], lr=0.1)
for step in range(4):
    {extra}
    noise = torch.randn(4) if step in (0, 3) else 1.0
    optimizer.zero_grad()
    (weight * noise).square().sum().backward()
    optimizer.step()
"""
EPOCHS = """
torch.manual_seed(0)
rows = torch.arange(36.0).view(12, 3).cos()
weight = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for epoch in range(2):
    for batch in DataLoader(rows, batch_size=4, shuffle={shuffles}):
        optimizer.zero_grad()
        (batch @ weight).tanh().sum().backward()
        optimizer.step()
    if {validates}:
        for batch in DataLoader(rows[:4], batch_size=2):  # validation
            (batch @ weight).sum().item()
"""


def epochs(
    validates,
    shuffles=True,
):
    return EPOCHS.format(validates=validates, shuffles=shuffles)


def compare(tmp_path, a, b, framework="torch"):
    sources = {"a": a, "b": b}
    return diff(
        *(record(text, tmp_path / name, framework, {"DataLoader": DataLoader}) for name, text in sources.items())
    )


@pytest.mark.parametrize("framework", ["samebits", "torch"])
@pytest.mark.parametrize(("step", "draw"), [(1, "torch.rand(7)"), (3, "torch.randn(4)"), (3, "torch.rand(2).tolist()")])
@pytest.mark.parametrize("side", "ab")
def test_an_extra_draw_is_the_origin(tmp_path, framework, step, draw, side):
    sources = [NOISY.format(extra="pass"), NOISY.format(extra=f"if step == {step}: {draw}")]
    report = compare(tmp_path, *sources[:: 1 if side == "b" else -1], framework)
    (origin,) = report["origins"]
    assert (origin["cause"], origin["only_in"], origin["step"]) == (DRAW, side, step)
    assert origin[side]["line"] == line_of(NOISY, "{extra}")
    assert not [entry for entry in report["harmless"] if "rand" in entry["op"]]


def test_a_draw_from_another_generator_is_not_blamed(tmp_path):
    aside = "torch.rand(7, generator=torch.Generator().manual_seed(5))"
    reseeded = f"if step == 1: {aside}; torch.manual_seed(9)"
    (origin,) = compare(tmp_path, NOISY.format(extra="pass"), NOISY.format(extra=reseeded))["origins"]
    assert (origin["step"], origin["detail"]) == (3, "The generator's seed is 0 in A and 9 in B.")


def test_a_validation_loaders_draw_reorders_the_next_epoch(tmp_path):
    (origin,) = compare(tmp_path, epochs(False), epochs(True))["origins"]
    assert (origin["cause"], origin["step"], origin["b"]["line"]) == (DRAW, 3, line_of(EPOCHS, "# validation"))
    assert origin["a"]["kind"] == "batch"


def test_a_draw_is_not_blamed_for_a_batch_that_no_draw_orders(tmp_path):
    a, b = (
        epochs(validates, shuffles=False).replace(
            "DataLoader(rows,", f"DataLoader(list(rows.numpy() + {shift} * epoch),"
        )
        for validates, shift in ((False, 0), (True, 1))
    )
    assert [origin["cause"] for origin in compare(tmp_path, a, b)["origins"]] == ["other input data"]


def test_a_draw_reorders_the_next_epoch_of_samebits_own_loader(tmp_path):
    source = epochs("{}").replace(
        "in DataLoader(rows,", "in torch.utils.data.DataLoader(torch.utils.data.TensorDataset(rows),"
    )
    source = (
        source.replace("(batch @", "(batch[0] @").partition("        for batch in DataLoader")[0]
        + "        torch.rand(2)"
    )
    (origin,) = compare(tmp_path, source.format(False), source.format(True), "samebits")["origins"]
    assert (origin["cause"], origin["step"], origin["b"]["line"]) == (DRAW, 3, line_of(source, "torch.rand(2)"))


def test_compare_goes_back_to_the_step_of_the_draw(tmp_path):
    folder = Folder(tmp_path)
    a, b = (
        folder.write(name, "import samebits as torch" + NOISY.format(extra=extra))
        for name, extra in (("a.py", "pass"), ("b.py", "if step == 1: torch.rand(7)"))
    )
    origin = folder.json("compare", a, b, status=1)["origins"][0]
    assert (origin["cause"], origin["step"], origin["b"]["line"]) == (DRAW, 1, folder.line_of(b, "rand(7)"))
