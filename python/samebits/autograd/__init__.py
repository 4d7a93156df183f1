"""Differentiation in reverse and forward mode, to any order."""

from samebits._core import backward, is_anomaly_enabled, queue_callback
from samebits._grad_mode import enable_grad, inference_mode, no_grad, set_forward_grad_enabled, set_grad_enabled
from samebits.autograd import forward_ad, function, graph
from samebits.autograd._anomaly import detect_anomaly, set_detect_anomaly
from samebits.autograd._grad import grad
from samebits.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
from samebits.autograd.function import Function

__all__ = [
    "Function",
    "GradcheckError",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "function",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "is_anomaly_enabled",
    "no_grad",
    "queue_callback",
    "set_detect_anomaly",
    "set_forward_grad_enabled",
    "set_grad_enabled",
]
