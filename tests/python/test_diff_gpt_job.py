"""Faults planted in the benchmark's gpt job, given tied weights, zero-filled tensors and in-place ops."""

import re
from pathlib import Path

import pytest

import jobs
from recorded_source import diff, line_of, record


def replaced(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


def job_source(size):
    text = Path(jobs.__file__).read_text().partition("def memory_bytes")[0]
    text = replaced(
        text,
        "            return x + self.branch(x)\n",
        """            total = runtime.zeros(x.shape)
            total += x
            change = self.branch(x)
            change.mul_(0.5)
            return total.add_(change)
""",
    )
    text = replaced(
        text,
        "        if spec.compile:\n",
        """        self.model[-2].weight = self.model[0].tokens.weight
        for name, parameter in self.model.named_parameters():
            if name.endswith("bias"):
                runtime.nn.init.zeros_(parameter)
        if spec.compile:
""",
    )
    return text + f"\nJob(torch, Spec('gpt', {size}, dropout=0.1)).train(3)\n"


def disguised(text):
    for old, new in {"Residual": "Skip", "Embed": "Lookup", "tokens": "words", "branch": "arm"}.items():
        text = re.sub(rf"\b{old}\b", new, text)
    start = "            total = runtime.zeros(x.shape)\n            total += x\n"
    text = replaced(replaced(text, start, ""), "            return total", start + "            return total")
    text = replaced(text, "self.model(inputs), targets)", "self.model(inputs).view(-1).view(-1, 256), targets)")
    return replaced(text, "        loss.backward()", "        inputs.float().mean().item()\n        loss.backward()")


# The second block's attention, in the second step.
FLIP = """
            calls.append(None)
            if len(calls) == Spec.layers + 2:
                attended = attended.clone(); attended.data[0, 1, 2, 3] *= 1 + 2**-23
"""
FAULTS = {
    "constant": ("mul_(0.5)", "mul_(0.5001)", "0.5001", 0, "another constant or attribute"),
    "attribute": ("is_causal=True", "is_causal=False", "is_causal", 0, "another constant or attribute"),
    "rewiring": (
        "attention(*heads,",
        "attention(heads[1], heads[0], heads[2],",
        "is_causal",
        0,
        "operands wired differently",
    ),
    "one ulp": ("is_causal=True)\n", "is_causal=True)" + FLIP, "2**-23", 1, "an op on one side only"),
    "seed": ("manual_seed(0)", "manual_seed(1)", "nn.Embedding(VOCABULARY", 0, "other initial weights or random draw"),
    "fill": (
        "runtime.zeros(x.shape)",
        "runtime.full(x.shape, 1e-3)",
        "runtime.full",
        0,
        "another constant or attribute",
    ),
}
SIZES = ["batch=2, width=16, context=8", pytest.param("batch=4, width=256", marks=pytest.mark.sweep)]


@pytest.fixture(scope="module", params=["samebits", "torch"])
def framework(request):
    return request.param


@pytest.fixture(scope="module", params=SIZES)
def against_original(request, framework, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("gpt"), job_source(request.param)

    def trace_of(text, name):
        return record(text, folder / name, framework, {"calls": [], "__name__": "jobs"}, values="none")

    original = trace_of(source, "a")

    def compare(edit):
        changed = edit(disguised(source))
        return changed, diff(original, trace_of(changed, "b"))

    return compare


def test_the_disguised_job_is_identical(against_original):
    _, report = against_original(lambda text: text)
    assert report["identical"]
    assert report["matched"] > 1000


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_the_first_origin(against_original, fault):
    old, new, marker, step, cause = FAULTS[fault]
    source, report = against_original(lambda text: replaced(text, old, new))
    first = report["origins"][0]
    assert (first["cause"], first["step"], first["b"]["line"]) == (cause, step, line_of(source, marker))
    if fault != "seed":
        assert {origin["b"]["line"] for origin in report["origins"]} == {first["b"]["line"]}
