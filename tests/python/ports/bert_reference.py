"""A tiny BERT from transformers, with both pretraining heads and eager attention, on a padded batch.

Writes its weights and inputs to the file that is named.
"""

import sys

import torch
from checkpoints import randomise, save
from transformers import BertConfig, BertForPreTraining

torch.manual_seed(0)
sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 56}
config = BertConfig(**sizes, vocab_size=53, max_position_embeddings=16, attn_implementation="eager")
model = BertForPreTraining(config).eval()
randomise(model)
places = torch.arange(10)
mask = (places < torch.tensor([[10], [7], [5], [8]])).long()
inputs = {
    "input_ids": torch.randint(1, 53, (4, 10)) * mask,
    "attention_mask": mask,
    "token_type_ids": (places >= torch.tensor([[6], [3], [2], [4]])) * mask,
    "labels": torch.randint(1, 53, (4, 10)).masked_fill((torch.rand(4, 10) < 0.6) | (mask == 0), -100),
    "next_sentence_label": torch.tensor([0, 1, 1, 1]),
}
save(sys.argv[1], model, inputs)

with torch.no_grad():
    output = model(**inputs)
logits, loss = output.prediction_logits, output.loss
print(loss.item(), logits[0, -1, :4].tolist())
