"""NumPy, the C math library and DataLoader under `samebits run`, and after `enable`."""

import json

import pytest
from machines import HERE, IS_X86, OLDER, PORTABLE, THIS

import samebits
from commands import Folder

pytest.importorskip("torch")

CASES = str(HERE / "around_the_kernels.py")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def printed(folder, *words, **options):
    return json.loads(folder.samebits("run", *words, status=0, **options).stdout)


def test_the_checks_that_need_a_pinned_process(folder):
    checks = map(str, sorted((HERE / "inside").glob("check_*.py")))
    done = folder.samebits("run", "-m", "pytest", "-q", "-p", "no:cacheprovider", *checks, status=0, **THIS)
    assert " passed" in done.stdout


def test_each_case_has_one_value_on_every_machine(folder):
    words = [CASES, "numpy", "architecture"]
    pinned = printed(folder, *words, **THIS)
    assert printed(folder, *words, **OLDER) == pinned
    assert printed(folder, *words, **PORTABLE) == pinned
    if IS_X86 and "avx2" in samebits.available_isas():  # the settings do matter
        assert printed(folder, *words, SAMEBITS_ISA="avx2") == pinned
        this, older = (json.loads(folder.python(*words, **machine).stdout) for machine in (THIS, OLDER))
        assert all(this[name] != older[name] for name in ("math", "NumPy's functions", "NumPy's products", "LAPACK"))


def test_lapack_is_noted_at_its_first_call_and_products_are_not(folder):
    folder.write(
        "solve.py",
        """
        import json, os
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
        import numpy as np
        from samebits.process import unvouched

        a = np.eye(3) @ np.eye(3)
        before = unvouched.found()
        np.linalg.inv(a)  # first
        np.linalg.det(a)
        np.einsum("ij,jk", a, a)
        print(json.dumps([before, unvouched.found()]))
        """,
    )
    first, einsum = (f"{folder / 'solve.py'}:{folder.line_of('solve.py', text)}" for text in ("first", "einsum"))
    noted = {"BLAS or LAPACK across architectures": first, "numpy.einsum across architectures": einsum}
    assert printed(folder, "solve.py") == [{}, noted]


@pytest.mark.slow
def test_enable_pins_a_running_process_and_notes_what_it_came_too_late_for(folder):
    folder.write(
        "late.py",
        f"""
        import json, math, runpy, sys
        import numpy as np
        import torch
        import samebits.torch
        from samebits.process import unvouched

        np.exp(np.ones(3, "float32")), math.cos(1)
        samebits.torch.enable(seed=0)
        assert torch.backends.cpu.get_cpu_capability() == "AVX2"
        sys.argv[1:] = ["numpy"]
        runpy.run_path({CASES!r}, run_name="__main__")
        print(json.dumps(list(unvouched.found())))
        """,
    )
    done = folder.python("late.py", ATEN_CPU_CAPABILITY="default")
    assert done.returncode == 0, done.stderr
    late, noted = map(json.loads, done.stdout.splitlines())
    pinned = printed(folder, CASES, "numpy")
    too_late = {"order of a set", "order of equal keys", "NumPy's functions"}  # those of float16
    assert {name for name in pinned if late[name] != pinned[name]} <= too_late
    assert len(noted) == 2 and "PYTHONHASHSEED" in noted[0] and "NumPy's sorts" in noted[1]


@pytest.mark.slow
def test_children_compute_as_their_parent_and_draw_their_own_numbers(folder):
    folder.write(
        "parent.py",
        f"""
        import json, multiprocessing, subprocess, sys
        import torch

        def forked():
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(target=lambda: theirs.send(torch.rand(1).item())).start()
            return ours.recv()

        def started(*words):
            return json.loads(subprocess.check_output([sys.executable, *words], env={{"PYTHONPATH": sys.argv[1]}}))

        draws = [forked(), forked(), started("-c", "import torch; print(torch.rand(1).item())"), torch.rand(1).item()]
        draws.append(torch.seed())
        torch.manual_seed(0)
        assert forked() == torch.rand(1).item()
        print(json.dumps([draws, started({CASES!r}, "numpy")]))
        """,
    )
    package = samebits.__path__[0].rpartition("/")[0]
    draws, child = printed(folder, "parent.py", package)
    assert printed(folder, "parent.py", package, **OLDER) == [draws, child]
    assert len(set(draws)) == len(draws)
    pinned = printed(folder, CASES, "numpy")
    assert {name for name in pinned if child[name] != pinned[name]} == {name for name in pinned if "unseeded" in name}
