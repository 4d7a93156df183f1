"""What crosses threads, and what several threads may do at once."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import samebits
from samebits import DispatchLayer, inference_mode, nn, no_grad, optim, with_thread_state
from samebits.profiler import current_tags, record_function

DEFAULTS = {"records": True, "inference": False, "forward": True, "layers": DispatchLayer.AUTOGRAD, "tags": ()}
PATIENCE = 60  # seconds after which a wait counts as a hang


def state():
    return {
        "records": (samebits.ones(1, requires_grad=True) * 2).requires_grad,
        "inference": samebits.ones(1).is_inference(),
        "forward": samebits.is_forward_grad_enabled(),
        "layers": samebits.dispatch_set(),
        "tags": current_tags(),
    }


def on_plain_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_excluding_a_layer_beats_including_it():
    with samebits.exclude_layers(DispatchLayer.AUTOGRAD | DispatchLayer.TRACE):
        with samebits.include_layers(DispatchLayer.TRACE | DispatchLayer.PROFILER):
            assert state() == DEFAULTS | {"records": False, "layers": DispatchLayer.PROFILER}
        assert not samebits.dispatch_set()
    with samebits.include_layers(DispatchLayer.AUTOGRAD), inference_mode():
        assert not samebits.dispatch_set()
    assert state() == DEFAULTS


def test_only_a_plain_thread_starts_from_the_defaults():
    with inference_mode(), record_function("job"), samebits.include_layers(DispatchLayer.TRACE):
        mine = state()
        assert all(mine[key] != DEFAULTS[key] for key in mine)
        assert on_plain_thread(state) == DEFAULTS
        assert on_plain_thread(with_thread_state(state)) == mine
        assert samebits.launch(state).result() == mine


def test_without_keep_grad_mode_the_receiver_keeps_its_own():
    with no_grad(), record_function("job"):
        snapshot = samebits.ThreadLocalState(keep_grad_mode=False)
    with record_function("receiver"):
        for mode in (True, False):
            with samebits.set_grad_enabled(mode), snapshot:
                assert state() == DEFAULTS | {"records": mode, "tags": ("job",)}
        assert state() == DEFAULTS | {"tags": ("receiver",)}


def test_a_pool_worker_gets_its_own_state_back():
    def throw():
        samebits.set_forward_grad_enabled(False)
        raise KeyError

    with no_grad():
        untracked, throwing = with_thread_state(state), with_thread_state(throw)
    with ThreadPoolExecutor(1) as pool:
        results = [pool.submit(task) for task in (untracked, throwing, state, with_thread_state(state))]
    assert results[0].result() == DEFAULTS | {"records": False}
    assert isinstance(results[1].exception(), KeyError)
    assert results[2].result() == results[3].result() == DEFAULTS


def test_launch_passes_arguments_and_exceptions():
    assert samebits.launch(int, "11", base=2).result() == 3
    assert isinstance(samebits.launch(int, "x").exception(), ValueError)


@pytest.mark.parametrize(("length", "pieces"), [(7, [(0, 7)]), (8, [(0, 8)]), (9, [(0, 8), (8, 9)]), (0, [])])
@pytest.mark.parametrize("threads", [1, 4])
def test_each_piece_of_a_parallel_loop_starts_from_the_callers_state(settings, threads, length, pieces):
    samebits.set_num_threads(threads)
    seen = {}

    def body(first, last):
        seen[first, last] = state()
        samebits.set_grad_enabled(True)

    with no_grad(), record_function("loop"):
        samebits.parallel_for(0, length, 8, body)
        assert seen == dict.fromkeys(pieces, state())
        assert not samebits.is_grad_enabled()


def test_a_parallel_loop_carries_the_state_to_the_pools_threads(settings):
    samebits.set_num_threads(2)
    both, seen = threading.Barrier(2), {}

    def body(first, last):
        both.wait(PATIENCE)  # safe only because nothing else uses the pool
        seen[threading.get_ident()] = state()

    with inference_mode():
        samebits.parallel_for(0, 2, 1, body)
        assert list(seen.values()) == [state()] * 2


def test_a_parallel_loop_raises_its_earliest_exception(settings):
    samebits.set_num_threads(4)

    def body(first, last):
        if first >= 5:
            raise KeyError(first)

    with pytest.raises(KeyError, match=r"^5$"):
        samebits.parallel_for(0, 40, 1, body)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: samebits.parallel_for(0, 4, 0, print), ValueError, "grain_size"),
        (lambda: samebits.parallel_for(0, 2**70, 1, print), ValueError, "64 bits"),
        (lambda: samebits.parallel_for(0, 4, 1, None), TypeError, "parallel_for"),
        (lambda: samebits.launch(3), TypeError, "launch"),
        (lambda: with_thread_state(print, "no"), TypeError, "keep_grad_mode"),
        (lambda: samebits.include_layers("trace"), TypeError, "DispatchLayer"),
        (lambda: inference_mode("on"), TypeError, "inference_mode"),
        (lambda: record_function(3), TypeError, "record_function"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert state() == DEFAULTS


def run_at_once(function, count):
    start = threading.Barrier(count)

    def run(index):
        start.wait(PATIENCE)
        return function(index)

    return [future.result() for future in [samebits.launch(run, index) for index in range(count)]]


def train(seed):
    generator = samebits.Generator().manual_seed(seed)
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.3, generator=generator)
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(12):
        x = samebits.randn(32, 8, generator=generator)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), x.sum(1, keepdim=True)).backward()
        optimizer.step()
    return samebits.digest(model)


def test_eight_threads_each_get_their_serial_digest(settings):
    together = run_at_once(train, 8)
    assert together == [train(seed) for seed in range(8)]
    assert len(set(together)) == 8


def test_threads_share_weights_and_the_plan_cache(settings):
    weight = samebits.randn(16, 16, generator=samebits.Generator()).requires_grad_()
    inputs = [samebits.tensor([[index + 1.0] * 16]) for index in range(8)]
    samebits.sync()

    def gradient(index):
        return samebits.digest(samebits.autograd.grad((inputs[index] @ weight).tanh().sum(), weight))

    serial = [on_plain_thread(lambda index=index: gradient(index)) for index in range(8)]
    samebits.reset_metrics()
    assert run_at_once(gradient, 8) == serial
    assert samebits.metrics()["compiles"] == 0
    assert samebits.metrics()["cache_hits"] >= 8


def test_the_interpreter_lock_is_released_while_a_plan_runs(settings):
    x, gate, ran = samebits.ones(256, 256), threading.Lock(), []
    samebits.sync()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the other thread can run only if this one lets go
    try:
        with gate:
            other.start()
        for _ in range(100):
            x @ x
        assert not ran
        for _ in range(5000):
            product = x @ x
            samebits.sync()
            if ran:
                break
        assert ran
        assert product[0, 0].item() == 256
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_exit_is_quiet_with_python_objects_still_in_the_state():
    code = """
import samebits
samebits.profiler.op_callback(lambda event: None).__enter__()
snapshot = samebits.ThreadLocalState()
samebits.set_num_threads(2)
samebits.parallel_for(0, 4, 1, lambda first, last: (samebits.ones(2) + 1).tolist())
loop = iter(samebits.utils.data.DataLoader(range(100), num_workers=1))
print(next(loop).item())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")
