"""The expressions of sweep.py. In each, the work is proportional to `n`, which is 1 and then 10.

`x`, `u` and `pos` make float32 leaves within (-3, 3), (0, 1) and (1, 4), and `c` makes one without a gradient.
`i(k, ...)` makes indices below k. Each is made once, outside the timing.
"""


def each(template: str, names: str) -> list[str]:
    return [template.replace("$", name) for name in names.split()]


ROWS = "256 * n, 1024"
X, U, POS, C = (f"{maker}({ROWS})" for maker in ("x", "u", "pos", "c"))
LINES, IMAGES, VOLUMES = "x(8 * n, 32, 1024)", "x(8 * n, 32, 32, 32)", "x(2 * n, 16, 16, 24, 24)"
LOGITS, LABELS = "x(256 * n, 1000)", "i(1000, 256 * n)"
STATE = f"[c({ROWS})], [c({ROWS})]"
ADAM = "lr=1e-3, beta1=0.9, beta2=0.99, weight_decay=0.1, eps=1e-8, amsgrad=False, maximize=False"

ELEMENTWISE = [
    *each(
        f"$({X})",
        """abs angle asinh atan ceil cos cosh erf erfc exp exp2 expm1 floor frac neg rad2deg relu round sgn sigmoid sign
        sin sinc sinh tan tanh trunc clone special.erfcx special.log_ndtr F.elu F.gelu F.glu F.hardshrink F.hardsigmoid
        F.hardswish F.hardtanh F.leaky_relu F.logsigmoid F.mish F.silu F.softplus F.softshrink F.dropout""",
    ),
    *each(f"$({U})", "acos asin atanh erfinv logit special.ndtri special.entr"),
    *each(f"$({POS})", "acosh digamma lgamma log log10 log1p log2 reciprocal rsqrt sqrt"),
    *each(
        f"$({X}, {POS})",
        """add sub rsub mul div atan2 fmax fmin fmod remainder hypot logaddexp logaddexp2 maximum minimum xlogy
        special.xlog1py clamp_min clamp_max clamp""",
    ),
    *each(f"$({X}, 0.7)", "clamp clamp_min clamp_max A.add.Scalar A.mul.Scalar A.div.Scalar fmod remainder"),
    *each(f"$({C}, {POS}.detach())", "floor_divide nextafter"),
    *each(f"$({X}, {X}, {U})", "addcdiv addcmul lerp"),
    *each(f"{POS}.pow($)", "2 0.3 " + X.replace(" ", "")),
    f"2 ** {X}",
    f"lerp({X}, {X}, 0.3)",
    f"{X}.div({POS}, rounding_mode='floor')",
    f"{X}.round(decimals=2)",
    f"{POS}.add(1).mvlgamma(2)",
    f"F.threshold({X}, 0.5, 2.0)",
    f"F.prelu({IMAGES}, x(32))",
    f"F.rrelu({X}, training=True)",
    f"{X}.bfloat16()",
    f"{X}.t().contiguous()",
    f"cat([{X}, {X}], 1)",
]
REDUCTIONS = [
    *each(f"$({X})", "sum mean max min median nanmedian nansum var linalg.vector_norm trace"),
    *each(
        f"$({X}, 1)",
        """sum mean amax amin max min argmax argmin median nanmedian var std var_mean std_mean logsumexp cumsum
        logcumsumexp softmax log_softmax A._safe_softmax sort kthvalue""",
    ),
    *each(f"$({X}, 0)", "sum amax argmax cumsum softmax"),
    *each(f"$(1 + {X} / 64, 1)", "prod cumprod"),
    f"aminmax({C}, dim=1)",
    f"mode(i(50, {ROWS}).float())",
    f"{X}.norm(3, 1)",
    f"{X}.renorm(2, 0, 30.0)",
    f"histc({C}, 100, -3, 3)",
    "c(16 * n, 50_000).topk(50)",
    "x(262_144 * n).sort()",
]
TABLE, TOKENS = "x(4_000 * n, 128)", "i(4_000, 2048 * n)"
INDEXING = [
    f"F.embedding({TOKENS}, {TABLE})",
    "F.embedding(i(4_000, 2048 * n), c(4_000 * n, 128), max_norm=1.0)",
    *each(f"F.embedding_bag({TOKENS}.view(-1, 16), {TABLE}, mode='$')", "sum mean max"),
    f"F.embedding_bag({TOKENS}.view(-1, 16), {TABLE}, mode='sum', per_sample_weights=x(128 * n, 16))",
    *each(f"{TABLE}.$(0, {TOKENS}, x(2048 * n, 128))", "index_add index_copy"),
    f"{TABLE}.index_reduce(0, {TOKENS}, x(2048 * n, 128), 'amax')",
    f"{TABLE}[{TOKENS}]",
    f"{TABLE}.index_select(0, {TOKENS})",
    f"{X}.gather(1, i(1024, {ROWS}))",
    f"{X}.scatter_add(1, i(1024, {ROWS}), {X})",
    *each(f"{X}.scatter_reduce(1, i(1024, {ROWS}), {X}, '$')", "amax mean"),
    "c(40_000 * n, 128).index_put_((i(40_000, 32 * n),), c(128, 32 * n).t(), accumulate=True)",
    "ones(4).scatter_reduce(0, i(4, 20_000 * n), u(20_000 * n).detach(), 'prod')",
    f"{C}.put_(i(262_144, 65_536 * n), c(65_536 * n), accumulate=True)",
    "bincount(i(1000, 262_144 * n), c(262_144 * n))",
    f"{X}.unfold(1, 8, 4).clone()",
]
PRODUCTS = [
    "x(256 * n, 512) @ x(512, 512)",
    "F.linear(x(256 * n, 512), x(512, 512), x(512))",
    f"{X} @ x(1024)",
    *each("$(x(262_144 * n), x(262_144 * n))", "dot vdot"),
    f"addmv(x(256 * n), {X}, x(1024))",
    f"addr({X}, x(256 * n), x(1024))",
    "x(16 * n, 128, 64) @ x(16 * n, 64, 128)",
    *each("$(x(128, 128), x(16 * n, 128, 64), x(16 * n, 64, 128))", "baddbmm addbmm"),
    "linalg.cross(x(65_536 * n, 3), x(65_536 * n, 3))",
    "linalg.qr(c(256 * n, 64))",
    "cdist(x(64 * n, 64), x(256, 64), 1)",
    "F.pdist(x(128, 64 * n))",
]
ATTENDED = ", ".join(["x(2 * n, 8, 256, 64)"] * 3)
LAYERS = [
    f"F.conv1d({LINES}, x(32, 32, 3), x(32), padding=1)",
    f"F.conv2d({IMAGES}, x(32, 32, 3, 3), x(32), padding=1)",
    f"F.conv3d({VOLUMES}, x(16, 16, 3, 3, 3), x(16), padding=1)",
    f"F.conv_transpose2d({IMAGES}, x(32, 16, 4, 4), x(16), 2, 1)",
    "F.fold(x(8 * n, 72, 1024), 32, 3, padding=1)",
    *each(f"F.$({IMAGES}, 2)", "max_pool2d avg_pool2d max_pool2d_with_indices"),
    *each(f"F.$({IMAGES}, 3, 2, 1)", "max_pool2d avg_pool2d"),
    *each(f"F.$({IMAGES}, 7)", "adaptive_avg_pool2d adaptive_max_pool2d"),
    *each(f"F.$({VOLUMES}, 2)", "max_pool3d avg_pool3d"),
    *each(f"F.$({VOLUMES}, 5)", "adaptive_avg_pool3d adaptive_max_pool3d"),
    f"F.fractional_max_pool2d({IMAGES}, 2, 20)",
    f"F.fractional_max_pool3d({VOLUMES}, 2, 10)",
    f"F.max_unpool2d({IMAGES}, i(4096, 8 * n, 32, 32, 32), 2)",
    *each(f"F.interpolate({LINES}, scale_factor=2, mode='$')", "nearest nearest-exact linear"),
    *each(f"F.interpolate({IMAGES}, scale_factor=2, mode='$')", "nearest nearest-exact bilinear bicubic"),
    *each(f"F.interpolate({IMAGES}, 14, mode='$', antialias=True)", "bilinear bicubic"),
    *each(f"F.interpolate({VOLUMES}, scale_factor=1.5, mode='$')", "nearest nearest-exact trilinear"),
    f"F.grid_sample({IMAGES}, u(8 * n, 32, 32, 2), align_corners=False)",
    f"F.grid_sample({VOLUMES}, u(2 * n, 16, 24, 24, 3), align_corners=False)",
    *(
        f"F.pad({tensor}, [2] * {sides}, '{mode}')"
        for tensor, sides in ((LINES, 2), (IMAGES, 4), (VOLUMES, 6))
        for mode in ("reflect", "replicate")
    ),
    f"F.layer_norm({X}, [1024], x(1024), x(1024))",
    f"F.group_norm({IMAGES}, 8, x(32), x(32))",
    *each(f"F.batch_norm({IMAGES}, c(32), pos(32).detach(), x(32), x(32), $)", "True False"),
    f"torch._weight_norm({X}, x(256 * n, 1), 0)",
    f"F.scaled_dot_product_attention({ATTENDED}, is_causal=True)",
]
LOSSES = [
    *each(f"F.$({X}, {C})", "mse_loss smooth_l1_loss huber_loss"),
    *each(f"F.$({U}, {U}.detach())", "binary_cross_entropy binary_cross_entropy_with_logits"),
    *each(f"F.$({LOGITS}, {LABELS})", "cross_entropy nll_loss multi_margin_loss"),
    f"F.cross_entropy({IMAGES}, i(32, 8 * n, 32, 32))",
    "F.multilabel_margin_loss(x(256 * n, 64), i(9, 256 * n, 64) - 1)",
    "F.ctc_loss(x(200, 8 * n, 40).log_softmax(2), i(39, 8 * n, 30) + 1, [200] * 8 * n, [30] * 8 * n)",
]
RANDOM = [
    *each(f"{C}.$(0.5)", "bernoulli_ cauchy_ exponential_ geometric_ log_normal_ normal_ uniform_"),
    f"{C}.random_(100)",
    *each(f"$({POS}.detach())", "normal torch._standard_gamma torch._sample_dirichlet"),
    f"bernoulli({U}.detach())",
    *each(f"multinomial({U}.detach(), $)", "1 64,True"),
    "randperm(262_144 * n)",
    "arange(0.0, 262_144 * n)",
    *each("$(0, 1, 262_144 * n)", "linspace logspace"),
]
OPTIMIZERS = [
    *each(f"torch._fused_$_({STATE}, [{C}], [{POS}.detach()], [], [ones(())], {ADAM})", "adam adamw"),
    f"torch._fused_adagrad_({STATE}, [{POS}.detach()], [ones(())], lr=0.1, lr_decay=0, weight_decay=0, eps=1e-8, "
    "maximize=False)",
    f"torch._fused_sgd_({STATE}, [{C}], weight_decay=0, momentum=0.9, lr=0.1, dampening=0, nesterov=False, "
    "maximize=False, is_first_step=False)",
    f"torch._amp_foreach_non_finite_check_and_unscale_([{C}], zeros(1), ones(1))",
]
CASES = [*ELEMENTWISE, *REDUCTIONS, *INDEXING, *PRODUCTS, *LAYERS, *LOSSES, *RANDOM, *OPTIMIZERS]
