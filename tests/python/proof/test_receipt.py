"""The receipt's format, and how `samebits verify` judges one. Only the tests at the end run a script."""

import dataclasses
import hashlib
import json
import shutil
import struct
import sys
from pathlib import Path

import pytest

from commands import Folder
from samebits import _core
from samebits._proof.audit import Audit
from samebits._proof.outcome import Outcome
from samebits._proof.receipt import Receipt, chain_of, hash_of_file
from samebits.cli import main

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "receipt-v1.json"


def sha(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def test_the_sample_is_what_the_reference_page_defines():
    """From docs/reference/receipt.md and SGD's formula, with neither PyTorch nor samebits."""

    def tensor(values):
        return sha(b"float32[1, 2]" + struct.pack("<2f", *values))

    weight, momentum = [4.0, -8.0], [0.0, 0.0]
    chain = [sha(sha(f"0={tensor(weight)}\n"))]
    for _ in range(4):
        momentum = [0.5 * m + 2 * w for m, w in zip(momentum, weight, strict=True)]
        weight = [w - 0.125 * m for m, w in zip(momentum, weight, strict=True)]
        state = sha(sha(f"0={tensor(weight)}\nstate.momentum_buffer={tensor(momentum)}\n"))
        chain.append(sha(chain[-1] + state))
    fields = json.loads(SAMPLE.read_text())
    assert [fields["start"], *fields["chain"]] == chain
    assert fields["digest"] == state[:32]
    assert fields["script_sha256"] == sha((SAMPLES / "receipt_job.py").read_bytes())
    assert fields.pop("checksum") == sha(json.dumps(fields, sort_keys=True, separators=(",", ":")))
    assert Receipt.load(SAMPLE).to_text() == SAMPLE.read_text()


def with_fields(**changes):
    """As someone who knows the format would write it, with a checksum that matches."""
    fields = json.loads(SAMPLE.read_text()) | changes
    del fields["checksum"]
    return json.dumps(fields | {"checksum": sha(json.dumps(fields, sort_keys=True, separators=(",", ":")))}).encode()


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """The message for a receipt that must be refused before anything runs."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("it ran something"))
    shutil.copy(SAMPLES / "receipt_job.py", ".")

    def refuse(content):
        Path("receipt.json").write_bytes(content)
        assert main(["verify", "receipt.json"]) == 2
        message = capsys.readouterr().err
        assert "\x1b" not in message
        return message

    return refuse


def test_a_damaged_receipt_is_refused(refusal):
    whole = SAMPLE.read_bytes()
    for place in range(0, len(whole) - 2, 7):
        assert "receipt.json" in refusal(whole[:place])
        assert "receipt.json" in refusal(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    for other in (b"[]", b"{}", b"\xff\x00", b'{"a":' * 100_000):
        assert "not a samebits receipt" in refusal(other)
    assert "upgrade samebits" in refusal(with_fields(version=3))


@pytest.mark.parametrize(
    "changes",
    [
        *({"version": value} for value in (0, "1", True)),
        *({"command": value} for value in ([], "receipt_job.py", [1], ["receipt_job.py", "\0"], ["\ud800"])),
        *({"seed": value} for value in (-1, 2**64, "0", None)),
        *({"allow": value} for value in (["i0 --receipt=x"], "i0")),
        *({"chain": value} for value in (["00"], [], None)),
        *({"optimizers": [0]}, {"start": None}, {"digest": ""}, {"versions": []}, {"caveats": [0]}),
    ],
    ids=ascii,
)
def test_a_malformed_field_is_refused(refusal, changes):
    assert "is damaged" in refusal(with_fields(**changes))


def test_a_receipt_survives_reformatting_and_new_fields(tmp_path):
    text = json.dumps(json.loads(with_fields(later="field")), indent=4, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "r").write_text(text, encoding="utf-8-sig")
    assert Receipt.load(tmp_path / "r") == Receipt.load(SAMPLE)


def test_a_strangers_receipt_runs_only_the_users_own_script(refusal):
    for folder in ("../outside", "env/bin", ".local/bin", "x/site-packages"):
        Path(folder).mkdir(parents=True)
        shutil.copy("receipt_job.py", f"{folder}/job.py")
    Path("env/pyvenv.cfg").touch()
    Path("link.py").symlink_to("../outside/job.py")
    Path("other.py").touch()
    for path in ("../outside/job.py", str(Path("../outside/job.py").resolve()), "link.py"):
        assert "not under the working folder" in refusal(with_fields(command=[path, "\x1b[2J"]))
    for path in ("env/bin/job.py", ".local/bin/job.py", "x/site-packages/job.py"):
        assert "installed software" in refusal(with_fields(command=[path]))
    module = with_fields(command=["-m", "json.decoder"], script_sha256=hash_of_file(json.decoder.__file__))
    assert "not under the working folder" in refusal(module)
    assert "its hash differs" in refusal(with_fields(command=["other.py"]))
    assert "its hash differs" in refusal(with_fields(script_sha256=None))
    for command in (["python", "receipt_job.py"], ["pytest"], ["--receipt=x", "receipt_job.py"], ["-c", "pass"]):
        assert "no such file" in refusal(with_fields(command=command))


@pytest.mark.parametrize(
    ("states", "optimizers", "run", "first", "matched", "has_parted"),
    [
        ("Sabcd", None, "Sabcd", 0, 4, False),
        ("Sabcd", None, "Sabxd", 0, 2, True),
        ("Sabcd", None, "bcd", 2, 2, False),
        ("Sabcd", None, "bx", 2, 0, True),  # the first step after the checkpoint is the wrong one
        ("Sabcd", None, "ac", 1, 0, True),  # a step is skipped
        ("Sabcd", None, "dx", 4, 0, True),  # it goes on beyond the end
        ("Sabcd", None, "xcd", 2, 2, False),  # the weights were changed between steps
        ("Sabcd", None, "xy", 0, 0, True),
        ("Saaab", None, "aab", 2, 2, False),  # a state repeats
        ("SaAbBcC", [0, 1] * 3, "abB", 2, 2, False),
        ("SaAbBcC", [0, 1] * 3, "ax", 2, 0, True),
    ],
)
def test_a_run_finds_its_place_in_the_chain(states, optimizers, run, first, matched, has_parted):
    chain = chain_of(states[0], states[1:])
    fields = {"start": states[0], "chain": chain, "optimizers": optimizers or [0] * len(chain)}
    audit = Audit(dataclasses.replace(Receipt.load(SAMPLE), **fields), may_resume=True)
    for i, state in enumerate(run[1:]):
        audit.step(None if i else run[0], state)
    assert (audit.first, audit.matched, audit.has_parted) == (first, matched, has_parted)


@pytest.mark.parametrize(
    ("changes", "states", "digest", "status", "verdict"),
    [
        ({}, "abc", "d", 0, "same: all 3 steps, and the digest d"),
        ({}, "ab", "x", 1, "DIFFERENT: step 2 differs: the run ends before it"),
        ({}, "abcx", "x", 1, "DIFFERENT: step 3 differs: the receipt ends before it"),
        ({"start": "other"}, "x", "x", 1, "DIFFERENT: step 0 differs: the run starts from a state that"),
        ({"numerics": 1}, "ax", "x", 2, "cannot tell: step 1 is the first that differs"),
        ({"start": None, "chain": []}, "", "d", 0, "same: the digest d"),
        ({"start": None, "chain": []}, "", "x", 1, "DIFFERENT: the values that the script read differ"),
    ],
)
def test_verdicts(monkeypatch, capsys, changes, states, digest, status, verdict):
    def follow(_receipt, _words, audit, _most_steps):
        for state in states:
            audit.step("S", state)
        return 0, Outcome(digest, len(states), 1, {}, {})

    fields = {"start": "S", "chain": chain_of("S", "abc"), "digest": "d", "numerics": _core._numerics_version()}
    receipt = dataclasses.replace(Receipt.load(SAMPLE), **fields | changes, versions={"torch": "1.0"})
    monkeypatch.setattr(Receipt, "load", lambda _: receipt)
    monkeypatch.setattr("samebits.cli._verify._follow", follow)
    monkeypatch.setattr("samebits.cli._verify.versions", lambda: {"torch": "2.0"})
    assert main(["verify", "receipt.json", "--", "job.py"]) == status
    *notes, line = capsys.readouterr().out.splitlines()
    assert line.startswith(verdict)
    assert notes == ["note: torch is 2.0 here, and was 1.0"] * bool(status)


@pytest.fixture
def folder(tmp_path):
    pytest.importorskip("torch")
    return Folder(tmp_path)


def test_the_sample_verifies(folder):
    shutil.copy(SAMPLES / "receipt_job.py", folder.path)
    done = folder.samebits("verify", SAMPLE, status=0)
    assert done.stdout == f"same: all 4 steps, and the digest {Receipt.load(SAMPLE).digest}\n"


JOB = """
import argparse, os, threading
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--resume", action="store_true")
parser.add_argument("--steps", type=int, default=6)
arguments = parser.parse_args()
fault = os.environ.get("FAULT")
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 1))
optimizer = torch.optim.AdamW(model.parameters())
first = 0
if arguments.resume:
    first, *states = torch.load("checkpoint.pt")
    model.load_state_dict(states[0])
    optimizer.load_state_dict(states[1])
for step in range(first, arguments.steps):
    if step == 3 and not os.path.exists("checkpoint.pt"):
        torch.save([step, model.state_dict(), optimizer.state_dict()], "checkpoint.pt")
    torch.manual_seed(step + (fault == str(step)))
    x = torch.randn(6, 4)
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
    if fault == str(step):
        threading.Event().wait()  # verify must stop it
model[1].running_mean += fault == "end"
assert fault != "crash"
"""


@pytest.mark.slow
def test_a_run_is_verified_whole_or_from_a_checkpoint(folder):
    script = folder / folder.write("job.py", JOB)
    line = folder.samebits("run", "--seed=3", "--receipt", "r.json", script, status=0, SECRET="hunter2").stderr
    text = (folder / "r.json").read_text()
    assert "hunter2" not in text and str(folder.path) not in text
    digest = json.loads(text)["digest"]
    assert line == f"samebits: digest {digest} of the weights and optimizer state after 6 steps\n"

    def verdict(*words, status, **variables):
        return folder.samebits("verify", "r.json", *words, status=status, **variables).stdout.splitlines()[-1]

    resume = ["--", "samebits", "run", "python", "job.py", "--resume"]
    assert verdict(status=1, FAULT="4", SAMEBITS_ISA="portable", SAMEBITS_THREADS="3").startswith(
        "DIFFERENT: step 4 is the first that differs, after agreeing on steps 0 to 3"
    )
    assert verdict(*resume, status=0).startswith(f"same: steps 3 to 5 of the receipt's 6, and the digest {digest}")
    assert verdict(*resume, "--steps=4", status=0) == "same: step 3 of the receipt's 6; nothing else was checked"
    assert verdict(*resume, status=1, FAULT="3") == "DIFFERENT: step 3 is the first that differs"
    assert verdict(status=1, FAULT="end").startswith("DIFFERENT: the final weights differ, after agreeing on all 6")


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("raise SystemExit(3)", "the command failed with status 3"), ("", "the command took no optimizer step")],
)
def test_a_command_that_shows_nothing_cannot_be_judged(folder, text, verdict):
    done = folder.samebits("verify", SAMPLE, "--", sys.executable, "-u", folder.write("other.py", text), status=2)
    assert done.stdout == f"cannot tell: {verdict}\n"
