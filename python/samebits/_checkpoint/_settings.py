"""The settings of built-in layers and schedules, which a checkpoint compares. C++ has the same records."""

import bisect
import numbers
from collections.abc import Sequence
from typing import Any

from samebits import _core, nn
from samebits._checkpoint._values import check_same, encode, field, shown
from samebits.optim import lr_scheduler

_POOLING = ("kernel_size", "stride", "padding", "ceil_mode")
_CONVOLUTION = ("kernel_size", "stride", "padding", "dilation", "groups")
_CLASS_LOSS = ("reduction", "ignore_index")

# What the shapes of a layer's tensors do not already tell.
_LAYERS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys([nn.Identity, nn.Linear, nn.ReLU, nn.ReLU6, nn.SiLU, nn.Mish], ()),
    **dict.fromkeys([nn.Sigmoid, nn.LogSigmoid, nn.Tanh, nn.SELU, nn.PReLU, nn.Hardsigmoid, nn.Hardswish], ()),
    **dict.fromkeys([nn.Conv1d, nn.Conv2d, nn.Conv3d], _CONVOLUTION),
    **dict.fromkeys([nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d], (*_CONVOLUTION, "output_padding")),
    **dict.fromkeys([nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d], (*_POOLING, "dilation")),
    **dict.fromkeys([nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d], (*_POOLING, "count_include_pad", "divisor_override")),
    **dict.fromkeys([nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool3d], ("output_size",)),
    **dict.fromkeys([nn.AdaptiveMaxPool1d, nn.AdaptiveMaxPool2d, nn.AdaptiveMaxPool3d], ("output_size",)),
    **dict.fromkeys([nn.FractionalMaxPool2d, nn.FractionalMaxPool3d], ("kernel_size", "output_size")),
    **dict.fromkeys([nn.Hardshrink, nn.Softshrink], ("lambd",)),
    **dict.fromkeys([nn.LayerNorm, nn.RMSNorm], ("normalized_shape", "eps")),
    **dict.fromkeys([nn.BatchNorm1d, nn.BatchNorm2d], ("eps", "momentum")),
    **dict.fromkeys([nn.Dropout, nn.Dropout2d], ("p",)),
    **dict.fromkeys([nn.GLU, nn.Softmax, nn.LogSoftmax], ("dim",)),
    **dict.fromkeys([nn.MSELoss, nn.L1Loss, nn.BCELoss, nn.BCEWithLogitsLoss], ("reduction",)),
    **dict.fromkeys([nn.LSTMCell, nn.GRUCell], ()),
    **dict.fromkeys([nn.LSTM, nn.GRU], ("batch_first", "dropout")),
    nn.MultiheadAttention: ("num_heads", "dropout", "add_zero_attn", "batch_first"),
    nn.Flatten: ("start_dim", "end_dim"),
    nn.Embedding: ("padding_idx",),
    nn.GroupNorm: ("num_groups", "eps"),
    nn.Hardtanh: ("min_val", "max_val"),
    nn.LeakyReLU: ("negative_slope",),
    nn.ELU: ("alpha",),
    nn.CELU: ("alpha",),
    nn.Threshold: ("threshold", "value"),
    nn.Upsample: ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor"),
    nn.Fold: ("output_size", "kernel_size", "dilation", "padding", "stride"),
    nn.EmbeddingBag: ("mode", "include_last_offset", "padding_idx"),
    nn.MultiMarginLoss: ("reduction", "p", "margin"),
    nn.MultiLabelMarginLoss: ("reduction",),
    nn.CTCLoss: ("reduction", "blank", "zero_infinity"),
    nn.GELU: ("approximate",),
    nn.Softplus: ("beta", "threshold"),
    nn.SmoothL1Loss: ("reduction", "beta"),
    nn.HuberLoss: ("reduction", "delta"),
    nn.NLLLoss: _CLASS_LOSS,
    nn.CrossEntropyLoss: (*_CLASS_LOSS, "label_smoothing"),
}

_SCHEDULES: dict[type, tuple[str, ...]] = {
    lr_scheduler.ConstantLR: ("factor", "total_iters"),
    lr_scheduler.LinearLR: ("start_factor", "end_factor", "total_iters"),
    lr_scheduler.CosineAnnealingLR: ("T_max", "eta_min"),
    lr_scheduler.StepLR: ("step_size", "gamma"),
}


def _plain(value: Any) -> Any:
    """As JSON, with one spelling for each meaning: a size for all dimensions, and 0 for the padding "valid"."""
    if isinstance(value, str):
        return 0 if value == "valid" else value
    if isinstance(value, Sequence):
        sizes = [_plain(size) for size in value]
        return sizes[0] if sizes and sizes.count(sizes[0]) == len(sizes) else sizes
    if value is None or isinstance(value, numbers.Number):
        return encode(value, "a setting", {})
    return _plain(value.tolist())  # a tensor or an array


def layer_settings(model: nn.Module) -> dict[str, dict[str, Any]]:
    """By each built-in layer's path. A subclass counts as the layer that it derives from."""
    found = {}
    for path, layer in model.named_modules():
        if kind := next((kind for kind in type(layer).__mro__ if kind in _LAYERS), None):
            values = {name: vars(layer).get(name) for name in _LAYERS[kind]}  # None if it was made a parameter
            found[path] = {"class": kind.__name__} | {name: _plain(value) for name, value in values.items()}
    return found


def check_layers(saved: dict[str, Any], model: nn.Module) -> None:
    for path, settings in layer_settings(model).items():
        for name, value in settings.items() if path in saved else ():
            check_same(f"{name} of the layer {shown(path)}", field(saved[path], name), value)


def schedule_settings(schedule: lr_scheduler.LRScheduler) -> dict[str, Any]:
    settings = {name: _plain(getattr(schedule, name)) for name in _SCHEDULES.get(type(schedule), ())}
    if isinstance(schedule, lr_scheduler.SequentialLR):
        settings["milestones"] = [_plain(milestone) for milestone in schedule._milestones]
        settings["schedulers"] = [schedule_settings(stage) for stage in schedule._schedulers]
    return {"class": type(schedule).__name__} | settings


def check_schedule(saved: Any, present: dict[str, Any], path: str = "") -> None:
    """`path` leads to a stage of a SequentialLR, as in "schedulers[1]."."""
    for name, value in present.items():
        if name != "schedulers":
            check_same(path + name, field(saved, name), value)
            continue
        stages = field(saved, name, list)
        check_same(f"the number of {path}schedulers", len(stages), len(value))
        for i, (saved_stage, stage) in enumerate(zip(stages, value, strict=True)):
            check_schedule(saved_stage, stage, f"{path}schedulers[{i}].")


def check_lambdas(schedule: lr_scheduler.LRScheduler, epoch: int, base_lrs: list[Any], last_lrs: list[Any]) -> None:
    """A LambdaLR's functions cannot be saved, but those in charge must give the saved rates again."""
    if isinstance(schedule, lr_scheduler.SequentialLR):
        passed = bisect.bisect_right(schedule._milestones, epoch)
        check_lambdas(schedule._schedulers[passed], epoch - [0, *schedule._milestones][passed], base_lrs, last_lrs)
    elif isinstance(schedule, lr_scheduler.LambdaLR):
        for function, base_lr, saved in zip(schedule.lr_lambdas, base_lrs, last_lrs, strict=True):
            check_same(f"the rate from lr_lambda({epoch})", _plain(saved), _core._lambda_lr(base_lr, function(epoch)))
