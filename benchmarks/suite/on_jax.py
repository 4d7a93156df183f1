"""The work in JAX. A training step is one XLA program, to which the weights and the optimizer's state are donated."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jobs
from suite import work
from suite.work import Work

Model = tuple[Any, Callable[[Any, Any], Any]]  # the parameters, and the function of them and the inputs


class Parameters:
    """Makes a model's parameters in the order, and so with the values, that they have in PyTorch."""

    def __init__(self) -> None:
        self._indices = itertools.count()

    def table(self, *shape: int) -> work.Floats:
        return work.weight(next(self._indices), shape)

    def dense(self, inputs: int, outputs: int) -> dict[str, Any]:
        return {"matrix": self.table(outputs, inputs).T, "bias": np.zeros(outputs, np.float32)}

    def norm(self, width: int) -> dict[str, Any]:
        return {"scale": np.ones(width, np.float32), "bias": np.zeros(width, np.float32)}


def dense(layer: Any, x: Any) -> Any:
    return jnp.dot(x, layer["matrix"]) + layer["bias"]


def normalized(layer: Any, x: Any, axes: tuple[int, ...] = (-1,)) -> Any:
    centred = x - jnp.mean(x, axes, keepdims=True)
    variance = jnp.mean(centred * centred, axes, keepdims=True)
    return centred * jax.lax.rsqrt(variance + work.NORM_EPSILON) * layer["scale"] + layer["bias"]


def make_mlp(spec: jobs.Spec, make: Parameters) -> Model:
    def forward(layers: Any, images: Any) -> Any:
        x = images.reshape(spec.batch, -1)
        for layer in layers[:-1]:
            x = jax.nn.relu(dense(layer, x))
        return dense(layers[-1], x)

    widths = (jobs.IMAGE_SIDE**2, spec.width, spec.width, jobs.CLASSES)
    return [make.dense(*pair) for pair in itertools.pairwise(widths)], forward


def make_cnn(spec: jobs.Spec, make: Parameters) -> Model:
    """With the channels last, as XLA likes them, and without BatchNorm's running statistics."""

    def forward(parameters: Any, images: Any) -> Any:
        stages, head = parameters
        x = images.reshape(spec.batch, jobs.IMAGE_SIDE, jobs.IMAGE_SIDE, 1)
        for filters, bias, norm in stages:
            x = jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            x = jax.nn.relu(normalized(norm, x + bias, (0, 1, 2)))
            side = x.shape[1] // 2
            x = jnp.max(x.reshape(spec.batch, side, 2, side, 2, -1), (2, 4))
        return dense(head, x.reshape(spec.batch, -1))

    stages = [
        (make.table(outputs, inputs, 3, 3).transpose(2, 3, 1, 0), np.zeros(outputs, np.float32), make.norm(outputs))
        for inputs, outputs in itertools.pairwise((1, spec.width, 2 * spec.width))
    ]
    places = (jobs.IMAGE_SIDE // 4) ** 2
    head = make.dense(2 * spec.width * places, jobs.CLASSES)
    head["matrix"] = head["matrix"].reshape(-1, places, jobs.CLASSES).swapaxes(0, 1).reshape(-1, jobs.CLASSES)
    return (stages, head), forward


def make_gpt(spec: jobs.Spec, make: Parameters) -> Model:
    width = spec.width

    def attend(projected: Any) -> Any:
        q, k, v = projected.reshape(spec.batch, spec.context, 3, jobs.HEADS, -1).transpose(2, 0, 3, 1, 4)
        scores = (q * q.shape[-1] ** -0.5) @ k.swapaxes(-1, -2)
        weights = jax.nn.softmax(jnp.where(jnp.tri(spec.context, dtype=bool), scores, -jnp.inf))
        return (weights @ v).swapaxes(1, 2).reshape(-1, width)

    def gelu(hidden: Any) -> Any:
        return jax.nn.gelu(hidden, approximate=False)

    def forward(parameters: Any, text: Any) -> Any:
        tokens, places, residuals, last_norm, head = parameters
        x = (tokens[text] + places).reshape(-1, width)
        for (norm, first, second), middle in zip(residuals, itertools.cycle([attend, gelu])):
            x += dense(second, middle(dense(first, normalized(norm, x))))
        return dense(head, normalized(last_norm, x))

    tables = make.table(jobs.VOCABULARY, width), make.table(spec.context, width)
    residuals = [
        (make.norm(width), make.dense(width, widened * width), make.dense(narrowed * width, width))
        for widened, narrowed in [(3, 1), (4, 4)] * spec.layers
    ]
    return (*tables, residuals, make.norm(width), make.dense(width, jobs.VOCABULARY)), forward


def training(optimizer: Any, initial: Any, loss_and_gradients: Callable[..., Any]) -> Callable[..., Any]:
    """A function that takes one step with its arguments, and returns the loss and the new parameters."""

    def update(parameters: Any, moments: Any, *arguments: Any) -> Any:
        loss, gradients = loss_and_gradients(parameters, *arguments)
        changes, moments = optimizer.update(gradients, moments, parameters)
        return loss, optax.apply_updates(parameters, changes), moments

    compiled = jax.jit(update, donate_argnums=(0, 1))
    parameters = jax.tree.map(jnp.array, initial)
    state = [parameters, optimizer.init(parameters)]

    def step(*arguments: Any) -> Any:
        loss, *state[:] = compiled(*state, *arguments)
        return loss.block_until_ready(), state[0]  # all the results of a program are ready together

    return step


class Jax:
    def __init__(self, threads: int) -> None:
        """XLA takes a thread for each core that the process may use, which the harness has limited."""
        self.version = jax.__version__
        self._adamw = optax.adamw(work.LEARNING_RATE, weight_decay=work.WEIGHT_DECAY)
        jax.devices()

    def reset(self) -> None:
        jax.clear_caches()

    def job(self, own_weights: bool = False, **sizes: Any) -> Work:
        spec = jobs.Spec(**sizes)
        initial, forward = {"mlp": make_mlp, "cnn": make_cnn, "gpt": make_gpt}[spec.model](spec, Parameters())

        def loss(parameters: Any, inputs: Any, targets: Any) -> Any:
            return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(forward(parameters, inputs), targets))

        optimizer = optax.chain(optax.clip_by_global_norm(1.0), self._adamw)
        step, batches = training(optimizer, initial, jax.value_and_grad(loss)), work.batches(spec)
        return Work(lambda: float(step(*next(batches))[0]), work.CHECKED_STEPS)

    def op(self, op: str, rows: int, columns: int) -> Work:
        operands = [jnp.array(operand) for operand in work.op_operands(op, rows, columns)]
        if op == "adamw":
            step = training(self._adamw, operands[0], lambda _, gradient: (0.0, gradient))
            return Work(lambda: step(operands[1])[1].block_until_ready(), work.CHECKED_STEPS)
        functions = {
            "softmax": jax.nn.softmax,
            "layer_norm": lambda x, scale, bias: normalized({"scale": scale, "bias": bias}, x),
            "gelu": lambda x: jax.nn.gelu(x, approximate=False),
            "sum": jnp.sum,
        }
        function = jax.jit(functions[op])
        return Work(lambda: function(*operands).block_until_ready())
