"""What the diff says of each kind of difference, and what it lets pass."""

import numpy as np
import pytest

from recorded_source import diff, line_of, record

CONSTANT = "another constant or attribute"
ONE_SIDED = "an op on one side only"
REGROUPED = "same terms in another order or grouping"
UNDETAILED = "other values in a step without detail"
WIRING = "operands wired differently"

COMPUTING = """
torch.manual_seed(0)
a, b, c, d = (torch.randn(8, 8) for _ in range(4))
{}
y = (x @ d).tanh()
z = y * 3.0
z.tolist()
"""
TRAINING = """
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
for step in range(4):
    x = torch.from_numpy(np.random.default_rng(step).random((5, 4), dtype=np.float32))
    optimizer.zero_grad()
    y = model(x)
    loss = (y * 2.0).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
"""


@pytest.fixture(params=["samebits", "torch"])
def compare(request, tmp_path):
    def run_both(a, b, rtol=None, **options):
        traces = [
            record(source, tmp_path / name, request.param, {"np": np}, **options)
            for name, source in (("a", a), ("b", b))
        ]
        return diff(*traces, rtol)

    return run_both


def causes(report):
    return [(origin["cause"], origin["step"], origin["b"]["line"]) for origin in report["origins"]]


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ("x = a * 1.0", "x = a * 1.5", CONSTANT),
        ("x = a.sum(0).expand(8, 8)", "x = a.sum(1).expand(8, 8)", CONSTANT),
        ("x = a * torch.tensor(2.0)", "x = a * torch.tensor(3.0)", CONSTANT),
        ("x = a.view(4, 16).softmax(1).view(8, 8)", "x = a.view(16, 4).softmax(1).view(8, 8)", CONSTANT),
        ("x = torch.cat([a, b])[0:8]", "x = torch.cat([a, b])[1:9]", CONSTANT),
        ("x = a - b", "x = b - a", WIRING),
        ("x = a.exp()", "x = b.exp()", WIRING),
        ("x = a * b + c", "x = a * c + b", WIRING),
        ("x = a.sin()", "x = a.cos()", ONE_SIDED),
        ("x = a", "x = a.t()", ONE_SIDED),
        ("x = a", "x = ((a * 2.0 + 1.0).sin().exp() - b).abs().sqrt()", ONE_SIDED),
        ("x = a * 0.0 + b", "x = a * 0.0 + b * 0.0", ONE_SIDED),
        ("x = (a + b) + c", "x = a + (b + c)", REGROUPED),
        ("x = a + b - c + d", "x = d - c + b + a", REGROUPED),
        ("x = a * 0.3 * b", "x = a * b * 0.3", REGROUPED),
        ("x = a * b / c", "x = a / c * b", REGROUPED),
        ("x = torch.stack([a, b, c]).sum(0)", "x = torch.stack([b, c, a]).sum(0)", REGROUPED),
    ],
)
def test_one_line_is_the_only_origin(compare, a, b, cause):
    report = compare(COMPUTING.format(a), COMPUTING.format(b))
    assert {(origin["cause"], origin["b"]["line"]) for origin in report["origins"]} == {(cause, 3)}
    assert report["inherited"] >= 2


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("x = a + b", "x = b + a"),
        ("x = a.exp()", "x = a.t().exp().t()"),
        ("x = a * 2.0 / 2.0", "x = a * 4.0 / 4.0"),
        ("x = a.t()", "x = a.permute(1, 0).contiguous()"),
        ("x = a * 2.0", "x = a + a"),
        ("x = a.round() + b.round() + c.round()", "x = c.round() + b.round() + a.round()"),
        ("x = a + b", "x = a + b; x.mean().item(); unused = c.exp()"),
        ("x = a + b * c; a.mean().item()", "x = a + b * c; b.mean().item()"),
    ],
)
def test_other_ways_to_the_same_values_are_identical(compare, a, b):
    report = compare(COMPUTING.format(a), COMPUTING.format(b))
    assert (report["identical"], report["origins"]) == (True, [])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("a.tolist()", "b.tolist()"),
        ("a.tolist(), b.tolist()", "b.tolist(), a.tolist()"),
        ("a.view(1, 4).tolist()", "a.view(2, 2).tolist()"),
        ("a.tolist()", "a.relu().tolist()"),
        ("a.mean().item()", "a.sum().item()"),
        ("a.mean().item()", "b.mean().item()"),
        ("a.tolist()", "a.sum().item()"),
        ("kept = a.sin()", "kept = a.cos()"),
        ("kept = a.sin()", "kept = b.sin()"),
        ("kept = a.sin()", "kept = a.sin(); kept = kept * 2.0"),
    ],
)
def test_runs_that_end_differently_are_not_identical(compare, a, b):
    start = "torch.manual_seed(0)\na, b = torch.randn(4), torch.randn(4)\n"
    report = compare(start + a, start + b)
    assert report["verdict"] == "different"
    assert report["origins"][0]["b"]["line"] in (2, 3)


def test_both_groupings_are_spelled(compare):
    (origin,) = compare(COMPUTING.format("x = a * 0.3 * b"), COMPUTING.format("x = a * (b * 0.3)"))["origins"]
    assert origin["terms"] == {"a": "(t1 * 0.3) * t2", "b": "t1 * (t2 * 0.3)"}
    assert origin["a"]["operands"] == origin["b"]["operands"]
    assert origin["difference"]["ulp"] in (1, 2)


def test_a_long_sum_in_another_order_is_one_origin(compare):
    program = "torch.manual_seed(0)\nterms = [torch.randn(50) for _ in range(300)]\nsum({}).tolist()"
    report = compare(program.format("terms[1:], terms[0]"), program.format("terms[-2::-1], terms[-1]"))
    assert causes(report) == [(REGROUPED, 0, 3)]


def test_every_origin_is_found_in_order_even_downstream_of_another(compare):
    a = COMPUTING.format("x = a * 2.0")
    b = COMPUTING.format("x = a * 2.5").replace("x @ d", "d @ x").replace("3.0", "4.0")
    assert causes(compare(a, b)) == [(CONSTANT, 0, 3), (WIRING, 0, 4), (CONSTANT, 0, 5)]


def test_a_rewiring_that_fades_is_an_origin_too(compare):
    program = COMPUTING.format("x = (a * {}).clamp(min=99.0)")
    (origin,) = compare(program.format("b") + "c.tolist()", program.format("c") + "b.tolist(); c.tolist()")["origins"]
    assert (origin["b"]["line"], origin["lasting"]) == (3, False)


def test_a_difference_that_fades_is_an_origin_and_says_so(compare):
    (origin,) = compare(COMPUTING.format("x = (a * 2.0).sign()"), COMPUTING.format("x = (a * 3.0).sign()"))["origins"]
    assert (origin["cause"], origin["lasting"]) == (CONSTANT, False)


@pytest.mark.parametrize(
    ("old", "new", "cause", "step", "place"),
    [
        ("seed(0)", "seed(1)", "other initial weights or random draw", 0, "nn.Sequential"),
        ("default_rng(step)", "default_rng(step + (step == 2))", "other input data", 2, "from_numpy"),
        ("y * 2.0", "y * (2.0 if step < 3 else 2.5)", CONSTANT, 3, "loss ="),
        ("lr=0.01", "lr=0.02", CONSTANT, 0, "optimizer.step"),
        ("y = model(x)", "y = model(x).sigmoid()", ONE_SIDED, 0, "y = model"),
        ("range(4)", "range(5)", ONE_SIDED, 4, "optimizer.step"),
    ],
)
def test_training_has_one_origin_however_much_follows_from_it(compare, old, new, cause, step, place):
    assert set(causes(compare(TRAINING, TRAINING.replace(old, new)))) == {(cause, step, line_of(TRAINING, place))}


def test_a_batch_that_an_optimizers_closure_reads_is_data_and_no_weight(compare):
    closure = "    optimizer.step(lambda: model(x).square().mean().backward())\n"
    program = TRAINING[: TRAINING.index("    y = model(x)")] + closure
    report = compare(program, program.replace("default_rng(step)", "default_rng(step + 1)"))
    assert causes(report)[0] == ("other input data", 0, line_of(program, "from_numpy"))


def test_logging_other_numbers_leaves_training_identical(compare):
    report = compare(TRAINING + "    y.mean().item()\n", TRAINING + "    y.abs().max().item()\n")
    assert report["identical"]
    assert {(op["run"], op["line"]) for op in report["harmless"]} == {("a", 12), ("b", 12)}
    assert {op["count"] for op in report["harmless"]} == {4}


def test_another_figure_from_the_trained_model_is_a_difference(compare):
    report = compare(TRAINING + "model(x).mean().item()", TRAINING + "model(x).max().item()")
    assert causes(report) == [(ONE_SIDED, 4, 12)]


def test_a_scaled_loss_that_nothing_reads_is_one_origin_and_not_harmless(compare):
    silent = TRAINING.replace("    loss.item()\n", "")
    report = compare(silent, silent.replace("    loss.backward()", "    loss = loss * 0.5\n    loss.backward()"))
    assert causes(report) == [(ONE_SIDED, 0, 9)]
    assert 9 not in {op["line"] for op in report["harmless"]}


def test_a_new_term_of_the_loss_comes_before_its_derivative(compare):
    (origin,) = compare(TRAINING, TRAINING.replace(".square().mean()", ".square().mean() + y.abs().sum()"))["origins"]
    assert (origin["cause"], origin["only_in"], origin["b"]["phase"], origin["lasting"]) == (
        ONE_SIDED,
        "b",
        "forward",
        True,
    )


@pytest.mark.parametrize(("first", "end", "cause"), [(0, 0, UNDETAILED), (1, 2, CONSTANT), (2, 3, UNDETAILED)])
def test_steps_without_detail_are_compared_by_state(compare, first, end, cause):
    faulty = TRAINING.replace("y * 2.0", "y * (2.5 if step == 1 else 2.0)")
    report = compare(TRAINING, faulty, first_step=first, end_step=end)
    assert [origin[:2] for origin in causes(report)] == [(cause, 1)]
    assert [(steps["first"], steps["state"]) for steps in report["steps"]][:2] == [(0, "same"), (1, "different")]
    assert compare(TRAINING, TRAINING, first_step=first, end_step=end)["identical"]


def test_a_tolerance_skips_small_differences_and_finds_where_they_grow(compare):
    a, b = COMPUTING.format("x = a * 1.5"), COMPUTING.format("x = a * 1.500001")
    report = compare(a, b, rtol=1e-3)
    assert (report["identical"], report["within_tolerance"]) == (True, 1)
    cancelling = "\n(x - a * 1.5000005).tolist()"
    assert causes(compare(a + cancelling, b + cancelling, rtol=1e-3)) == [
        ("a difference within the tolerance grew past it", 0, 8)
    ]
    without_values = compare(a, b, rtol=1e-3, values="none")
    assert (without_values["verdict"], len(without_values["problems"])) == ("different", 1)


def test_constants_of_one_are_found_and_a_tolerance_skips_the_small_one(compare):
    program = "torch.manual_seed(0)\nx = torch.randn(50)\nx = x * {}\nx = x.sin()\nx = x * {}\nx.sum().item()"
    a, b = program.format(1.0, 1.0), program.format(1.0000001, 1.01)
    assert causes(compare(a, b)) == [(CONSTANT, 0, 3), (CONSTANT, 0, 5)]
    tolerant = compare(a, b, rtol=1e-4)
    assert (causes(tolerant), tolerant["harmless"]) == ([(CONSTANT, 0, 5)], [])


def test_extra_ops_in_a_chain_of_like_ones(compare):
    lines = ["torch.manual_seed(0)", "h = torch.randn(8, 8)", *["h = h * 1.03"] * 25, "h.tolist()"]
    a, b = "\n".join(lines), "\n".join([*lines[:7], "h = h * 1.0000001", *lines[7:22], "h = h * 1.01", *lines[22:]])
    assert causes(compare(a, b)) == [(ONE_SIDED, 0, 8), (ONE_SIDED, 0, 24)]
    assert causes(compare(a, b, rtol=1e-4)) == [(ONE_SIDED, 0, 24)]
    changed = "\n".join([*lines[:7], "h = h * 1.04", *lines[8:]])
    assert causes(compare(a, changed)) == [(CONSTANT, 0, 8)]


def test_a_write_through_numpy_has_the_line_that_exposed_the_memory(tmp_path):
    program = "h = torch.arange(4.0).sin()\n{}\n(h * 2.0).tolist()"
    a, b = (
        record(program.format(line), tmp_path / name, "torch") for name, line in (("a", ""), ("b", "h.numpy()[1] = 5"))
    )
    assert causes(diff(a, b)) == [("other input data", 0, 2)]


def test_gradients_after_the_last_step_count_in_the_cheap_mode(compare):
    tail = "optimizer.zero_grad(); (model(x) * {}).sum().backward()"
    assert causes(compare(TRAINING + tail.format(2), TRAINING + tail.format(3), end_step=0))[0][:2] == (UNDETAILED, 4)


def test_integers_have_no_tolerance(compare):
    program = "(torch.tensor([1000000, {}]) + 1).tolist()"
    assert compare(program.format(1), program.format(2), rtol=1e-4)["verdict"] == "different"


@pytest.mark.parametrize("use", ["h @ h", "h * 2.0", "(h + x).exp()", "(h * 2.0).sin().round()"])
def test_a_bit_flipped_in_numpy_is_blamed_on_its_line(compare, use):
    program = "torch.manual_seed(0)\nx = torch.randn(4, 4)\nh = x.tanh()\n{}\n({}).tolist()"
    flip = "copy = h.numpy().copy(); copy.view(np.int32)[1, 2] ^= 1; h = torch.from_numpy(copy)"
    (origin,) = compare(program.format("", use), program.format(flip, use))["origins"]
    assert (origin["b"]["line"], origin["difference"]["index"], origin["difference"]["ulp"]) == (4, [1, 2], 1)


def test_the_worst_element_is_given_with_its_ulp(compare):
    program = "data = np.ones((3, 4), np.float32)\n{}\ntorch.from_numpy(data).exp().tolist()"
    (origin,) = compare(program.format(""), program.format("data[0, 1] += 2**-23; data[2, 3] += 5 * 2**-23"))["origins"]
    expected = {"elements": 2, "of": 12, "index": [2, 3], "first_index": [0, 1], "ulp": 5, "a": "1", "b": "1.0000006"}
    assert {name: origin["difference"][name] for name in expected} == expected


def test_runs_with_nothing_to_judge_by_are_not_identical(compare):
    assert compare("pass", "pass")["verdict"] == "unknown"
    assert compare("pass", COMPUTING.format("x = a"))["verdict"] == "unknown"
    assert compare("torch.ones(3).sin()", "torch.ones(3).cos()")["verdict"] == "unknown"
