"""Training steps of other people's models, written as their users write them. Nothing here knows of samebits."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


@dataclass
class Task:
    model: Any
    inputs: tuple[Any, ...]
    loss: Callable[..., Any]  # of the inputs


def integers(high: int, *shape: int) -> Any:
    return torch.from_numpy(np.random.RandomState([high, *shape]).randint(0, high, shape))


def pixels(*shape: int) -> Any:
    return integers(256, *shape).float() / 128 - 1


def llama(batch: int) -> Task:
    transformers = importlib.import_module("transformers")
    sizes = {"vocab_size": 8192, "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 4}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3, use_cache=False)
    model = transformers.LlamaForCausalLM(config)
    return Task(model, (integers(8192, batch, 256),), lambda tokens: model(tokens, labels=tokens).loss)


def bert(batch: int) -> Task:
    transformers = importlib.import_module("transformers")
    sizes = {"vocab_size": 8192, "hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 4}
    model = transformers.BertForSequenceClassification(transformers.BertConfig(**sizes, num_attention_heads=12))
    unpadded = (torch.arange(96) < integers(48, batch, 1) + 48).long()
    inputs = integers(8192, batch, 96), unpadded, integers(2, batch)
    return Task(model, inputs, lambda tokens, mask, labels: model(tokens, attention_mask=mask, labels=labels).loss)


def classifier(name: str) -> Callable[[int], Task]:
    def build(batch: int) -> Task:
        model = importlib.import_module("timm").create_model(name, num_classes=10)
        inputs = pixels(batch, 3, 224, 224), integers(10, batch)
        return Task(model, inputs, lambda images, labels: F.cross_entropy(model(images), labels))

    return build


def recurrent(kind: Any) -> Callable[[int], Task]:
    def build(batch: int) -> Task:
        embedding, layers, head = nn.Embedding(1000, 256), kind(256, 256, 2, batch_first=True), nn.Linear(256, 1000)

        def loss(tokens: Any) -> Any:
            return F.cross_entropy(head(layers(embedding(tokens))[0]).flatten(0, 1), tokens.flatten())

        return Task(nn.ModuleList([embedding, layers, head]), (integers(1000, batch, 64),), loss)

    return build


def policy(batch: int) -> Task:
    """PPO's loss for a small actor and critic. Nearly all of its time is overhead."""

    def network(outputs: int) -> Any:
        return nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))

    actor, critic = network(4), network(1)

    def loss(states: Any, actions: Any, returns: Any) -> Any:
        choice = torch.distributions.Categorical(logits=actor(states), validate_args=False)
        ratio = (choice.log_prob(actions) + 1.386).exp()
        gain = torch.min(ratio * returns, ratio.clamp(0.8, 1.2) * returns).mean()
        return F.mse_loss(critic(states).flatten().float(), returns) - gain - 0.01 * choice.entropy().mean()

    return Task(nn.ModuleList([actor, critic]), (pixels(batch, 8), integers(4, batch), pixels(batch)), loss)


BUILDERS: dict[str, Callable[[int], Task]] = {
    "llama": llama,
    "bert": bert,
    "vit": classifier("vit_tiny_patch16_224"),
    "resnet": classifier("resnet18"),
    "mobilenet": classifier("mobilenetv3_large_100"),
    "convnext": classifier("convnext_atto"),
    "lstm": recurrent(nn.LSTM),
    "policy": policy,
    "deit": classifier("deit_small_patch16_224"),
    "resnet50": classifier("resnet50"),
    "efficientnet": classifier("efficientnet_b0"),
    "gru": recurrent(nn.GRU),
}


def training_step(task: Task, bfloat16: bool, fused: bool) -> Callable[[], float]:
    """A function that takes one step of AdamW with clipping, and returns the loss before it."""
    optimizer = torch.optim.AdamW(task.model.parameters(), lr=1e-4, fused=fused or None)

    def step() -> float:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = task.loss(*task.inputs)
        loss.backward()
        nn.utils.clip_grad_norm_(task.model.parameters(), 1.0)
        optimizer.step()
        return float(loss.item())

    return step
