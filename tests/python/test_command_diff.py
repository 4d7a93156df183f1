"""`samebits diff` and its three reports."""

import os
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from commands import Folder, training
from samebits import _core
from samebits.debug.probes._common import describe_numpy
from samebits.debug.report._source import excerpt

HOSTILE = "[bold red]<script>x</script>\"'&\x1b[2J\x9b\u202e:smile:"
HOSTILE_AS_TEXT = "[bold red]<script>x</script>\"'&\\x1b[2J\\x9b\\u202e:smile:"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A job, and the same with another constant in step 3."""
    folder = Folder(tmp_path_factory.mktemp("recorded"))
    folder.record("a", training())
    folder.record("b", training("if step == 3: scale = 0.25"))
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def write_by_hand(folder, file, line=1, name="f"):
    """Two traces of one op with different results, whose every name is `name`."""
    for side, result in (("a", 1.0), ("b", 2.0)):
        writer = _core.TraceWriter(str(folder / side))
        site = (file, line, name)
        x, y = (describe_numpy(writer, np.float32([value, 0])) for value in (3.0, result))
        writer.environment({name: name + side})
        writer.note(name, site)
        writer.op(_core.TraceRole.Data, _core.TracePhase.Forward, "data", "", "", "", site, [], [x])
        writer.op(_core.TraceRole.Compute, _core.TracePhase.Forward, name, name + side, name, name, site, [x], [y])
        writer.output(y, site)
        writer.finish([], [(name, y)], 0)


def test_renamed_and_padded_programs_blame_the_changed_constant(folder):
    """pytorch/pytorch#168974"""
    a = """
        import samebits as torch
        class Net(torch.nn.Module):
            def forward(self, x):
                h = x.sin()
                return (h * 1.5).exp()
        print(Net()(torch.arange(6.0)).sum().item())
        """
    b = """
        import samebits as sb
        class Other(sb.nn.Module):
            def forward(self, batch):
                folded = batch.sin().reshape(2, 3)
                hidden = folded.reshape(6)
                return (hidden * 1.25).exp()
        print(Other()(sb.arange(6.0)).sum().item())
        """
    report = folder.json("diff", folder.record("a", a), folder.record("b", b), status=1)
    (origin,) = report["origins"]
    assert (origin["cause"], origin["a"]["line"], origin["b"]["line"]) == ("another constant or attribute", 5, 6)
    assert "1.25" in origin["b"]["attributes"]
    assert {(entry["run"], entry["line"]) for entry in report["harmless"]} == {("b", 4), ("b", 5)}


def test_a_third_process_names_the_planted_op_and_a_short_file_is_never_equal(recorded):
    """pytorch/pytorch#168973"""
    origin = recorded.json("diff", "a.trace", "b.trace", status=1)["origins"][0]
    assert (origin["step"], origin["b"]["file"]) == (3, str(recorded / "b.py"))
    assert origin["b"]["line"] == recorded.line_of("b.py", "# scaled")
    assert recorded.json("diff", "a.trace", "a.trace", status=0)["identical"]
    whole = (recorded / "a.trace").read_bytes()
    for length in (len(whole) // 4, len(whole) - 1):
        (recorded / "short").write_bytes(whole[:length])
        for other in ("a.trace", "short"):
            report = recorded.json("diff", other, "short", status=2)
            assert not report["identical"]
            assert not report["runs"]["b"]["complete"]
    assert "incomplete" in recorded.samebits("diff", "a.trace", "short", status=2).stdout
    assert recorded.json("diff", "short", "b.trace", status=1)["origins"][0]["step"] == 3


def test_unreadable_traces_are_trouble(recorded):
    whole = (recorded / "a.trace").read_bytes()
    middle = len(whole) // 2
    newer = bytearray(whole)
    newer[len(b"\x89SBTRACE")] = 99  # the version
    files = {
        "empty": b"",
        "foreign": b"PK\x03\x04" * 20,
        "newer": bytes(newer),
        "corrupt": whole[:middle] + bytes([whole[middle] ^ 16]) + whole[middle + 1 :],
    }
    for name, content in files.items():
        (recorded / name).write_bytes(content)
    os.mkfifo(recorded / "pipe")
    (recorded / "folder").mkdir()
    for name in [*files, "missing", "folder", "pipe"]:
        done = recorded.samebits("diff", "a.trace", name, status=2)
        assert name in done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert "Identical" not in done.stdout


def test_recordings_without_ops_are_not_identical(folder):
    trace = folder.record("idle", "print(1)")
    assert not folder.json("diff", trace, trace, status=2)["identical"]


def test_the_terminal_report_is_coloured_only_on_request(recorded):
    plain = recorded.samebits("diff", "a.trace", "b.trace", status=1).stdout
    for expected in ("part in step 3", "another constant or attribute", "b.py:12", "y = model(x) * scale", "relative"):
        assert expected in plain
    forced = {"FORCE_COLOR": "1", "TERM": "xterm"}
    coloured = recorded.samebits("diff", "a.trace", "b.trace", status=1, **forced).stdout
    assert coloured != plain == re.sub(r"\x1b\[[0-9;]*m", "", coloured)
    assert recorded.samebits("diff", "a.trace", "b.trace", status=1, NO_COLOR="1", **forced).stdout == plain


def test_the_page_stands_alone(recorded):
    recorded.samebits("diff", "a.trace", "b.trace", "--html", "page.html", status=1)
    page = Page(recorded / "page.html")
    assert "svg" in page.tags
    assert not {"src", "href"} & page.attributes
    assert page.text.count("y = model(x) * scale") >= 2
    assert "import os" not in page.text


def test_the_page_plots_the_distances(recorded):
    recorded.samebits("diff", "a.trace", "b.trace", "--html", "page.html", status=1)
    text, distances = (
        Page(recorded / "page.html").text,
        recorded.json("diff", "a.trace", "b.trace", status=1)["distances"],
    )
    assert [point["step"] for point in distances["steps"] if point["gradients"]] == [3, 4, 5]
    assert f"{distances['steps'][4]['state']:.2g}: state after step 4" in text
    before, scaled = distances["depth"][0], next(point for point in distances["depth"] if point["relative"])
    assert (before["relative"], scaled["op"], scaled["line"]) == (0, "mul", 12)
    assert "Along the model, in step 3" in text and f"{scaled['relative']:.2g}: mul at a.py:12" in text


def test_only_what_can_matter_is_printed(folder):
    program = "import samebits as torch\nprint({}.tolist())"
    a = folder.record("a", program.format("torch.arange(6).view(2, 3).sum(0, keepdim=True).expand(2, 3).contiguous()"))
    folder.write("b.py", program.format("torch.arange(6).view(2, 3).sum(1, keepdim=True).expand(2, 3).contiguous()"))
    folder.samebits("record", "-o", "b.trace", "b.py", status=0, SAMEBITS_THREADS="2")
    text = folder.samebits("diff", a, "b.trace", status=1).stdout
    assert "sum(dim=" in text and "keepdim" not in text.replace("keepdim=True).", "") and "threads" not in text
    assert "threads" in [entry["name"] for entry in folder.json("diff", a, "b.trace", status=1)["environment"]]
    counts = [folder.record(name, program.format(f"(torch.arange(3) * {n})")) for name, n in (("c", 2), ("d", 3))]
    assert folder.json("diff", *counts, status=1)["origins"][0]["difference"]["ulp"] is None


def test_names_stay_text_in_every_report(folder):
    name = folder.write(HOSTILE.replace("/", "") + ".py", f"f()  # {HOSTILE}")
    write_by_hand(folder, str(folder / name), name=HOSTILE)
    terminal = folder.samebits("diff", "a", "b", "--html", "page.html", status=1).stdout
    page = Page(folder / "page.html")
    for text in (terminal, page.text):
        for place in ("f()  # {}", "{0}({0}b)", "in {}", "{}b"):
            assert place.format(HOSTILE_AS_TEXT) in text
        assert text.replace("\n", "").isprintable()
    assert "script" not in page.tags
    assert all(re.fullmatch("[a-z12-]+", name) for name in page.attributes)
    assert folder.samebits("diff", "a", "b", "--json", status=1).stdout.isascii()
    assert folder.json("diff", "a", "b", status=1)["origins"][0]["a"]["module"] == HOSTILE


@pytest.mark.parametrize("name", ["notes.txt", "notes", "link.py", "pipe.py", "folder.py", "nul\0.py", "far.py"])
def test_a_trace_gets_only_source_lines_shown(folder, name):
    folder.write("notes", "private")
    (folder / "link.py").symlink_to(folder.write("notes.txt", "private"))
    os.mkfifo(folder / "pipe.py")
    (folder / "folder.py").mkdir()
    folder.write("far.py", "f()" + "\n" * 9 + "private")
    write_by_hand(folder, f"{folder.path}/{name}")
    done = folder.samebits("diff", "a", "b", "--html", "page.html", status=1)
    assert "private" not in done.stdout + (folder / "page.html").read_text(encoding="utf-8")
    assert ("1 | f()" in done.stdout) == (name == "far.py")


def test_a_source_file_is_quoted_in_its_own_encoding(tmp_path):
    for coding, line in [("latin-1", "café = 1"), ("rot13", "caf\ufffd = 1"), ("unknown", "caf\ufffd = 1")]:
        (tmp_path / "job.py").write_bytes(f"# coding: {coding}\ncafé = 1\n".encode("latin-1"))
        assert excerpt(str(tmp_path / "job.py"), 2, 0, 0).lines == {2: line}


def test_a_source_file_edited_since_is_marked(folder):
    write_by_hand(folder, str(folder / folder.write("job.py", "f()")))
    os.utime(folder / "a", (0, 0))
    assert folder.samebits("diff", "a", "b", status=1).stdout.count("edited after") == 1


def test_cheap_traces_say_what_to_record_next(recorded):
    for side in "ab":
        recorded.samebits("record", "-o", f"{side}.cheap", "--cheap", f"{side}.py", status=0)
    done = recorded.samebits("diff", "a.cheap", "b.cheap", "--html", "cheap.html", "--repro", "none", status=1)
    assert "--steps 2:4 --values" in done.stdout
    assert not (recorded / "none").exists()


@pytest.mark.parametrize(
    "options", [["--rtol", "-1"], ["--rtol", "nan"], ["--html", "a.trace"], ["--html", "a.py"], ["--repro", "a.py"]]
)
def test_bad_options_are_refused(recorded, options):
    before = [(recorded / name).read_bytes() for name in ("a.trace", "a.py")]
    assert options[1] in recorded.refusal("diff", "a.trace", "b.trace", *options)
    assert before == [(recorded / name).read_bytes() for name in ("a.trace", "a.py")]


def test_a_reproducer_spares_the_users_own_files(recorded):
    recorded.write("mine/repro.py", "mine")
    assert "refusing" in recorded.refusal("diff", "a.trace", "b.trace", "--repro", "mine")
    assert (recorded / "mine/repro.py").read_text() == "mine"
