"""Continues prompts with GPT-2, after fine-tuning it on a text if asked to.

A prompt's text depends on the model, the prompt and the seed, and not on the other prompts, the padding or the machine.
"""

import argparse
import dataclasses
import io
import itertools
import math
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

import samebits
import samebits.nn.functional as F
from example_support import (
    add_checkpoint_flags,
    add_count,
    add_device_flag,
    draw_passages,
    printable,
    read_unzipped,
    run,
    run_steps,
    settings_of,
    warm_up_then_cosine,
)
from gpt2 import Gpt2, Sampler, decode
from gpt2_files import find_folder, first_not_finite, load_model, load_tokenizer, save_folder
from samebits import Tensor, nn

PROMPT = "The same program gave the same answer twice, and"
TUNING_DEFAULTS = {"steps": 50, "batch": 2, "context": 128, "lr": 5e-5}


def not_negative(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a finite number of at least 0, got {text!r}")
    return float(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="openai-community/gpt2", help="a folder, or a name on Hugging Face (default: %(default)s)")
    add("--prompt", action="append", metavar="TEXT", help="what to continue; repeat it for a batch")
    add_count(parser, "--tokens", 50, "most tokens to add to each prompt", least=0)
    add("--temperature", type=not_negative, default=0.0, metavar="T", help="above 0 samples (default: 0, greedy)")
    add_count(parser, "--top-k", None, "sample among this many likeliest tokens only")
    add_count(parser, "--seed", 0, "seed of the samples and of fine-tuning", least=0)
    add("--padding", choices=["left", "right"], default="left", help="side on which a batch's short prompts are padded")
    add("--stats", action="store_true", help="report the speed and the number of compiles on standard error")
    add("--fine-tune", type=Path, metavar="FILE", help="first train on this UTF-8 text, gzipped or not")
    add("--save", type=Path, metavar="DIR", help="write the fine-tuned model here, for --model DIR")
    for name, meaning in {
        "steps": "optimizer steps",
        "batch": "passages in a step",
        "context": "tokens in one",
    }.items():
        add_count(parser, f"--{name}", None, f"{meaning} (default: {TUNING_DEFAULTS[name]})")
    add("--lr", type=not_negative, metavar="RATE", help=f"highest learning rate (default: {TUNING_DEFAULTS['lr']})")
    add_device_flag(parser)
    add_checkpoint_flags(parser)

    flags = parser.parse_args()
    if flags.top_k is not None and flags.temperature == 0:
        parser.error("--top-k needs a --temperature above 0")
    for flag, value in settings_of(flags, *TUNING_DEFAULTS, "save", "checkpoint", "save_every", "stop_after").items():
        if value is not None and flags.fine_tune is None:
            parser.error(f"{flag} needs --fine-tune FILE")
    vars(flags).update({name: default for name, default in TUNING_DEFAULTS.items() if getattr(flags, name) is None})
    return flags


def encode_prompts(model: Gpt2, tokenizer: Tokenizer, texts: list[str], count: int) -> list[list[int]]:
    """An empty prompt starts a new document."""
    end, most = model.config.eos_token_id, model.config.n_positions
    start = [end] if end is not None and end < model.config.vocab_size else []
    prompts = []
    for text in texts:
        if text != text.encode(errors="replace").decode():
            raise ValueError(f"--prompt: {text!r} is not valid in this terminal's encoding")
        prompts.append(tokenizer.encode(text).ids or start)
        if not prompts[-1]:
            raise ValueError(f"--prompt is empty, and the model's eos_token_id, {end}, is no token to start from")
        if len(prompts[-1]) + count - 1 > most:
            raise ValueError(
                f"a prompt has {len(prompts[-1])} tokens and --tokens is {count}; the model reads 1 to {most}"
            )
    return prompts


def read_tokens(path: Path, tokenizer: Tokenizer, context: int) -> Tensor:
    """A byte-order mark and the kind of line ending make no difference."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_unzipped(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 at byte {error.start}; save it in that encoding") from None
    if "\0" in text:
        raise ValueError(f"{path} holds null characters, as UTF-16 does; save it as UTF-8")
    tokens = tokenizer.encode(text).ids
    if len(tokens) <= context:
        raise ValueError(f"{path} has {len(tokens)} tokens, but a --context of {context} needs at least {context + 1}")
    return samebits.tensor(tokens)


def fine_tune(model: Gpt2, tokenizer: Tokenizer, flags: argparse.Namespace) -> bool:
    """Returns whether the run came to its end."""
    if flags.context > model.config.n_positions:
        raise ValueError(f"--context is {flags.context}, but the model reads at most {model.config.n_positions} tokens")
    text = read_tokens(flags.fine_tune, tokenizer, flags.context)
    if flags.save is not None:
        flags.save.mkdir(parents=True, exist_ok=True)
    samebits.manual_seed(flags.seed)
    optimizer = samebits.optim.AdamW(model.train().parameters(), lr=flags.lr, weight_decay=0.0)
    scheduler = warm_up_then_cosine(optimizer, flags.steps)

    def take_step() -> float:
        tokens, following = draw_passages(text, flags.batch, flags.context)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(tokens).flatten(0, 1), following.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        return loss.item()

    settings = settings_of(flags, *TUNING_DEFAULTS, "seed") | dataclasses.asdict(model.config)
    settings |= {"the digest of --fine-tune": samebits.digest(text), "the digest of --model": samebits.digest(model)}
    loss = run_steps(take_step, flags, {"model": model, "optimizer": optimizer, "schedule": scheduler}, settings)
    model.eval()
    if loss is not None:
        if (name := first_not_finite(model)) is not None:
            raise ValueError(f"fine-tuning diverged: {name} holds NaN or infinity; try an --lr below {flags.lr}")
        print(f"last loss: {loss:.3f}")
        if flags.save is not None:
            save_folder(flags.save, model, tokenizer)
    return loss is not None


def sampler_for(prompt: list[int], repeat: int, flags: argparse.Namespace) -> Sampler:
    """The generator follows from the prompt rather than from its place in the batch. A repeated one gets another."""
    return Sampler(flags.temperature, flags.top_k, samebits.Generator().manual_seed(flags.seed).fork(repeat, *prompt))


def generate(model: Gpt2, tokenizer: Tokenizer, prompts: list[list[int]], flags: argparse.Namespace) -> str:
    """Prints each prompt's text, and returns the digest of the new tokens and of all the logits behind them."""
    samplers = [sampler_for(prompt, prompts[:i].count(prompt), flags) for i, prompt in enumerate(prompts)]
    end = model.config.eos_token_id
    added: list[list[int]] = [[] for _ in prompts]
    digests: list[list[int]] = [[] for _ in prompts]
    samebits.reset_metrics()
    times = []
    for chosen, logits in decode(model, prompts, samplers, flags.tokens, flags.padding):
        times.append(time.perf_counter())
        for row, token in enumerate(chosen):
            if added[row][-1:] != [end]:
                added[row].append(token)
                digests[row] += bytes.fromhex(samebits.digest(logits[row]))
        if all(tokens[-1] == end for tokens in added):
            break
    if flags.stats:
        speed = f"{(len(times) - 1) / (times[-1] - times[0]):.1f} tokens/s for each prompt, " if times[1:] else ""
        print(f"{speed}{samebits.metrics()['compiles']} compiles", file=sys.stderr)
    for prompt, tokens in zip(prompts, added, strict=True):
        print(printable(tokenizer.decode(prompt + tokens)), end="\n\n")
    return samebits.digest(samebits.tensor(row, dtype=samebits.int64) for row in itertools.chain(added, digests))


def main() -> None:
    flags = parse_flags()
    samebits.set_default_device(flags.device)
    folder = find_folder(flags.model)
    model = load_model(folder)
    tokenizer = load_tokenizer(folder, model.config)
    prompts = encode_prompts(model, tokenizer, flags.prompt or [PROMPT], flags.tokens)
    stopped = flags.fine_tune is not None and not fine_tune(model, tokenizer, flags)
    print(f"digest: {samebits.digest(model) if stopped else generate(model, tokenizer, prompts, flags)}")


if __name__ == "__main__":
    run(main)
