"""A tiny model of each of timm's families, which are its modules, for images of 64 by 64 unless they need others."""

import functools

import numpy as np
import timm
import torch

ONES, WIDTHS, HEADS = (1, 1, 1, 1), (8, 16, 32, 48), (1, 2, 2, 4)
VIT = {"img_size": 64, "embed_dim": 32, "depth": 2, "num_heads": 4}
SWIN = {"img_size": 64, "embed_dim": 8, "depths": (2, 2), "num_heads": (1, 2), "window_size": 4}
# By family, the name or class of a model, and what to change in it.
MODELS = {
    "beit": ("beit_base_patch16_224", VIT),
    "byobnet": ("test_byobnet", {}),
    "cait": ("cait_xxs24_224", VIT),
    "coat": ("coat_tiny", {"img_size": 64, "embed_dims": [16] * 4, "serial_depths": ONES, "parallel_depth": 1}),
    "convit": ("convit_tiny", VIT | {"embed_dim": 8, "local_up_to_layer": 1}),
    "convmixer": (timm.models.ConvMixer, {"dim": 16, "depth": 2}),
    "convnext": ("test_convnext", {"depths": ONES}),
    "cpubone": ("cpubone_nano", {"width_list": [8, 16, 16, 32, 32], "head_widths": (32, 32)}),
    "crossvit": (
        "crossvit_tiny_240",
        {"img_size": 96, "img_scale": (1, 1), "embed_dim": [12, 24], "depth": [[1, 1, 0]]},
    ),
    "cspnext": ("cspnext_tiny", {"widen_factor": 0.125}),
    "davit": ("davit_tiny", {"depths": ONES, "embed_dims": WIDTHS, "num_heads": HEADS}),
    "deit": ("deit_tiny_distilled_patch16_224", VIT),
    "densenet": ("densenet121", {"growth_rate": 8, "block_config": (2, 2, 2, 2)}),
    "dla": ("dla34", {"channels": [4, 8, 8, 16, 16, 32]}),
    "dpn": ("dpn68", {"k_r": 8, "groups": 4, "k_sec": (2, 1, 1, 1)}),
    "edgenext": ("edgenext_small", {"depths": (1, 2, 2, 2), "dims": (16, 32, 32, 48)}),
    "efficientformer": ("efficientformer_l1", {"depths": (1, 1, 1, 2), "embed_dims": WIDTHS, "side": 224}),
    "efficientformer_v2": ("efficientformerv2_s0", {"img_size": 64, "depths": (1, 1, 2, 2), "embed_dims": WIDTHS}),
    "efficientnet": ("test_efficientnet", {}),
    "efficientvim": ("efficientvim_m1", {"embed_dim": (16, 24, 32), "depths": (1, 1, 1), "side": 128}),
    "efficientvit_mit": ("efficientvit_b0", {"depths": (1, 1, 1, 1, 1), "head_widths": (32, 32)}),
    "efficientvit_msra": ("efficientvit_m0", {"img_size": 128, "embed_dim": [16, 32, 48], "depth": [1, 1, 1]}),
    "emo": ("emo_1m", {"depths": (1, 1, 2, 2)}),
    "eva": ("eva02_tiny_patch14_224", VIT | {"img_size": 56}),
    "fasternet": ("fasternet_t0", {"embed_dim": 8, "depths": ONES}),
    "fastvit": ("fastvit_s12", {"layers": ONES, "embed_dims": (8, 16, 32, 64)}),
    "focalnet": (timm.models.FocalNet, {"depths": ONES, "embed_dim": 8}),
    "gcvit": (
        timm.models.GlobalContextVit,
        {"img_size": 64, "depths": (2, 2, 2, 1), "embed_dim": 8, "num_heads": HEADS},
    ),
    "gemma4_vit": ("gemma4_vit_167m", VIT | {"head_dim": 8, "intermediate_size": 48}),
    "ghostnet": ("ghostnet_050", {}),
    "hiera": ("hiera_tiny_224", {"img_size": (64, 64), "embed_dim": 8, "stages": ONES}),
    "hieradet_sam2": ("sam2_hiera_tiny", {"embed_dim": 8, "stages": (1, 1, 2, 1), "global_att_blocks": (3,)}),
    "inception_next": ("inception_next_atto", {"depths": ONES, "dims": WIDTHS}),
    "lcnetv2": ("lcnetv2_small", {"scale": 0.25}),
    "levit": ("levit_128s", {"img_size": 96, "embed_dim": (16, 32, 48), "num_heads": (1, 2, 2), "depth": (1, 1, 1)}),
    "mambaout": ("test_mambaout", {}),
    "maxxvit": ("test_maxvit", {"img_size": 64}),
    "metaformer": (timm.models.MetaFormer, {"depths": ONES, "dims": (8, 16, 32, 64)}),
    "mlp_mixer": (timm.models.MlpMixer, {"img_size": 64, "num_blocks": 2, "embed_dim": 16}),
    "mobilenetv3": ("mobilenetv3_small_050", {}),
    "mobilevit": ("mobilevit_xxs", {}),
    "naflexvit": ("naflexvit_base_patch16_siglip", {"embed_dim": 32, "depth": 2, "num_heads": 4}),
    "nest": (
        timm.models.Nest,
        {"img_size": 64, "embed_dims": (8, 16, 32), "num_heads": (1, 2, 4), "depths": (1, 1, 1)},
    ),
    "nfnet": ("test_nfnet", {}),
    "pit": ("pit_xs_224", {"img_size": 64, "base_dims": [8, 8, 8], "depth": [1, 1, 1]}),
    "pvt_v2": ("pvt_v2_b0", {"depths": ONES, "embed_dims": WIDTHS, "num_heads": HEADS}),
    "qwen3_vit": ("qwen3_vit_88m", VIT),
    "rdnet": ("rdnet_tiny", {"num_init_features": 16, "growth_rates": [8] * 7, "num_blocks_list": [1] * 7}),
    "repghost": ("repghostnet_050", {}),
    "repvit": ("repvit_m0_9", {"embed_dim": WIDTHS, "depth": (2, 2, 2, 1)}),
    "res2net": ("res2net50d", {"layers": ONES, "channels": (16, 16, 32, 32)}),
    "resnest": ("resnest14d", {"stem_width": 8, "channels": (8, 16, 16, 32)}),
    "resnet": ("test_resnet", {}),
    "resnetv2": ("resnetv2_18", {"layers": ONES, "channels": WIDTHS}),
    "rexnet": ("rexnet_100", {"width_mult": 0.25}),
    "sequencer": ("sequencer2d_s", {"layers": ONES, "embed_dims": [16] * 4, "hidden_sizes": [8] * 4}),
    "shvit": ("shvit_s1", {"embed_dim": (16, 32, 48), "depth": (1, 1, 1), "partial_dim": (4, 8, 12), "side": 128}),
    "sknet": ("skresnet18", {"layers": ONES, "channels": WIDTHS}),
    "starnet": ("starnet_s050", {}),
    "swiftformer": ("swiftformer_xs", {"layers": (2, 1, 1, 1), "embed_dims": WIDTHS}),
    "swin_transformer": ("swin_tiny_patch4_window7_224", SWIN),
    "swin_transformer_v2": ("swinv2_tiny_window8_256", SWIN),
    "swin_transformer_v2_cr": ("swinv2_cr_tiny_224", SWIN),
    "tiny_vit": ("tiny_vit_5m_224", {"embed_dims": WIDTHS, "depths": ONES, "num_heads": HEADS}),
    "tinynext": ("tinynext_m", {"dims": WIDTHS, "depths": ONES}),
    "tnt": ("tnt_s_patch16_224", {"img_size": 64, "embed_dim": 24, "inner_dim": 8, "depth": 2}),
    "tresnet": ("tresnet_l", {"layers": ONES, "width_factor": 0.125}),
    "twins": ("twins_svt_small", {"embed_dims": WIDTHS, "num_heads": HEADS, "depths": (2, 2, 1, 1)}),
    "visformer": ("visformer_tiny", {"img_size": 64, "embed_dim": 48, "depth": (1, 1, 1)}),
    "vision_transformer": ("test_vit", VIT),
    "vision_transformer_hybrid": ("vit_tiny_r_s16_p8_224", VIT),
    "vision_transformer_relpos": ("test_vit_relpos", VIT),
    "vision_transformer_sam": ("samvit_base_patch16", VIT | {"global_attn_indexes": [1], "window_size": 2}),
    "volo": (
        timm.models.VOLO,
        {"img_size": 64, "layers": ONES, "embed_dims": (16, 32, 32, 32), "num_heads": (2, 4, 4, 4)},
    ),
    "xcit": ("xcit_nano_12_p8_224", VIT),
}
NAMES = sorted(MODELS)


def build(name):
    """The model, and a function of a dtype that gives the loss."""
    variant, options = MODELS[name]
    options = dict(options)
    side = options.pop("side", None) or np.max(options.get("img_size", 64))
    make = functools.partial(timm.create_model, variant) if isinstance(variant, str) else variant
    model = make(num_classes=5, **options)
    for module in model.modules():  # the two runtimes draw different numbers, so a step to be compared must draw none
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        for rate in ("drop_prob", "drop_rate"):
            if hasattr(module, rate):
                setattr(module, rate, 0.0)
    images = torch.from_numpy(np.random.RandomState(1).uniform(-1, 1, (3, 3, side, side)).astype(np.float32))

    def loss(dtype):
        scores = model(images.to(dtype))
        return torch.nn.functional.cross_entropy(scores[0] if isinstance(scores, tuple) else scores, torch.arange(3))

    return model, loss
