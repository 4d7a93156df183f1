"""Multi-head attention with its projections."""

from __future__ import annotations

import math

from samebits import _core, _types
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn import init
from samebits.nn._linear import Linear
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, exactly, new_parameter


def _additive_mask(name: str, mask: Tensor, shapes: list[tuple[int, ...]], query: Tensor) -> Tensor:
    """What a mask adds to the scores. In a bool mask, True hides a key."""
    if mask.shape not in shapes:
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"MultiheadAttention: expected {name} of shape {expected}, got {list(mask.shape)}")
    if mask.dtype == _types.bool:
        return query.new_zeros(mask.shape).masked_fill(mask, -math.inf)
    if mask.dtype not in (query.dtype, _types.float32):
        raise RuntimeError(f"MultiheadAttention: expected {name} of bool or {query.dtype}, got {mask.dtype}")
    return mask


class MultiheadAttention(Module):
    """Attention over inputs of [length, batch, features], or [batch, length, features] if `batch_first`."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise ValueError(
                f"MultiheadAttention: expected an embed_dim that is a positive multiple of num_heads, "
                f"got {embed_dim} and {num_heads}"
            )
        if not 0 <= dropout <= 1:
            raise ValueError(f"MultiheadAttention: expected a dropout between 0 and 1, got {dropout!r}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def add(name: str, is_present: bool, *shape: int) -> None:
            self.register_parameter(name, new_parameter(shape, device, dtype) if is_present else None)

        is_packed = self.kdim == self.vdim == embed_dim
        add("in_proj_weight", is_packed, 3 * embed_dim, embed_dim)
        add("q_proj_weight", not is_packed, embed_dim, embed_dim)
        add("k_proj_weight", not is_packed, embed_dim, self.kdim)
        add("v_proj_weight", not is_packed, embed_dim, self.vdim)
        add("in_proj_bias", bias, 3 * embed_dim)
        add("bias_k", add_bias_kv, 1, 1, embed_dim)
        add("bias_v", add_bias_kv, 1, 1, embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """It has PyTorch's name, which programs call. The output's weight keeps the values that `Linear` drew."""
        for weight in (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight):
            if weight is not None:
                init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            init.zeros_(self.in_proj_bias)
            init.zeros_(self.out_proj.bias)
        if self.bias_k is not None:
            init.xavier_normal_(self.bias_k)
            init.xavier_normal_(self.bias_v)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the output and, if `need_weights`, the attention weights.

        Without the weights it is `scaled_dot_product_attention`, which never stores the scores. `is_causal` is a
        promise that `attn_mask` is the causal mask.
        """
        self._check_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError("MultiheadAttention: is_causal only describes attn_mask, so pass the causal mask too")
        is_batched = query.dim() == 3
        q, k, v = self._project(query, key, value)
        mask = self._mask(attn_mask, key_padding_mask, q, len(k), is_batched)
        k, v, mask = self._with_extra_keys(k, v, mask)
        q, k, v = (x.unflatten(2, (self.num_heads, self.head_dim)).permute(1, 2, 0, 3) for x in (q, k, v))

        dropout = self.dropout if self.training else 0.0
        weights = None
        if need_weights:
            weights = self._weights(q, k, mask, dropout)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
        elif is_causal and key_padding_mask is None:
            heads = F.scaled_dot_product_attention(q, k, v, None, dropout, is_causal=True)
        else:
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout)

        output = F.linear(heads.permute(2, 0, 1, 3).flatten(2), self.out_proj.weight, self.out_proj.bias)
        if not is_batched:
            return output.squeeze(1), None if weights is None else weights.squeeze(0)
        return (output.transpose(0, 1) if self.batch_first else output), weights

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        shapes = f"{list(query.shape)}, {list(key.shape)} and {list(value.shape)}"
        if query.dim() not in (2, 3) or not query.dim() == key.dim() == value.dim():
            raise RuntimeError(f"MultiheadAttention: expected three inputs of 2 or of 3 dimensions, got {shapes}")
        if (query.shape[-1], key.shape[-1], value.shape[-1]) != (self.embed_dim, self.kdim, self.vdim):
            raise RuntimeError(
                f"MultiheadAttention: expected {self.embed_dim}, {self.kdim} and {self.vdim} features, got {shapes}"
            )
        batch_dim = 0 if self.batch_first else 1
        if key.shape[:-1] != value.shape[:-1] or (query.dim() == 3 and query.shape[batch_dim] != key.shape[batch_dim]):
            raise RuntimeError(f"MultiheadAttention: expected one batch size, and a value for each key, got {shapes}")

    def _length_first(self, x: Tensor) -> Tensor:
        if x.dim() == 2:
            return x.unsqueeze(1)
        return x.transpose(0, 1) if self.batch_first else x

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        """The queries, keys and values of all heads, each as [length, batch, embed_dim]."""
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:
            return tuple(F.linear(self._length_first(query), packed, bias).chunk(3, -1))
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if packed is None else packed.chunk(3)
        biases = (None, None, None) if bias is None else bias.chunk(3)
        inputs = map(self._length_first, (query, key, value))
        return tuple(F.linear(*operands) for operands in zip(inputs, weights, biases, strict=True))

    def _mask(
        self, attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, key_count: int, is_batched: bool
    ) -> Tensor | None:
        """Both masks as one term that broadcasts to [batch, heads, queries, keys]."""
        query_count, batch, _ = q.shape
        mask = None
        if attn_mask is not None:
            shapes = [(query_count, key_count), (batch * self.num_heads, query_count, key_count)]
            mask = _additive_mask("an attn_mask", attn_mask, shapes, q)
            mask = mask if mask.dim() == 2 else mask.unflatten(0, (batch, self.num_heads))
        if padding is not None:
            shape = (batch, key_count) if is_batched else (key_count,)
            padding = _additive_mask("a key_padding_mask", padding, [shape], q).reshape(batch, 1, 1, key_count)
            mask = padding if mask is None else mask + padding
        return mask

    def _with_extra_keys(self, k: Tensor, v: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """Appends the learned key and value of `add_bias_kv`, then the zeros of `add_zero_attn`. No mask hides them."""
        extras = [] if self.bias_k is None else [(self.bias_k, self.bias_v)]
        if self.add_zero_attn:
            extras.append((k.new_zeros(()), v.new_zeros(())))
        for extra_key, extra_value in extras:
            k = _core.cat([k, extra_key.expand(1, *k.shape[1:])])
            v = _core.cat([v, extra_value.expand(1, *v.shape[1:])])
            mask = None if mask is None else F.pad(mask, (0, 1))
        return k, v, mask

    def _weights(self, q: Tensor, k: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
        """The queries are scaled before the product, as in PyTorch, which gives the bits of `samebits run`."""
        scale = exactly(lambda: math.sqrt(1 / self.head_dim))
        scores: Tensor = (q * scale) @ k.mT
        weights = (scores if mask is None else scores + mask.to(scores.dtype)).softmax(-1)
        return F.dropout(weights, dropout) if dropout > 0 else weights
