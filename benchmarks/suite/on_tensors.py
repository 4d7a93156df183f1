"""The work on samebits and on PyTorch, which share an API."""

import importlib
from collections.abc import Callable
from typing import Any

import jobs
from suite import work
from suite.work import Work


def load_shared_weights(runtime: Any, model: Any) -> None:
    state = model.state_dict()
    for index, name in enumerate(name for name, tensor in state.items() if tensor.ndim > 1):
        state[name] = runtime.from_numpy(work.weight(index, tuple(state[name].shape)))
    state.update({name: runtime.zeros_like(tensor) for name, tensor in state.items() if name.endswith("bias")})
    model.load_state_dict(state)


class Tensors:
    """What the two have in common. Each public method makes one kind of work."""

    def __init__(self, module: str, threads: int) -> None:
        self.runtime: Any = importlib.import_module(module)
        self.runtime.set_num_threads(threads)
        self.version = str(self.runtime.__version__)

    def reset(self) -> None:
        """Forgets the last work."""

    def _finished(self, result: Any) -> Any:
        return result

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def _tune(self, job: jobs.Job) -> None:
        """Applies the runtime's best settings."""

    def _adamw_step(self, parameter: Any) -> Callable[[], Any]:
        return self.runtime.optim.AdamW([parameter], lr=work.LEARNING_RATE).step  # type: ignore[no-any-return]

    def _tensors(self, arrays: Any) -> Any:
        return self._finished([self.runtime.from_numpy(array).clone() for array in arrays])

    def job(self, own_weights: bool = False, **sizes: Any) -> Work:
        job = jobs.Job(self.runtime, jobs.Spec(**sizes))
        if not own_weights:
            load_shared_weights(self.runtime, job.model)
        self._tune(job)
        job.loss = self._compiled(job.loss)  # type: ignore[method-assign]
        batches = work.batches(job.spec)
        return Work(lambda: job.step(next(batches)), work.CHECKED_STEPS)

    def matmul(self, m: int, k: int, n: int, layout: str) -> Work:
        stored = self._tensors(work.factors(m, k, n, layout))
        a, b = (matrix.T if letter == "t" else matrix for matrix, letter in zip(stored, layout, strict=True))
        finished = self._finished
        return Work(lambda: finished(a @ b))

    def op(self, op: str, rows: int, columns: int) -> Work:
        functional, operands = self.runtime.nn.functional, self._tensors(work.op_operands(op, rows, columns))
        if op == "adamw":
            parameter = self.runtime.nn.Parameter(operands[0])
            parameter.grad = operands[1]
            step = self._adamw_step(parameter)
            return Work(lambda: self._finished((step(), parameter)[1]), work.CHECKED_STEPS)
        functions: dict[str, Callable[..., Any]] = {
            "softmax": lambda x: x.softmax(-1),
            "layer_norm": lambda x, scale, shift: functional.layer_norm(x, (columns,), scale, shift),
            "gelu": lambda x: functional.gelu(x),
            "sum": lambda x: x.sum(),
        }
        function = self._compiled(functions[op])
        return Work(lambda: self._finished(function(*operands)))

    def additions(self, count: int, eager: bool) -> Work:
        """A chain of additions of 16 elements. samebits runs each at once if `eager`, and else all at the end."""
        start, term = self._tensors([work.uniform(1, 16), work.uniform(2, 16)])
        if eager and self.runtime.__name__ == "samebits":
            self.runtime.set_mode("eager")

        def run() -> Any:
            x = start
            for _ in range(count):
                x = x + term
            return self._finished(x)

        return Work(run)

    def chain(self, nodes: int) -> Work:
        """A graph of many small ops, forward and backward."""
        start, matrix = (
            tensor.requires_grad_() for tensor in self._tensors([work.uniform(1, 32, 32), work.weight(2, (32, 32))])
        )

        def run() -> Any:
            start.grad = matrix.grad = None
            x = start
            for _ in range(nodes // 4):
                x = (x @ matrix).tanh() * 0.01 + x
            x.sum().backward()
            return self._finished(matrix.grad)

        return Work(run, work.CHECKED_STEPS)

    def attention(self, context: int) -> Work:
        """Causal, with four heads of 64, forward and backward."""
        operands = [x.requires_grad_() for x in self._tensors(work.uniform(i, 1, 4, context, 64) for i in range(3))]

        def run() -> Any:
            for operand in operands:
                operand.grad = None
            self.runtime.nn.functional.scaled_dot_product_attention(*operands, is_causal=True).sum().backward()
            return self._finished(operands[0].grad)

        return Work(run)

    def gpt2(self, prompt: int, decoding: bool) -> Work:
        return importlib.import_module("suite.on_gpt2").make_work(self.runtime, prompt, decoding)  # type: ignore[no-any-return]


class Samebits(Tensors):
    def __init__(self, threads: int) -> None:
        super().__init__("samebits", threads)
        self.version += f" ({self.runtime.get_isa()})"
        self._sync = self.runtime.sync

    def reset(self) -> None:
        self.runtime.set_mode("lazy")
        self.runtime.clear_plan_cache()

    def _finished(self, result: Any) -> Any:
        self._sync(wait=True)
        return result


class Torch(Tensors):
    def __init__(
        self,
        threads: int,
        backend: str | None = None,
        fused: bool = False,
        channels_last: bool = False,
    ) -> None:
        super().__init__("torch", threads)
        self._dynamo = importlib.import_module("torch._dynamo")  # the first optimizer would, and it is no work
        self._backend, self._fused, self._channels_last = backend, fused, channels_last

    def reset(self) -> None:
        self._dynamo.reset()

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self._backend is None:
            return function
        return self.runtime.compile(function, backend=self._backend, dynamic=False)  # type: ignore[no-any-return]

    def _adamw_step(self, parameter: Any) -> Callable[[], Any]:
        """PyTorch's fused kernel, or with a back end one that it generates."""
        optimizer = self.runtime.optim.AdamW([parameter], lr=work.LEARNING_RATE, fused=self._backend is None or None)
        return self._compiled(optimizer.step)

    def _tune(self, job: jobs.Job) -> None:
        if self._channels_last and job.spec.model == "cnn":
            job.model.to(memory_format=self.runtime.channels_last)
        if self._fused:
            job.optimizer = self.runtime.optim.AdamW(job.model.parameters(), lr=work.LEARNING_RATE, fused=True)
