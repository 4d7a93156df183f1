"""A script under a command cannot tell that it is not under `python`."""

import signal

import pytest

import samebits
from commands import Folder

SELF_PORTRAIT = """
import sys, __main__
import neighbour
print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), __main__.__dict__ is globals())
"""

SCRIPTS = {
    "status": "import sys; sys.exit(7)",
    "message": "raise SystemExit('gave up')",
    "traceback": "def f():\n    raise KeyError(1)\ntry:\n    f()\nexcept KeyError as e:\n    raise OSError('x') from e",
    "syntax": "x = (",
    "hook": "import sys; sys.excepthook = lambda kind, *_: print('hooked', kind); 1 / 0",
    "ending": """
        import atexit, threading
        def late():
            threading.main_thread().join()
            print("thread")
        atexit.register(print, "atexit")
        threading.Thread(target=late).start()
        """,
    "spawn": """
        import multiprocessing
        class Answer:
            pass
        def work(queue):
            queue.put(Answer())
        if __name__ == "__main__":
            context = multiprocessing.get_context("spawn")
            queue = context.SimpleQueue()
            context.Process(target=work, args=[queue]).start()
            print(type(queue.get()) is Answer)
        """,
}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def assert_like_python(folder, *words, launcher=()):
    plain = folder.python(*words)
    ours = folder.python(*launcher, "-m", "samebits", "record", "-o", "t.trace", *words)
    errors = "".join(line for line in ours.stderr.splitlines(True) if not line.startswith("samebits record: "))
    assert (ours.returncode, ours.stdout, errors) == (plain.returncode, plain.stdout, plain.stderr)
    return ours


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_behaves_as_under_python(folder, name):
    assert_like_python(folder, folder.write("script.py", SCRIPTS[name]))


@pytest.mark.parametrize("words", [["app/main.py"], ["-m", "app.main"], ["app"]])
@pytest.mark.parametrize("launcher", [[], ["-P"]])
def test_a_script_sees_its_own_arguments_and_folder(folder, words, launcher):
    for name in ("app/main.py", "app/__main__.py"):
        folder.write(name, SELF_PORTRAIT)
    folder.write("neighbour.py" if "-m" in words else "app/neighbour.py", "")
    done = assert_like_python(folder, *words, "-o", "x", "--cheap", "--", "-h", "", "-m", launcher=launcher)
    assert done.returncode == 0


def test_ctrl_c_ends_the_process_by_its_signal(folder):
    folder.write("script.py", "import atexit; atexit.register(print, 'bye'); raise KeyboardInterrupt")
    assert assert_like_python(folder, "script.py").returncode == -signal.SIGINT


def test_version_and_unknown_commands(folder):
    assert folder.samebits("--version", status=0).stdout == f"samebits {samebits.__version__}\n"
    assert "record" in folder.refusal()
    assert "'recrod'" in folder.refusal("recrod")
