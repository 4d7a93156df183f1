"""Recurrent layers, and their single steps as cells."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import Any, TypeAlias

from samebits import _core
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn import init
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, exactly, new_parameter
from samebits.nn.parameter import Parameter

# The hidden state, and for an LSTM the cell state after it.
_State: TypeAlias = tuple[Tensor, ...]


# The two formulas group their operations as PyTorch's do, so that they have the bits of `samebits run`.
def lstm_step(input_gates: Tensor, hidden_gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden and cell state, from the linear maps of the input and of the hidden state."""
    input_gate, forget_gate, candidate, output_gate = (hidden_gates + input_gates).chunk(4, -1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell


def gru_step(input_gates: Tensor, hidden_gates: Tensor, hidden: Tensor) -> Tensor:
    """The next hidden state, from the linear maps of the input and of the hidden state."""
    input_reset, input_update, input_candidate = input_gates.chunk(3, -1)
    hidden_reset, hidden_update, hidden_candidate = hidden_gates.chunk(3, -1)
    reset = (hidden_reset + input_reset).sigmoid()
    update = (hidden_update + input_update).sigmoid()
    candidate = (input_candidate + hidden_candidate * reset).tanh()
    return (hidden - candidate) * update + candidate


def _widened(parameter: Any) -> Any:
    """A sum of many steps' gradients would stall in a half type."""
    return parameter.float() if parameter is not None and parameter.element_size() == 2 else parameter


def _step_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.linear(x.to(weight.dtype), weight, bias).to(x.dtype)


class _Recurrent(Module):
    """What layers and cells share: their parameters and the checks of their arguments."""

    _gate_count: int

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self._check_size("input_size", input_size, 1)
        self._check_size("hidden_size", hidden_size, 1)
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _check_size(self, name: str, value: int, least: int) -> None:
        if not isinstance(value, numbers.Integral):
            raise TypeError(f"{type(self).__name__}: expected an integer as {name}, got {type(value).__name__}")
        if value < least:
            raise ValueError(f"{type(self).__name__}: expected a {name} of at least {least}, got {value}")

    def _add_gates(self, suffix: str, input_width: int, hidden_width: int, device: Device, dtype: DType) -> None:
        rows = self._gate_count * self.hidden_size
        self.register_parameter(f"weight_ih{suffix}", new_parameter((rows, input_width), device, dtype))
        self.register_parameter(f"weight_hh{suffix}", new_parameter((rows, hidden_width), device, dtype))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name + suffix, new_parameter((rows,), device, dtype) if self.bias else None)

    def reset_parameters(self) -> None:
        bound = exactly(lambda: 1 / math.sqrt(self.hidden_size))
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, input: Tensor, batched_dims: int) -> None:
        owner = type(self).__name__
        if not isinstance(input, Tensor):
            raise TypeError(f"{owner}: expected a tensor as the input, got {type(input).__name__}")
        if input.dim() not in (batched_dims - 1, batched_dims):
            raise ValueError(
                f"{owner}: expected an input of {batched_dims - 1} or {batched_dims} dimensions, "
                f"got shape {list(input.shape)}"
            )
        if input.shape[-1] != self.input_size:
            raise RuntimeError(f"{owner}: expected {self.input_size} input features, got shape {list(input.shape)}")

    def _first_state(self, given: object, input: Tensor, *shapes: tuple[int, ...]) -> _State:
        """The caller's `hx` as a tuple of tensors of these shapes, or zeros if it is None."""
        if given is None:
            return tuple(input.new_zeros(shape) for shape in shapes)
        owner = type(self).__name__
        state = tuple(given) if len(shapes) > 1 and isinstance(given, tuple | list) else (given,)
        if len(state) != len(shapes) or not all(isinstance(part, Tensor) for part in state):
            expected = "a tensor" if len(shapes) == 1 else "a pair of tensors"
            raise TypeError(f"{owner}: expected {expected} as hx, got {type(given).__name__}")
        for name, part, shape in zip(("hidden", "cell"), state, shapes, strict=False):
            if part.shape != shape or part.dtype != input.dtype:
                raise RuntimeError(
                    f"{owner}: expected a {name} state of shape {list(shape)} and {input.dtype}, "
                    f"got {list(part.shape)} and {part.dtype}"
                )
        return state

    def _settings(self, **defaults: object) -> str:
        changed = [f"{name}={getattr(self, name)}" for name, value in defaults.items() if getattr(self, name) != value]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


class _Cell(_Recurrent):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_gates("", input_size, hidden_size, device, dtype)
        self.reset_parameters()

    def _gates(self, input: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return F.linear(input, self.weight_ih, self.bias_ih), F.linear(hidden, self.weight_hh, self.bias_hh)

    def extra_repr(self) -> str:
        return self._settings(bias=True)


class LSTMCell(_Cell):
    """One step of an LSTM: from an input of [batch, input_size] and `(hidden, cell)` to the next `(hidden, cell)`."""

    _gate_count = 4

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        self._check_input(input, batched_dims=2)
        shape = (*input.shape[:-1], self.hidden_size)
        hidden, cell = self._first_state(hx, input, shape, shape)
        return lstm_step(*self._gates(input, hidden), cell)


class GRUCell(_Cell):
    """One step of a GRU: from an input of [batch, input_size] and a hidden state to the next hidden state."""

    _gate_count = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        self._check_input(input, batched_dims=2)
        (hidden,) = self._first_state(hx, input, (*input.shape[:-1], self.hidden_size))
        return gru_step(*self._gates(input, hidden), hidden)


class _Stack(_Recurrent):
    """Layers that each run a cell along the sequence, in one direction or in both."""

    num_layers: int
    batch_first: bool
    dropout: float
    bidirectional: bool
    proj_size: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        owner = type(self).__name__
        self._check_size("num_layers", num_layers, 1)
        self._check_size("proj_size", proj_size, 0)
        if proj_size >= hidden_size:
            raise ValueError(f"{owner}: expected a proj_size below hidden_size {hidden_size}, got {proj_size}")
        if proj_size and not isinstance(self, LSTM):
            raise ValueError(f"{owner}: only LSTM takes a proj_size, got {proj_size}")
        if isinstance(dropout, bool) or not isinstance(dropout, numbers.Real) or not 0 <= dropout <= 1:
            raise ValueError(f"{owner}: expected a dropout between 0 and 1, got {dropout!r}")
        if dropout > 0 and num_layers == 1:
            warnings.warn(f"{owner}: dropout acts between layers, so with num_layers=1 it does nothing", stacklevel=2)
        self.num_layers, self.batch_first, self.dropout = num_layers, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size

        output_width = proj_size or hidden_size
        for layer in range(num_layers):
            suffixes = self._suffixes(layer)
            input_width = input_size if layer == 0 else output_width * len(suffixes)
            for suffix in suffixes:
                self._add_gates(suffix, input_width, output_width, device, dtype)
                if proj_size:
                    projection = new_parameter((proj_size, hidden_size), device, dtype)
                    self.register_parameter(f"weight_hr{suffix}", projection)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        """The endings of a layer's parameter names, one for each direction."""
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[value for name, value in self.named_parameters() if name.endswith(suffix)] for suffix in suffixes]

    def flatten_parameters(self) -> None:
        """Does nothing. PyTorch's packs the weights for cuDNN, which samebits does not use."""

    def _step(self, input_gates: Tensor, hidden_gates: Tensor, state: _State) -> _State:
        raise NotImplementedError

    def _run_direction(self, sequence: Tensor, state: _State, suffix: str, reverse: bool) -> tuple[Tensor, _State]:
        weight_ih, weight_hh, bias_ih, bias_hh = (
            getattr(self, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        weight_hh, bias_hh, projection = map(_widened, (weight_hh, bias_hh, getattr(self, f"weight_hr{suffix}", None)))
        steps = F.linear(sequence, weight_ih, bias_ih).unbind(0)  # one product serves every time step
        outputs = []
        for input_gates in reversed(steps) if reverse else steps:
            state = self._step(input_gates, _step_linear(state[0], weight_hh, bias_hh), state)
            if projection is not None:
                state = (_step_linear(state[0], projection), *state[1:])
            outputs.append(state[0])
        return _core.stack(outputs[::-1] if reverse else outputs), state

    def _run(self, input: Tensor, hx: object, *state_widths: int) -> tuple[Tensor, _State]:
        self._check_input(input, batched_dims=3)
        is_transposed = self.batch_first and input.dim() == 3
        sequence = input.transpose(0, 1) if is_transposed else input
        if len(sequence) == 0:
            raise RuntimeError(f"{type(self).__name__}: expected at least one time step, got shape {list(input.shape)}")
        leading = (self.num_layers * len(self._suffixes(0)), *sequence.shape[1:-1])
        first = self._first_state(hx, input, *((*leading, width) for width in state_widths))
        first_states = zip(*(part.unbind(0) for part in first), strict=True)

        last_states = []
        for layer in range(self.num_layers):
            if layer > 0 and self.training and self.dropout > 0:
                sequence = F.dropout(sequence, self.dropout)
            outputs = []
            for direction, suffix in enumerate(self._suffixes(layer)):
                output, state = self._run_direction(sequence, next(first_states), suffix, reverse=direction == 1)
                outputs.append(output)
                last_states.append(state)
            sequence = _core.cat(outputs, -1) if self.bidirectional else outputs[0]
        last = tuple(_core.stack(parts) for parts in zip(*last_states, strict=True))
        return (sequence.transpose(0, 1) if is_transposed else sequence), last

    def extra_repr(self) -> str:
        return self._settings(proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


class LSTM(_Stack):
    """Long short-term memory over an input of [time, batch, input_size], or [batch, time, ...] if `batch_first`.

    Returns the last layer's output at every step, and the last `(hidden, cell)` of each layer and direction.
    """

    _gate_count = 4

    def _step(self, input_gates: Tensor, hidden_gates: Tensor, state: _State) -> _State:
        return lstm_step(input_gates, hidden_gates, state[1])

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        output, (hidden, cell) = self._run(input, hx, self.proj_size or self.hidden_size, self.hidden_size)
        return output, (hidden, cell)


class GRU(_Stack):
    """Gated recurrent units over an input of [time, batch, input_size], or [batch, time, ...] if `batch_first`.

    Returns the last layer's output at every step, and the last hidden state of each layer and direction.
    """

    _gate_count = 3

    def _step(self, input_gates: Tensor, hidden_gates: Tensor, state: _State) -> _State:
        return (gru_step(input_gates, hidden_gates, state[0]),)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
        output, (hidden,) = self._run(input, hx, self.hidden_size)
        return output, hidden
