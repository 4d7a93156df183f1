"""Gradients add up in the contract's order, whatever the order of a script's lines."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import samebits

VALUES = (np.random.RandomState(0).randint(-9999, 9999, 200) / 5000).astype(np.float32)
ORDERS = list(itertools.permutations(range(4)))
LINES = ["a = (w * 1.1).sin()", "b = x * y", "c = (y * 0.3).exp() * z", "d = (z * w).tanh()"]
WRITES = ["a = w * 1.1; a[:50].mul_(x[50:100])", "b = x * y; b.view(2, 100)[1].sin_()", *LINES[2:]]


def function_of(order, lines=LINES):
    """A function whose independent lines come in that order. Given one tensor, it uses it for all four."""
    source = "def function(w, x=None, y=None, z=None):\n    if x is None:\n        x = y = z = w\n"
    source += "".join(f"    {lines[i]}\n" for i in order) + "    return a + b * c + d\n"
    names = {}
    exec(compile(source, __file__, "exec"), names)  # PyTorch 2.10 caches by function only if it has a file
    return names["function"]


def leaf(runtime):
    return runtime.tensor(VALUES).requires_grad_()


def gradient(runtime, function):
    x = leaf(runtime)
    function(x).sum().backward()
    return x.grad.tolist()


def of_four(function):
    """The function, given four values that are made from one."""
    return lambda x: function(x * 0.9, x.cos(), x * x, x * 0.7)


@pytest.mark.parametrize("lines", [LINES, WRITES])
def test_every_order_gives_the_native_gradient(lines):
    expected = gradient(samebits, function_of(ORDERS[0], lines))
    assert [order for order in ORDERS if gradient(torch, function_of(order, lines)) != expected] == []


def test_the_order_would_otherwise_show(monkeypatch):
    monkeypatch.setattr(torch.autograd, "_engine_run_backward", torch.autograd._engine_run_backward.__wrapped__)
    assert len({tuple(gradient(torch, function_of(order))) for order in ORDERS}) > 4


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_changes_nothing(is_reentrant):
    expected = gradient(samebits, function_of(ORDERS[0]))
    for order in ORDERS:
        function = function_of(order)
        assert gradient(torch, lambda x, f=function: checkpoint(f, x, use_reentrant=is_reentrant)) == expected


@pytest.mark.filterwarnings("error:samebits runs a graph")
@pytest.mark.parametrize(
    ("call", "orders"), [(lambda function: function, ORDERS), (of_four, ORDERS[::5])], ids=["one input", "four inputs"]
)
def test_compiling_changes_nothing(call, orders):
    expected = gradient(samebits, call(function_of(ORDERS[0])))
    compiled = {order: torch.compile(function_of(order), fullgraph=True) for order in orders}
    assert [order for order in orders if gradient(torch, call(compiled[order])) != expected] == []


def test_a_compiled_function_may_also_return_its_intermediate_values():
    def with_cache(x):
        query, key, value = x.sin(), (x * 0.3).exp(), x * 1.1
        return value, key, query * key + value

    compiled = torch.compile(with_cache, fullgraph=True)
    assert gradient(torch, lambda x: compiled(x)[2]) == gradient(samebits, lambda x: with_cache(x)[2])


def test_grad_with_several_roots_and_a_retained_graph():
    def gradients(runtime, order):
        x = leaf(runtime)
        first, second = function_of(order)(x).sum(), function_of(order[::-1])(x * 0.5).sum()
        roots = [first, second], [second, first], [first]
        return [runtime.autograd.grad(some, x, retain_graph=True)[0].tolist() for some in roots]

    expected = gradients(samebits, ORDERS[0])
    assert expected[0] != expected[1]
    assert [order for order in ORDERS if gradients(torch, order) != expected] == []


def test_second_derivatives_have_one_order():
    def second(runtime, order):
        def first(x):
            return runtime.autograd.grad(function_of(order)(x).sum(), x, create_graph=True)[0]

        return tuple(gradient(runtime, first))

    (found,) = {second(torch, order) for order in ORDERS}
    assert found == pytest.approx(second(samebits, ORDERS[0]), rel=1e-4, abs=1e-4)


def test_torch_func_has_the_same_order():
    expected = gradient(samebits, function_of(ORDERS[0]))
    for order in ORDERS:
        function = function_of(order)
        assert torch.func.grad(lambda x, f=function: f(x).sum())(torch.tensor(VALUES)).tolist() == expected


def test_a_graph_may_be_made_by_several_threads():
    def in_threads(x):
        terms = []
        for factor in (1.1, 0.3, 1.7, 0.9):
            thread = threading.Thread(target=lambda factor=factor: terms.append((x * factor).sin()))
            thread.start()
            thread.join()
        return terms[2] + terms[0] + terms[3] + terms[1]

    assert gradient(torch, in_threads) == gradient(samebits, in_threads)


def test_threads_may_share_a_graph():
    def roots_of(runtime):
        x = leaf(runtime)
        terms = [(x * factor).sin() for factor in (1.1, 0.3, 1.7, 0.9)]
        return x, [(terms[a] + terms[b] + terms[c] + terms[d]).sum() for a, b, c, d in ORDERS]

    def gradients(runtime, each):
        x, roots = roots_of(runtime)
        return list(each(lambda root: runtime.autograd.grad(root, x, retain_graph=True)[0].tolist(), roots * 4))

    with ThreadPoolExecutor(4) as pool:
        assert gradients(torch, pool.map) == gradients(samebits, map)


def test_a_pass_inside_a_pass_leaves_the_order_alone():
    def nested(x):
        terms = [(x * factor).sin() for factor in (1.1, 0.3, 1.7, 0.9)]
        total, other = terms[2] + terms[0] + terms[3] + terms[1], sum(terms).sum()
        if isinstance(x, torch.Tensor):
            total.register_hook(lambda g: (torch.autograd.grad(other, x, retain_graph=True), g)[1])
        return total

    assert gradient(torch, nested) == gradient(samebits, nested)


def test_nodes_get_their_numbers_back_after_a_failure():
    x = leaf(torch)
    first, second = x.sin(), x.cos()
    first.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        (second + first).sum().backward()
    assert first.grad_fn._sequence_nr() < second.grad_fn._sequence_nr()
