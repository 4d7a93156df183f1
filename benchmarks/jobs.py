"""Three float32 training jobs (an MLP, a CNN and a GPT, with AdamW and gradient clipping) for samebits or PyTorch.

    python benchmarks/jobs.py gpt --runtime torch --threads 2

The runtime `bridge` is PyTorch on samebits' kernels. Prints one line of JSON: each step's time and loss, the peak
memory beyond the import, and the weights' SHA-256.
"""

import argparse
import hashlib
import importlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Runtime = Any  # the module samebits or torch: the jobs use only what the two have in common
Batch = tuple[NDArray[Any], NDArray[np.int64]]

IMAGE_SIDE, CLASSES = 28, 10
VOCABULARY, HEADS = 256, 4


@dataclass(frozen=True)
class Spec:
    model: str
    batch: int
    width: int
    context: int = 128
    lengths: int = 1
    dropout: float = 0.0
    read_loss_first: bool = False
    compile: bool = False
    layers: int = 4
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not 1 <= self.lengths <= self.context:
            raise ValueError(f"lengths must be from 1 to the context, {self.context}, but is {self.lengths}")
        gpt_only = ("context", "lengths", "dropout", "layers")
        if self.model != "gpt" and any(getattr(self, name) != getattr(Spec, name) for name in gpt_only):
            raise ValueError(f"context, lengths, dropout and layers apply to gpt, not to {self.model}")


FULL_SIZE = {
    "mlp": Spec("mlp", batch=256, width=1024),
    "cnn": Spec("cnn", batch=128, width=32),
    "gpt": Spec("gpt", batch=16, width=256),
}


def make_mlp(runtime: Runtime, spec: Spec) -> Any:
    nn = runtime.nn
    layers = [nn.Flatten()]
    for inputs in (IMAGE_SIDE**2, spec.width):
        layers += [nn.Linear(inputs, spec.width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(spec.width, CLASSES))


def make_cnn(runtime: Runtime, spec: Spec) -> Any:
    nn = runtime.nn
    layers, channels, side = [], 1, IMAGE_SIDE
    for filters in (spec.width, 2 * spec.width):
        layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.BatchNorm2d(filters), nn.ReLU(), nn.MaxPool2d(2)]
        channels, side = filters, side // 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side * side, CLASSES))


def make_gpt(runtime: Runtime, spec: Spec) -> Any:
    nn, functional, width = runtime.nn, runtime.nn.functional, spec.width
    module: Any = nn.Module

    class Embed(module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(VOCABULARY, width)
            self.places = nn.Embedding(spec.context, width)

        def forward(self, text: Any) -> Any:
            return self.tokens(text) + self.places(runtime.arange(text.shape[1], device=spec.device))

    class CausalAttention(module):  # type: ignore[misc]
        def forward(self, projected: Any) -> Any:
            batch, length, _ = projected.shape
            heads = [part.view(batch, length, HEADS, -1).transpose(1, 2) for part in projected.chunk(3, dim=-1)]
            attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
            return attended.transpose(1, 2).reshape(batch, length, width)

    class Residual(module):  # type: ignore[misc]
        def __init__(self, *layers: Any) -> None:
            super().__init__()
            self.branch = nn.Sequential(nn.LayerNorm(width), *layers, nn.Dropout(spec.dropout))

        def forward(self, x: Any) -> Any:
            return x + self.branch(x)

    layers = [Embed()]
    for _ in range(spec.layers):
        layers.append(Residual(nn.Linear(width, 3 * width), CausalAttention(), nn.Linear(width, width)))
        layers.append(Residual(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)))
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, VOCABULARY), nn.Flatten(0, 1))


def image_batches(spec: Spec, random: np.random.RandomState) -> Iterator[Batch]:
    """Each class is one fixed picture, under noise as strong as itself."""
    picture = (1, IMAGE_SIDE, IMAGE_SIDE)
    classes = random.randint(-64, 64, (CLASSES, *picture))
    while True:
        labels = random.randint(CLASSES, size=spec.batch, dtype=np.int64)
        noisy = classes[labels] + random.randint(-64, 64, (spec.batch, *picture))
        yield (noisy / 128).astype(np.float32), labels


def text_batches(spec: Spec, random: np.random.RandomState) -> Iterator[Batch]:
    """Each token is the one before it plus 1, 2 or 3."""
    for step in count():
        length = spec.context - step % spec.lengths
        text = random.randint(1, 4, (spec.batch, length + 1), dtype=np.int64).cumsum(axis=1) % VOCABULARY
        yield np.ascontiguousarray(text[:, :length]), text[:, 1:].flatten()


MODELS = {"mlp": (make_mlp, image_batches), "cnn": (make_cnn, image_batches), "gpt": (make_gpt, text_batches)}


class Job:
    """A model in training. Its data is exact, from a generator that NumPy never changes, so the same everywhere."""

    def __init__(self, runtime: Runtime, spec: Spec) -> None:
        make_model, make_batches = MODELS[spec.model]
        runtime.manual_seed(0)
        self.runtime, self.spec = runtime, spec
        self.model = make_model(runtime, spec).to(spec.device)
        if spec.compile:
            self.model.compile()
        self.optimizer = runtime.optim.AdamW(self.model.parameters(), lr=1e-3)
        self.batches = make_batches(spec, np.random.RandomState(0))

    def loss(self, inputs: Any, targets: Any) -> Any:
        return self.runtime.nn.functional.cross_entropy(self.model(inputs), targets)

    def step(self, batch: Batch) -> float:
        """Trains on one batch, and returns its loss when all the work is done."""
        nn = self.runtime.nn
        inputs, targets = (self.runtime.from_numpy(array).to(self.spec.device) for array in batch)
        self.optimizer.zero_grad()
        loss = self.loss(inputs, targets)
        if self.spec.read_loss_first:
            loss.item()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        if self.runtime.__name__ == "samebits":
            self.runtime.sync(wait=True)
        return float(loss.item())

    def train(self, steps: int) -> list[float]:
        return [self.step(batch) for batch in islice(self.batches, steps)]

    def digest(self) -> str:
        """Of the weights and of BatchNorm's running statistics."""
        digest = hashlib.sha256()
        for tensor in self.model.state_dict().values():
            digest.update(tensor.detach().cpu().numpy().tobytes())
        return digest.hexdigest()


def memory_bytes(field: str) -> int:
    """This process's resident memory: VmRSS now, VmHWM at its highest."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def measure(runtime: Runtime, spec: Spec, steps: int, paired: bool) -> dict[str, Any]:
    if runtime.__name__ == "torch":
        importlib.import_module("torch._dynamo")  # the first optimizer would, and imports are not to be counted
    imported = memory_bytes("VmRSS")
    job = Job(runtime, spec)
    seconds, losses = [], []
    for batch in islice(job.batches, steps):
        for variant in (spec, replace(spec, read_loss_first=False)) if paired else (spec,):
            job.spec = variant
            start = time.perf_counter()
            losses.append(job.step(batch))
            seconds.append(time.perf_counter() - start)
    peak = memory_bytes("VmHWM") - imported
    return {"seconds": seconds, "losses": losses, "peak_bytes": peak, "sha256": job.digest()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=list(MODELS))
    parser.add_argument("--runtime", choices=["samebits", "torch", "bridge"], default="samebits")
    parser.add_argument("--compile", action="store_true", help="torch or bridge: apply torch.compile to the model")
    parser.add_argument("--device", choices=["cpu", "cuda"])
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--width", type=int)
    parser.add_argument("--context", type=int, help="gpt: the sequence length")
    parser.add_argument("--layers", type=int, help="gpt: the depth")
    parser.add_argument("--lengths", type=int, help="gpt: cycle through this many lengths, one shorter each step")
    parser.add_argument("--dropout", type=float, help="gpt: after attention and after the feed-forward layers")
    parser.add_argument("--read-loss-first", action="store_true", help="call loss.item() before backward()")
    parser.add_argument("--paired", action="store_true", help="repeat each step at once, reading the loss last")
    args = parser.parse_args()

    given = {field.name: value for field in fields(Spec) if (value := getattr(args, field.name)) is not None}
    try:
        spec = replace(FULL_SIZE[args.model], **given)
    except ValueError as error:
        parser.error(str(error))
    if args.compile and args.runtime == "samebits":
        parser.error("--compile applies to the runtimes torch and bridge")
    if args.runtime == "bridge" and spec.device != "cpu":
        parser.error("the bridge runs on the CPU only")
    if args.runtime == "bridge":
        importlib.import_module("samebits.torch").enable()
    runtime = importlib.import_module("samebits" if args.runtime == "samebits" else "torch")
    if args.threads is not None:
        runtime.set_num_threads(args.threads)
    print(json.dumps(measure(runtime, spec, args.steps, args.paired)))


if __name__ == "__main__":
    main()
