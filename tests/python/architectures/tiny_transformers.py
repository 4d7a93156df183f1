"""Tiny versions of the architectures of `transformers`, from their default configurations with every size cut down."""

import re

import numpy as np
import torch
import transformers

# The first pattern that matches a whole field's name gives its value.
SIZES = {
    r"(\w*_)?vocab_size(_per_layer_input)?": 96,
    r"hidden_size|d_model|n_embd|embed_dim|dim|emb_dim|d_embed|embedding_size|word_embed_proj_dim": 32,
    r"(input|output)_embedding_size|pooler_hidden_size|true_hidden_size|embedding_dim|attention_hidden_size": 32,
    r"\w*intermediate_size\w*|\w*ffn_dim|d_ff|dff|n_inner|d_inner|hidden_dim|ffn_hidden_size|dim_ff|mlp_dim": 48,
    r"num_(hidden_|decoder_|encoder_)?layers|n_layers?|(en|de)coder_layers": 2,
    r"num_(attention_)?heads|n_heads?|(num_)?(en|de)coder_attention_heads|linear_num_\w+_heads": 4,
    r"num_key_value_heads|num_kv_heads": 2,
    r"\w*head_dim|d_kv|d_head|dim_head|head_size|kv_channels|\w+_lora_rank": 8,
    r"rotary_dim": 4,
    r"num_(local_)?experts|n_routed_experts|moe_num_experts": 4,
    r"num_experts_per_tok(en)?|moe_k|moe_topk": 2,
    r"n_group|topk_group|first_k_dense_replace|n_groups|mamba_n_groups": 1,
    r"state_size|mamba_d_state|chunk_size|mamba_chunk_size|hidden_size_per_layer_input": 8,
    r"image_size": 32,
    r"patch_size": 8,
    r"projection_dim|num_conv_pos_embeddings": 16,
    r"num_conv_pos_embedding_groups": 4,
    # The two runtimes draw different numbers, so a step that is to be compared must draw none.
    r"\w*(dropout|pdrop|layerdrop|drop_path|drop_rate|drop_connect|jitter_noise)\w*|mask_time_prob": 0.0,
}
TOKEN_IDS = {"pad": 0, "bos": 1, "eos": 2, "sep": 3, "cls": 4, "mask": 5, "decoder_start": 1}
LATENT = {"num_key_value_heads": 4, "num_experts_per_tok": 2}
STARTED = {"decoder_start_token_id": 0}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
WINDOWS = {"patch_size": 2, "window_size": 4, "embed_dim": 8, "depths": [2, 2], "num_heads": [2, 2]}
WAVES = {"vocab_size": 96, "conv_dim": [16] * 3, "conv_stride": [4, 2, 2], "conv_kernel": [8, 3, 2]}
BACKBONE = {"model_type": "resnet", "embedding_size": 8, **STAGES, "out_indices": [2, 3, 4]}
DETECTOR = {"backbone_config": BACKBONE, "num_queries": 5}
# What the patterns get wrong, or leave too large.
OVERRIDES = {
    **dict.fromkeys(["deepseek_v2", "deepseek_v3"], LATENT),
    **dict.fromkeys(["longt5", "switch_transformers", "t5"], STARTED),
    **dict.fromkeys(["convnext", "convnextv2", "poolformer"], STAGES | {"patch_size": 2}),
    **dict.fromkeys(["swin", "swinv2"], WINDOWS),
    **dict.fromkeys(["wav2vec2", "hubert", "wavlm", "unispeech", "wav2vec2-conformer", "data2vec-audio"], WAVES),
    **dict.fromkeys(["detr", "conditional_detr", "deformable_detr", "table-transformer"], DETECTOR),
    "bamba": {"mamba_n_heads": 8, "mamba_d_head": 8, "attn_layer_indices": [1]},
    "bit": {"embedding_size": 8, "num_groups": 2, **STAGES, "hidden_sizes": [32, 32, 64, 64]},
    "esm": {"vocab_size": 96, "pad_token_id": 0},
    "falcon_h1": {"mamba_d_ssm": 64, "mamba_n_heads": 8, "mamba_d_head": 8},
    "focalnet": {"patch_size": 2, "embed_dim": 8, "hidden_sizes": [16, 32, 64, 64], "depths": [1, 1, 1, 1]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "hunyuan_v1_dense": {"head_dim": 8},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "longformer": {"attention_window": 4},
    "led": {"attention_window": 4},
    "mamba2": {"num_heads": 8},
    "mobilebert": {"intra_bottleneck_size": 32},
    "mobilenet_v1": {"depth_multiplier": 0.25},
    "mobilenet_v2": {"depth_multiplier": 0.25},
    "nemotron": {"num_key_value_heads": 2},
    "qwen3_next": {"num_hidden_layers": 4},
    "recurrent_gemma": {"num_hidden_layers": 3, "lru_width": 32},
    "regnet": {"embedding_size": 8, "groups_width": 8, **STAGES},
    "resnet": {"embedding_size": 8, **STAGES},
    "segformer": STAGES | {"num_attention_heads": [1, 2, 2, 4], "decoder_hidden_size": 16},
    "squeezebert": {"intermediate_size": 64},
    "whisper": {"num_mel_bins": 8, "max_source_positions": 8, "begin_suppress_tokens": None},
    "yolos": {"image_size": [32, 32], "num_detection_tokens": 5},
}


def tiny_fields(kind):
    fields = {}
    for name, default in kind().to_dict().items():
        if name in kind.sub_configs and isinstance(default, dict) and kind.sub_configs[name].__name__ != "AutoConfig":
            fields[name] = tiny_fields(kind.sub_configs[name])
        elif type(default) in (int, float):
            size = next((size for pattern, size in SIZES.items() if re.fullmatch(pattern, name)), None)
            size = TOKEN_IDS.get(name.removesuffix("_token_id"), size)
            if size is not None and not isinstance(getattr(kind, name, None), property):
                fields[name] = type(default)(size)
    return fields


def numbers(*shape):
    return torch.from_numpy(np.random.RandomState(1).uniform(-1, 1, shape).astype(np.float32))


def tokens(length=16, seed=2):
    return torch.from_numpy(np.random.RandomState(seed).randint(6, 96, (2, length)))


def text():
    """The second row is padded."""
    mask = torch.tensor([[1] * 16, [1] * 13 + [0] * 3])
    return {"input_ids": tokens(), "attention_mask": mask, "labels": tokens(seed=3)}


def images(side=32):
    return {"pixel_values": numbers(2, 3, side, side)}


def labelled_images():
    return images() | {"labels": torch.tensor([0, 1])}


def boxed_images():
    boxes = torch.tensor([[0.3, 0.4, 0.2, 0.3], [0.6, 0.5, 0.5, 0.25]])
    return images() | {"labels": [{"class_labels": torch.tensor([0, 1]), "boxes": boxes}] * 2}


def captioned_images():
    return images() | {"input_ids": tokens(), "return_loss": True}


def speech():
    return {"input_values": numbers(2, 400), "labels": tokens(5)}


# By the class that makes the model: its inputs, and the architectures.
TASKS = {
    "AutoModelForCausalLM": (
        text,
        """apertus arcee bamba biogpt bitnet bloom codegen cohere cohere2 ctrl deepseek_v2 deepseek_v3 diffllama doge
        ernie4_5 ernie4_5_moe exaone4 falcon falcon_h1 falcon_mamba gemma gemma2 gemma3_text glm glm4 glm4_moe gpt2
        gpt_bigcode gpt_neo gpt_neox gpt_neox_japanese gpt_oss gptj granite granitemoe helium hunyuan_v1_dense jamba
        jetmoe lfm2 llama llama4_text mamba mamba2 minimax mistral mixtral mpt nemotron olmo olmo2 olmo3 olmoe
        openai-gpt opt persimmon phi phi3 phimoe qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next recurrent_gemma rwkv
        seed_oss smollm3 stablelm starcoder2 xglm xlnet""",
    ),
    "AutoModelForMaskedLM": (
        text,
        """albert bert big_bird camembert convbert data2vec-text deberta deberta-v2 distilbert electra ernie esm
        flaubert fnet ibert layoutlm longformer megatron-bert mobilebert modernbert mpnet nystromformer rembert roberta
        roberta-prelayernorm roformer squeezebert xlm xlm-roberta xlm-roberta-xl""",
    ),
    "AutoModelForSeq2SeqLM": (
        text,
        """bart bigbird_pegasus blenderbot blenderbot-small led longt5 m2m_100 marian mbart mt5 mvp pegasus pegasus_x
        plbart switch_transformers t5 t5gemma umt5""",
    ),
    "AutoModelForImageClassification": (
        labelled_images,
        """beit bit convnext convnextv2 data2vec-vision dinov2 dinov2_with_registers focalnet ijepa mobilenet_v1
        mobilenet_v2 poolformer regnet resnet swin swinv2 vit vit_msn""",
    ),
    "AutoModelForSemanticSegmentation": (lambda: images() | {"labels": (numbers(2, 32, 32) > 0).long()}, "segformer"),
    "AutoModelForObjectDetection": (boxed_images, "conditional_detr deformable_detr detr table-transformer yolos"),
    "AutoModel": (captioned_images, "clip siglip"),
    "AutoModelForCTC": (speech, "data2vec-audio hubert unispeech wav2vec2 wav2vec2-conformer wavlm"),
    "AutoModelForSpeechSeq2Seq": (
        lambda: {"input_features": numbers(2, 8, 16), "labels": tokens(5)},
        "whisper",
    ),
}
TASK_OF = {name: task for task, (_, names) in TASKS.items() for name in names.split()}
NAMES = sorted(TASK_OF)


def build(name):
    """The model, and a function of a dtype that gives the loss."""
    kind = transformers.CONFIG_MAPPING[name]
    config = kind(**tiny_fields(kind) | OVERRIDES.get(name, {}))
    model = getattr(transformers, TASK_OF[name]).from_config(config)

    def loss(dtype):
        inputs = TASKS[TASK_OF[name]][0]()
        is_float = lambda x: isinstance(x, torch.Tensor) and x.is_floating_point()  # noqa: E731
        return model(**{key: x.to(dtype) if is_float(x) else x for key, x in inputs.items()}).loss

    return model, loss
