"""The small model in samebits, as functions with fused attention."""

from small_weights import images, labels, weights

import samebits as sb
import samebits.nn.functional as F

w = {name: sb.tensor(array) for name, array in weights.items()}


def of(layer):
    return w[f"{layer}.weight"], w[f"{layer}.bias"]


def forward(x):
    x = F.conv2d(x, *of("conv"), stride=2, padding=1)
    x = F.batch_norm(x, w["batch_norm.running_mean"], w["batch_norm.running_var"], *of("batch_norm"), training=False)
    tokens = x.relu().permute(0, 2, 3, 1).reshape(3, 16, 12)
    h = F.layer_norm(tokens, (12,), *of("layer_norm"), eps=1e-5)
    q, k, v = (F.linear(h, *of(name)).view(3, 16, 2, 6).permute(0, 2, 1, 3) for name in ("query", "key", "value"))
    mixed = F.scaled_dot_product_attention(q, k, v)
    merged = mixed.permute(0, 2, 1, 3).reshape(3, 16, 12)
    tokens = tokens + merged @ w["output.weight"].T + w["output.bias"]
    pooled = tokens.sum(1) / 16
    features = F.gelu(F.linear(pooled, *of("hidden")))
    return F.linear(features, *of("classes"))


logits = forward(sb.tensor(images))
loss = F.cross_entropy(logits, sb.tensor(labels))
print(loss.item(), logits[0].tolist())
