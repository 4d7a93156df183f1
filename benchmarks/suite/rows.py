"""Everything that is measured, with its targets. A ratio is a peer's time or memory over ours, so more is better."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import jobs

OTHER_SIZES = 0.9  # the share of a target that must hold at sizes other than the usual ones
MATMUL_MEAN, MATMUL_WORST, MATMUL_SHARE_AT_1024 = 1.0, 0.85, 0.85
EAGER = ("eager", "eager-openblas")
TORCHES = (*EAGER, "inductor")
FRAMEWORKS = (*TORCHES, "jax")


@dataclass(frozen=True)
class Claim:
    """`subject` against the fastest of `peers`."""

    subject: str
    peers: tuple[str, ...]
    target: float | None = None
    quantity: str = "seconds"  # or, from fresh processes, "first_extra" or "bytes"
    beside: tuple[str, ...] = ()  # shown, but not compared with

    @property
    def runtimes(self) -> tuple[str, ...]:
        return self.subject, *self.peers, *self.beside


@dataclass(frozen=True)
class Row:
    name: str  # section/row
    title: str
    kind: str  # a method of the runtimes' classes
    sizes: dict[str, Any]
    claims: tuple[Claim, ...]
    limit: str | None = None  # the rate of peaks.cpp that bounds it
    amount: float = 0  # flops or bytes of a call, for that rate
    rounds: int = 9
    turn: float = 0.08  # seconds
    fresh: bool = False  # whether each round starts new processes
    parts: int = 1  # of a call, for a row that shows the time of one
    tolerance: float = 2e-3  # between the runtimes' results, as a share of the largest


@dataclass(frozen=True)
class Growth:
    """samebits at one size and at ten times that."""

    name: str
    title: str
    kind: str
    sizes: dict[str, Any]
    grown: str  # which of the sizes
    work: int = 10  # how many times as much there then is to compute


def job_flops(spec: jobs.Spec) -> float:
    """Of a step's products and convolutions. The data needs no gradient, and half of causal attention is masked."""
    pixels, width = jobs.IMAGE_SIDE**2, spec.width
    if spec.model == "mlp":
        on_data, others = pixels * width, width * width + width * jobs.CLASSES
    elif spec.model == "cnn":
        on_data, others = 9 * pixels * width, 9 * pixels // 4 * 2 * width**2 + pixels // 16 * 2 * width * jobs.CLASSES
    else:
        token = spec.layers * (12 * width**2 + (spec.context + 1) * width) + width * jobs.VOCABULARY
        on_data, others = 0, spec.context * token
    return 2 * spec.batch * (2 * on_data + 3 * others)


JOB_TARGETS = {"mlp": 1.2, "cnn": 1.7, "gpt": 1.4}
JOB_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "mlp": [{"batch": 100, "width": 777}, {"batch": 509, "width": 1536}],
    "cnn": [{"batch": 50, "width": 48}, {"batch": 97, "width": 21}],
    "gpt": [{"batch": 7, "width": 200, "context": 173}, {"batch": 2, "width": 384, "context": 512}],
}


def job_sizes(model: str) -> Iterator[tuple[str, str, jobs.Spec, float]]:
    """Each size of a job: its name, its title, and the share of a target that applies."""
    yield model, model, jobs.FULL_SIZE[model], 1
    for sizes in JOB_VARIANTS[model]:
        name = "-".join([model, *(f"{size[0]}{value}" for size, value in sizes.items())])
        title = ", ".join([model, *(f"{size} {value}" for size, value in sizes.items())])
        yield name, title, replace(jobs.FULL_SIZE[model], **sizes), OTHER_SIZES


def job_rows() -> Iterator[Row]:
    for model, target in JOB_TARGETS.items():
        for name, title, spec, share in job_sizes(model):
            claims = [Claim("samebits", FRAMEWORKS, target * share)]
            claims += [Claim("backend", TORCHES, 1.2)] if share == 1 else []
            rounds = 9 if share == 1 else 7
            yield Row(f"jobs/{name}", title, "job", asdict(spec), tuple(claims), "fma", job_flops(spec), rounds)


# By name in library_models.py: the title and the batch.
LIBRARY_MODELS = {
    "llama": ("Llama, 4 layers of 576", 4),
    "bert": ("BERT, 4 layers of 384", 16),
    "vit": ("ViT-Tiny", 8),
    "resnet": ("ResNet-18", 8),
    "mobilenet": ("MobileNetV3", 8),
    "convnext": ("ConvNeXt-Atto", 8),
    "lstm": ("LSTM, 2 layers of 256", 32),
    "policy": ("PPO actor and critic", 64),
}
# Nothing is tuned for these: other batch sizes, and other models of the same families.
OTHER_MODELS = {
    **{f"{name}-b{batch * 5 // 8}": (name, title, batch * 5 // 8) for name, (title, batch) in LIBRARY_MODELS.items()},
    "deit": ("deit", "DeiT-Small", 4),
    "resnet50": ("resnet50", "ResNet-50", 4),
    "efficientnet": ("efficientnet", "EfficientNet-B0", 8),
    "gru": ("gru", "GRU, 2 layers of 256", 32),
}
LANGUAGE_MODEL, PROMPT, GENERATED = "HuggingFaceTB/SmolLM2-135M", 128, 8
LIBRARY_EAGER = ("library-eager", "library-eager-openblas")


def training_row(name: str, model: str, title: str, batch: int, *claims: Claim, bfloat16: bool = False) -> Row:
    # Dropout draws differ between the runtimes, and bfloat16 rounds at other places.
    tolerance = 0.2 if model == "bert" else 0.05 if bfloat16 else 5e-3
    sizes = {"model": model, "batch": batch, "bfloat16": bfloat16}
    return Row(name, title, "training", sizes, claims, rounds=5, turn=0.1, tolerance=tolerance)


def library_rows() -> Iterator[Row]:
    def peers_for(model: str) -> tuple[str, ...]:
        """BERT crashes in PyTorch on OpenBLAS."""
        return LIBRARY_EAGER[: 1 if model == "bert" else 2]

    for model, (title, batch) in LIBRARY_MODELS.items():
        eager, inductor = peers_for(model), "library-inductor-mkl" if model == "bert" else "library-inductor"
        claims: tuple[Claim, ...] = Claim("run", eager, 0.9), Claim("run-compiled", (*eager, inductor), 1.0)
        yield training_row(f"models/{model}", model, title, batch, *claims)
        yield training_row(f"models-bfloat16/{model}", model, title, batch, Claim("run", eager, 0.8), bfloat16=True)
        memory = training_row(f"models-memory/{model}", model, title, batch, Claim("run", eager[:1], 1.0, "bytes"))
        yield replace(memory, fresh=True, rounds=1)
    for name, (model, title, batch) in OTHER_MODELS.items():
        claim = Claim("run", peers_for(model), 0.9 * OTHER_SIZES)
        yield training_row(f"other-models/{name}", model, f"{title}, batch {batch}", batch, claim)
    for dtype in ("float32", "bfloat16"):
        tolerance, claims = 2e-3 if dtype == "float32" else 0.1, (Claim("run", LIBRARY_EAGER, 1.0),)
        sizes: dict[str, Any] = {"side": 1024, "dtype": dtype}
        yield Row(f"products/{dtype}", f"1,024 x 1,024 x 1,024, {dtype}", "product", sizes, claims, tolerance=tolerance)
        claims = (Claim("run", LIBRARY_EAGER, 1.3, beside=("llama.cpp",)),)
        for name, title, batch, tokens in (
            ("prefill", f"prefill of {PROMPT} tokens", 1, 0),
            ("token", "a token", 1, GENERATED),
            ("tokens", "a token for each of 8", 8, GENERATED),
        ):
            sizes = {"dtype": dtype, "batch": batch, "tokens": tokens}
            row = Row(f"generate/{name}-{dtype}", f"{title}, {dtype}", "generation", sizes, claims, rounds=5)
            yield replace(row, parts=max(tokens, 1), tolerance=tolerance)


# m, k, n and the layouts that such a product has in training or inference.
ODD_PRODUCTS = [
    (100, 100, 100, "nn nt"),
    (333, 777, 555, "nn nt tn tt"),
    (1023, 1025, 1021, "nn nt"),
    (1, 768, 3072, "nn nt"),
    (1, 4096, 4096, "nn nt"),
    (4096, 4096, 1, "nn tn"),
    (4, 1024, 4096, "nn nt"),
    (16, 2048, 2048, "nn nt"),
    (64, 4096, 1024, "nn nt"),
    (4096, 1024, 10, "nn nt"),
    (2048, 2048, 64, "nn tn"),
    (64, 65536, 64, "nt tn"),
    (256, 8192, 256, "nn tn"),
    (2048, 64, 2048, "nn nt"),
    (4096, 16, 1024, "nn"),
]


def matmul_rows() -> Iterator[Row]:
    squares = [(2**power, 2**power, 2**power, "nn nt tn tt") for power in range(6, 13)]
    claims = (Claim("samebits", ("openblas", "mkl"), MATMUL_WORST),)
    for m, k, n, layouts in squares + ODD_PRODUCTS:
        for layout in layouts.split():
            sizes, flops = {"m": m, "k": k, "n": n, "layout": layout}, 2 * m * k * n
            name, title = f"matmul/{m}x{k}x{n}-{layout}", f"{m} x {k} x {n}, {layout}"
            rounds = 3 if flops > 1e11 else 5 if flops > 1e10 else 9
            yield Row(name, title, "matmul", sizes, claims, "fma", flops, rounds, turn=0.012)


def gpt2_rows() -> Iterator[Row]:
    in_layers, in_head = 12 * 12 * 768**2, 50257 * 768  # weights
    for prompt, share in ((128, 1), (45, OTHER_SIZES), (301, OTHER_SIZES)):
        flops = 2 * (prompt * (in_layers + 12 * 768 * (prompt + 1)) + in_head)
        title, claims = f"GPT-2, prefill of {prompt} tokens", (Claim("samebits", EAGER, 1.3 * share),)
        yield Row(f"gpt2/prefill-{prompt}", title, "gpt2", {"prompt": prompt, "decoding": False}, claims, "fma", flops)
    for prompt, share in ((128, 1), (501, OTHER_SIZES)):
        size = 4 * (in_layers + in_head + 2 * 12 * 768 * prompt)
        title, claims = f"GPT-2, a token after {prompt}", (Claim("samebits", EAGER, 1.2 * share),)
        yield Row(f"gpt2/decode-{prompt}", title, "gpt2", {"prompt": prompt, "decoding": True}, claims, "read", size)


def op_rows() -> Iterator[Row]:
    ops = {  # the title, the bound, and how often an element is read or written
        "softmax": ("softmax", "copy", 2),
        "layer_norm": ("layer norm", "copy", 2),
        "gelu": ("GELU", "copy", 2),
        "sum": ("sum", "read", 1),
        "adamw": ("AdamW", "update", 7),
    }
    for op, (title, limit, passes) in ops.items():
        for rows, columns, share in ((4096, 4096, 1), (30011, 771, OTHER_SIZES)):
            name, sizes = f"ops/{op}-{rows}x{columns}", {"op": op, "rows": rows, "columns": columns}
            claims, size = (Claim("samebits", ("eager", "inductor", "jax"), share),), 4 * passes * rows * columns
            yield Row(name, f"{title}, {rows} x {columns}", "op", sizes, claims, limit, size, rounds=7, turn=0.04)


def small_rows() -> Iterator[Row]:
    def against_eager(target: float | None) -> tuple[Claim]:
        return (Claim("samebits", EAGER, target),)

    for name, batch, width, share in (("step", 8, 32, 1), ("step-odd", 5, 19, OTHER_SIZES)):
        sizes = asdict(jobs.Spec("mlp", batch, width))
        yield Row(f"small/{name}", f"mlp, batch {batch}, width {width}", "job", sizes, against_eager(share), turn=0.03)
    for mode, title, target in (("eager", "`x + y` in eager mode", 1.0), ("lazy", "`x + y`, 100 to a sync", None)):
        sizes = {"count": 100, "eager": mode == "eager"}
        yield Row(f"small/{mode}-op", title, "additions", sizes, against_eager(target), turn=0.02, parts=100)


def fresh_rows() -> Iterator[Row]:
    for model in JOB_TARGETS:
        for name, title, spec, share in job_sizes(model):
            claims: tuple[Claim, ...] = (Claim("samebits", ("eager",), None, "bytes"),)
            if model == "gpt":
                claims = (
                    replace(claims[0], target=share / 0.7),
                    Claim("samebits", ("jax",), 20 * share, "first_extra"),
                )
            elif share != 1:
                continue
            sizes, rounds = asdict(spec) | {"own_weights": True}, 3 if name == "gpt" else 1
            yield Row(f"fresh/{name}", title, "job", sizes, claims, rounds=rounds, fresh=True)


def growths() -> Iterator[Growth]:
    def job(model: str, grown: str, title: str, **sizes: Any) -> Growth:
        spec = asdict(replace(jobs.FULL_SIZE[model], **sizes)) | {"own_weights": True}
        return Growth(f"growth/{model}-{grown}", title, "job", spec, grown)

    yield job("mlp", "batch", "mlp, batch")
    yield job("cnn", "batch", "cnn, batch", batch=64)
    yield job("gpt", "batch", "gpt, batch", batch=4)
    yield job("gpt", "layers", "gpt at batch 4, layers", batch=4)
    yield Growth("growth/nodes", "small ops in one graph", "chain", {"nodes": 4000}, "nodes")
    yield Growth("growth/more-nodes", "small ops in one graph", "chain", {"nodes": 40000}, "nodes")
    yield Growth("growth/attention", "attention, context", "attention", {"context": 512}, "context", work=100)


ROWS = [*library_rows(), *job_rows(), *matmul_rows(), *gpt2_rows(), *op_rows(), *small_rows(), *fresh_rows()]
GROWTHS = list(growths())
# Habits that could defeat the plan cache, as options of jobs.py, which repeats each step without the habit.
HABITS = {
    "habits/mlp-loss-first": ("mlp, reading the loss before `backward()`", "mlp --steps=40 --read-loss-first"),
    "habits/cnn-loss-first": ("cnn, reading the loss before `backward()`", "cnn --steps=30 --read-loss-first"),
    "habits/gpt-loss-first": ("gpt, reading the loss before `backward()`", "gpt --steps=12 --read-loss-first"),
    "habits/gpt-lengths": ("gpt, a new sequence length every step", "gpt --steps=12 --lengths=12"),
}
# Programs that print tables of their own: scripts in benchmarks/, or programs of the build.
PROGRAMS = {
    "programs/dispatch": "dispatch.py",
    "programs/sweep": "sweep.py",
    "programs/linalg": "linear_algebra.py",
    "programs/fourier": "fourier.py",
    "programs/recording": "recording.py",
    "programs/diffing": "diffing.py",
    "programs/ranks": "ranks.py",
    "programs/all-reduce": "all_reduce.py",
    "programs/thread-state": "bench_thread_state",
}
