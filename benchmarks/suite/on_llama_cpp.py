"""llama.cpp on the same language model, unquantised. It is shown beside the others, and is no peer of theirs.

Its own benchmark runs random tokens through the model, and reports the times.
"""

import functools
import importlib
import json
import subprocess
from pathlib import Path

from suite import rows
from suite.runtimes import LLAMA_CPP, ROOT
from suite.work import Work


@functools.cache
def model_file(dtype: str) -> Path:
    """The weights as GGUF. There is no tokenizer, and the rotated pairs keep their order, since only time counts."""
    gguf, torch, transformers = map(importlib.import_module, ("gguf", "torch", "transformers"))
    model = transformers.AutoModelForCausalLM.from_pretrained(rows.LANGUAGE_MODEL, dtype=torch.float32)
    config, path = model.config, ROOT / f"build/language-model-{dtype}.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType["BF16" if dtype == "bfloat16" and weight.dim() > 1 else "F32"]
        values = gguf.quantize(weight.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values, raw_dtype=kind)
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()
    return path


class LlamaCpp:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.version = next((LLAMA_CPP / "conda-meta").glob("llama.cpp-*")).name.split("-")[1]

    def reset(self) -> None:
        """It keeps nothing."""

    def generation(self, dtype: str, batch: int, tokens: int) -> Work:
        options = {"-m": model_file(dtype), "-t": self._threads, "-tb": self._threads, "-c": 2 * batch * rows.PROMPT}
        options |= {"-npp": rows.PROMPT, "-ntg": max(tokens, 1), "-npl": batch, "--output-format": "jsonl"}
        command = [str(LLAMA_CPP / "bin/llama-batched-bench"), *(str(x) for pair in options.items() for x in pair)]

        def seconds() -> float:
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            (report,) = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
            return float(report["t_tg" if tokens else "t_pp"])

        return Work(seconds, checked_calls=0, times_itself=True)
