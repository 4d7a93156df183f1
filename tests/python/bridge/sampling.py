"""Samples from the GPT-2 in a folder, and prints the text with hashes of its logits as computed in three ways."""

import hashlib
import json
import sys

import torch
import transformers

tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
prompt = tokenizer("The same bits on every machine", return_tensors="pt")


def sample(use_cache):
    torch.manual_seed(0)
    options = {"do_sample": True, "top_p": 0.9, "max_new_tokens": 8, "pad_token_id": tokenizer.eos_token_id}
    return model.generate(**prompt, **options, use_cache=use_cache, output_logits=True, return_dict_in_generate=True)


def digest(logits):
    return hashlib.sha256(logits.detach().numpy().tobytes()).hexdigest()


cached, uncached = sample(True), sample(False)
whole = model(cached.sequences[:, :-1]).logits[0, -len(cached.logits) :]
report = {"cached": digest(torch.cat(cached.logits)), "uncached": digest(torch.cat(uncached.logits))}
print(json.dumps({"text": tokenizer.decode(cached.sequences[0]), "whole": digest(whole), **report}))
