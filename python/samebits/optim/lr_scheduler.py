"""Learning-rate schedules. Each computes a group's next rate from its present one, so several compound."""

from __future__ import annotations

import bisect
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from samebits import _core
from samebits.optim._optimizer import Optimizer

__all__ = ["ConstantLR", "CosineAnnealingLR", "LRScheduler", "LambdaLR", "LinearLR", "SequentialLR", "StepLR"]


class LRScheduler:
    """Sets the rates of epoch `last_epoch + 1` at once, and the next at each `step()`. Subclasses define `get_lr`."""

    _unsaved: tuple[str, ...] = ("optimizer",)

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{name}: expected an Optimizer, got {type(optimizer).__name__}")
        if last_epoch < -1:
            raise ValueError(f"{name}: expected a last_epoch of at least -1, got {last_epoch}")
        if last_epoch >= 0 and any("initial_lr" not in group for group in optimizer.param_groups):
            raise KeyError(f"{name}: resuming from last_epoch={last_epoch} needs 'initial_lr' in every group")
        self.optimizer = optimizer
        self.base_lrs: list[Any] = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]
        self._go_to(last_epoch + 1)

    def get_lr(self) -> list[float]:
        """Each group's rate for `last_epoch`, while the groups still hold that of the epoch before."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def step(self) -> None:
        self._go_to(self.last_epoch + 1)

    def _go_to(self, epoch: int) -> None:
        groups = self.optimizer.param_groups
        if len(groups) != len(self.base_lrs):
            raise ValueError(f"{type(self).__name__}: made for {len(self.base_lrs)} groups, but finds {len(groups)}")
        self.last_epoch = epoch
        self._last_lr = list(self.get_lr())
        for group, rate in zip(groups, self._last_lr, strict=True):
            group["lr"] = rate

    def _restart(self) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["lr"] = rate
        self._go_to(0)

    def _seek(self, epoch: int, base_lrs: Sequence[Any], last_lrs: Sequence[Any]) -> None:
        """Takes a checkpoint's position, and leaves the optimizer alone."""
        self.last_epoch, self.base_lrs, self._last_lr = epoch, list(base_lrs), list(last_lrs)

    def _each_group(self, formula: Callable[..., float], *settings: float) -> list[float]:
        rates = zip(self.optimizer.param_groups, self.base_lrs, strict=True)
        try:
            return [formula(group["lr"], base_lr, self.last_epoch, *settings) for group, base_lr in rates]
        except TypeError:
            name = type(self).__name__
            raise TypeError(f"{name}: expected numbers, and integers for counts of epochs, got {settings}") from None

    def get_last_lr(self) -> list[float]:
        return list(self._last_lr)

    def state_dict(self) -> dict[str, Any]:
        """The settings and the position. The present rates belong to the optimizer's state_dict."""
        return {key: copy.copy(value) for key, value in self.__dict__.items() if key not in self._unsaved}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own = LRScheduler.state_dict(self)
        if missing := [key for key in own if key not in state_dict]:
            raise ValueError(f"{type(self).__name__}: the state lacks {missing}")
        self.__dict__.update({key: copy.copy(value) for key, value in state_dict.items() if key not in self._unsaved})


class ConstantLR(LRScheduler):
    """Multiplies the rate by `factor` for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._each_group(_core._constant_lr, self.factor, self.total_iters)


class LinearLR(LRScheduler):
    """Multiplies the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._each_group(_core._linear_lr, self.start_factor, self.end_factor, self.total_iters)


class CosineAnnealingLR(LRScheduler):
    """Follows half a cosine wave down to `eta_min` in `T_max` epochs, and then the other half back up."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._each_group(_core._cosine_annealing_lr, self.T_max, self.eta_min)


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._each_group(_core._step_lr, self.step_size, self.gamma)


class LambdaLR(LRScheduler):
    """The base rate times `lr_lambda(epoch)`: one function, or one for each group. Functions are not saved.

    Python's `math` and `**` use the platform's library, so a function that calls them may differ between machines.
    """

    _unsaved = ("optimizer", "lr_lambdas")

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = list(lr_lambda) if isinstance(lr_lambda, Sequence) else [lr_lambda] * count
        if len(self.lr_lambdas) != count:
            raise ValueError(f"LambdaLR: expected {count} functions, one for each group, got {len(self.lr_lambdas)}")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [_core._lambda_lr(base_lr, function(self.last_epoch)) for base_lr, function in pairs]


class SequentialLR(LRScheduler):
    """At each milestone the next scheduler starts, from the base rate and its own epoch 0."""

    _unsaved = ("optimizer", "_schedulers")

    def __init__(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int]) -> None:
        if len(schedulers) != len(milestones) + 1:
            raise ValueError(
                f"SequentialLR: expected {len(milestones) + 1} schedulers for these milestones, got {len(schedulers)}"
            )
        if any(scheduler.optimizer is not optimizer for scheduler in schedulers):
            raise ValueError("SequentialLR: expected every scheduler to belong to the same optimizer")
        if [0, *milestones] != sorted([0, *milestones]):
            raise ValueError(f"SequentialLR: expected ascending milestones of at least 0, got {list(milestones)}")
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        super().__init__(optimizer)

    def _go_to(self, epoch: int) -> None:
        passed = bisect.bisect_right(self._milestones, epoch)
        scheduler = self._schedulers[passed]
        if epoch == [0, *self._milestones][passed]:
            scheduler._restart()
        else:
            scheduler.step()
        self.last_epoch, self._last_lr = epoch, scheduler.get_last_lr()

    def _seek(self, epoch: int, base_lrs: Sequence[Any], last_lrs: Sequence[Any]) -> None:
        super()._seek(epoch, base_lrs, last_lrs)
        # The later ones restart at their milestones.
        for scheduler, start in zip(self._schedulers, [0, *self._milestones], strict=True):
            scheduler._seek(max(epoch - start, 0), base_lrs, last_lrs)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "_schedulers": [scheduler.state_dict() for scheduler in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        states = state_dict.get("_schedulers", ())
        if len(states) != len(self._schedulers):
            raise ValueError(f"SequentialLR: expected {len(self._schedulers)} schedulers' states, got {len(states)}")
        for scheduler, state in zip(self._schedulers, states, strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict({"base_lrs": self.base_lrs, **state_dict})
