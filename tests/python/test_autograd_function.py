"""autograd.Function."""

import gc
import traceback
import weakref

import pytest

import samebits
from programs import like_pytorch, variable
from samebits.autograd import Function, forward_ad, grad, gradcheck, gradgradcheck
from samebits.autograd.function import once_differentiable


def define(torch=samebits, **methods):
    return type("MyOp", (torch.autograd.Function,), {name: staticmethod(body) for name, body in methods.items()})


def scaled_exp(torch):
    """a * exp(rate * b) and exp(rate * b), with a label between them."""

    def forward(a, b, rate=2.0):
        growth = (rate * b).exp()
        return a * growth, "label", growth

    def setup_context(ctx, inputs, output):
        ctx.rate = inputs[2]
        ctx.save_for_backward(inputs[0], None, output[2])
        ctx.save_for_forward(output[2], inputs[0])

    def backward(ctx, of_product, of_label, of_growth):
        a, nothing, growth = ctx.saved_tensors
        assert (nothing, of_label) == (None, None)
        return of_product * growth, (of_product * a + of_growth) * growth * ctx.rate, None

    def jvp(ctx, da, db, _):
        growth, a = ctx.saved_tensors
        return (da + a * db * ctx.rate) * growth, None, db * growth * ctx.rate

    return define(torch, forward=forward, setup_context=setup_context, backward=backward, jvp=jvp)


@like_pytorch
def test_several_results_and_double_backward(torch):
    a, b = variable(torch, 3), variable(torch, 3, start=1.0)
    product, label, growth = scaled_exp(torch).apply(a, b)
    first = torch.autograd.grad(product.sin().sum(), [a, b], create_graph=True)
    second = torch.autograd.grad((first[0] * first[1] + growth).sum(), [a, b])
    return product, label, first, second, product.grad_fn.name()


def test_all_derivatives_agree_with_finite_differences():
    inputs = variable(samebits, 3), variable(samebits, 3, start=1.0)

    def function(a, b):
        return scaled_exp(samebits).apply(a, b, rate=0.5)

    def tangent(a, b):
        return samebits.func.jvp(lambda a, b: function(a, b)[0], (a, b), (b, a))[1]

    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)
    assert gradcheck(tangent, inputs)


@pytest.mark.parametrize("materialize", [True, False])
@like_pytorch
def test_what_forward_and_backward_are_told(torch, materialize):
    seen = []

    def forward(ctx, x, constant, number):
        seen.append((ctx.needs_input_grad, torch.is_grad_enabled()))
        ctx.set_materialize_grads(materialize)
        signs = x.sign()
        ctx.mark_non_differentiable(signs)
        return x * constant, x + number, signs, x.argsort()

    def backward(ctx, *grads):
        seen.append((ctx.needs_input_grad, torch.is_grad_enabled(), grads))
        return grads[0].expand(2, 3).float(), None, None, None

    x = variable(torch, 3)
    results = define(torch, forward=forward, vjp=backward).apply(x, x.detach() * 2, 5)
    results[0].sum().backward()
    return results, seen, x.grad


def exp_in_place(torch):
    def forward(ctx, x):
        ctx.mark_dirty(x.exp_())
        ctx.save_for_backward(x)
        return x

    return define(torch, forward=forward, backward=lambda ctx, grad: grad * ctx.saved_tensors[0])


@pytest.mark.parametrize("part", [slice(None), slice(1, 3), None])
@like_pytorch
def test_dirty_inputs_are_returned_with_a_new_history(torch, part):
    x = variable(torch, 4)
    whole = x * 2
    target = whole if part is None else whole[part]
    same = exp_in_place(torch).apply(target) is target
    (first,) = torch.autograd.grad(whole.square().sum(), x, create_graph=True)
    return same, whole, first, torch.autograd.grad(first.sum(), x)


@like_pytorch
def test_returning_an_input_gives_a_new_tensor(torch):
    x = variable(torch, 2)
    y = define(torch, forward=lambda ctx, x: x, backward=lambda ctx, grad: -grad).apply(x)
    (y * y).sum().backward()
    return y is x, x, y, x.grad


@like_pytorch
def test_backward_may_run_a_pass_of_its_own(torch):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.tanh()

    def backward(ctx, grad):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            x.tanh().backward(grad)
        return x.grad

    x = variable(torch, 3)
    return torch.autograd.grad(define(torch, forward=forward, backward=backward).apply(x * 2).sum(), x)


def test_once_differentiable_refuses_a_second_derivative():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    square = define(forward=forward, backward=once_differentiable(lambda ctx, grad: 2 * grad * ctx.saved_tensors[0]))
    x = variable(samebits, 3)
    assert gradcheck(square.apply, x)
    (first,) = grad(square.apply(x).sum(), x, create_graph=True)
    assert samebits.equal(first, 2 * x)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        (first + x).sum().backward()


@pytest.mark.parametrize("in_place", [False, True])
def test_a_context_goes_with_its_graph_without_the_collector(in_place):
    contexts = weakref.WeakSet()

    def forward(ctx, x):
        contexts.add(ctx)
        if in_place:
            ctx.mark_dirty(x.exp_())
        else:
            ctx.kept = x = x.exp()
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x

    function = define(forward=forward, backward=lambda ctx, grad: grad * ctx.saved_tensors[0])
    x = variable(samebits, 3)
    gc.disable()
    try:
        y = function.apply(x * 1)
        grad(y.sum(), x, create_graph=True)
        assert len(contexts) == 1
        del y
        assert len(contexts) == 0
    finally:
        gc.enable()


def double(ctx, x, number):
    return x * 2


@pytest.mark.parametrize(
    ("methods", "error", "message"),
    [
        ({}, NotImplementedError, "implement forward"),
        ({"forward": double}, NotImplementedError, "implement backward"),
        ({"forward": double, "backward": print, "vjp": print}, RuntimeError, "MyOp: .* got both"),
        ({"forward": double, "backward": lambda ctx, g: g}, RuntimeError, "MyOp: .* 2 gradients.* got 1"),
        ({"forward": double, "backward": lambda ctx, g: (g, None, g)}, RuntimeError, "MyOp: .* 2 gradients.* got 3"),
        ({"forward": double, "backward": lambda ctx, g: (g, g)}, RuntimeError, "input 1, which is no tensor"),
        ({"forward": double, "backward": lambda ctx, g: (1.0, None)}, TypeError, "MyOp.backward: .* got float"),
        ({"forward": double, "backward": lambda ctx, g: (g[:2], None)}, RuntimeError, r"MyOp: .*\[3\].*\[2\]"),
        ({"forward": double, "backward": lambda ctx, g: ctx.mark_dirty(g)}, RuntimeError, "from forward"),
        ({"forward": lambda ctx, x, n: ctx.save_for_backward(n)}, TypeError, "save_for_backward: .* got int"),
        ({"forward": lambda ctx, x, n: ctx.saved_tensors}, RuntimeError, "from backward or jvp"),
        ({"forward": lambda ctx, x, n: ctx.mark_dirty(x) or x * 2}, RuntimeError, "both an input and a result"),
        ({"forward": lambda ctx, x, n: ctx.mark_dirty(x) or x}, RuntimeError, "leaf"),
    ],
)
def test_misuse(methods, error, message):
    x = variable(samebits, 3)
    with pytest.raises(error, match=message):
        define(**methods).apply(x, 1).sum().backward()
    assert (samebits.is_grad_enabled(), x.grad) == (True, None)


def test_a_tangent_needs_jvp():
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="implement jvp"):
        define(forward=double).apply(forward_ad.make_dual(samebits.ones(2), samebits.ones(2)), 1)


def test_saved_tensors_are_released_by_a_pass():
    y = exp_in_place(samebits).apply(variable(samebits, 1) + 1)
    y.backward()
    with pytest.raises(RuntimeError, match="MyOp .* second time"):
        y.backward()


def test_an_exception_in_backward_keeps_its_traceback():
    class Failing(Function):
        forward = staticmethod(double)

        @staticmethod
        def backward(ctx, grad):
            return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        Failing.apply(variable(samebits, 1), 1).backward()
    frames = traceback.extract_tb(caught.tb)
    assert (frames[0].filename, frames[-1].line) == (__file__, "return 1 / 0")
