"""Hugging Face's Trainer with LoRA, dropout, accumulation and shuffling. An argument names a checkpoint."""

import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

torch.manual_seed(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
model = LlamaForCausalLM(LlamaConfig(vocab_size=200, **sizes))
model = get_peft_model(
    model, LoraConfig(r=4, lora_dropout=0.1, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
)
texts = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(200, (40, 24))]
arguments = TrainingArguments(
    "out",
    max_steps=8,
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    gradient_checkpointing=True,
    learning_rate=1e-2,
    lr_scheduler_type="cosine",
    warmup_steps=2,
    save_steps=3,
    report_to="none",
    disable_tqdm=True,
    use_cpu=True,
)
Trainer(model, arguments, train_dataset=texts).train(resume_from_checkpoint=sys.argv[1] if sys.argv[1:] else None)
