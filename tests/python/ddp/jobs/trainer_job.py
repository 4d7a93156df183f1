"""Hugging Face's Trainer, which prints its losses as JSON. An argument names a checkpoint, and BUCKET_MB sets DDP's.

The weights and the data come from NumPy, so that plain PyTorch can be compared unless DROPOUT is set.
"""

import json
import os
import sys

import numpy as np
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

numbers = np.random.default_rng(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
model = LlamaForCausalLM(LlamaConfig(vocab_size=200, attention_dropout=float(os.environ.get("DROPOUT", 0)), **sizes))
for parameter in model.parameters():
    parameter.data = torch.from_numpy(numbers.uniform(-0.3, 0.3, parameter.shape)).float()
texts = [{"input_ids": tokens, "labels": tokens} for tokens in torch.from_numpy(numbers.integers(200, size=(64, 24)))]
arguments = TrainingArguments(
    "out",
    max_steps=6,
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    train_sampling_strategy="random" if "DROPOUT" in os.environ else "sequential",
    learning_rate=1e-2,
    save_steps=3,
    logging_steps=1,
    ddp_bucket_cap_mb=float(os.environ.get("BUCKET_MB", 25)),
    report_to="none",
    disable_tqdm=True,
    use_cpu=True,
)
trainer = Trainer(model, arguments, train_dataset=texts)
trainer.train(resume_from_checkpoint=sys.argv[1] if sys.argv[1:] else None)
if trainer.is_world_process_zero():
    print(json.dumps([entry["loss"] for entry in trainer.state.log_history if "loss" in entry]))
