"""Gradient hooks, saved-tensor hooks, final callbacks, anomaly mode, and what a failed pass leaves behind."""

import gc
import inspect
import subprocess
import sys
import threading
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import samebits
from programs import like_pytorch, variable
from samebits import autograd
from samebits.autograd.graph import saved_tensors_hooks


@like_pytorch
def test_hooks_run_in_order_on_the_finished_gradient_and_replace_it(torch):
    x, seen = variable(torch, 3), []
    y = x * 2
    for name, tensor in ("x", x), ("y", y):
        tensor.register_hook(lambda grad: grad + 1)
        tensor.register_hook(lambda grad, name=name: seen.append((name, grad.clone())))
        tensor.register_hook(lambda grad: grad * 10)
    y.retain_grad()
    (y.sin() + y * y + x).sum().backward(retain_graph=True)
    return seen, x.grad, y.grad.clone(), torch.autograd.grad(y.sum(), x)


@like_pytorch
def test_removed_hooks_do_not_run(torch):
    x, grads = variable(torch, 2), []
    handle = x.register_hook(lambda grad: grad * 2)
    with x.register_hook(lambda grad: grad * 3):
        grads += torch.autograd.grad(x.sum(), x)
    for _ in range(2):
        grads += torch.autograd.grad(x.sum(), x)
        handle.remove()
    return grads


@like_pytorch
def test_a_hook_belongs_to_the_value_before_a_write_and_is_differentiated(torch):
    x = variable(torch, 3)
    y = x.sin()
    y.register_hook(lambda grad: grad * grad)
    y.mul_(3)
    (first,) = torch.autograd.grad(y.exp().sum(), x, create_graph=True)
    return first, torch.autograd.grad(first.sum(), x)


def test_a_hook_may_remove_itself():
    x = variable(samebits, 1)
    handle = x.register_hook(lambda grad: handle.remove() or grad * 5)
    assert [autograd.grad(x.sum(), x)[0].item() for _ in range(2)] == [5, 1]


@pytest.mark.parametrize("leaf", [True, False])
def test_a_hook_that_refers_to_its_tensor_lasts_as_long_as_the_graph(leaf):
    def build():
        x = variable(samebits, 2) if leaf else variable(samebits, 2) * 2

        def hook(grad):
            seen.append(x.shape)

        x.register_hook(hook)
        return x.sum(), weakref.ref(hook)

    seen = []
    loss, hook = build()
    gc.collect()
    loss.backward()
    assert seen == [(2,)]
    del loss
    gc.collect()
    assert hook() is None


def test_exit_with_live_hooks_is_clean():
    script = """if True:
        import samebits
        x = samebits.ones(2, requires_grad=True)
        x.register_hook(lambda grad: x)
        samebits.autograd.graph.saved_tensors_hooks(lambda t: [t], lambda box: box[0]).__enter__()
        y = x * x
    """
    path = f"import sys; sys.path[:] = {sys.path!r}\n"
    finished = subprocess.run([sys.executable, "-c", path + script], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")


def modes():
    return samebits.is_grad_enabled(), samebits.is_inference_mode_enabled(), autograd.is_anomaly_enabled()


def throwing_hook(grad):
    samebits.set_grad_enabled(False)
    autograd.set_detect_anomaly(True)
    raise KeyError("from the hook")


def hooked(hook, leaf=False):
    def misuse(a, b):
        product = a * b
        (b if leaf else product).register_hook(hook)
        (product.sum() + a.sum()).backward()

    return misuse


def backward_twice(a, b):
    product = (a * b).sum()
    autograd.grad(product, a)
    (product + a.sum()).backward()


def save_inference_tensor(a, b):
    with samebits.inference_mode():
        constant = b + 1
    (a * constant).sum().backward()


def unpacked_as(unpack):
    def misuse(a, b):
        with saved_tensors_hooks(lambda tensor: tensor, unpack):
            (a * b).sum().backward()

    return misuse


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (backward_twice, RuntimeError, "second time.*retain_graph=True"),
        (lambda a, b: (a * b).backward(), RuntimeError, r"scalar root.*shape \[2\]"),
        (hooked(throwing_hook), KeyError, "from the hook"),
        (hooked(throwing_hook, leaf=True), KeyError, "from the hook"),
        (hooked(lambda grad: grad[:1]), RuntimeError, r"return float64\[2\].*got float64\[1\]"),
        (hooked(lambda grad: 3), TypeError, "hook to return a tensor or None, got int"),
        (hooked(None), TypeError, "register_hook: expected a function"),
        (lambda a, b: a.detach().register_hook(print), RuntimeError, "requires grad"),
        (save_inference_tensor, RuntimeError, "mul: an inference tensor cannot be saved"),
        (unpacked_as(lambda tensor: None), TypeError, "unpack hook to return a tensor"),
        (unpacked_as(lambda tensor: tensor.float()), RuntimeError, r"give back float64\[2\], got float32"),
        (lambda a, b: autograd.queue_callback(print), RuntimeError, "during a backward pass"),
        (lambda a, b: autograd.grad(a.sum(), b), RuntimeError, "allow_unused"),
        (lambda a, b: autograd.grad(a.sum(), b, allow_unused=False, materialize_grads=True), ValueError, "allow_"),
    ],
)
def test_misuse_is_an_error_that_changes_no_mode_and_no_grad(misuse, error, message):
    a, b = variable(samebits, 2), variable(samebits, 2)
    a.grad = samebits.full_like(a, 7)
    with pytest.raises(error, match=message):
        misuse(a, b)
    assert (modes(), a.grad.tolist(), b.grad) == ((True, False, False), [7, 7], None)


def test_an_exception_keeps_its_traceback_through_the_pass():
    with pytest.raises(KeyError) as caught:
        hooked(throwing_hook)(variable(samebits, 2), variable(samebits, 2))
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][-2:] == ["misuse", "throwing_hook"]


def test_hooks_and_callbacks_see_the_tags_of_the_pass():
    """pytorch/pytorch#60067"""
    x, seen = variable(samebits, 2), []

    def note(name):
        seen.append((name, list(samebits.profiler.current_tags()), x.grad is not None))

    def callback():
        note("callback")
        autograd.queue_callback(lambda: note("second callback"))

    class Noting(autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x

        @staticmethod
        def backward(ctx, grad):
            note("function")
            autograd.queue_callback(callback)
            return grad

    with saved_tensors_hooks(lambda tensor: tensor, lambda tensor: note("unpack") or tensor):
        loss = Noting.apply(x).sin().sum()
    x.register_hook(lambda grad: note("hook"))
    with samebits.profiler.record_function("step 5"):
        loss.backward()
    during, after = ["unpack", "function", "hook"], ["callback", "second callback"]
    assert seen == [(name, ["step 5"], name in after) for name in during + after]


@like_pytorch
def test_the_innermost_saved_tensor_hooks_decide_what_backward_reads(torch):
    x, hooks = variable(torch, 3), torch.autograd.graph.saved_tensors_hooks
    with hooks(lambda tensor: tensor.detach().numpy() * 2, torch.from_numpy):
        with hooks(lambda tensor: tensor.tolist(), lambda values: torch.tensor(values, dtype=torch.float64) + 1):
            inner = x.sin()
        outer = x.sin()
    return [torch.autograd.grad(y.sum(), x) for y in (inner, outer, x.sin())]


def test_packed_objects_go_when_the_pass_has_used_them():
    class Box:
        def __init__(self, tensor):
            self.tensor = tensor
            boxes.add(self)

    boxes = weakref.WeakSet()
    with saved_tensors_hooks(Box, lambda box: box.tensor):
        loss = variable(samebits, 3).exp().sin().sum()
    loss.backward(retain_graph=True)
    assert len(boxes) == 2
    loss.backward()
    assert len(boxes) == 0


def test_each_thread_counts_only_its_own_saves():
    """pytorch/pytorch#62909"""
    both = threading.Barrier(2, timeout=60)

    def count_saves(ops):
        saves, y = [], variable(samebits, 2)
        with saved_tensors_hooks(lambda tensor: saves.append(1) or tensor, lambda tensor: tensor):
            both.wait()
            for _ in range(ops):
                y = y.sin()
            both.wait()
        return len(saves)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count_saves, [3, 5])) == [3, 5]


def nan_in_backward():
    """A loss, and the place of the op whose derivative is NaN."""
    x = samebits.zeros(2, requires_grad=True)
    root, line = x.sqrt(), inspect.currentframe().f_lineno
    return (root * 0).sum(), f"sqrt at {__file__}:{line}"


def test_anomaly_mode_names_the_forward_line():
    with autograd.detect_anomaly():
        loss, place = nan_in_backward()
        with pytest.raises(RuntimeError, match="NaN") as caught:
            loss.backward()
    assert str(caught.value).endswith(place)
    assert not autograd.is_anomaly_enabled()


def test_anomaly_mode_is_a_switch_and_its_check_is_optional():
    with autograd.set_detect_anomaly(True, check_nan=False):
        assert autograd.is_anomaly_enabled()
        nan_in_backward()[0].backward()
    loss, _ = nan_in_backward()
    autograd.set_detect_anomaly(True)
    try:
        with pytest.raises(RuntimeError, match="sqrt; run the forward pass in anomaly mode too"):
            loss.backward()
    finally:
        autograd.set_detect_anomaly(False)
    nan_in_backward()[0].backward()
