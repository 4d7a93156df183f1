"""SGD, Adam and AdamW. A step is one call into C++, which also holds the state, so it happens whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from samebits import _core, _types
from samebits._core import Tensor
from samebits._grad_mode import enable_grad
from samebits.nn._support import refuse_unsupported
from samebits.optim._optimizer import Group, Optimizer, Params, params_of


class _StateView(Mapping[Tensor, Mapping[str, Tensor]]):
    """Each parameter's live state tensors, which can be changed in place but not replaced."""

    def __init__(self, state: _core._OptimizerState, params: list[Tensor]) -> None:
        self._state, self._params = state, params

    def __getitem__(self, param: Tensor) -> Mapping[str, Tensor]:
        return MappingProxyType(self._state.get(param))

    def __contains__(self, param: object) -> bool:
        return isinstance(param, Tensor) and bool(self[param])

    def __iter__(self) -> Iterator[Tensor]:
        return (param for param in self._params if param in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        self._state.load([], [])


class _BuiltIn(Optimizer):
    _native_group: Any
    _options: tuple[str, ...]

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        super().__init__(params, defaults)
        self._state = _core._OptimizerState()

    @property  # type: ignore[misc]
    def state(self) -> _StateView:  # type: ignore[override]  # it cannot be assigned to
        return _StateView(self._state, params_of(self.param_groups))

    def _native(self, groups: list[Group]) -> list[Any]:
        name = type(self).__name__
        native = []
        for group in groups:
            refuse_unsupported(
                name, **{key: (group.get(key, False), False) for key in ("differentiable", "capturable")}
            )
            if missing := [key for key in self._options if key not in group]:
                raise ValueError(f"{name}: a parameter group lacks the options {missing}")
            options = {key: group[key] for key in self._options}
            try:
                native.append(self._native_group(group["params"], **options))
            except TypeError:
                raise TypeError(f"{name}: expected numbers, and True or False for switches, got {options}") from None
        return native

    def _check(self, groups: list[Group]) -> None:
        self._native_group.check(self._native(groups))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates and evaluates each parameter that has a gradient. Runs `closure` first, and returns its result."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        self._native_group.step(self._native(self.param_groups), self._state)
        return loss

    def _load(self, params: list[Tensor], states: list[dict[str, Any]]) -> None:
        tensors = [{key: _as_tensor(value) for key, value in state.items() if value is not None} for state in states]
        self._state.load(params, tensors)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_state": [self._state.get(param) for param in params_of(self.param_groups)]}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes, _state=_core._OptimizerState())
        self._load(params_of(self.param_groups), attributes["_state"])


def _as_tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else _core.tensor(value, dtype=_types.float64)


class SGD(_BuiltIn):
    """Gradient descent with optional momentum. `foreach` and `fused` change nothing: a step is always fused."""

    _native_group = _core._SGDGroup
    _options = ("lr", "momentum", "dampening", "weight_decay", "nesterov", "maximize")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        options = dict(zip(self._options, (lr, momentum, dampening, weight_decay, nesterov, maximize), strict=True))
        super().__init__(params, {**options, "foreach": foreach, "differentiable": differentiable, "fused": fused})


class Adam(_BuiltIn):
    """Adam. `foreach` and `fused` change nothing: a step is always fused."""

    _native_group = _core._AdamGroup
    _options = ("lr", "betas", "eps", "weight_decay", "amsgrad", "maximize", "decoupled_weight_decay")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        values = lr, betas, eps, weight_decay, amsgrad, maximize, decoupled_weight_decay
        how = {"foreach": foreach, "capturable": capturable, "differentiable": differentiable, "fused": fused}
        super().__init__(params, dict(zip(self._options, values, strict=True), **how))


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter instead of joining the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def _native(self, groups: list[Group]) -> list[Any]:
        # Whatever a loaded state says, as in PyTorch.
        return super()._native([{**group, "decoupled_weight_decay": True} for group in groups])
