"""Trains with variants of GRPOTrainer, and prints how far their log-probabilities are from the sampler's."""

import json
import sys
from pathlib import Path

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

sys.path.append(str(Path(__file__).parents[3] / "examples"))
from exact_grpo import ExactGRPOTrainer

WORDS = ["<pad>", "<eos>", *(f"w{i}" for i in range(98))]
PROMPTS = ["w1 w2", "w3 w4 w5 w6 w7 w8 w9", "w10 w11 w12", "w13 w14 w15 w16 w17 w18"]


def with_positions(_, args, kwargs):
    if kwargs.get("position_ids") is None:
        kwargs["position_ids"] = (kwargs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
    return args, kwargs


def without_positions(_, args, kwargs):
    return args, kwargs | ({"position_ids": None} if torch.is_grad_enabled() else {})


def compare(trainer_class, hook=None, **options):
    torch.manual_seed(0)
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "initializer_range": 0.2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "attention_dropout": options.pop("dropout", 0.0)}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(WORDS), pad_token_id=0, eos_token_id=1, **sizes, **heads))
    if hook:
        model.model.register_forward_pre_hook(hook, with_kwargs=True)
    sampled, differences = {}, {"padded": [], "unpadded": []}
    generate = model.generate

    def generate_and_keep(**inputs):
        result = generate(**inputs, return_dict_in_generate=True, output_scores=True)
        new = result.sequences[:, -len(result.scores) :]
        log_probs = torch.stack(result.scores, 1).log_softmax(-1).gather(-1, new[..., None]).squeeze(-1)
        sampled.update(zip(map(tuple, result.sequences.tolist()), log_probs, strict=True))
        return result.sequences

    class Watched(trainer_class):
        def _get_per_token_logps_and_entropies(self, model, tokens, mask, count, *args, **kwargs):
            found = super()._get_per_token_logps_and_entropies(model, tokens, mask, count, *args, **kwargs)
            assert found[0].requires_grad
            for row, seen, log_probs in zip(tokens, mask.bool(), found[0].detach(), strict=True):
                difference = (log_probs - sampled[tuple(row.tolist())])[seen[-count:]]
                differences["unpadded" if seen[0] else "padded"] += difference.abs().tolist()
            return found

    model.generate = generate_and_keep
    batches = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "num_generations": 2}
    quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True, "use_cpu": True}
    config = GRPOConfig(
        "out", max_steps=3, max_completion_length=12, learning_rate=1e-2, temperature=0.7, **batches, **quiet, **options
    )
    Watched(
        model=model,
        reward_funcs=lambda completions, **_: [float(text.count("1")) for text in completions],
        args=config,
        train_dataset=Dataset.from_dict({"prompt": PROMPTS}),
        processing_class=tokenizer,
    ).train()
    return {
        rows: {"tokens": len(found), "differ": sum(x != 0 for x in found), "largest": max(found)}
        for rows, found in differences.items()
    }


bf16 = sys.argv[1] == "bfloat16"  # Accelerate fixes the precision for the whole process
results = {
    "TRL": compare(GRPOTrainer, bf16=bf16),
    "positions alone": compare(GRPOTrainer, with_positions, bf16=bf16),
    "head alone": compare(ExactGRPOTrainer, without_positions, bf16=bf16),
    "both": compare(ExactGRPOTrainer, bf16=bf16),
    "attention dropout": compare(ExactGRPOTrainer, bf16=bf16, dropout=0.1, disable_dropout=True),
}
print(json.dumps(results))
