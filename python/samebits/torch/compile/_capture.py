"""Stops Dynamo from capturing Python code in ways that change its results."""

from typing import Any

from samebits.torch import compat


def _has_zero(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_has_zero, value))
    return isinstance(value, float) and value == 0


def _tell_zeros_apart() -> None:
    """Guards compare with `==`, for which 0.0 and -0.0 are one number."""
    guard_equality, make_symbolic = compat.find(compat.GUARD_EQUALITY), compat.find(compat.MAKE_SYMBOLIC_FLOAT)

    def guard_equality_and_sign(builder: Any, guard: Any, *args: Any, **kwargs: Any) -> None:
        guard_equality(builder, guard, *args, **kwargs)
        value = compat.guarded_value(builder, guard)
        if _has_zero(value):
            text = repr(value)
            compat.add_guard(builder, guard, lambda later: repr(later) == text, f"repr({guard.name}) == {text!r}")

    def make_symbolic_unless_zero(builder: Any, value: float) -> Any:
        if value != 0:
            return make_symbolic(builder, value)
        with compat.constant_floats():
            return make_symbolic(builder, value)

    vars(guard_equality_and_sign).update(vars(guard_equality))
    compat.replace(compat.GUARD_EQUALITY, guard_equality_and_sign)
    compat.replace(compat.MAKE_SYMBOLIC_FLOAT, make_symbolic_unless_zero)


def _leave_generators_to_python() -> None:
    """Dynamo repeats the first shuffle at every call, and turns the numbers that it draws into tensors."""

    def refuse(*_args: Any, **_kwargs: Any) -> None:
        compat.break_graph("samebits runs the module `random` uncompiled")

    compat.replace(compat.IS_TRACED_GENERATOR, staticmethod(lambda _generator: False))
    compat.replace(compat.TRACED_DRAWS, staticmethod(set))
    compat.replace(compat.TRACE_NEW_GENERATOR, refuse)


def install() -> None:
    """Call it once Dynamo has been imported."""
    compat.check_dynamo()
    _tell_zeros_apart()
    _leave_generators_to_python()
    compat.stop_tracing_numpy()  # which would take PyTorch's generator and formulas in place of NumPy's
    compat.stop_splitting_graphs_for_ddp()
    compat.stop_tagging_dicts()
