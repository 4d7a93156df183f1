"""The small model in PyTorch, as a module with eager attention."""

import torch
import torch.nn.functional as F
from small_weights import images, labels, weights
from torch import nn


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.batch_norm = nn.Conv2d(2, 12, 3, stride=2, padding=1), nn.BatchNorm2d(12)
        self.layer_norm = nn.LayerNorm(12)
        self.query, self.key, self.value, self.output = (nn.Linear(12, 12) for _ in range(4))
        self.hidden, self.classes = nn.Linear(12, 20), nn.Linear(20, 5)

    def forward(self, x):
        x = F.relu(self.batch_norm(self.conv(x)))
        x = x.flatten(2).transpose(1, 2)
        h = self.layer_norm(x)
        q, k, v = (layer(h).unflatten(2, (2, 6)).transpose(1, 2) for layer in (self.query, self.key, self.value))
        scores = q @ k.mT / 6**0.5
        mixed = scores.softmax(-1) @ v
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        features = F.gelu(self.hidden(x.mean(1)))
        return self.classes(features)


torch.manual_seed(0)
model = Small().eval()
model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
with torch.no_grad():
    logits = model(torch.from_numpy(images))
    loss = F.cross_entropy(logits, torch.from_numpy(labels))
print(loss.item(), logits[0].tolist())
