"""A tiny bottleneck ResNet from transformers. Writes its weights and inputs to the file that is named."""

import sys

import torch
from checkpoints import randomise, save
from transformers import ResNetConfig, ResNetForImageClassification

torch.manual_seed(0)
config = ResNetConfig(embedding_size=8, hidden_sizes=[32, 48], depths=[1, 2], layer_type="bottleneck", num_labels=5)
model = ResNetForImageClassification(config).eval()
randomise(model)
pictures, labels = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8), torch.tensor([3, 1])
save(sys.argv[1], model, {"pictures": pictures, "labels": labels})

mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
pixels = (pictures.permute(0, 3, 1, 2).contiguous().float() / 255 - mean[:, None, None]) / std[:, None, None]
with torch.no_grad():
    output = model(pixels, labels=labels)
logits, loss = output.logits, output.loss
print(loss.item(), logits[0].tolist())
