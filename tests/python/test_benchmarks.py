"""The benchmark's harness, on tiny work and on made-up results. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import compare
import jobs
import report
from suite import rows
from suite.figures import figure_of
from suite.measuring import Bench, check_agreement
from suite.processes import BenchmarkError
from suite.results import Results
from suite.runtimes import ROOT

PROGRAMS = ROOT / "build/release/benchmarks"
ROWS = {row.name: row for row in rows.ROWS}


def run_compare(*words):
    command = [sys.executable, compare.__file__, "--threads=1", "--rounds=2", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_each_kind_of_work_agrees_with_pytorch():
    tiny = [
        ("job", asdict(jobs.Spec("cnn", batch=4, width=2))),
        ("job", asdict(jobs.Spec("gpt", batch=2, width=16, context=5, layers=1))),
        ("matmul", {"m": 3, "k": 5, "n": 7, "layout": "tn"}),
        *(("op", {"op": op, "rows": 5, "columns": 9}) for op in ("softmax", "layer_norm", "gelu", "sum", "adamw")),
        ("additions", {"count": 3, "eager": True}),
        ("chain", {"nodes": 12}),
        ("attention", {"context": 6}),
    ]
    claims = (rows.Claim("samebits", ("eager",)),)
    with Bench(1, PROGRAMS, ["samebits", "eager"]) as bench:
        for kind, sizes in tiny:
            record = bench.row(rows.Row(kind, kind, kind, sizes, claims, rounds=2, turn=0))
            assert {name: len(times) for name, times in record["seconds"].items()} == {"samebits": 2, "eager": 2}


@pytest.mark.parametrize("found", [[1.0, -2.01], [1.0, float("nan")], [1.0]])
def test_results_that_differ_are_refused(found):
    check_agreement(ROWS["jobs/mlp"], {"samebits": [[1.0, -2.0]], "jax": [[1.001, -2.0]]})
    with pytest.raises(BenchmarkError, match="jobs/mlp: samebits and jax compute different things"):
        check_agreement(ROWS["jobs/mlp"], {"samebits": [[1.0, -2.0]], "jax": [found]})


def test_runs_merge_into_one_file(tmp_path):
    output, names = tmp_path / "results.json", ["matmul/64x64x64-nt", "small/step"]
    for name in names:
        done = run_compare(name, "--runtimes", "samebits", "--output", output)
        assert done.returncode == 0, done.stderr
        assert ROWS[name].title in done.stdout
    records = Results.read(output).records
    assert list(records) == names
    assert len(records[names[0]]["peaks"]) == 2


def test_mistakes_are_named_and_overwrite_nothing(tmp_path):
    foreign = tmp_path / "other.json"
    foreign.write_text(json.dumps({"format": 2}))
    for words, message in [(["jobs/rnn"], "matches 'jobs/rnn'"), (["small", "--output", foreign], "its format is 2")]:
        done = run_compare(*words)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert json.loads(foreign.read_text()) == {"format": 2}


def test_a_ratio_is_to_the_fastest_peer_within_each_round():
    row = replace(ROWS["jobs/gpt"], amount=12)
    seconds = {"samebits": [1, 2, 4], "eager": [9, 1, 9], "jax": [2, 2.5, 5]}
    figure = figure_of(row, row.claims[0], {"seconds": seconds, "peaks": [24, 12, 12]})
    assert (figure.best_peer, figure.ratio.middle, figure.met, figure.share) == ("jax", 1.25, False, 0.5)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_flops_are_as_pytorch_counts_them(model):
    spec = jobs.Spec(model, batch=3, width=5)
    job = jobs.Job(torch, spec)
    with FlopCounterMode(display=False) as counter:
        job.loss(*map(torch.from_numpy, next(job.batches))).backward()
    assert rows.job_flops(spec) == counter.get_total_flops()


def made_up_records():
    """Every peer takes 1.25 times as long as samebits, or as much memory."""

    def record(ours, theirs):
        values = {name: [4.0, 8.0] for name in ours} | {name: [5.0, 10.0] for name in theirs}
        return dict.fromkeys(("seconds", "first", "first_extra", "bytes"), values) | {"peaks": [1e9, 1e9]}

    records = {
        row.name: record({claim.subject for claim in row.claims}, {name for c in row.claims for name in c.peers})
        for row in rows.ROWS
    }
    records |= {growth.name: record(["small"], ["large"]) for growth in rows.GROWTHS}
    records |= {name: record(["without"], ["with"]) for name in rows.HABITS}
    return records | {name: {"text": "| printed |"} for name in rows.PROGRAMS}


def test_the_manual_has_a_place_for_every_table_and_shows_losses(tmp_path, capsys):
    results = Results("A machine", 2, {"eager": "2", "library-eager": "2"}, made_up_records())
    pages = for_users, page = tmp_path / "users.md", tmp_path / "details.md"
    for copy, original in zip(pages, report.PAGES, strict=True):
        copy.write_text(original.read_text())
    report.write_report(results, pages)
    assert capsys.readouterr().err == ""
    assert "| **Geometric mean** |  | **1.25** | **1.25** | **1.25** | **1.25** |" in for_users.read_text()
    written = page.read_text()
    assert "| 1.25 | 1.20 met |" in written and "| 1.25 | 1.70 **missed** |" in written
    labels = [element.text for element in ElementTree.parse(page.with_suffix(".svg")).iter()]
    assert {"cnn", "1.25x"} <= set(labels)

    report.write_report(replace(results, records={}), pages)
    assert page.read_text() == written
