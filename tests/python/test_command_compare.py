"""`samebits compare`, from two scripts to the op."""

import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from commands import Folder, training

ONE_ULP = "0.5 + 2**-24"


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    folder.write("a.py", training())
    return folder


def first_origin(folder, text, *options):
    report = folder.json("compare", "a.py", folder.write("b.py", text), *options, status=1)
    assert report["origins"][0]["detailed"]
    assert report["problems"] == report["warnings"] == []
    return report["origins"][0]


def test_equal_programs_are_identical_whatever_starts_them(folder):
    folder.write("my job.py", training(tail="assert (os.environ['V'], sys.argv[1:]) == ('x y', ['--k', 'a b'])"))
    done = folder.samebits("compare", "python -m a", "V='x y' python -u 'my job.py' --k 'a b'", status=0)
    assert done.stdout.startswith("Identical")


def test_the_step_and_op_are_found_and_later_steps_are_not_run_again(folder):
    fault = "print(step, file=open('log', 'a')); scale = 0.25 if step == 2 else 0.5"
    folder.write("b.py", training(fault))
    report = folder.json("compare", "a.py", "b.py", "--repro", "out", "--html", "page.html", status=1)
    (origin,) = report["origins"]
    assert (origin["step"], origin["cause"]) == (2, "another constant or attribute")
    assert origin["b"]["line"] == folder.line_of("b.py", "# scaled")
    assert (folder / "log").read_text().split() == list("012345012")
    assert [(span["first"], span["last"], span["state"], span["detailed"]) for span in report["steps"]] == [
        (0, 1, "same", False),
        (2, 2, "different", True),
        (3, 6, "different", False),
    ]
    assert (report["runs"]["b"]["steps"], report["problems"], report["warnings"]) == (6, [], [])
    for side, scale in (("a", 0.5), ("b", 0.25)):
        assert (
            np.load(folder / f"out/{side}_input_0.npy") * scale == np.load(folder / f"out/{side}_output_0.npy")
        ).all()


def test_exact_mode_names_one_ulp_and_a_tolerance_the_later_percent(folder):
    """SKaiNET-developers/SKaiNET#1280. The values are too large for a plain recording to keep."""
    lines = ["import samebits as torch", "x = torch.ones(200, 300)"]
    lines += [f"x = x * torch.from_numpy(factors[{op}])  # op {op};" for op in range(1, 25)]
    head = "import numpy as np; factors = 1 + np.random.RandomState(0).rand(25, 200, 300).astype('f') / 99; {}\n"
    tail = "\nprint(x.sum().item())"
    folder.write("a.py", head.format("") + "\n".join(lines) + tail)
    folder.write(
        "b.py", head.format("factors[5, 7, 9] += 2**-23; factors[20, 150, 2] *= 1.01") + "\n".join(lines) + tail
    )
    exact = folder.json("compare", "a.py", "b.py", status=1)["origins"][0]
    assert exact["b"]["line"] == folder.line_of("b.py", "op 5;")
    assert (exact["difference"]["index"], exact["difference"]["ulp"]) == ([7, 9], 1)
    (tolerant,) = folder.json("compare", "a.py", "b.py", "--rtol", "1e-4", status=1)["origins"]
    assert tolerant["b"]["line"] == folder.line_of("b.py", "op 20;")
    assert tolerant["difference"]["index"] == [150, 2]
    assert tolerant["difference"]["relative"] == pytest.approx(0.01, rel=0.05)


def test_a_tolerance_looks_past_the_first_differing_step(folder):
    tiny = f"if step == 1: scale = {ONE_ULP}"
    origin = first_origin(folder, training(f"{tiny}\n    if step == 4: scale = 0.6"), "--rtol", "1e-4")
    assert origin["step"] == 4
    done = folder.samebits("compare", "a.py", folder.write("b.py", training(tiny)), "--rtol", "1e-4", status=0)
    assert done.stdout.startswith("Equal within the tolerance")


def test_a_difference_that_rounding_hides_is_found_in_the_first_step(folder):
    a, b = (
        folder.write(f"{name}.py", training(fault=f"x = x + (x * {scale}).round()"))
        for name, scale in (("a", 0.1), ("b", 0.2))
    )
    (origin,) = folder.json("compare", a, b, status=1)["origins"]
    assert (origin["step"], origin["cause"]) == (0, "another constant or attribute")


def test_other_initial_weights(folder):
    origin = first_origin(folder, training(seed=1))
    assert (origin["step"], origin["cause"]) == (0, "other initial weights or random draw")


def test_a_difference_only_after_the_last_step(folder):
    folder.write("a.py", training(tail="print((model(x) + 1).sum().item())"))
    origin = first_origin(folder, training(tail="print((model(x) + 2).sum().item())"))
    assert (origin["step"], origin["b"]["kind"], origin["b"]["line"]) == (6, "add", folder.line_of("b.py", "+ 2"))


def test_a_value_that_is_read_steps_after_it_was_made(folder):
    def job(offset):
        return training(extra=f"if step == 1: kept = loss.detach() + {offset}", tail="print(kept.item())")

    folder.write("a.py", job(1))
    origin = first_origin(folder, job(2))
    assert (origin["step"], origin["b"]["line"]) == (1, folder.line_of("b.py", "kept ="))


@pytest.mark.parametrize("in_a", ["", "print(y.max().item())"])
def test_logged_values_are_harmless(folder, in_a):
    folder.write("a.py", training(extra=in_a))
    folder.write("b.py", training(extra="print(y.mean().item())"))
    report = folder.json("compare", "a.py", "b.py", status=0)
    assert (report["identical"], report["origins"], report["warnings"]) == (True, [], [])


def test_a_new_term_of_a_loss_that_is_read_after_the_step_is_not_called_harmless(folder):
    folder.write("b.py", training(extra="loss = loss + y.abs().mean()"))
    report = folder.json("compare", "a.py", "b.py", status=1)
    assert "abs" in {origin["b"]["op"] for origin in report["origins"]} - {entry["op"] for entry in report["harmless"]}


@pytest.mark.slow
def test_a_script_whose_thread_waits_for_the_end_is_still_stopped(folder):
    start = "import threading; done = threading.Event(); threading.Thread(target=done.wait).start()\n"
    assert first_origin(folder, start + training("scale = 1", tail="done.set()"))["step"] == 0


def test_one_run_has_more_steps(folder):
    folder.write("b.py", training("if step == 4: break"))
    report = folder.json("compare", "a.py", "b.py", status=1)
    assert (report["origins"][0]["step"], report["warnings"]) == (4, [])


def test_a_script_that_differs_from_itself_is_called_so(folder):
    folder.write("b.py", training("if step == 2: scale = 1 + os.getpid() / 1000"))
    report = folder.json("compare", "a.py", "b.py", status=1)
    assert [warning[:25] for warning in report["warnings"]] == ["B does not give the same "]
    assert "samebits check b.py" in report["advice"][0]


def test_a_difference_that_does_not_come_again_is_still_one(folder):
    folder.write("b.py", training("if not os.path.exists('ran'): scale = 1", tail="open('ran', 'w')"))
    report = folder.json("compare", "a.py", "b.py", status=1)
    assert "does not give the same" in report["warnings"][0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('no \\x1b[2J such')", "KeyError"),
        ("sys.exit('\\x1b[2J gave up')", "\\x1b[2J gave up"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("os._exit(0)", "os._exit"),
    ],
)
def test_a_failing_script_is_trouble(folder, fault, message):
    errors = folder.refusal("compare", folder.write("b.py", training(fault)), "a.py")
    assert message in errors
    assert "\x1b" not in errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing.py --x", "'missing.py'"),
        ("", "expected a script"),
        ("a.py 'open", "closing quotation"),
        ("python -c pass", "'-c'"),
        ("a.py > log", "no shell"),
        ("python9.99 a.py", "no interpreter"),
    ],
)
def test_a_bad_command_line_runs_nothing(folder, line, message):
    errors = folder.refusal("compare", "a.py", line)
    assert message in errors
    assert "hashing" not in errors


def test_scripts_without_ops_are_not_identical(folder):
    assert not folder.json("compare", *[folder.write("idle.py", "print(1)")] * 2, status=2)["identical"]


def test_without_room_for_the_values_the_op_is_still_named(folder):
    folder.write("big.py", "import sys, samebits as sb; print((sb.randn(300, 300) * float(sys.argv[1])).sum().item())")
    small_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))}
    report = folder.json("compare", "big.py 2", "big.py 3", status=1, **small_disk)
    assert report["origins"][0]["a"]["kind"] == "mul"
    assert "TMPDIR" in report["warnings"][0]
    assert "--rtol needs" in folder.refusal("compare", "big.py 2", "big.py 3", "--rtol", "0.1", **small_disk)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_comparison_cleans_up(folder, number):
    folder.write("b.py", f"import os, time; os.kill(os.getppid(), {int(number)}); time.sleep(600)")
    done = subprocess.run(
        [sys.executable, "-m", "samebits", "compare", "b.py", "a.py"],
        cwd=folder.path,
        env=folder.environment(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
        text=True,
    )
    assert done.returncode in (-number, 128 + number)
    assert "Traceback" not in done.stderr
    assert not list(folder.temporary.iterdir())
