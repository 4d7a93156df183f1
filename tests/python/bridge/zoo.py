"""Small PyTorch models of the kinds that people train. It knows nothing of the bridge.

    python zoo.py gradients FILE MODEL...   saves each model's weights with the loss and gradients that they give
    python zoo.py train FILE MODEL...       prints, as JSON, each one's distance from FILE and its hash after 20 steps

A model's name may be followed by `:OPTIMIZER`, `:FORM` and `:compiled`.
"""

import hashlib
import json
import sys

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import jobs

STEPS, VOCABULARY = 20, 40


def integers(random, high, *shape):
    return torch.from_numpy(random.randint(high, size=shape, dtype=np.int64))


def images(random, side):
    return (integers(random, 256, 4, 3, side, side) - 128) / 128


def job(name):
    def make(dropout):
        spec = jobs.Spec(name, 4, 8) if name != "gpt" else jobs.Spec(name, 2, 16, context=8, dropout=dropout)
        make_model, make_batches = jobs.MODELS[name]
        model = nn.Sequential(make_model(torch, spec), nn.Dropout(dropout))

        def loss(model, random):
            inputs, targets = map(torch.from_numpy, next(make_batches(spec, random)))
            return functional.cross_entropy(model(inputs), targets)

        return model, loss

    return make


class ResidualBlock(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        first, second = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.branch = nn.Sequential(first, nn.BatchNorm2d(outputs), nn.ReLU(True), second, nn.BatchNorm2d(outputs))
        projection = [nn.Conv2d(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, x):
        y = self.branch(x)
        y += self.shortcut(x)
        return y.relu_()


def resnet18(_dropout):
    layers = [nn.Conv2d(3, 4, 7, 2, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in ((4, 4), (4, 8), (8, 16), (16, 32)):
        layers += [ResidualBlock(inputs, outputs, outputs // inputs), ResidualBlock(outputs, outputs, 1)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
    return model, lambda model, random: functional.cross_entropy(model(images(random, 64)), integers(random, 10, 4))


def sequence_model(make_body, run):
    def make(dropout):
        model = nn.ModuleList([nn.Embedding(VOCABULARY, 16, 0), make_body(dropout), nn.Linear(16, VOCABULARY)])

        def loss(model, random):
            text = integers(random, VOCABULARY, 3, 6)
            return functional.cross_entropy(model[2](run(model[1], model[0](text))).transpose(1, 2), text)

        return model, loss

    return make


def encoder(dropout):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, dropout, batch_first=True), 2)


def from_transformers(config, architecture, dropouts, **options):
    def make(dropout):
        import transformers

        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
        settings = getattr(transformers, config)(**sizes, **dict.fromkeys(dropouts, dropout), **options)

        def loss(model, random):
            if "image_size" in options:
                return model(images(random, 16), labels=integers(random, 2, 4)).loss
            text = integers(random, VOCABULARY, 3, 8)
            return model(
                text, attention_mask=(torch.arange(8) < torch.tensor([[8], [5], [7]])).long(), labels=text
            ).loss

        return getattr(transformers, architecture)(settings).train(), loss

    return make


BERT_DROPOUTS = ["hidden_dropout_prob", "attention_probs_dropout_prob"]
TEXT = {"vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": 1}
MODELS = {
    **{name: job(name) for name in jobs.MODELS},
    "resnet18": resnet18,
    "lstm": sequence_model(lambda p: nn.LSTM(16, 16, 2, batch_first=True, dropout=p), lambda body, x: body(x)[0]),
    "encoder": sequence_model(
        encoder, lambda body, x: body(x, src_key_padding_mask=torch.arange(6) >= torch.tensor([[6], [4], [5]]))
    ),
    "gpt2": from_transformers("GPT2Config", "GPT2LMHeadModel", ["resid_pdrop", "embd_pdrop", "attn_pdrop"], **TEXT),
    "bert": from_transformers("BertConfig", "BertForMaskedLM", BERT_DROPOUTS, intermediate_size=32, **TEXT),
    "llama": from_transformers(
        "LlamaConfig", "LlamaForCausalLM", ["attention_dropout"], intermediate_size=32, num_key_value_heads=2, **TEXT
    ),
    "vit": from_transformers(
        "ViTConfig", "ViTForImageClassification", BERT_DROPOUTS, intermediate_size=32, image_size=16, patch_size=4
    ),
}
OPTIMIZERS = {"SGD": {"momentum": 0.9, "lr": 0.01}, "Adam": {"lr": 0.003}, "AdamW": {"lr": 0.003}}
FORMS = {"plain": {"foreach": False}, "foreach": {"foreach": True}, "fused": {"fused": True}}


def first_step(name, weights=None):
    torch.manual_seed(0)
    model, loss_of = MODELS[name](0.0)
    if weights is not None:
        model.load_state_dict(weights)
    weights = {key: value.clone() for key, value in model.state_dict().items()}
    loss = loss_of(model, np.random.RandomState(0))
    loss.backward()
    return weights, loss.item(), torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


def distance(name, weights, loss, gradients):
    """The larger of the loss's relative error, and the gradients' greatest error relative to the largest of them."""
    _, our_loss, ours = first_step(name, weights)
    return max(abs(our_loss / loss - 1), ((ours - gradients).abs().max() / gradients.abs().max()).item())


def train(name, optimizer="AdamW", form="plain", compiled=""):
    torch.manual_seed(0)
    model, loss_of = MODELS[name](0.1)
    if compiled:
        model.compile(fullgraph=True)
    optimizer = getattr(torch.optim, optimizer)(
        model.parameters(), weight_decay=0.01, **OPTIMIZERS[optimizer], **FORMS[form]
    )
    random, losses = np.random.RandomState(0), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = loss_of(model, random)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    assert np.isfinite(losses).all()
    return hashlib.sha256(b"".join(x.numpy().tobytes() for x in model.state_dict().values())).hexdigest()[:16]


def main(action, path, *runs):
    names = dict.fromkeys(run.partition(":")[0] for run in runs)
    if action == "gradients":
        torch.save({name: first_step(name) for name in names}, path)
        return
    reference = torch.load(path)
    distances = {name: distance(name, *reference[name]) for name in names}
    print(json.dumps({"distances": distances, "hashes": {run: train(*run.split(":")) for run in runs}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
