"""GPT-2 with Hugging Face's parameter names, a key-value cache, and decoding.

A token's logits are the same bits in a full pass, in a cached step, alone, and in a batch padded on either side.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import samebits
import samebits.nn.functional as F
from samebits import Generator, Tensor, nn

Side = Literal["left", "right"]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": lambda x: F.gelu(x, approximate="tanh"),
    "gelu_pytorch_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
}


@dataclass(frozen=True)
class Config:
    """The fields of Hugging Face's config.json that decide results, with the smallest GPT-2's values."""

    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_layer: int = 12
    n_head: int = 12
    n_inner: int | None = None
    activation_function: str = "gelu_new"
    layer_norm_epsilon: float = 1e-5
    embd_pdrop: float = 0.1
    attn_pdrop: float = 0.1
    resid_pdrop: float = 0.1
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: bool = False
    tie_word_embeddings: bool = True
    eos_token_id: int | None = 50256


class Cache:
    """The keys and values of the tokens so far, in slots that are written in place.

    Its shapes never change and the position is a run-time input, so every step of decoding runs the same plan.
    Attention reads only the slots that the mask shows.
    """

    def __init__(self, config: Config, batch: int, capacity: int) -> None:
        shape = (batch, config.n_head, capacity, config.n_embd // config.n_head)
        self.keys = [samebits.zeros(shape) for _ in range(config.n_layer)]
        self.values = [samebits.zeros(shape) for _ in range(config.n_layer)]
        self.real = samebits.zeros(batch, capacity, dtype=samebits.bool)  # whether a slot holds a token, not padding
        self.newest = slice(0, 0)

    def admit(self, real: Tensor) -> tuple[Tensor, Tensor]:
        """Takes slots for new tokens. Returns each row's count of earlier tokens, and which slots each new one sees."""
        start, count, capacity = self.newest.stop, real.shape[1], self.real.shape[1]
        if start + count > capacity:
            raise ValueError(f"the cache has {capacity} slots, but {start + count} are needed")
        earlier = self.real.sum(1, keepdim=True)
        self.newest = slice(start, start + count)
        self.real[:, self.newest] = real
        return earlier, _visible(self.real, start, count)

    def extended(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        self.keys[layer][:, :, self.newest] = key
        self.values[layer][:, :, self.newest] = value
        return self.keys[layer], self.values[layer]


def _visible(real: Tensor, start: int, count: int) -> Tensor:
    """[batch, 1, count, slots]: the real tokens up to each of the `count` slots from `start` on."""
    return real[:, None, None, :] & (samebits.arange(real.shape[1]) <= samebits.arange(count)[:, None] + start)


class Table(nn.Module):
    """A matrix that starts as zeros, since loaded weights replace it."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(samebits.zeros(rows, columns))


class Projection(Table):
    """A linear layer whose weight is [inputs, outputs], as GPT-2's files have it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.bias = nn.Parameter(samebits.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.T, self.bias)


class Attention(nn.Module):
    def __init__(self, config: Config, layer: int) -> None:
        super().__init__()
        self.c_attn = Projection(config.n_embd, 3 * config.n_embd)
        self.c_proj = Projection(config.n_embd, config.n_embd)
        self.heads, self.layer, self.dropout_p = config.n_head, layer, config.attn_pdrop
        self.scale = 1 / math.sqrt(config.n_embd // config.n_head) if config.scale_attn_weights else 1.0
        if config.scale_attn_by_inverse_layer_idx:
            self.scale /= layer + 1

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None) -> Tensor:
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in self.c_attn(x).chunk(3, dim=2))
        if cache is not None:
            k, v = cache.extended(self.layer, k, v)
        dropout_p = self.dropout_p if self.training else 0.0
        mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal=mask is None, scale=self.scale)
        output: Tensor = self.c_proj(mixed.transpose(1, 2).flatten(2))
        return output


class Mlp(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        inner = config.n_inner or 4 * config.n_embd
        self.c_fc, self.c_proj = Projection(config.n_embd, inner), Projection(inner, config.n_embd)
        self.activation = ACTIVATIONS[config.activation_function]

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.c_proj(self.activation(self.c_fc(x)))
        return output


class Block(nn.Module):
    def __init__(self, config: Config, layer: int) -> None:
        super().__init__()
        self.ln_1, self.attn = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon), Attention(config, layer)
        self.ln_2, self.mlp = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon), Mlp(config)
        self.dropout = nn.Dropout(config.resid_pdrop)

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None) -> Tensor:
        x = x + self.dropout(self.attn(self.ln_1(x), mask, cache))
        output: Tensor = x + self.dropout(self.mlp(self.ln_2(x)))
        return output


class Gpt2(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.wte, self.wpe = Table(config.vocab_size, config.n_embd), Table(config.n_positions, config.n_embd)
        self.dropout = nn.Dropout(config.embd_pdrop)
        self.h = nn.ModuleList(Block(config, layer) for layer in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.lm_head = None if config.tie_word_embeddings else Table(config.vocab_size, config.n_embd)

    def features(self, tokens: Tensor, real: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """[batch, length, n_embd]. `real` is false at padding. With a cache, the tokens follow those it holds."""
        length = tokens.shape[1]
        if real is None and cache is None:
            positions, mask = samebits.arange(length), None
        else:
            real = samebits.ones_like(tokens, dtype=samebits.bool) if real is None else real
            earlier, mask = (0, _visible(real, 0, length)) if cache is None else cache.admit(real)
            positions = (real.long().cumsum(1) + earlier - 1).clamp_min(0)
        x = self.dropout(F.embedding(tokens, self.wte.weight) + F.embedding(positions, self.wpe.weight))
        for block in self.h:
            x = block(x, mask, cache)
        output: Tensor = self.ln_f(x)
        return output

    def logits(self, features: Tensor) -> Tensor:
        return F.linear(features, (self.wte if self.lm_head is None else self.lm_head).weight)

    def forward(self, tokens: Tensor, real: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        return self.logits(self.features(tokens, real, cache))


def padded(prompts: Sequence[Sequence[int]], side: Side) -> tuple[Tensor, Tensor]:
    """The prompts as one tensor, and which of its tokens are real."""
    longest = max(map(len, prompts))
    fills = [[-1] * (longest - len(prompt)) for prompt in prompts]
    pairs = zip(fills, prompts, strict=True)
    tokens = samebits.tensor([[*fill, *prompt] if side == "left" else [*prompt, *fill] for fill, prompt in pairs])
    return tokens.clamp_min(0), tokens >= 0


@dataclass(frozen=True)
class Sampler:
    """Chooses one prompt's tokens: the likeliest at a temperature of 0, and else by its own generator."""

    temperature: float = 0.0
    top_k: int | None = None
    generator: Generator | None = None

    def choose(self, logits: Tensor) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        if self.top_k is not None and self.top_k < len(logits):
            logits = logits.masked_fill(logits < logits.topk(self.top_k).values[-1], -math.inf)
        # In this order and width, no temperature overflows.
        weights = ((logits - logits.max()).double() / self.temperature).exp()
        return int(samebits.multinomial(weights, 1, replacement=True, generator=self.generator))


@samebits.no_grad()
def decode(
    model: Gpt2, prompts: Sequence[Sequence[int]], samplers: Sequence[Sampler], count: int, side: Side = "left"
) -> Iterator[tuple[list[int], Tensor]]:
    """Yields `count` times the next token of each prompt, and the logits that they were chosen from."""
    tokens, real = padded(prompts, side)
    batch, longest = tokens.shape
    if min(map(len, prompts)) == 0 or longest + count - 1 > model.config.n_positions:
        lengths = f"prompts of {[len(prompt) for prompt in prompts]} tokens and {count} more"
        raise ValueError(f"got {lengths}, but the model reads from 1 to {model.config.n_positions} tokens")
    cache = Cache(model.config, batch, longest + count)
    last = samebits.tensor([longest - 1 if side == "left" else len(prompt) - 1 for prompt in prompts])
    features = model.features(tokens, real, cache)[samebits.arange(batch), last]
    for done in range(1, count + 1):
        logits = model.logits(features)
        samebits.sync()  # with the cache's writes, in one plan
        chosen = [sampler.choose(row) for sampler, row in zip(samplers, logits.unbind(), strict=True)]
        yield chosen, logits
        if done < count:
            features = model.features(samebits.tensor(chosen)[:, None], cache=cache)[:, 0]
