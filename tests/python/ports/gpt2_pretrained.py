"""The published GPT-2 on 128 tokens. Downloads it, and writes its weights and inputs to the file that is named."""

import sys

import torch
from checkpoints import save
from transformers import AutoTokenizer, GPT2LMHeadModel

NAME = "openai-community/gpt2"
TEXT = """The ferry left the harbour a little after six, with nine cars, a tractor and a crate of hens on board. Nobody
spoke much. The mate went round with the tickets, and then stood at the rail to watch the lighthouse slide by. At seven
the fog had lifted, and the island lay ahead, low and green, with smoke rising from two of its chimneys. A woman who had
not been home for thirty years asked whether the school was still open. It had closed in the spring, he told her, when
the last family with children moved to the mainland, but the shop was doing well, and there was talk of a new pier. She
nodded, buttoned her coat, and went below to look for a cup of tea."""

model = GPT2LMHeadModel.from_pretrained(NAME).eval()
ids = torch.tensor([AutoTokenizer.from_pretrained(NAME).encode(" ".join(TEXT.split()))[:128]])
assert ids.shape == (1, 128)
save(sys.argv[1], model, {"ids": ids}, heads=model.config.n_head, layers=model.config.n_layer)

with torch.no_grad():
    output = model(ids, labels=ids)
logits, loss = output.logits, output.loss
print(loss.item(), logits[0, -1, :4].tolist())
