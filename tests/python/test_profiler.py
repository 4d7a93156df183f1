"""Tags, op callbacks and the profiler."""

import json
import sys
import weakref

import pytest

import samebits
from samebits import DispatchLayer
from samebits.profiler import current_tags, op_callback, profile, record_function

pytestmark = pytest.mark.usefixtures("settings")


def here():
    return f"{__file__}:{sys._getframe(1).f_lineno}"


def test_errors_show_the_tags():
    @record_function("block 3")
    def block():
        return samebits.ones(2) + samebits.ones(3)

    with pytest.raises(RuntimeError, match=r"add.* \(in encoder > block 3\)$") as caught, record_function("encoder"):
        block()
    assert str(caught.value).count("encoder") == 1
    assert current_tags() == ()


def test_an_op_that_fails_in_another_shows_the_tags_once():
    with pytest.raises(RuntimeError, match=r"^divide: div: ") as caught, record_function("encoder"):
        samebits.divide(samebits.ones(2), samebits.ones(3))
    assert str(caught.value).count("encoder") == 1


def test_blocks_may_end_in_any_order():
    first, second, events = op_callback(lambda event: None), record_function("second"), []
    scopes = [record_function("first"), first, second, op_callback(events.append)]
    for scope in scopes:
        scope.__enter__()
    for scope in scopes[:2]:
        scope.__exit__()
    samebits.ones(1).exp()
    for scope in scopes[2:]:
        scope.__exit__()
    assert (events[-1].name, events[-1].tags) == ("exp", "second")
    assert (current_tags(), samebits.dispatch_set()) == ((), DispatchLayer.AUTOGRAD)


def test_a_callback_hears_each_op_once_on_every_thread_that_has_the_state():
    x, events = samebits.ones(2, 3), []
    with op_callback(events.append):
        _, line = x.softmax(1), here()
        samebits.launch(lambda: x.exp()).result()
        with samebits.exclude_layers(DispatchLayer.PROFILER):
            x.sin()
    x.cos()
    assert [(event.kind, event.name) for event in events] == [("op", "softmax"), ("op", "exp")]
    assert events[0].source == line


def test_a_callback_is_released_after_its_block():
    def callback(event):
        pass

    with op_callback(callback):
        samebits.ones(1).exp()
    reference = weakref.ref(callback)
    del callback
    assert reference() is None


def test_a_callbacks_exception_is_raised_when_its_block_ends():
    with pytest.raises(ZeroDivisionError), op_callback(lambda event: 1 / 0):
        result = (samebits.ones(1) + 1).item()
    assert (result, samebits.dispatch_set()) == (2, DispatchLayer.AUTOGRAD)


@pytest.fixture
def step():
    """The profile of a small training step, and the lines of its two products."""
    x = samebits.ones(8, 16)
    first, second = (samebits.ones(16, size, requires_grad=True) for size in (16, 4))
    earlier = x @ first.detach()
    with profile() as profiled:
        with record_function("hidden"):
            hidden, hidden_line = earlier @ first, here()
        out, out_line = hidden @ second, here()
        out.sum().backward()
    return profiled, hidden_line, out_line


def test_kernels_are_charged_to_their_lines_and_backward_ones_to_their_forward_lines(step):
    profiled, hidden_line, out_line = step
    products = {row.source: row.calls for row in profiled.rows() if "matmul" in row.kernel}
    assert products == {
        f"{hidden_line} in hidden": 1,
        out_line: 1,
        f"{out_line} (backward)": 2,
        f"{hidden_line} (backward) in hidden": 1,
    }


def test_every_grouping_accounts_for_every_kernel(step):
    profiled, hidden_line, _ = step
    totals = {sum(row.calls for row in profiled.rows(by)) for by in ("kernel_and_source", "kernel", "source")}
    assert len(totals) == 1
    assert f"{hidden_line} (backward) in hidden" in profiled.table(row_limit=-1)
    assert len(profiled.table(row_limit=1).splitlines()) == 3
    by_kernel = profiled.key_averages().table(sort_by="self_cpu_time_total")
    assert "matmul" in by_kernel
    assert __file__ not in by_kernel


def test_the_chrome_trace_parses(step, tmp_path):
    profiled, _, out_line = step
    profiled.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    kernels = [event for event in events if event["cat"] == "kernel"]
    assert len(kernels) == sum(row.calls for row in profiled.rows())
    assert all(event["ph"] == "X" and event["ts"] >= 0 and event["dur"] >= 0 for event in events)
    assert (out_line, "matmul") in {(event["args"]["source"], event["args"]["backward_of"]) for event in kernels}


def test_entering_a_profile_twice_counts_once():
    x, profiled = samebits.ones(4), profile()
    with profiled, profiled:
        result = x.exp()
    assert [row.calls for row in profiled.rows()] == [1]
    assert samebits.digest(result) == samebits.digest(x.exp())


def test_bad_arguments(tmp_path):
    with pytest.raises(ValueError, match="group_by"):
        profile().rows("op")
    with pytest.raises(ValueError, match="sort_by"):
        profile().key_averages().table(sort_by="cuda_time_total")
    with pytest.raises(RuntimeError, match="cannot write"):
        profile().export_chrome_trace(tmp_path / "missing" / "trace.json")
    with pytest.raises(ValueError, match="layer"):
        op_callback(print, DispatchLayer.AUTOGRAD)
