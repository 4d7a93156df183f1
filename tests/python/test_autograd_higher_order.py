"""Derivatives of derivatives, forward mode, and gradcheck."""

import pytest

import samebits
from programs import like_pytorch, variable
from samebits.autograd import Function, GradcheckError, forward_ad, gradcheck, gradgradcheck


def network_loss(torch, weight):
    F = torch.nn.functional
    hidden = variable(torch, 5, 3, start=1.1).detach() @ weight
    if torch is samebits:
        hidden = F.layer_norm(hidden, (4,))
    else:  # from the third derivative on, PyTorch's layer_norm disagrees with its own definition
        hidden = (hidden - hidden.mean(1, keepdim=True)) / (hidden.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    return F.cross_entropy(F.gelu(hidden), torch.tensor([0, 3, 1, 2, 2]))


SMOOTH = {
    "elementwise": lambda torch, x: (x.sin() * x.exp() / (2 + x.tanh())).sum(),
    "power": lambda torch, x: ((x + 2) ** x).mean(),
    "products": lambda torch, x: (x @ x.T).softmax(1).square().sum() + x.logsumexp(0).prod(),
    "views": lambda torch, x: (torch.cat([x[1:, ::2], x.T[:2, :2]]).cumsum(0) ** 5).sum(),
    "network": network_loss,
}


@pytest.mark.parametrize("name", SMOOTH)
@like_pytorch
def test_first_to_fourth_derivatives(torch, name):
    x, direction = variable(torch, 3, 4), variable(torch, 3, 4, start=2.0).detach()
    value, derivatives = SMOOTH[name](torch, x), []
    for _ in range(4):
        derivatives += torch.autograd.grad(value, x, create_graph=True)
        value = (derivatives[-1] * direction).sum()
    return derivatives


@pytest.mark.parametrize("name", SMOOTH)
@like_pytorch
def test_hessian_vector_product_three_ways(torch, name):
    x, v = variable(torch, 3, 4), variable(torch, 3, 4, start=2.0).detach()
    grad, fwd = torch.autograd.grad, torch.autograd.forward_ad
    (reverse_twice,) = grad(grad(SMOOTH[name](torch, x), x, create_graph=True), x, v)
    if torch is not samebits:
        return [reverse_twice] * 3
    with fwd.dual_level():
        dual = fwd.make_dual(x, v)
        forward_over_reverse = fwd.unpack_dual(grad(SMOOTH[name](torch, dual), dual)[0]).tangent
        (reverse_over_forward,) = grad(fwd.unpack_dual(SMOOTH[name](torch, dual)).tangent, x)
    return [reverse_twice, forward_over_reverse, reverse_over_forward]


@pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
@like_pytorch
def test_backward_with_create_graph_leaves_a_differentiable_grad(torch):
    x = variable(torch, 3)
    for _ in range(2):
        (x**3).sum().backward(create_graph=True)
    first, x.grad = x.grad, None
    first.square().sum().backward()
    return first, x.grad


@like_pytorch
def test_unused_inputs(torch):
    x, unused = variable(torch, 3), variable(torch, 2)
    options = {"allow_unused": True}, {"materialize_grads": True}, {"materialize_grads": True, "create_graph": True}
    return [torch.autograd.grad((x * x).sum(), [x, unused], **each) for each in options]


def write_slice(torch, x):
    y = torch.zeros(4, 4, dtype=torch.float64)
    row = y[1]
    y[1:3] = x[:2].exp()
    return y, row


def write_through_view(torch, x):
    y = x * x
    y.T[1].mul_(x[:, 0]).sin_()
    return y, y.diagonal()


def overwrite_with_constant(torch, x):
    y = x.clone()
    y[0].fill_(2)
    y[:, 1] += y[:, 2].clone()
    return (y.view(-1),)


@pytest.mark.parametrize("program", [write_slice, write_through_view, overwrite_with_constant])
@like_pytorch
def test_tangents_through_views_and_writes(torch, program):
    fwd = torch.autograd.forward_ad
    with fwd.dual_level():
        x = fwd.make_dual(variable(torch, 3, 4).detach(), variable(torch, 3, 4, start=2.0).detach())
        results = program(torch, x)
        inside = [tuple(part.clone() for part in fwd.unpack_dual(result)) for result in results]
        detached = fwd.unpack_dual(x.detach()).tangent
    return inside, detached, [fwd.unpack_dual(result).tangent for result in results]


@pytest.mark.parametrize("grad_mode", [True, False])
@like_pytorch
def test_tangents_are_tracked_only_in_grad_mode(torch, grad_mode):
    fwd = torch.autograd.forward_ad
    with fwd.dual_level():
        x = fwd.make_dual(variable(torch, 3), variable(torch, 3, start=2.0))
        with torch.set_grad_enabled(grad_mode):
            results = x.clone(), x + 1, x.sin()
        return [fwd.unpack_dual(result).tangent.requires_grad for result in results]


def on_this_thread(task):
    return task()


def on_a_worker(task):
    return samebits.launch(task).result()


@pytest.mark.parametrize("run", [on_this_thread, on_a_worker])
@pytest.mark.parametrize(
    ("mode", "tangent"),
    [
        (samebits.no_grad, 6),
        (lambda: samebits.autograd.set_forward_grad_enabled(False), None),
        (samebits.inference_mode, None),
    ],
    ids=["no_grad", "forward_off", "inference"],
)
def test_only_the_forward_flag_stops_tangents(run, mode, tangent):
    """pytorch/pytorch#78961"""
    with forward_ad.dual_level():
        x = forward_ad.make_dual(samebits.tensor(3.0), samebits.tensor(1.0))
        with mode():
            square = run(lambda: x * x)
        found = forward_ad.unpack_dual(square)
        assert found.primal.item() == 9
        assert (None if found.tangent is None else found.tangent.item()) == tangent


def test_forward_mode_misuse():
    x = samebits.ones(2)
    with forward_ad.dual_level():
        with pytest.raises(RuntimeError, match="nested forward mode"), forward_ad.dual_level():
            pass
        with pytest.raises(RuntimeError, match=r"primal's shape \[2\], got \[3\]"):
            forward_ad.make_dual(x, samebits.ones(3))
        with pytest.raises(ValueError, match="floating-point"):
            forward_ad.make_dual(x.long(), x)
        assert forward_ad.unpack_dual(forward_ad.make_dual(x, x) * 2).tangent.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="within a dual_level"):
        forward_ad.make_dual(x, x)


def cube(backward=lambda x: 3 * x * x, jvp=lambda x: 3 * x * x):
    class Cube(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return grad * backward(*ctx.saved_tensors)

        @staticmethod
        def jvp(ctx, tangent):
            return tangent * jvp(*ctx.saved_tensors)

    return Cube.apply


def test_gradcheck_passes_right_derivatives_and_leaves_the_inputs_alone():
    a, b = variable(samebits, 2, 3), variable(samebits, 3, 2).T
    before = samebits.digest([a, b])

    def function(a, scale, b):
        return cube()(a) * b * scale, a.argmax(), (a @ b.T).tanh().sum()

    assert gradcheck(function, (a, 2.5, b), check_forward_ad=True)
    assert gradgradcheck(function, (a, 2.5, b), check_fwd_over_rev=True)
    assert (samebits.digest([a, b]), a.grad) == (before, None)


def test_gradcheck_reaches_parameters_through_a_closure():
    layer = samebits.nn.Linear(2, 2).double()
    assert gradcheck(lambda *_: layer(samebits.ones(2).double()).sin(), tuple(layer.parameters()))


@pytest.mark.parametrize(
    ("check", "function", "options", "mode"),
    [
        (gradcheck, cube(backward=lambda x: 3.02 * x * x), {}, "reverse"),
        (gradcheck, cube(backward=lambda x: x * float("nan")), {}, "reverse"),
        (gradcheck, lambda x: x.detach() * 2, {}, "reverse"),
        (gradcheck, cube(jvp=lambda x: 3 * x), {"check_forward_ad": True}, "forward"),
        (gradgradcheck, cube(backward=lambda x: 3 * x * x.detach()), {}, "reverse"),
        (gradgradcheck, lambda x: (cube(backward=lambda x: 3 * x.detach() ** 2)(x), x.sin()), {}, "reverse"),
    ],
)
def test_gradcheck_fails_on_a_wrong_derivative(check, function, options, mode):
    x = variable(samebits, 3)
    assert check(function, x, raise_exception=False, **options) is False
    with pytest.raises(GradcheckError, match=f"output 0 with respect to input 0.* {mode} mode gives"):
        check(function, x, **options)


def test_gradcheck_says_what_it_cannot_check():
    with pytest.raises(ValueError, match="input that requires grad"):
        gradcheck(samebits.sin, samebits.ones(2).double())
    with pytest.raises(ValueError, match="floating-point tensor"):
        gradcheck(samebits.argmax, variable(samebits, 2))
    with pytest.raises(RuntimeError, match="share memory"):
        gradcheck(samebits.sin, variable(samebits, 1).expand(2))
    with pytest.warns(UserWarning, match="need float64"):
        gradcheck(samebits.sin, samebits.ones(2, requires_grad=True), raise_exception=False)
