"""One direction of an LSTM or GRU layer, as single ops and as one autograd node over samebits' plans.

Both have the same bits. The plans take a few steps each, so that sequences of every length share them. In float32 and
bfloat16 a tuned kernel stands in for them, and takes many.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from samebits.torch import compat
from samebits.torch.dispatch import _recurrent_terms
from samebits.torch.dispatch._custom_ops import define

State = tuple[Any, ...]  # the hidden state, and for an LSTM the cell state

_INPUTS = ("input_gates", "weight", "bias", "hidden", "cell")
# The order of a node's operands decides that of gradients' sums. A walk of the single ops' graph meets them in this.
_LSTM_OPERANDS = ("bias", "hidden", "weight", "first_link", "input_gates", "cell")
_GRU_OPERANDS = ("hidden", "input_gates", "bias", "weight", "first_link")
_STEPS_PER_PLAN = 16
_STEPS_PER_KERNEL = 256  # Ctrl-C waits for so many
_MATMUL_CHUNK = 256  # of the numerics contract
_untraced = functools.partial(compat.skip_frames, callees=True)
_lstm_steps = define(
    "lstm_steps(Tensor input_gates, Tensor hidden, Tensor cell, Tensor transposed_weight, Tensor? bias, bool reverse, "
    "Tensor(a!) all_hidden, Tensor(b!)? all_gates, Tensor(c!)? all_cells) -> Tensor"
)
_lstm_steps_backward = define(
    "lstm_steps_backward(Tensor? all_gradients, Tensor? hidden_gradient, Tensor? cell_gradient, Tensor all_gates, "
    "Tensor all_cells, Tensor first_cell, Tensor weight, bool reverse, Tensor(a!) gate_gradients) -> (Tensor, Tensor)"
)
_gru_steps = define(
    "gru_steps(Tensor input_gates, Tensor hidden, Tensor transposed_weight, Tensor? bias, bool reverse, "
    "Tensor(a!) all_hidden, Tensor(b!)? all_gates) -> ()"
)
_gru_steps_backward = define(
    "gru_steps_backward(Tensor? all_gradients, Tensor? direct, Tensor? through_gates, Tensor input_gates, "
    "Tensor all_gates, Tensor earlier_hidden, Tensor weight, bool reverse, Tensor(a!) input_gate_gradients, "
    "Tensor(b!) hidden_gate_gradients) -> (Tensor, Tensor)"
)
_weight_gradients = define(
    "recurrent_weight_gradients(Tensor gate_gradients, Tensor earlier_hidden, bool reverse) -> (Tensor, Tensor)"
)


def _widened(x: Any) -> Any:
    return x.float() if x is not None and x.element_size() == 2 else x


def _cell(input_gates: Any, hidden_gates: Any, state: State) -> State:
    if len(state) == 2:
        input_gate, forget, candidate, output = (hidden_gates + input_gates).chunk(4, 1)
        cell = forget.sigmoid() * state[1] + input_gate.sigmoid() * candidate.tanh()
        return output.sigmoid() * cell.tanh(), cell
    from_input, from_hidden = input_gates.chunk(3, 1), hidden_gates.chunk(3, 1)
    reset, update = ((from_hidden[i] + from_input[i]).sigmoid() for i in range(2))
    candidate = (from_input[2] + from_hidden[2] * reset).tanh()
    return ((state[0] - candidate) * update + candidate,)


def by_single_ops(
    reverse: bool,
    input_gates: Any,
    weight: Any,
    bias: Any,
    *state: Any,
    projection: Any = None,
    products: list[tuple[Any, Any]] | None = None,
) -> State:
    """Every step's hidden state, and then the last states. `products` gets each step's first state and hidden gates."""
    outputs, narrow = [], weight.dtype
    # A sum of many steps' gradients would stall in a half type. Each product is rounded as the half op would round it.
    weight, bias, projection = map(_widened, (weight, bias, projection))
    with torch.autocast("cpu", enabled=False):
        for gates in input_gates.unbind(0)[:: -1 if reverse else 1]:
            hidden_gates = F.linear(_widened(state[0].to(narrow)), weight, bias).to(narrow)
            if products is not None:
                products.append((state[0], hidden_gates))
            state = _cell(gates, hidden_gates, state)
            if projection is not None:
                state = (F.linear(_widened(state[0].to(narrow)), projection).to(narrow), *state[1:])
            outputs.append(state[0])
    return torch.stack(outputs[:: -1 if reverse else 1]), *state


def _has_kernel(*tensors: Any) -> bool:
    return all(x.dtype in (torch.float32, torch.bfloat16) for x in tensors)


def _in_runs(x: Any) -> Any:
    """With rows that the kernel can read."""
    return x if x is None or x.stride(-1) == 1 else x.contiguous()


def _spans(length: int, from_the_end: bool, has_kernel: bool) -> Iterator[slice]:
    steps = _STEPS_PER_KERNEL if has_kernel else _STEPS_PER_PLAN
    starts = range(0, length, steps)
    return (slice(start, min(start + steps, length)) for start in starts[:: -1 if from_the_end else 1])


def _part(sequence: Any, span: slice) -> Any:
    return None if sequence is None else sequence[span]


def by_plans(reverse: bool, input_gates: Any, weight: Any, bias: Any, *state: Any, saves: bool = False) -> State:
    """As `by_single_ops`. With `saves`, each step's gates and cell states follow."""
    length, has_kernel = len(input_gates), _has_kernel(weight, *state)
    bias, hidden, *cell = map(_in_runs, (bias, *state))
    all_hidden = compat.uninitialized((length, *hidden.shape), hidden.dtype)
    all_gates = compat.uninitialized(input_gates.shape, input_gates.dtype) if saves else None
    all_cells = compat.uninitialized(all_hidden.shape, hidden.dtype) if saves and cell else None
    transposed = weight.t().contiguous() if length > 4 and not has_kernel else weight.t()  # many steps repay the copy
    for span in _spans(length, reverse, has_kernel):
        written = all_hidden[span], _part(all_gates, span)
        if cell:
            cell = [
                _lstm_steps(
                    input_gates[span], hidden, *cell, transposed, bias, reverse, *written, _part(all_cells, span)
                )
            ]
        else:
            _gru_steps(input_gates[span], hidden, transposed, bias, reverse, *written)
        hidden = all_hidden[span.start if reverse else span.stop - 1]
    return all_hidden, hidden.clone(), *cell, *((all_gates, all_cells) if saves else ())


def _parameter_gradients(for_gates: Any, earlier: Any, reverse: bool) -> Any:
    """Of the hidden weight and its bias."""
    earlier = earlier.to(for_gates.dtype)
    if for_gates.shape[1] <= _MATMUL_CHUNK:
        return _weight_gradients(for_gates, earlier, reverse)
    steps = zip(*(_widened(x).unbind(0)[:: 1 if reverse else -1] for x in (for_gates, earlier)), strict=True)
    terms = ((gradient.t().mm(hidden), gradient.sum(0)) for gradient, hidden in steps)
    with torch.autocast("cpu", enabled=False):
        return functools.reduce(lambda totals, more: (totals[0].add_(more[0]), totals[1].add_(more[1])), terms)


def as_one_node(reverse: bool, *inputs: Any) -> State:
    """As `by_single_ops`."""
    first_link, *links = _recurrent_terms.links_for(inputs[0].shape, *inputs[1:3])
    named = dict(zip(_INPUTS, inputs, strict=False), first_link=first_link)
    order = _LSTM_OPERANDS if "cell" in named else _GRU_OPERANDS
    return tuple(Layer.apply(reverse, order, *(named[name] for name in order), *links))


class Layer(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, reverse: bool, order: tuple[str, ...], *operands: Any) -> Any:
        named = dict(zip(order, operands, strict=False))
        inputs = [named[name] for name in _INPUTS if name in named]
        *results, all_gates, all_cells = by_plans(reverse, *inputs, saves=True)
        context.reverse, context.order = reverse, order
        context.set_materialize_grads(False)
        # The state that each step starts from. As a copy, it lets the caller change the result in place.
        first, later = named["hidden"][None], results[0][1:] if reverse else results[0][:-1]
        context.save_for_backward(
            torch.cat([later, first] if reverse else [first, later]), all_gates, all_cells, *inputs
        )
        return tuple(results)

    @staticmethod
    @_untraced
    def backward(context: Any, *gradients: Any) -> Any:
        (earlier, all_gates, all_cells, *inputs), reverse = context.saved_tensors, context.reverse
        needed = dict(zip(context.order, context.needs_input_grad[2:], strict=False))
        if all(gradient is None for gradient in gradients):
            return (None,) * len(context.needs_input_grad)
        in_terms = _recurrent_terms.are_needed(context)
        if torch.is_grad_enabled() or not all(x is None or compat.is_plain(x) for x in gradients):
            for_gates, earlier, for_inputs = _through_single_ops(reverse, inputs, gradients, in_terms)
        else:
            for_gates, for_inputs = _through_plans(reverse, inputs, gradients, earlier, all_gates, all_cells)
            if not in_terms and (needed["weight"] or needed["bias"]):
                for_inputs[1:3] = _parameter_gradients(for_gates, earlier, reverse)
        no_links = [None] * (len(context.needs_input_grad) - len(needed) - 1)
        for_first_link, *for_links = _recurrent_terms.factors(for_gates, earlier, reverse) if in_terms else no_links
        named = dict(zip(_INPUTS, for_inputs, strict=False), first_link=for_first_link)
        return None, None, *(named[name] if is_needed else None for name, is_needed in needed.items()), *for_links


def _through_plans(
    reverse: bool, inputs: list[Any], gradients: tuple[Any, ...], earlier: Any, all_gates: Any, all_cells: Any
) -> tuple[Any, list[Any]]:
    """The gradients of the hidden gates, and those of the inputs but for the weight and its bias."""
    input_gates, weight, first_cell = inputs[0], inputs[1], list(map(_in_runs, inputs[4:]))
    gradients = tuple(map(_in_runs, gradients))
    # `other` is for an LSTM's cell state, and for a GRU the part of `for_hidden` that comes through the gates.
    from_outputs, for_hidden = gradients[:2]
    other: Any = gradients[2] if first_cell else None
    for_input_gates = compat.uninitialized(all_gates.shape, all_gates.dtype)
    for_hidden_gates = for_input_gates if first_cell else compat.uninitialized(all_gates.shape, all_gates.dtype)
    for span in _spans(len(all_gates), not reverse, _has_kernel(weight, earlier)):
        given = _part(from_outputs, span), for_hidden, other
        if first_cell:
            at = span.stop if reverse else span.start - 1
            saved = all_gates[span], all_cells[span], all_cells[at] if 0 <= at < len(all_cells) else first_cell[0]
            for_hidden, other = _lstm_steps_backward(*given, *saved, weight, reverse, for_input_gates[span])
        else:
            saved = input_gates[span], all_gates[span], earlier[span]
            written = for_input_gates[span], for_hidden_gates[span]
            for_hidden, other = _gru_steps_backward(*given, *saved, weight, reverse, *written)
    for_state = (for_hidden, other) if first_cell else (for_hidden + other,)
    return for_hidden_gates, [for_input_gates, None, None, *for_state]


def _through_single_ops(
    reverse: bool, inputs: list[Any], gradients: tuple[Any, ...], in_terms: bool
) -> tuple[Any, Any, list[Any]]:
    """The inputs' gradients, with derivatives and batching rules of their own.

    With `in_terms`, the hidden gates' gradients and each step's first state stand for those of the weight and its bias.
    """
    keeps_history = torch.is_grad_enabled()
    products: list[tuple[Any, Any]] = []
    with torch.enable_grad():
        aliases = [x if x is None else x.view_as(x) for x in inputs]  # one tensor may have two roles
        results = by_single_ops(reverse, *aliases, products=products)
    outputs, seeds = zip(*(pair for pair in zip(results, gradients, strict=True) if pair[1] is not None), strict=True)
    is_wanted = [x is not None and x.requires_grad and not (in_terms and i in (1, 2)) for i, x in enumerate(aliases)]
    states, gates = zip(*products[:: -1 if reverse else 1], strict=True)
    wanted = [*itertools.compress(aliases, is_wanted), *(gates if in_terms else ())]
    found = iter(torch.autograd.grad(outputs, wanted, seeds, create_graph=keeps_history, allow_unused=True))
    for_inputs = [next(found) if wants else None for wants in is_wanted]
    return (torch.stack(list(found)), torch.stack(states), for_inputs) if in_terms else (None, None, for_inputs)
