"""Trains a byte-level GPT on a text, and lets it write a sample.

With --shards N, any number of ranks up to N gives the same bits: mpirun -n 3 python train_gpt.py --shards 8
"""

import argparse
from pathlib import Path

import numpy as np

import samebits
import samebits.nn.functional as F
from example_support import (
    add_checkpoint_flags,
    add_count,
    add_device_flag,
    add_shards_flag,
    draw_passages,
    printable,
    read_unzipped,
    run,
    run_steps,
    settings_of,
    split_into_shards,
    warm_up_then_cosine,
)
from samebits import Tensor, nn
from samebits.distributed import get_rank

BYTE_VALUES = 256
HEADS = 4
DROPOUT = 0.1
TEMPERATURE = 0.7


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--text",
        type=Path,
        default=Path("/usr/share/common-licenses/GPL-3"),
        metavar="FILE",
        help="the bytes to learn from, gzipped or not (default: %(default)s)",
    )
    add_count(parser, "--steps", 1000, "optimizer steps")
    add_count(parser, "--batch", 16, "passages in a step")
    add_count(parser, "--context", 64, "bytes in a passage")
    add_count(parser, "--width", 128, f"features of a byte, a multiple of {HEADS}")
    add_count(parser, "--layers", 3, "transformer blocks")
    add_count(parser, "--sample", 400, "bytes to write at the end", least=0)
    add_count(parser, "--seed", 0, "seed of the weights, the passages, the dropout and the sample", least=0)
    add_shards_flag(parser)
    add_device_flag(parser)
    add_checkpoint_flags(parser)
    flags = parser.parse_args()
    if flags.width % HEADS != 0:
        parser.error(f"argument --width: expected a multiple of {HEADS}, got {flags.width}")
    return flags


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in self.qkv(self.norm(x)).chunk(3, dim=2))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        x = x + self.dropout(self.out(mixed))
        output: Tensor = x + self.dropout(self.mlp(x))
        return output


class Gpt(nn.Module):
    def __init__(self, context: int, width: int, layers: int) -> None:
        super().__init__()
        self.token, self.position = nn.Embedding(BYTE_VALUES, width), nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(layers)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, BYTE_VALUES))
        for table in (self.token, self.position):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self.token.weight.device)
        logits: Tensor = self.head(self.blocks(self.token(tokens) + self.position.weight[: tokens.shape[1]]))
        return logits


def read_text(path: Path, context: int) -> Tensor:
    text = read_unzipped(path)
    if len(text) <= context:
        raise ValueError(f"{path} has {len(text)} bytes, but a context of {context} needs at least {context + 1}")
    return samebits.from_numpy(np.frombuffer(text, dtype=np.uint8))


def train(model: Gpt, text: Tensor, flags: argparse.Namespace) -> float | None:
    """Returns the last loss, or None if the run stopped early."""
    matrices, vectors = ([p for p in model.parameters() if p.dim() == rank] for rank in (2, 1))
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0.0}]
    optimizer = samebits.optim.AdamW(groups, lr=4e-3, betas=(0.9, 0.99))
    scheduler = warm_up_then_cosine(optimizer, flags.steps)
    parts: dict[str, object] = {"model": model, "optimizer": optimizer, "schedule": scheduler}
    if parallel := split_into_shards(model, flags):
        parts["shards"] = parallel

    def loss_of(passages: int) -> Tensor:
        tokens, following = draw_passages(text, passages, flags.context)
        return F.cross_entropy(model(tokens).flatten(0, 1), following.flatten().to(flags.device))

    def take_step() -> float:
        optimizer.zero_grad()
        if parallel is None:
            loss = loss_of(flags.batch)
            loss.backward()
        else:  # each shard draws its own share of the passages
            loss = parallel.backward(lambda shard: loss_of(len(parallel.part(samebits.arange(flags.batch), shard))))
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        return loss.item()

    settings = settings_of(flags, "steps", "batch", "context", "width", "layers", "seed")
    settings["the digest of --text"] = samebits.digest(text)
    loss = run_steps(take_step, flags, parts, settings)
    if parallel is not None:
        parallel.check()
    return loss


@samebits.no_grad()
def write_sample(model: Gpt, prompt: list[int], length: int, context: int) -> bytes:
    model.eval()
    tokens = list(prompt)
    for _ in range(length):
        logits = model(samebits.tensor([tokens[-context:]]))[0, -1]
        tokens.append(int(samebits.multinomial(F.softmax(logits / TEMPERATURE, dim=0), 1)))
    return bytes(tokens[len(prompt) :])


def main() -> None:
    flags = parse_flags()
    text = read_text(flags.text, flags.context)
    samebits.manual_seed(flags.seed)
    model = Gpt(flags.context, flags.width, flags.layers).to(flags.device)
    loss = train(model, text, flags)
    if get_rank() != 0:
        return
    if loss is not None:
        sample = write_sample(model, text[: flags.context].tolist(), flags.sample, flags.context)
        print(f"last loss: {loss:.3f}\nsample:\n{printable(sample.decode(errors='replace'))}")
    print(f"digest: {samebits.digest(model)}")


if __name__ == "__main__":
    run(main)
