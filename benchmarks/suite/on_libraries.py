"""Other people's models on PyTorch, plain or under `samebits run`: training steps, and `generate()`."""

import functools
import importlib
from typing import Any

import numpy as np
import torch

import library_models
from suite import rows, work
from suite.on_tensors import Torch
from suite.work import Work


@functools.cache
def language_model(dtype: str) -> Any:
    transformers = importlib.import_module("transformers")
    transformers.utils.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(rows.LANGUAGE_MODEL, dtype=getattr(torch, dtype))


def share_weights(model: Any) -> None:
    """The runtimes draw different numbers, so the weights that were drawn are replaced."""
    for index, parameter in enumerate(model.parameters()):
        if parameter.numel() == 1 or parameter.min() != parameter.max():
            shape = tuple(parameter.shape)
            values = work.weight(index, shape) if len(shape) > 1 else work.uniform(index, *shape, bound=0.05)
            parameter.detach().copy_(torch.from_numpy(values))


class Libraries(Torch):
    def training(self, model: str, batch: int, bfloat16: bool = False) -> Work:
        task = library_models.BUILDERS[model](batch)
        share_weights(task.model)
        if self._channels_last and task.inputs[0].dim() == 4:
            task.model.to(memory_format=torch.channels_last)
            task.inputs = (task.inputs[0].contiguous(memory_format=torch.channels_last), *task.inputs[1:])
        task.loss = self._compiled(task.loss)
        return Work(library_models.training_step(task, bfloat16, self._fused), checked_calls=2, counts_its_model=False)

    def product(self, side: int, dtype: str) -> Work:
        a, b = (torch.from_numpy(x).to(getattr(torch, dtype)) for x in work.factors(side, side, side, "nn"))
        return Work(lambda: (a @ b)[::37, ::41].float())

    def generation(self, dtype: str, batch: int, tokens: int) -> Work:
        """With no `tokens`, the prefill and its one token. Otherwise that many more, after a prompt that is cached."""
        model = language_model(dtype)
        prompt = torch.from_numpy(np.random.RandomState(0).randint(1000, 20000, (batch, rows.PROMPT + bool(tokens))))
        options = {"attention_mask": torch.ones_like(prompt), "do_sample": False, "pad_token_id": 0}
        options |= {"return_dict_in_generate": True, "output_logits": True}
        options |= dict.fromkeys(("min_new_tokens", "max_new_tokens"), max(tokens, 1))
        if not tokens:
            return Work(lambda: model.generate(prompt, **options).logits[0])
        with torch.no_grad():
            cache = model(prompt[:, :-1], logits_to_keep=1).cache

        def run() -> Any:
            logits = model.generate(prompt, cache=cache, **options).logits[0]
            cache.crop(-tokens)
            return logits

        return Work(run)
