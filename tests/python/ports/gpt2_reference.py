"""A tiny GPT-2 from transformers, with eager attention. Writes its weights and inputs to the file that is named."""

import sys

import torch
from checkpoints import randomise, save
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
sizes = {"vocab_size": 61, "n_positions": 16, "n_embd": 32, "n_layer": 2, "n_head": 4}
config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation="eager")
model = GPT2LMHeadModel(config).eval()
randomise(model)
ids = torch.randint(61, (2, 11))
save(sys.argv[1], model, {"ids": ids}, heads=config.n_head, layers=config.n_layer)

with torch.no_grad():
    output = model(ids, labels=ids)
logits, loss = output.logits, output.loss
print(loss.item(), logits[0, -1, :4].tolist())
