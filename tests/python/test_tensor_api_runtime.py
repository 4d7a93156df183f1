"""Generators, digests, settings, and how the module lives in its process."""

import os
import pickle
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import samebits


def run_script(script, **variables):
    environment = {**os.environ, "PYTHONPATH": str(Path(samebits.__file__).parents[1]), **variables}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def draw(generator=None):
    return samebits.rand(3, generator=generator).tolist()


def test_a_generator_resumes_from_its_state():
    generator = samebits.Generator()
    assert generator.manual_seed(7) is generator
    first, state, pickled = draw(generator), generator.get_state(), pickle.dumps(generator)
    second = draw(generator)
    assert first != second
    assert draw(generator.set_state(state)) == draw(pickle.loads(pickled)) == second
    assert generator.initial_seed() == 7
    assert generator.manual_seed(-1).initial_seed() == 2**64 - 1


def test_the_default_generator_is_one_of_them():
    assert samebits.manual_seed(7) is samebits.default_generator
    state = samebits.get_rng_state()
    values = draw()
    samebits.set_rng_state(state)
    assert values == draw() == draw(samebits.Generator().manual_seed(7))


def test_a_fork_depends_on_the_seed_and_the_path_alone():
    generator = samebits.Generator().manual_seed(7)
    values = draw(generator.fork(1, 2))
    assert values != draw(generator)
    assert values == draw(generator.fork(1, 2)) != draw(generator.fork(2, 1))


def test_digest_sees_values_in_order_and_no_names():
    layer = samebits.nn.Linear(2, 2)
    expected = samebits.digest([layer.weight, layer.bias])
    for same in (layer, samebits.nn.Sequential(layer), layer.parameters(), layer.state_dict(), [[layer]]):
        assert samebits.digest(same) == expected
    assert samebits.digest([layer.bias, layer.weight]) != expected
    assert samebits.digest(layer.bias) == samebits.digest([layer.bias]) != samebits.digest(layer.bias.double())


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("num_threads", 3, 0), ("mode", "eager", "hasty"), ("isa", "portable", "abacus")]
)
def test_setting(name, good, bad):
    get, put = getattr(samebits, f"get_{name}"), getattr(samebits, f"set_{name}")
    before = get()
    try:
        put(good)
        with pytest.raises(ValueError, match=f"set_{name}"):
            put(bad)
        assert get() == good
    finally:
        put(before)


def test_metrics_count_compiles_and_hits():
    script = """
        import samebits
        data = samebits.tensor([1.0, 2.0])
        def step():
            result = data * 2
            samebits.sync()
            print(samebits.metrics()["compiles"], samebits.metrics()["cache_hits"])
        step(); step(); samebits.reset_metrics(); samebits.clear_plan_cache(); step()
    """
    assert run_script(script, SAMEBITS_MODE="lazy").stdout == "1 0\n1 1\n1 0\n"


@pytest.mark.parametrize("variable", ["SAMEBITS_MODE", "SAMEBITS_ISA", "SAMEBITS_THREADS", "SAMEBITS_LOG"])
def test_a_bad_variable_fails_the_import(variable):
    assert f"ValueError: {variable}" in run_script("import samebits", **{variable: "bogus"}).stderr


def test_running_out_of_memory_names_the_line_that_asked_for_it():
    script = """
        import resource, samebits
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        large = samebits.nn.functional.relu(samebits.ones(1).expand(2**28))
        large[0].item()
    """
    result = run_script(script, SAMEBITS_THREADS="1", OMP_NUM_THREADS="1")
    assert re.search(r"OutOfMemoryError: relu.*<string>:4", result.stderr), result.stderr


def test_exit_is_quiet_with_tensors_alive_and_a_daemon_thread_at_work():
    result = run_script("""
        import threading, samebits
        kept = samebits.ones(64, 64, requires_grad=True)
        kept.me = kept
        started = threading.Event()
        def work():
            while True:
                (kept @ kept).sum().item()
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)
    assert (result.returncode, result.stderr) == (0, "")


def test_ctrl_c_stops_a_long_run_and_leaves_the_runtime_usable():
    result = run_script(
        """
        import os, signal, threading, samebits
        matrix = product = samebits.eye(2048)
        for _ in range(1000):
            product = product @ matrix
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            product.sum().item()
        except KeyboardInterrupt:
            print("interrupted", matrix.sum().item())
        """,
        SAMEBITS_MODE="lazy",
    )
    assert result.stdout == "interrupted 2048.0\n", result.stderr


def test_a_child_forked_while_another_thread_computes_can_compute():
    result = run_script(
        """
        import os, threading, samebits
        matrix = samebits.ones(256, 256)
        done = threading.Event()
        def work():
            while not done.is_set():
                (matrix @ matrix).sum().item()
        thread = threading.Thread(target=work)
        thread.start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(0 if (matrix @ matrix).sum().item() == 256**3 else 1)
            print(os.wait()[1], end="")
        done.set()
        """,
        SAMEBITS_THREADS="2",
    )
    assert result.stdout == "00000", result.stderr
