"""The ordinary paths of the attention modules, for a graph that was captured with their fast paths on."""

from typing import Any

from torch.nn import functional

from samebits.torch import compat

_PADDING_MASK = 1  # of the fast paths' mask types. The others are added to the scores as they are.


def _multi_head_attention(query: Any, key: Any, value: Any, width: int, heads: int, *rest: Any) -> Any:
    in_weight, in_bias, out_weight, out_bias, mask, needs_weights, averages, mask_type = rest
    rows = {id(x): x.transpose(0, 1) for x in (query, key, value)}  # self-attention is told by identity
    padding, mask = (mask, None) if mask_type == _PADDING_MASK else (None, mask)
    result, weights = functional.multi_head_attention_forward(
        *(rows[id(x)] for x in (query, key, value)),
        *(width, heads, in_weight, in_bias, None, None, False, 0.0, out_weight, out_bias),
        training=False,
        key_padding_mask=padding,
        need_weights=needs_weights,
        attn_mask=mask.flatten(0, 1) if mask is not None and mask.dim() == 4 else mask,
        average_attn_weights=averages,
    )
    return result.transpose(0, 1), weights


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    projections, (uses_gelu, is_norm_first, eps) = rest[:4], rest[4:7]
    norms, up, down, (mask, mask_type) = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15], rest[15:]

    def attend(x: Any) -> Any:
        return _multi_head_attention(x, x, x, width, heads, *projections, mask, False, True, mask_type)[0]

    def feed_forward(x: Any) -> Any:
        return functional.linear((functional.gelu if uses_gelu else functional.relu)(functional.linear(x, *up)), *down)

    for block, (weight, bias) in zip((attend, feed_forward), norms, strict=True):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


_ORDINARY = {
    compat.FAST_ATTENTION: _multi_head_attention,
    compat.FAST_ENCODER_LAYER: _encoder_layer,
}


def write_out(module: Any) -> None:
    for fast, ordinary in _ORDINARY.items():
        for node in module.graph.nodes:
            if node.target is fast:
                node.target = ordinary
                module.recompile()
