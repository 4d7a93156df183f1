"""Under `samebits run`: seeds, string hashes, directory listings, and children of every kind."""

import json
import random
import sys

import numpy as np
import pytest

import samebits
from commands import Folder

pytest.importorskip("torch")

DRAWS = """
import json, random
import numpy as np

def draws():
    own = [random.Random().random(), np.random.default_rng().random(), np.random.RandomState().rand()]
    return [random.random(), np.random.rand(), *own]

if __name__ == "__main__":
    print(json.dumps([hash("word"), *draws()]))
"""


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    folder.write("draws.py", DRAWS)
    return folder


def printed(folder, *words, **variables):
    return json.loads(folder.samebits("run", *words, status=0, **variables).stdout)


def test_everything_follows_from_the_seed(folder):
    first, again, other = (printed(folder, *seed, "draws.py") for seed in ([], ["--seed", "0"], ["--seed", "7"]))
    assert first == again
    assert len({*first, *other}) == 2 * len(first)
    assert other[1:3] == [random.Random(7).random(), np.random.RandomState(7).rand()]
    assert other[0] == json.loads(folder.python("draws.py", PYTHONHASHSEED="7").stdout)[0]
    assert printed(folder, "draws.py", PYTHONHASHSEED="7") == [other[0], *first[1:]]
    assert printed(folder, "--seed", str(2**64 - 1), "draws.py") != first
    assert "--seed must be from 0" in folder.refusal("run", "--seed", "-1", "draws.py")


def test_what_must_be_unpredictable_stays_so(folder):
    folder.write(
        "names.py",
        """
        import json, os, random, secrets, tempfile, uuid
        names = [os.urandom(8).hex(), secrets.token_hex(), str(uuid.uuid4()), tempfile.mktemp()]
        print(json.dumps([*names, random.SystemRandom().random()]))
        """,
    )
    assert not {*printed(folder, "names.py")} & {*printed(folder, "names.py")}


def test_each_child_has_a_stream_of_its_own_whatever_its_environment(folder):
    folder.write(
        "parent.py",
        """
        import json, multiprocessing, os, subprocess, sys
        import numpy as np
        from draws import draws
        from samebits.process import unvouched

        def send(pipe):
            pipe.send([hash("word"), *draws()])

        def from_process(method):
            ours, theirs = multiprocessing.Pipe()
            child = multiprocessing.get_context(method).Process(target=send, args=[theirs])
            child.start()
            child.join()
            return ours.recv()

        if __name__ == "__main__":
            if sys.argv[1:]:  # a library's helper process must not move the script's seeds
                exec("subprocess.run(['true'])", {"__name__": "library", "subprocess": subprocess})
            command = [sys.executable, "draws.py"]
            children = [from_process(method) for method in ("fork", "fork", "spawn", "forkserver")]
            for env in (None, {}, {"PYTHONPATH": "elsewhere"}):
                children.append(json.loads(subprocess.check_output(command, env=env)))
            os.environ.clear()
            os.system(f"{sys.executable} draws.py > system.json")
            children.append(json.load(open("system.json")))
            own = [hash("word"), *draws()]
            np.random.seed(3)
            print(json.dumps([[own, *children], from_process("fork")[2], unvouched.found()]))
        """,
    )
    processes, after_seeding, unvouched = printed(folder, "parent.py")
    assert printed(folder, "parent.py", "with a helper")[0] == processes
    assert len({process[0] for process in processes}) == 1
    assert len({draw for process in processes for draw in process[1:]}) == 5 * len(processes)
    assert after_seeding == np.random.RandomState(3).rand()
    assert unvouched == {}


def test_a_child_that_escapes_is_named_and_children_can_note(folder):
    folder.write("child.py", "from samebits.process import unvouched\nunvouched.note('a thing')\n")
    folder.write(
        "parent.py",
        """
        import json, subprocess, sys
        from samebits.process import unvouched

        subprocess.run([sys.executable, "-X", "dev", "-Wignore::ImportWarning", "child.py", "-I"], check=True)
        subprocess.run([sys.executable, "-uI", "-c", ""], check=True)  # isolated
        subprocess.run(f"true && env -i {sys.executable} -c ''", shell=True, check=True)  # emptied
        print(json.dumps(unvouched.found()))
        """,
    )
    name = sys.executable.rpartition("/")[2]
    isolated, emptied = (f"{folder / 'parent.py'}:{folder.line_of('parent.py', s)}" for s in ("isolated", "emptied"))
    assert printed(folder, "parent.py") == {
        "a thing": f"{folder / 'child.py'}:2",
        f"the child process `{name} -I`, which ran outside samebits": isolated,
        f"the child process `env ... {name}`, which ran outside samebits": emptied,
    }


def test_a_child_that_lacks_samebits_is_pinned_and_does_not_import_it(folder):
    folder.python("-m", "venv", "--without-pip", "bare")
    folder.write(
        "child.py",
        """
        import json, math, sys
        print(json.dumps([hash(tuple(math.cos(i / 7) for i in range(20_000))), "samebits" in sys.modules]))
        """,
    )
    folder.write("parent.py", "import subprocess; subprocess.run(['bare/bin/python', 'child.py'], env={})")
    cosines, _ = printed(folder, "child.py")
    assert printed(folder, "parent.py") == [cosines, False]


def test_a_pool_can_run_commands_and_the_package_can_lie_in_a_folder_with_a_space(folder):
    (folder / "my packages").symlink_to(samebits.__path__[0].rpartition("/")[0])
    folder.write(
        "pool.py",
        """
        import multiprocessing, os
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map(os.system, ["grep -q 'samebits-libm' /proc/self/maps", "exit 1"]))
        """,
    )
    assert printed(folder, "pool.py", PYTHONPATH=str(folder / "my packages")) == [0, 256]


def test_directory_listings_are_sorted(folder):
    names = [f"{n:02}.txt" for n in random.Random(0).sample(range(40), 40)]
    for name in names:
        folder.write(f"data/{name}", "")
    folder.write(
        "listings.py",
        """
        import glob, json, os, pathlib, shutil

        data = pathlib.Path("data")
        with os.scandir(b"data") as entries:
            scanned = [os.fsdecode(entry.name) for entry in entries if entry.is_file()]
        listings = [os.listdir("data"), scanned, next(os.walk("data"))[2], glob.glob("*.txt", root_dir="data")]
        listings += [[path.name for path in paths] for paths in (data.iterdir(), data.glob("*"), data.rglob("*.txt"))]
        shutil.rmtree("data")
        print(json.dumps(listings))
        """,
    )
    assert printed(folder, "listings.py") == [sorted(names)] * 7
