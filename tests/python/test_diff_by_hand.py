"""A run that updates its weights by hand has no optimizer steps, and is compared by the weights that it ends with."""

import pytest

from commands import Folder
from recorded_source import diff, line_of, record

JOB = """
torch.manual_seed(0)
x = torch.randn(6, 3)
{model}
{optimizer}
for step in range(3):
    for p in parameters:
        p.grad = None
    predict(x).square().mean().backward()
    {update}
"""
MODELS = {
    "module": "predict = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))\n"
    "parameters = list(predict.parameters())",
    "tensors": "parameters = [torch.randn(3, 4).requires_grad_()]; predict = lambda x: (x @ parameters[0]).tanh()",
}


def with_optimizer(model="module"):
    optimizer = "optimizer = torch.optim.SGD(parameters, lr=0.1)"
    return JOB.format(model=MODELS[model], optimizer=optimizer, update="optimizer.step()")


def by_hand(rate, model="module"):
    update = f"with torch.no_grad(): [p.sub_({rate} * p.grad) for p in parameters]"
    return JOB.format(model=MODELS[model], optimizer="", update=update)


@pytest.fixture(params=["samebits", "torch"])
def compare(request, tmp_path):
    def run_both(a, b, rtol=None, **options):
        traces = [record(text, tmp_path / name, request.param, **options) for name, text in (("a", a), ("b", b))]
        return diff(*traces, rtol)

    return run_both


@pytest.mark.parametrize("model", MODELS)
def test_the_optimizers_update_by_hand_is_within_the_tolerance(compare, model):
    report = compare(with_optimizer(model), by_hand(0.1, model), 1e-5)
    assert (report["verdict"], report["ending"]["of"], report["steps_merged"]) == ("identical", "weights", True)
    assert [run["steps"] for run in report["runs"].values()] == [3, 0]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rtol", [None, 1e-5])
@pytest.mark.parametrize("rate", ["0.2", "(0.1 if step < 2 else 0.2)"])
@pytest.mark.parametrize("is_a_by_hand", [False, True])
def test_another_update_ends_apart_and_is_the_origin(compare, model, rtol, rate, is_a_by_hand):
    b = by_hand(rate, model)
    report = compare(by_hand(0.1, model) if is_a_by_hand else with_optimizer(model), b, rtol)
    assert (report["verdict"], report["ending"]["of"], report["ending"]["state"]) == ("different", "weights", "apart")
    assert report["ending"]["relative"] > 1e-3 and report["ending"]["furthest"]
    assert report["origins"][0]["b"]["line"] == line_of(b, "sub_")


def test_a_run_that_only_takes_gradients_is_not_taken_for_one_that_trains(compare):
    report = compare(with_optimizer(), JOB.format(model=MODELS["module"], optimizer="", update=""))
    assert (report["verdict"], report["steps_merged"], report["ending"]["state"]) == ("different", False, "apart")


@pytest.mark.slow
def test_compare_records_all_steps_of_the_run_with_the_optimizer(tmp_path):
    folder = Folder(tmp_path)
    for name, source in {"a.py": with_optimizer(), "b.py": by_hand(0.1), "c.py": by_hand(0.2)}.items():
        folder.write(name, "import samebits as torch\nfrom samebits import nn" + source)
    assert folder.json("compare", "a.py", "b.py", "--rtol", "1e-5", status=0)["ending"]["of"] == "weights"
    assert folder.samebits("compare", "a.py", "c.py", status=1).stdout.startswith("The final weights are up to")
