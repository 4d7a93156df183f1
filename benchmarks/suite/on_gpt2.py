"""GPT-2 124M in examples/gpt2.py and in `transformers`, with the same made-up weights.

Both fill a key-value cache, compute the logits of the last position only, and choose the likeliest token.
"""

import functools
import importlib
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from suite import work
from suite.work import Work

DECODED = 128  # tokens after which decoding starts again from the prompt


def load_shared_weights(runtime: Any, model: Any) -> None:
    def made_up(name: str, shape: tuple[int, ...]) -> Any:
        values = work.uniform(zlib.crc32(name.encode()), *shape, bound=0.04)
        return runtime.from_numpy(values + 1 if len(shape) == 1 and name.endswith("weight") else values)

    model.load_state_dict({name: made_up(name, tuple(tensor.shape)) for name, tensor in model.state_dict().items()})


@functools.cache
def model_on(runtime: Any) -> Any:
    if runtime.__name__ == "samebits":
        gpt2 = importlib.import_module("gpt2")
        model = body = gpt2.Gpt2(gpt2.Config())
    else:
        transformers = importlib.import_module("transformers")
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
        body = model.transformer
    load_shared_weights(runtime, body)
    return model.eval()


def logits_on_samebits(runtime: Any, prompt: list[int], count: int) -> Iterator[Any]:
    gpt2 = importlib.import_module("gpt2")
    return (logits for _, logits in gpt2.decode(model_on(runtime), [prompt], [gpt2.Sampler()], count))


def logits_on_transformers(torch: Any, prompt: list[int], count: int) -> Iterator[Any]:
    """A bare loop, which has less overhead than `generate`."""
    tokens, cache = prompt, None
    for _ in range(count):
        with torch.inference_mode():
            output = model_on(torch)(torch.tensor([tokens]), cache=cache, use_cache=True, logits_to_keep=1)
            tokens, cache = [int(output.logits.argmax())], output.cache
        yield output.logits


def make_work(runtime: Any, prompt_length: int, decoding: bool) -> Work:
    prompt = [int(token) for token in np.random.RandomState(0).randint(50257, size=prompt_length)]
    logits_of = logits_on_samebits if runtime.__name__ == "samebits" else logits_on_transformers
    if not decoding:
        return Work(lambda: next(logits_of(runtime, prompt, 1)))

    def endless() -> Iterator[Any]:
        while True:
            yield from logits_of(runtime, prompt, 1 + DECODED)  # a turn's median passes over the rare prefill

    return Work(functools.partial(next, endless()), work.CHECKED_STEPS)
