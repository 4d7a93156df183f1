"""Optimizers and schedules, with PyTorch's names and meanings. docs/guides/training.md has the formulas."""

from samebits.optim import lr_scheduler
from samebits.optim._built_in import SGD, Adam, AdamW
from samebits.optim._optimizer import Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "lr_scheduler"]
