"""A tiny ViT from transformers, with fused attention, trained for a step and then run again.

Writes its first weights and its inputs to the file that is named.
"""

import sys

import torch
from checkpoints import randomise, save
from transformers import ViTConfig, ViTForImageClassification

torch.manual_seed(0)
sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 44}
config = ViTConfig(**sizes, image_size=12, patch_size=4, num_labels=7, attn_implementation="sdpa")
model = ViTForImageClassification(config).train()
randomise(model)
inputs = {"pixel_values": torch.randn(3, 3, 12, 12), "labels": torch.tensor([4, 0, 6])}
save(sys.argv[1], model, inputs)

optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=0.01)
loss = model(**inputs).loss
loss.backward()
torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
optimizer.step()

with torch.no_grad():
    logits = model(inputs["pixel_values"]).logits
print(loss.item(), logits[0].tolist())
