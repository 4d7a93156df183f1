"""samebits.func."""

import contextlib

import pytest

import samebits
from programs import like_pytorch, variable
from samebits import func


def constant(torch, *shape, start=0.3):
    return variable(torch, *shape, start=start).detach()


def bumpy(x):
    return (x.sin() * x.flip(0).exp()).sum()


@like_pytorch
def test_grad_of_nested_arguments(torch):
    def loss(parameters, x, unused, *, scale):
        hidden = (x @ parameters["weight"] + parameters["biases"][1]).tanh()
        return hidden.sum() * scale, {"hidden": hidden}

    parameters = {"weight": constant(torch, 3, 2), "biases": [constant(torch, 1), constant(torch, 2)]}
    args = parameters, constant(torch, 4, 3), "text"
    (of_x, of_parameters), aux = torch.func.grad(loss, (1, -3), has_aux=True)(*args, scale=2)
    alone, (value, _) = torch.func.grad_and_value(loss, 1, has_aux=True)(*args, scale=3)
    return of_x, list(of_parameters.items()), aux["hidden"], alone, value


@like_pytorch
def test_transforms_compose(torch):
    grad, jvp, vjp = torch.func.grad, torch.func.jvp, torch.func.vjp
    x, v = constant(torch, 3), constant(torch, 3, start=2.0)
    return (
        grad(grad(grad(grad(lambda x: x.sin() * x**3))))(constant(torch)),
        jvp(grad(bumpy), (x,), (v,)),
        grad(lambda x: jvp(bumpy, (x,), (v,))[1])(x),
        grad(lambda v: jvp(grad(bumpy), (x,), (v,))[1].square().sum())(v),
        jvp(lambda x: torch.func.grad_and_value(bumpy)(x)[1], (x,), (v,)),
        vjp(grad(bumpy), x)[1](v),
        grad(lambda v: vjp(torch.sin, x)[1](v * v)[0].sum())(v),
    )


@like_pytorch
def test_an_inner_grad_does_not_confuse_its_variable_with_the_outer_one(torch):
    grad = torch.func.grad
    return grad(lambda x: x * grad(lambda y: x * y * y + x)(x))(constant(torch))


@pytest.mark.parametrize("tracked", ["nothing", "argument", "closure"])
@pytest.mark.parametrize("grad_mode", [True, False])
@like_pytorch
def test_results_are_tracked_only_for_the_caller(torch, tracked, grad_mode):
    x = constant(torch, 3).requires_grad_(tracked == "argument")
    weight = constant(torch, 3, start=1.0).requires_grad_(tracked == "closure")
    with torch.set_grad_enabled(grad_mode):
        results = torch.func.grad_and_value(lambda x: bumpy(x * weight))(x)
        mode_after = torch.is_grad_enabled()
    if results[0].requires_grad:
        results[0].sum().backward()
    return results, mode_after, x.grad, weight.grad


@like_pytorch
def test_vjp_can_be_called_again(torch):
    def function(a, b):
        return {"product": a * b, "rest": (a.sum(), torch.ones(2, dtype=torch.float64))}, a + 1

    a, b = constant(torch, 3), constant(torch, 3, start=1.0)
    output, pull_back, aux = torch.func.vjp(function, a, b, has_aux=True)
    pulled = [pull_back({"product": seed, "rest": (seed[0], seed[:2])}) for seed in (a, b)]
    return list(output.items()), aux, pulled


@like_pytorch
def test_jvp_of_nested_arguments(torch):
    def function(pair, table):
        return [pair[0] * table["b"], pair[1].exp(), torch.ones(2)], pair[0] * 2

    a, b = constant(torch, 3), constant(torch, 3, start=1.0)
    return torch.func.jvp(function, ([a, b], {"b": b}), ([b, a], {"b": a}), has_aux=True)


def test_dicts_are_matched_by_key():
    one = samebits.ones(())
    _, tangent = func.jvp(lambda d: d["a"] - d["b"], ({"a": one, "b": one},), ({"b": one * 2, "a": one * 7},))
    assert tangent.item() == 5


@pytest.mark.parametrize("mode", [contextlib.nullcontext, samebits.no_grad, samebits.inference_mode])
def test_transforms_work_in_every_mode_and_let_the_function_write(mode):
    def square(x):
        return x.mul_(x)

    with mode():
        x = samebits.tensor(3.0)
        found = func.grad(square)(x), func.vjp(square, x)[1](x)[0], func.jvp(square, (x,), (x,))[1]
        assert samebits.is_grad_enabled() == (mode is contextlib.nullcontext)
    assert [value.item() for value in (x, *found)] == [3, 6, 18, 18]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: func.grad(samebits.sin)(x), r"scalar tensor, got shape \[2\]"),
        (lambda x: func.grad(samebits.sum)(x.long()), "floating-point tensors, got samebits.int64"),
        (lambda x: func.grad(samebits.sum)(1.5), "floating-point tensors, got float"),
        (lambda x: func.grad(samebits.sum, 1)(x), "1 positional arguments, got 1"),
        (lambda x: func.grad(samebits.sum, (0, -1))(x), "at most once"),
        (lambda x: func.grad(samebits.sum, has_aux=True)(x), r"\(output, aux\)"),
        (lambda x: func.vjp(samebits.sin, x)[1]((x, x)), "structure"),
        (lambda x: func.vjp(samebits.sin, x)[1](x[:1]), "shape"),
        (lambda x: func.jvp(samebits.sin, x, x), "primals to be a tuple"),
        (lambda x: func.jvp(samebits.sin, (x,), (x, x)), "structure"),
        (lambda x: func.jvp(lambda _: x, (x,), (x,), strict=True), "independent"),
        (lambda x: func.jvp(lambda y: func.jvp(samebits.sin, (y,), (x,)), (x,), (x,)), "nested forward mode"),
    ],
)
def test_misuse(misuse, message):
    x = samebits.ones(2)
    with samebits.no_grad():
        with pytest.raises(RuntimeError, match=message):
            misuse(x)
        assert not samebits.is_grad_enabled()
    assert func.jvp(samebits.neg, (x,), (x,))[1].tolist() == [-1, -1]
