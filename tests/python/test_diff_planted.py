"""One fault is planted in random programs that are also renamed, reordered and padded. The diff must name its line."""

import itertools

import pytest

from random_programs import FAULTS, generate, helpers, plant, seeded, spell
from recorded_source import diff, record, run

CAUSES = {
    "constant": {"another constant or attribute"},
    "rewiring": {"operands wired differently", "same terms in another order or grouping"},
    "flip": {"an op on one side only"},
    "seed": {"other initial weights or random draw", "other input data"},
}


# The aligner was developed on the seeds below 1,000, and must never be tuned on these.
FIRST_SEED = 700_000


def first_value(source, statement, framework):
    """The bytes that a statement first computes, from a run that is not recorded."""
    seen = {}

    def witness(index, value):
        seen.setdefault(index, value.detach().numpy().tobytes())

    run(source, "unrecorded", framework, helpers() | {"witness": witness})
    return seen[statement]


def compare(sources, folder, framework):
    names = helpers() | {"witness": lambda index, value: None}
    return diff(*(record(source, folder / name, framework, names) for name, source in zip("ab", sources, strict=True)))


def planted_origins(report, framework):
    """Without a real one: a clone of a transposed tensor can send PyTorch's matmul down a path with other bits."""

    def is_real(origin):
        return framework == "torch" and (origin["a"]["kind"], origin["cause"]) == (
            "mm",
            "same op and inputs but another result",
        )

    return [origin for origin in report["origins"] if not is_real(origin)]


def trains(number, framework):
    # In PyTorch the order of lines really does change gradients.
    return framework == "samebits" and number % 3 == 0


def faulty_pair(number, framework):
    """Two spellings of a program, the second with a fault that changes its statement's value, and that line."""
    fault = FAULTS[number % len(FAULTS)]
    for attempt in itertools.count():
        rng = seeded(number, attempt)
        program = generate(rng, trains(number, framework))
        faulty, statement = plant(rng, program, fault)
        if statement is None:
            continue
        (a, _), (b, lines) = spell(rng, program, 0.1 * (number % 2)), spell(rng, faulty, 0.25)
        if first_value(a, statement, framework) != first_value(b, statement, framework):
            return (a, b), fault, lines[statement]
    raise AssertionError


@pytest.mark.parametrize(
    ("framework", "count"), [("samebits", 500), ("torch", 60), pytest.param("torch", 500, marks=pytest.mark.sweep)]
)
def test_the_planted_line_is_the_first_origin(framework, count, tmp_path):
    missed, misnamed, with_extra_origins = [], [], []
    for number in range(FIRST_SEED, FIRST_SEED + count):
        sources, fault, line = faulty_pair(number, framework)
        origins = planted_origins(compare(sources, tmp_path, framework), framework)
        if not origins or origins[0]["b"]["line"] != line or origins[0]["only_in"] == "a":
            missed.append(number)
        elif origins[0]["cause"] not in CAUSES[fault]:
            misnamed.append(number)
        elif any(origin["b"]["line"] != line for origin in origins):
            with_extra_origins.append(number)
    print(f"of {count}: missed {missed}, misnamed {misnamed}, with extra origins {with_extra_origins}")
    # About 1% of fresh seeds are missed. At that rate, under one set of seeds in a hundred would exceed this bound.
    assert len(missed) <= count // 50 + 2
    assert len(misnamed) <= count // 50
    assert len(with_extra_origins) <= count // 25


@pytest.mark.parametrize(("framework", "count"), [("samebits", 200), ("torch", 30)])
def test_no_fault_means_no_origin(framework, count, tmp_path):
    different, harmless = [], 0
    for number in range(FIRST_SEED, FIRST_SEED + count):
        rng = seeded(number)
        program = generate(rng, trains(number, framework))
        report = compare(
            [spell(rng, program, padding)[0] for padding in (0.1 * (number % 2), 0.25)], tmp_path, framework
        )
        harmless += len(report["harmless"])
        if report["verdict"] == "unknown" or planted_origins(report, framework):
            different.append(number)
    assert different == []
    assert harmless > count
