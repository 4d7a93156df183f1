"""With a tolerance, two implementations are compared by their values, and the report says how the runs end."""

import math

import numpy as np
import pytest

from commands import Folder, training
from recorded_source import diff, line_of, record

PARTED = "two implementations part"
INPUTS = """
def given(*shape):
    return torch.from_numpy(np.random.default_rng(shape).standard_normal(shape, dtype=np.float32))
x, mixing, gain = given(2, 5, 12), given(12, 12), given(12)
"""
FUSED = f"""{INPUTS}
h = F.layer_norm(x, (12,), gain, eps=1e-3).view(2, 5, 3, 4).transpose(1, 2)
h = F.scaled_dot_product_attention(h, h * 0.5, h, is_causal=True)
y = h.transpose(1, 2).reshape(10, 12) @ mixing
y.tolist()
"""
WRITTEN_OUT = f"""{INPUTS}
centred = x.transpose(0, 1) - x.transpose(0, 1).mean(-1, keepdim=True)
variance = (centred * centred).mean(-1, keepdim=True)
unit = centred / (variance + 1e-3).sqrt()
heads = (unit * gain).reshape(5, 6, 4).transpose(0, 1)
scores = heads @ (heads * 0.5).transpose(1, 2) / 2
scores = scores.masked_fill(torch.ones(5, 5).triu(1) > 0, -1e9)
mixed = scores.softmax(-1) @ heads
rows = mixed.reshape(2, 3, 5, 4).permute(0, 2, 1, 3).reshape(10, 12)
y = (mixing.T @ rows.T).T
y.tolist()
"""
ACCUMULATING = """
torch.manual_seed(0)
x, labels = torch.randn(12, 7), torch.arange(12) % 4
labels[:{ignored}] = -100
model = nn.Sequential(nn.Linear(7, 5), nn.Tanh(), nn.Linear(5, 4))
optimizer = torch.optim.SGD(model.parameters(), lr={lr})
for step in range(2):
    optimizer.zero_grad()
    for rows, wanted in zip(x.chunk({parts}), labels.chunk({parts})):
        loss = F.cross_entropy(model(rows), wanted) / {parts}
        loss.backward()
        loss.item()
    optimizer.step()
"""


@pytest.fixture(params=["samebits", "torch"])
def compare(request, tmp_path):
    def run_both(a, b, rtol=1e-4, other_framework=None):
        runs = (("a", a, request.param), ("b", b, other_framework or request.param))
        names = {"np": np, "math": math}
        return diff(*(record(text, tmp_path / name, kind, names, values="all") for name, text, kind in runs), rtol)

    return run_both


@pytest.mark.parametrize("framework", ["samebits", "torch"])
def test_a_correct_port_is_equal_within_the_tolerance(compare, framework):
    report = compare(FUSED, WRITTEN_OUT, other_framework=framework)
    assert (report["verdict"], report["harmless"], report["ending"]["state"]) == ("identical", [], "within")
    assert 0 < report["ending"]["relative"] < 1e-5


@pytest.mark.parametrize(
    ("right", "slip"),
    [
        ("(centred * centred)", "(x * x).transpose(0, 1)"),
        ("variance + 1e-3", "variance + 1e-2"),
        ("transpose(1, 2) / 2", "transpose(1, 2) / 4"),
        ("triu(1)", "triu(2)"),
        ("softmax(-1)", "softmax(-2)"),
        (".permute(0, 2, 1, 3)", ""),
        ("mixing.T @", "mixing @"),
    ],
)
def test_the_slips_line_is_the_origin(compare, right, slip):
    (origin,) = compare(FUSED, WRITTEN_OUT.replace(right, slip))["origins"]
    assert (origin["cause"], origin["b"]["line"]) == (PARTED, line_of(WRITTEN_OUT, right))
    assert origin["b"]["line"] in [op["line"] for op in origin["b"]["between"]]
    assert origin["agreed"]["relative"] <= 1e-4 < origin["differing"]["relative"]
    assert origin["agreed"]["b"]["line"] <= origin["b"]["line"] <= origin["differing"]["b"]["line"]


@pytest.mark.parametrize("last", ["(y / 2).tolist()", "y.flip(0).tolist()", "y.reshape(12, 10).T.tolist()"])
def test_another_output_is_never_within_the_tolerance(compare, last):
    assert compare(FUSED, WRITTEN_OUT.replace("y.tolist()", last))["verdict"] == "different"


def test_a_difference_that_is_erased_further_on_is_no_origin(compare):
    program = INPUTS + "(x + {}).softmax(-1).tolist()"
    assert compare(program.format(1.0), program.format(3.0), rtol=None)["verdict"] == "different"
    assert compare(program.format(1.0), program.format(3.0))["verdict"] == "identical"


def test_values_that_one_line_reads_in_another_order_differ(compare):
    last = "first, second = y.sum(), y.max(); {}.item(), {}.item()"
    a, b = (last.format(*names) for names in (("first", "second"), ("second", "first")))
    assert compare(FUSED + a, WRITTEN_OUT + a)["verdict"] == "identical"
    assert compare(FUSED + a, WRITTEN_OUT + b)["verdict"] == "different"


def test_a_loss_may_be_read_in_parts(compare):
    parts = WRITTEN_OUT + "[half.square().mean().item() for half in y.chunk(2)]"
    assert compare(FUSED + "y.square().mean().item()", parts)["verdict"] == "identical"
    assert compare(FUSED + "y.abs().mean().item()", parts)["verdict"] == "different"


def test_a_masks_number_hides_no_difference(compare):
    program = INPUTS + "(x * {}).masked_fill(x > 1, {}).tolist()"
    lowest = float(np.finfo(np.float32).min)
    assert compare(program.format(2, lowest), program.format(2, "-math.inf"))["verdict"] == "identical"
    for mask in (lowest, -1e9, -1e4):
        assert compare(program.format(2, mask), program.format(2.01, mask))["verdict"] == "different"


def accumulating(parts, ignored=0, lr=0.1):
    return ACCUMULATING.format(parts=parts, ignored=ignored, lr=lr)


def test_another_split_of_the_batch_is_judged_by_gradients_and_weights(compare):
    report = compare(accumulating(1), accumulating(3))
    assert (report["verdict"], report["ending"]["of"]) == ("identical", "weights")
    assert [point["step"] for point in report["distances"]["steps"] if point["gradients"] < 1e-6] == [0, 1]


def test_uneven_parts_end_apart_by_what_numpy_measures(compare):
    weights = []
    keeping = "\nweights.append({name: p.detach().numpy() for name, p in model.named_parameters()})"
    for parts in (1, 3):
        exec(accumulating(parts, 3) + keeping, {"weights": weights, **torch_names()})
    distances = {
        name: np.abs(a - weights[1][name]).max() / max(np.abs(a).max(), np.abs(weights[1][name]).max())
        for name, a in weights[0].items()
    }
    report = compare(accumulating(1, 3), accumulating(3, 3))
    assert (report["verdict"], report["origins"][0]["step"], report["ending"]["state"]) == ("different", 0, "apart")
    if "torch" in report["runs"]["a"]["environment"]:
        assert {entry["name"]: entry["relative"] for entry in report["ending"]["furthest"]} == pytest.approx(distances)


def torch_names():
    import torch

    return {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}


def test_a_weight_that_changes_after_the_last_step_counts(compare):
    edit = "with torch.no_grad(): model[2].bias.mul_(2)"
    assert compare(accumulating(1), accumulating(3) + edit)["origins"][0]["step"] == 2


def test_a_tensor_that_one_run_does_not_train_is_named(compare):
    frozen = accumulating(3).replace("model.parameters()", "list(model.parameters())[:-1]")
    report = compare(accumulating(1), frozen)
    assert report["verdict"] == "different"
    if "torch" in report["runs"]["a"]["environment"]:
        assert report["origins"][0]["detail"] == "A trains this tensor, and B leaves it as it was made."


def test_another_learning_rate_is_named(compare):
    assert (
        compare(accumulating(1), accumulating(3, lr=0.2))["hyper_parameters"]
        == "In step 0, A has lr=0.1; B has lr=0.2."
    )


@pytest.mark.parametrize("parts", [1, 3])
def test_a_tiny_learning_rate_that_differs_is_the_origin_and_not_where_it_shows(compare, parts):
    a, b = (accumulating(n, lr=lr).replace("range(2)", "range(12)") for n, lr in ((1, 1e-4), (parts, 2e-4)))
    report = compare(a, b)
    origin = report["origins"][0]
    assert (origin["step"], origin["b"]["line"]) == (0, line_of(b, "optimizer.step()"))
    assert (
        origin["detail"]
        == "A has lr=0.0001; B has lr=0.0002. The weights are still within the tolerance after this step."
    )
    assert report["origins"][1]["step"] > 0


def test_wrong_gradients_count_although_the_weights_barely_move(compare):
    report = compare(accumulating(1, 3, lr=1e-7), accumulating(3, 3, lr=1e-7))
    assert (report["verdict"], report["ending"]["state"] != "apart") == ("different", True)


@pytest.mark.parametrize("compare", ["torch"], indirect=True)
def test_rounding_noise_that_adam_amplifies_is_no_origin(compare):
    """A bias before a batch norm has no gradient but its rounding errors."""
    program = """
    torch.manual_seed(0)
    x, model = torch.randn(16, 5), nn.Sequential(nn.Linear(5, 6), nn.BatchNorm1d(6))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    y = model(x{})
    (y{} * torch.randn(16, 6)).tanh().sum().backward()
    optimizer.step()
    """
    a, b = program.format("", ""), program.format(".flip(0)", ".flip(0)")
    assert compare(a, b, rtol=None)["ending"]["relative"] > 1e-3
    assert compare(a, b)["verdict"] == "identical"


@pytest.mark.parametrize("framework", ["samebits", "torch"])
def test_compare_says_how_far_apart_the_runs_end(tmp_path, framework):
    """The model is local to a function, and the passes with detail stop after the first step."""
    folder = Folder(tmp_path)
    for name, scale in (("a.py", 0.5), ("b.py", 0.6)):
        body = training(f"scale = {scale}", tail="return model.weight.tolist()", framework=framework)
        folder.write(
            name, "def main():" + body.replace("\n", "\n    ") + "\nopen(__file__ + '.txt', 'w').write(str(main()))"
        )
    ending = folder.json("compare", "a.py", "b.py", status=1)["ending"]
    for name in ("a.py", "b.py"):
        folder.python(name)
    a, b = (np.array(eval((folder / f"{name}.py.txt").read_text())) for name in "ab")
    (weight,) = [entry for entry in ending["furthest"] if entry["name"] == "weight"]
    assert weight["relative"] == pytest.approx(np.abs(a - b).max() / max(np.abs(a).max(), np.abs(b).max()))
