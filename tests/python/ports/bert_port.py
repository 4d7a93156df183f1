"""BERT from torch.nn's modules: sequence first, with fused attention and one matrix for query, key and value."""

import sys

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import nn

WORDS, PLACES, WIDTH, INNER, HEADS, DEPTH = 53, 16, 24, 56, 3, 2


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(WIDTH, HEADS)
        self.up, self.down = nn.Linear(WIDTH, INNER), nn.Linear(INNER, WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, eps=1e-12), nn.LayerNorm(WIDTH, eps=1e-12)

    def forward(self, x, padding):
        attended, _ = self.attention(x, x, x, key_padding_mask=padding, need_weights=False)
        y = self.norm1(x + attended)
        hidden = F.gelu(self.up(y))
        return self.norm2(y + self.down(hidden))

    def load(self, w):
        weights = [w[f"attention.self.{part}.weight"] for part in ("query", "key", "value")]
        biases = [w[f"attention.self.{part}.bias"] for part in ("query", "key", "value")]
        self.attention.in_proj_weight.copy_(torch.cat(weights))
        self.attention.in_proj_bias.copy_(torch.cat(biases))
        self.attention.out_proj.weight.copy_(w["attention.output.dense.weight"])
        self.attention.out_proj.bias.copy_(w["attention.output.dense.bias"])
        self.norm1.load_state_dict(under(w, "attention.output.LayerNorm."))
        self.up.load_state_dict(under(w, "intermediate.dense."))
        self.down.weight.copy_(w["output.dense.weight"])
        self.down.bias.copy_(w["output.dense.bias"])
        self.norm2.load_state_dict(under(w, "output.LayerNorm."))


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.places = nn.Embedding(PLACES, WIDTH)
        self.segments = nn.Embedding(2, WIDTH)
        self.gain, self.shift = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(DEPTH))
        self.transform, self.head_norm = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH, eps=1e-12)
        self.word_bias = nn.Parameter(torch.zeros(WORDS))
        self.pooler, self.follows = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 2)

    def forward(self, tokens, segments, mask):
        """`tokens` and `segments` are [time, batch], and `mask` is [batch, time] with 0 for padding."""
        x = self.words(tokens) + self.places(torch.arange(len(tokens)))[:, None] + self.segments(segments)
        x = F.layer_norm(x, (WIDTH,), self.gain, self.shift, eps=1e-12)
        padding = mask == 0
        for layer in self.layers:
            x = layer(x, padding)
        features = self.head_norm(F.gelu(self.transform(x)))
        word_scores = F.linear(features, self.words.weight, self.word_bias)
        pooled = torch.tanh(self.pooler(x[0]))
        return word_scores, self.follows(pooled)

    def load(self, w):
        self.words.weight.copy_(w["bert.embeddings.word_embeddings.weight"])
        self.places.weight.copy_(w["bert.embeddings.position_embeddings.weight"])
        self.segments.weight.copy_(w["bert.embeddings.token_type_embeddings.weight"])
        self.gain.copy_(w["bert.embeddings.LayerNorm.weight"])
        self.shift.copy_(w["bert.embeddings.LayerNorm.bias"])
        for index, layer in enumerate(self.layers):
            layer.load(under(w, f"bert.encoder.layer.{index}."))
        self.transform.load_state_dict(under(w, "cls.predictions.transform.dense."))
        self.head_norm.load_state_dict(under(w, "cls.predictions.transform.LayerNorm."))
        self.word_bias.copy_(w["cls.predictions.bias"])
        self.pooler.weight.copy_(w["bert.pooler.dense.weight"])
        self.pooler.bias.copy_(w["bert.pooler.dense.bias"])
        self.follows.load_state_dict(under(w, "cls.seq_relationship."))


def under(tensors, prefix):
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


torch.manual_seed(0)
stored = load_file(sys.argv[1])
batch = under(stored, "input.")
bert = Bert().eval()
with torch.no_grad():
    bert.load(stored)
    scores, order = bert(batch["input_ids"].T, batch["token_type_ids"].T, batch["attention_mask"])
    targets = batch["labels"].T.flatten()
    word_loss = F.cross_entropy(scores.flatten(0, 1), targets)
    order_loss = F.cross_entropy(order, batch["next_sentence_label"])
    loss = word_loss + order_loss
logits = scores.transpose(0, 1)
print(loss.item(), logits[0, -1, :4].tolist())
