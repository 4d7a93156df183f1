"""Calls that reach every overload that the bridge computes. Each is an expression, which is also the case's name.

These functions of a shape make the inputs, in the dtype under test. The first six require a gradient.

    x   from -4 to 4          u   from 0 to 1          pos    from 0.25 to 4
    cl  x, channels last      q   halves, with ties    odd    NaN, infinities, zeros and the activations' corners
    c   x, with no gradient   z   zeros                mask   booleans

`i(n, *shape)` gives integers below n, and `T` is `torch.tensor`. `dtype` is the dtype under test, `A` is
`torch.ops.aten`, and PyTorch's functions need no prefix. `after(f, *arguments)` calls f and gives the arguments,
`second(f, x)` gives the gradient of f(x) with its graph, and `scalars(*numbers)` gives a list of float32 tensors.
"""


def each(template, options):
    """The template with each of the options, which are a list or words, in place of `$`."""
    return [template.replace("$", option) for option in (options.split() if isinstance(options, str) else options)]


def crossed(templates, options):
    return [case for template in templates for case in each(template, options)]


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


REAL = """exp exp2 expm1 sigmoid erf erfc frac sin cos tan atan sinh cosh tanh asinh neg abs sign sgn floor ceil trunc
          round angle sinc special.erfcx special.log_ndtr relu F.elu F.selu F.celu F.hardsigmoid F.hardswish
          F.hardshrink F.softshrink F.hardtanh F.relu6 F.gelu F.silu F.mish F.softplus F.leaky_relu F.logsigmoid"""
POSITIVE = "log log2 log10 log1p sqrt rsqrt reciprocal special.entr lgamma digamma"
UNIT = "asin acos atanh logit erfinv special.ndtri"
BINARY = "add sub rsub mul div atan2 hypot logaddexp logaddexp2 maximum minimum fmax fmin clamp_min clamp_max"
DIVISIONS = "fmod remainder pow xlogy special.xlog1py"
ELEMENTWISE = [
    *each("$(x(7, 9))", REAL),
    *each("$(pos(7, 9))", POSITIVE),
    *each("special.$(x(63))", "i0 i0e"),
    *each("special.$(c(63))", "i1 i1e"),  # PyTorch 2.10 has no gradient for them in bfloat16
    *each("$(u(7, 9))", UNIT),
    *each("$(odd(20))", f"{REAL} {POSITIVE} {UNIT} acosh"),
    *each("$(x(5, 7), x(7))", BINARY),
    *each("$(pos(5, 7), pos(5, 1))", DIVISIONS),
    *each("$(odd(20, 1).detach(), odd(20).detach())", f"{BINARY} pow xlogy special.xlog1py nextafter"),
    *each("$(q(5, 7), q(5, 7))", "maximum minimum fmax fmin clamp_min clamp_max"),
    *each("$(x(5, 7), 0.3)", "add sub rsub mul div fmod remainder clamp_min clamp_max"),
    *each("A.$.Scalar(x(5, 7), 0.3)", "add sub rsub mul div"),
    *each("$(x(5, 7), x(5, 7), alpha=0.3)", "add sub rsub"),
    *each("$(x(5, 7), x(7), pos(5, 1), value=0.3)", "addcmul addcdiv"),
    *each("$(i(9, 5, 7) + 1)", "exp sqrt sigmoid sinc lgamma reciprocal special.entr"),
    *each("$(x(7, 5).t())", "tanh F.gelu F.logsigmoid F.hardswish erfinv"),
    *each("$(cl(2, 3, 4, 5), x(3, 1, 1))", "add mul hypot"),
    *each("pow(pos(5, 7), $)", "0 1 2 3 -1 -2 0.5 -0.5 1.7"),
    *crossed(["div(q(5, 7), q(7) + 4.5, rounding_mode=$)", "A.div.Scalar_mode(q(35), 1.5, rounding_mode=$)"],
             "'floor' 'trunc' None"),
    *lines("""
        acosh(pos(7, 9) + 1)
        lgamma(q(35) + 0.25)
        digamma(q(35) + 0.25)
        polygamma(0, pos(35))
        polygamma(1, pos(35).detach())
        mvlgamma(pos(35) + 1, 3)
        logit(u(35), 0.25)
        round(x(35), decimals=1)
        round(x(35) * 64, decimals=-1)
        pow(1.7, x(35))
        remainder(3.5, pos(35).detach())
        floor_divide(c(5, 7), pos(7).detach())
        lerp(x(5, 7), x(7), 0.3)
        lerp(x(5, 7), x(7), 0.8)
        lerp(x(5, 7), x(7), u(5, 7))
        clamp(q(35), -1, 1.5)
        clamp(q(5, 7), q(7), q(5, 1))
        clamp(x(35), max=0.3)
        nextafter(c(5, 7), c(7))
        isin(i(9, 7, 5).t(), i(9, 2, 2))
        isin(i(9, 35), T(3), invert=True)
        isin(i(9, 35), i(9, 0))
        isin(i(99, 35), i(99, 17))
        F.threshold(q(35), 0.5, -2)
        F.gelu(x(63), approximate='tanh')
        F.softplus(x(63), 2, 3)
        F.elu(x(63) * 1, 0.7, inplace=True)
        F.leaky_relu(x(63) * 1, 0.3, inplace=True)
        F.prelu(x(2, 3, 5), x(3))
        F.rrelu(x(63))
        F.prelu(cl(2, 3, 4, 5), x(3))
        F.glu(cl(2, 4, 3, 5), 1)
        F.glu(x(5, 8))
        F.glu(x(4, 5), 0)
        i(9, 35) / (i(9, 35) + 1)
        i(9, 35) * 0.3
        x(35) + x(35).double()
        x(35) * T(0.3, dtype=float64)
        x(35) * c(35).half()
        c(5, 7).add_(c(7), alpha=0.3)
        c(7, 5).t().mul_(c(7).double())
        c(5, 14)[:, ::2].tanh_()
        add(c(5, 7), c(7), out=empty(0, dtype=dtype))
        exp(c(5, 7), out=z(7, 5).t())
    """),
]  # fmt: skip

REDUCTIONS = [
    *each("$(x(5, 67))", "sum nansum mean var std max min amax amin argmax argmin median nanmedian trace norm"),
    *crossed(["$(x(5, 67, 3), 1)", "$(x(3, 5, 7), [0, 2], keepdim=True)"],
             "sum nansum mean var std var_mean std_mean logsumexp amax amin"),
    *crossed(["$(q(5, 19), 1)", "$(q(19, 5), 0, True)"], "max min argmax argmin amax median nanmedian mode"),
    *each("$(odd(2, 20).detach(), 1)", "max min argmax argmin amax nansum logsumexp cumsum"),
    *crossed(["$(x(5, 19), 1)", "$(x(19, 5), 0)", "$(x(19, 5).t(), 1)"],
             "cumsum logcumsumexp softmax log_softmax A._safe_softmax"),
    *each("linalg.vector_norm(x(5, 19), $, 1)", "2 1 0 3 0.5 inf -inf"),
    *each("$(pos(5, 7), 1)", "prod cumprod"),
    *each("$(q(5, 7), 1)", "prod cumprod"),
    *lines("""
        sum(x(9001))
        sum(x(5, 67), dtype=float64)
        sum(cl(2, 3, 4, 5), 2)
        sum(i(9, 5, 7), 1, dtype=dtype)
        mean(x(5, 67), 0, dtype=float64)
        prod(pos(9))
        var(x(5, 67), 1, correction=0)
        std(x(5, 67), 0, correction=2)
        aminmax(c(5, 19), dim=1)
        aminmax(c(5, 19))
        nanmedian(odd(20).detach())
        median(odd(20).detach())
        A._safe_softmax(x(4, 5).masked_fill(T([[True], [False], [False], [True]]), -inf), 1)
        A.norm.ScalarOpt_dim(x(5, 19), 3, [1], True)
        A.norm.ScalarOpt_dim_dtype(x(5, 19), None, [0], False, dtype=float64)
        renorm(x(5, 7), 2, 0, 6)
        renorm(x(5, 7), 1, 1, 9)
        sort(q(5, 19), stable=True)
        sort(q(19, 5), stable=True, dim=0, descending=True)
        sort(odd(20).detach(), stable=True)
        sort(x(19, 5).t(), stable=True)
        topk(x(5, 9), 3)
        topk(x(9, 5), 2, 0, False)
        topk(q(5, 19), 7)
        kthvalue(x(5, 9), 3)
        kthvalue(q(19, 5), 7, 0, True)
        bincount(i(5, 35), c(35), 7)
    """),
]  # fmt: skip

QKV = "x(2, 2, 5, 8), x(2, 2, 7, 8), x(2, 2, 7, 8)"
PRODUCTS = [
    *each("$(x(19), x(19))", "dot vdot"),
    *crossed(["addmm(x(7), x(5, 19), x(19, 7)$)", "addmv(x(5), x(5, 19), x(19)$)", "addr(x(5, 7), x(5), x(7)$)",
              "baddbmm(x(5, 1), x(2, 5, 9), x(2, 9, 7)$)", "addbmm(x(5, 7), x(3, 5, 9), x(3, 9, 7)$)"],
             ["", ", beta=0.3, alpha=1.7", ", beta=0"]),
    *each(f"F.scaled_dot_product_attention({QKV}$)",
          ["", ", is_causal=True", ", mask(5, 7)", ", x(2, 1, 5, 7)", ", scale=0.1"]),
    *lines("""
        mm(x(5, 300), x(300, 7))
        mm(x(19, 5).t(), x(7, 19).t())
        bmm(x(3, 5, 19), x(3, 19, 7))
        mv(x(5, 19), x(19))
        x(2, 1, 5, 9) @ x(3, 9, 7)
        x(2, 5, 9) @ x(9)
        F.linear(x(2, 5, 9), x(7, 9), x(7))
        A.linear.out(c(2, 5, 9), c(7, 9), c(7), out=empty(0, dtype=dtype))
        linalg.cross(x(5, 3), x(5, 3))
        linalg.cross(x(3, 5), x(3, 1), dim=0)
        F.scaled_dot_product_attention(x(2, 4, 5, 8), x(2, 2, 7, 8), x(2, 2, 7, 8), enable_gqa=True)
        F.scaled_dot_product_attention(*x(2, 5, 3, 2, 8).permute(2, 0, 3, 1, 4))
        A._scaled_dot_product_flash_attention_for_cpu(c(2, 2, 5, 8), c(2, 2, 7, 8), c(2, 2, 7, 8), 0, True)
        F.scaled_dot_product_attention(x(3, 8), x(300, 8), x(300, 4))
        second(lambda a: F.scaled_dot_product_attention(a, a, a[..., :3], is_causal=True), u(1, 2, 5, 4))
    """),
]  # fmt: skip

CONVOLUTIONS = [
    *each("F.conv1d(x(2, 4, 11), x(6, $)", ["4, 3), x(6)", "2, 3), None, 2, 2, 2, 2"]),
    *each("F.conv2d(x(2, 4, 7, 8), x($)", ["6, 4, 3, 3), x(6), 1, 1", "6, 2, 3, 2), None, (2, 1), (1, 2), (1, 2), 2",
                                          "4, 1, 3, 3), x(4), groups=4", "6, 4, 1, 1)"]),
    *each("F.conv3d(x(2, 4, 5, 4, 6), x(6, $)", ["4, 2, 3, 2), x(6)", "2, 2, 3, 2), None, (2, 1, 2), 1, (2, 1, 1), 2"]),
    *crossed(["F.conv_transpose1d(x(2, 4, 7), x(4, 3, 3), $)", "F.conv_transpose2d(x(2, 4, 4, 5), x(4, 3, 3, 2), $)",
              "F.conv_transpose3d(x(2, 4, 3, 4, 3), x(4, 3, 2, 3, 2), $)"], ["x(3)", "x(6), 2, 1, 1, 2, 2"]),
    *each("F.pad(x(2, 3, 5), [2, 3], $)", "'reflect' 'replicate'"),
    *each("F.pad(x(2, 3, 4, 5), [2, 3, 1, 2], $)", "'reflect' 'replicate'"),
    *each("F.pad(x(2, 2, 3, 4, 5), [2, 3, 1, 2, 2, 0], $)", "'reflect' 'replicate'"),
    *lines("""
        F.conv2d(cl(2, 4, 7, 8), x(6, 4, 3, 3), x(6))
        F.conv2d(x(2, 4, 7, 8), cl(6, 4, 3, 3))
        F.conv_transpose2d(cl(2, 4, 4, 5), x(4, 3, 3, 2))
        A._convolution(x(2, 4, 7, 8), x(6, 4, 3, 3), x(6), [1, 1], [1, 1], [1, 1], False, [0, 0], 1, *[False] * 4)
        x(3, 11, 2).unfold(1, 4, 2)
        F.unfold(x(2, 3, 5, 6), 3, 1, 1)
        F.fold(x(2, 12, 12), (5, 6), 2, (2, 1), 1, 2)
    """),
]  # fmt: skip

LINE, IMAGE, VOLUME = "(2, 3, 11)", "(2, 3, 7, 9)", "(2, 2, 5, 6, 7)"
POOLS = [
    *crossed([f"F.max_pool1d(q{LINE}, $)", f"F.max_pool2d(q{IMAGE}, $)", f"F.max_pool3d(q{VOLUME}, $)"],
             ["2", "3, 2, 1, ceil_mode=True", "2, 1, 1, 2, return_indices=True"]),
    *crossed([f"F.avg_pool2d(x{IMAGE}, $)", f"F.avg_pool3d(x{VOLUME}, $)"],
             ["2", "3, 2, 1, True", "3, 2, 1, True, False", "3, 1, divisor_override=5"]),
    *crossed([f"F.adaptive_$_pool2d(x{IMAGE}, (3, 4))", f"F.adaptive_$_pool2d(cl{IMAGE}, (9, 2))",
              f"F.adaptive_$_pool3d(x{VOLUME}, (2, 4, 3))", "F.adaptive_$_pool2d(x(3, 7, 9), 1)"], "avg max"),
    *each(f"F.$_pool2d(cl{IMAGE}, 3, 2)", "max avg"),
    *each(f"F.$_pool3d(cl{VOLUME}, 3, 2)", "max avg"),
    *lines(f"""
        F.max_pool2d(i(9, 2, 3, 7, 9), 2)
        F.max_pool2d(odd(1, 2, 20), 2, return_indices=True)
        second(lambda a: F.max_pool2d(a, 3, 2).square(), x{IMAGE})
        A.adaptive_avg_pool2d.out(c{IMAGE}, [3, 4], out=empty(0, dtype=dtype))
        A.adaptive_avg_pool3d.out(c{VOLUME}, [2, 4, 3], out=empty(0, dtype=dtype))
        A.fractional_max_pool2d(x{IMAGE}, [2, 3], [3, 4], u(2, 3, 2).detach())
        A.fractional_max_pool3d(x{VOLUME}, [2, 2, 3], [3, 3, 2], u(2, 2, 3).detach())
        F.max_unpool2d(x(2, 3, 2, 3), i(24, 2, 3, 2, 3), 2)
        F.max_unpool3d(x(2, 3, 1, 2, 2), i(32, 2, 3, 1, 2, 2), 2)
    """),
]  # fmt: skip

RESAMPLING = [
    *crossed([f"F.interpolate(x{LINE}, 7, mode=$)", f"F.interpolate(x{LINE}, None, 1.7, $)"],
             "'nearest' 'nearest-exact' 'linear'"),
    *crossed([f"F.interpolate(x{IMAGE}, (11, 4), mode=$)", f"F.interpolate(cl{IMAGE}, None, 2, $)"],
             "'nearest' 'nearest-exact' 'bilinear' 'bicubic'"),
    *each(f"F.interpolate(x{VOLUME}, (3, 6, 9), mode=$)", "'nearest' 'nearest-exact' 'trilinear'"),
    *crossed([f"F.interpolate(x{IMAGE}, (11, 4), mode=$, align_corners=True)",
              f"F.interpolate(x{IMAGE}, (11, 4), mode=$, antialias=True)",
              "F.interpolate(i(256, 2, 3, 7, 9).byte(), (11, 4), mode=$, antialias=True)",
              "F.interpolate(i(256, 2, 3, 7, 9).byte(), (11, 4), mode=$)"], "'bilinear' 'bicubic'"),
    f"F.interpolate(x{LINE}, 7, mode='linear', align_corners=True)",
    f"F.interpolate(x{VOLUME}, (3, 6, 9), mode='trilinear', align_corners=True)",
    f"A._grid_sampler_2d_cpu_fallback(c{IMAGE}.float(), c(2, 4, 5, 2).float() / 4, 0, 0, False)",
]  # fmt: skip

NORMS = [
    *crossed(["F.layer_norm(x(3, 5, 19), [19]$)", "F.layer_norm(x(19, 5).t(), [19]$)"], ["", ", x(19), x(19)"]),
    *crossed(["F.group_norm($(2, 6, 3, 5), 3, x(6), x(6))", f"F.instance_norm(${IMAGE}, None, None, x(3), x(3))",
              f"F.batch_norm(${IMAGE}, None, None, x(3), x(3), True)",
              f"F.batch_norm(${IMAGE}, c(3), pos(3).detach(), x(3), x(3))"], "x cl"),
    *each(f"after(A.$, x{IMAGE}, x(3), x(3), c(3), pos(3).detach(), True, 0.1, 1e-5)",
          "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional"),
    *each("_weight_norm(x(5, 3, 7), $)", ["x(5, 1, 1), 0", "x(1, 1, 7), 2"]),
    *lines(f"""
        native_layer_norm(x(3, 5, 7), [5, 7], x(5, 7), None, 0.1)
        native_group_norm(x(2, 6, 5), None, None, 2, 6, 5, 2, 0.1)
        F.layer_norm(x(5, 19), [19], x(19).float(), x(19).float()) if dtype != float64 else ()
        F.batch_norm(x(19, 5), None, None, training=True)
        F.batch_norm(x(4, 3, 16, 16), None, None, x(3), x(3), True)
        A._native_batch_norm_legit.no_stats(x{IMAGE}, x(3), x(3), True, 0.1, 1e-5)
        A._native_batch_norm_legit_no_training(x{IMAGE}, x(3), x(3), c(3), pos(3).detach(), 0.1, 1e-5)
        after(A._batch_norm_with_update, x{IMAGE}, x(3), x(3), c(3), pos(3).detach(), 0.1, 1e-5)
        F.rms_norm(x(5, 19), [19], x(19), 1e-5)
        F.normalize(x(5, 19))
    """),
]  # fmt: skip

REDUCED = "'none' 'mean' 'sum'"
LOSSES = [
    *crossed(lines("""
        F.mse_loss(x(5, 7), x(5, 7), reduction=$)
        F.l1_loss(x(5, 7), x(5, 7), reduction=$)
        F.smooth_l1_loss(x(5, 7), x(5, 7), reduction=$, beta=1.7)
        F.huber_loss(x(5, 7), x(5, 7), reduction=$, delta=1.7)
        F.binary_cross_entropy(u(5, 7), u(5, 7), pos(7).detach(), reduction=$)
        F.binary_cross_entropy_with_logits(x(5, 7), u(5, 7), reduction=$)
        F.nll_loss(x(9, 5), i(5, 9), pos(5).detach(), ignore_index=2, reduction=$)
        F.nll_loss(x(2, 5, 3, 4), i(5, 2, 3, 4), ignore_index=2, reduction=$)
        F.cross_entropy(x(9, 5), i(5, 9), reduction=$)
    """), REDUCED),
    *lines("""
        F.smooth_l1_loss(q(35), q(35), beta=0.0)
        F.binary_cross_entropy(u(35), u(35).detach())
        F.binary_cross_entropy_with_logits(x(5, 7), u(5, 7), pos(7).detach(), pos_weight=pos(7).detach())
        F.nll_loss(x(5), T(3))
        F.cross_entropy(x(9, 5), i(5, 9), label_smoothing=0.1)
        F.cross_entropy(x(9, 5), u(9, 5))
        F.kl_div(x(5, 7), u(5, 7), reduction='batchmean')
        F.soft_margin_loss(x(35), c(35).sign())
        F.cosine_similarity(x(5, 7), x(5, 7))
    """),
]  # fmt: skip

BAGS = "i(7, 12), x(7, 5), T([0, 3, 3, 8])"
INDEXING = [
    *crossed(["scatter_reduce(q(4, 5), 0, i(4, 7, 5), q(7, 5), $)",
              "scatter_reduce(x(4, 5), 1, i(5, 3, 6), x(4, 7)[:3, :6], $, include_self=False)"],
             "'sum' 'prod' 'mean' 'amax' 'amin'"),
    *each("index_reduce(x(4, 5), 0, i(4, 7), x(7, 5), $)",
          ["'prod'", "'mean'", "'amax'", "'amin', include_self=False"]),
    *crossed(["c(4, 5).scatter(0, i(4, 7, 5), c(7, 5), reduce=$)", "c(4, 5).scatter(0, i(4, 7, 5), 0.3, reduce=$)"],
             "'add' 'multiply'"),
    *each("F.embedding(i(7, 3, 9), x(7, 5)$)", ["", ", 2", ", scale_grad_by_freq=True"]),
    *crossed([f"F.embedding_bag({BAGS}, mode=$)", f"F.embedding_bag({BAGS}, mode=$, padding_idx=2)",
              "F.embedding_bag(i(7, 12), c(7, 5), T([0, 5, 12]), mode=$, include_last_offset=True)"],
             "'sum' 'mean' 'max'"),
    *lines(f"""
        F.embedding_bag({BAGS}, mode='sum', per_sample_weights=x(12))
        embedding_renorm_(c(7, 5), i(7, 9), 4, 2)
        scatter_reduce(i(9, 4, 5), 0, i(4, 7, 5), i(9, 7, 5) - 6, 'mean')
        scatter_add(x(4, 5), 0, i(4, 9, 5), x(9, 5))
        scatter_add(x(5, 4).t(), 1, i(5, 4, 9), x(4, 9))
        index_add(x(4, 5), 1, i(5, 9), x(4, 9), alpha=0.3)
        index_copy(x(4, 5), 0, T([2, 0]), x(2, 5))
        index_put(x(4, 5), [i(4, 9)], x(9, 5), True)
        index_put(x(4, 5), [i(4, 3, 9), i(5, 9)], x(9), True)
        index_put(x(4, 5), [T([3, 0, 1])], x(5, 3).t())
        index_put(x(4, 5), [mask(4, 5)], x(1), True)
        x(4, 5).put(i(20, 30), x(30), True)
        x(4, 5)[:, i(5, 9)]
        gather(x(4, 5), 1, i(5, 4, 9))
    """),
]  # fmt: skip

CONVERSIONS = [
    *each("c(63).to($)", "float64 float32 float16 bfloat16 int64 int8"),
    *each("odd(20).detach().to($)", "float64 float16 bfloat16"),
    *each("$, dtype=dtype)", ["arange(0.1, 5, 0.3", "torch.range(0.1, 5, 0.3", "linspace(-1.3, 7, 19",
                              "logspace(-1.3, 2, 19, 3"]),
    *lines("""
        z(5, 7).copy_(c(7).double() / 3)
        x(300, 301).t().contiguous()
        cl(2, 33, 32, 32).clone()
        cat([x(300, 200), x(300, 101)], 1)
        z(5).to(complex64).copy_(c(5).double() / 3).real
        linspace(-9, 50, 7, dtype=int64)
    """),
]  # fmt: skip


# A complex result is shown as its parts.
Z = "complex(x($).double(), x($).double())"
COMPLEX = [
    *each("view_as_real($)", [
        "polar(pos(5, 7).double(), x(7).double())",
        "fft.rfft(x(3, 40) * T([1.0]))",
        f"fft.fft({Z.replace('$', '3, 67')}, norm='ortho')",
        f"{Z.replace('$', '5, 7')}.conj() @ {Z.replace('$', '7, 3')}",
    ]),
    f"fft.irfft({Z.replace('$', '3, 9')})",
    "torch._int_mm(i(100, 5, 70).to(int8), i(100, 70, 3).to(int8))",
    "c(63).to(float8_e5m2).float()",
]  # fmt: skip


def tensors(maker):
    return f"[{maker}(5, 7), {maker}(19)]"


P, V, STEPS = tensors("c"), "[u(5, 7).detach(), u(19).detach()]", "scalars(1, 7)"
ADAM = "beta1=0.9, beta2=0.99, eps=1e-8, weight_decay="
SGD = "weight_decay=0.1, momentum=0.9, dampening="
OPTIMIZERS = [
    *crossed([f"after(torch._fused_{name}_, {P}, {P}, {P}, {V}, $)" for name in ("adam", "adamw")], [
        f"[], {STEPS}, lr=0.1, {ADAM}0, amsgrad=False, maximize=False",
        f"{V}, {STEPS}, lr=T(0.1), {ADAM}0.1, amsgrad=True, maximize=True, grad_scale=T(3.0), found_inf=T(0.0)",
    ]),
    *each(f"after(torch._fused_adagrad_, {P}, {P}, {V}, {STEPS}, eps=1e-8, $)", [
        "lr=0.1, lr_decay=0, weight_decay=0, maximize=False",
        "lr=T(0.1), lr_decay=0.1, weight_decay=0.1, maximize=True",
    ]),
    *each(f"after(torch._fused_sgd_, {P}, {P}, $)", [
        "[], weight_decay=0, momentum=0, dampening=0, lr=0.1, nesterov=False, maximize=False, is_first_step=False",
        f"{P}, {SGD}0.2, lr=0.1, nesterov=False, maximize=True, is_first_step=False",
        f"{P}, {SGD}0, lr=T(0.1), nesterov=True, maximize=False, is_first_step=True, grad_scale=T(3.0)",
    ]),
    *each("after(torch._amp_foreach_non_finite_check_and_unscale_, $, T(0.0), T(0.3))", [P, "[odd(20).detach()]"]),
    *each("after(torch._amp_update_scale_, T(3.0), $, 1.7, 0.3, 3)",
          ["T(0).int(), T(0.0)", "T(2).int(), T(0.0)", "T(1).int(), T(1.0)"]),
]  # fmt: skip

# PyTorch builds these from other ops, or rounds their numbers itself, so a new version of it could move them.
BESIDE_A_TIE = "1 + 2**-11 + 2**-30"
COMPOSED = [
    *each("$(x(35), c(35).sign())", "F.hinge_embedding_loss F.multilabel_soft_margin_loss F.poisson_nll_loss"),
    *each("F.$(x(5, 7))", "softsign tanhshrink"),
    "after(lambda w: (setattr(w, 'grad', c(5, 7)), torch.nn.utils.clip_grad_norm_(w, 0.5), w.grad)[1:], c(5, 7))",
    "after(lambda w: (setattr(w, 'grad', c(5, 7)), torch.optim.AdamW([w], lr=0.25).step(), w)[2], c(5, 7))",
    *each("$(x(5, 9))", "cov corrcoef special.ndtr deg2rad trapezoid cumulative_trapezoid diff square"),
    *each("torch.$_window(19, dtype=dtype)", "hann hamming blackman bartlett"),
    *lines(f"""
        torch.gru(x(4, 2, 3), u(1, 2, 2), [x(6, 3), x(6, 2)], False, 1, 0.0, True, False, False)
        torch.lstm(x(4, 2, 3), [u(1, 2, 2), u(1, 2, 2)], [x(8, 3), x(8, 2)], False, 1, 0.0, True, False, False)
        einsum('abc,cd,db->a', x(2, 3, 4), x(4, 5), x(5, 3))
        F.bilinear(x(5, 3), x(5, 4), x(2, 3, 4), x(2))
        F.local_response_norm(x(2, 5, 3), 3)
        F.lp_pool2d(pos(1, 2, 4, 5), 3, 2)
        F.gaussian_nll_loss(x(35), x(35), pos(35))
        F.triplet_margin_loss(x(5, 7), x(5, 7), x(5, 7))
        F.cosine_embedding_loss(x(5, 7), x(5, 7), c(5).sign())
        F.affine_grid(x(2, 2, 3), [2, 1, 4, 5], False)
        quantile(x(5, 9).double(), 0.3, 1)
        z(3).half().fill_({BESIDE_A_TIE})
        z(9).half().masked_fill(mask(9), {BESIDE_A_TIE})
        z(3).half().scatter(0, T([1]), {BESIDE_A_TIE})
        full([3], {BESIDE_A_TIE}, dtype=float16)
        T([{BESIDE_A_TIE}], dtype=float16)
    """),
]  # fmt: skip

# Well conditioned, with values that lie apart. The signs of vectors are not PyTorch's, so `abs` takes them away.
SQUARE = "(x(2, 4, 4) / 8 + diag(T([2, 4, 6, 8.0], dtype=dtype)))"
DEFINITE = f"(lambda a: a + a.mT){SQUARE}"
PIVOTED = f"{SQUARE}.roll(1, 1)"
TALL = "(x(2, 5, 3) / 8 + eye(5, 3, dtype=dtype).roll(1, 0) * T([2, 4, 6]))"
LINEAR_ALGEBRA = [
    *each("linalg.qr(c($)", ["5, 3)", "2, 3, 5)", "5, 3), 'complete'", "5, 3), 'r'"]),
    *each(f"linalg.$({PIVOTED})", "inv det slogdet matrix_exp"),
    *each(f"linalg.$({PIVOTED}.mT)", "det slogdet"),
    *each(f"$({DEFINITE})", "linalg.cholesky linalg.eigvalsh logdet"),
    *crossed([f"linalg.$({TALL})", f"linalg.$({TALL}.mT)"], "lu lu_factor qr svdvals pinv"),
    *each(f"linalg.solve({PIVOTED}$)", [", x(2, 4, 3)", ".mT, x(2, 4, 3)", ", x(2, 4)", ", x(3, 4), left=False"]),
    *each(f"linalg.solve_triangular({SQUARE}, $)", ["x(4, 3), upper=True", "x(3, 4), upper=False, left=False"]),
    *each(f"linalg.lu_solve(*linalg.lu_factor({PIVOTED}), $)", ["x(4, 3)", "x(3, 4), left=False, adjoint=True"]),
    *each(f"linalg.lstsq({TALL}, x(2, 5, 2), driver='$')", "gels gelsd"),
    *lines(f"""
        linalg.cholesky_ex({DEFINITE}, upper=True)
        cholesky_solve(x(4, 3), {SQUARE}.tril())
        cholesky_inverse({SQUARE}.triu(), upper=True)
        triangular_solve(x(4, 3), {SQUARE})
        lu_unpack(*linalg.lu_factor({TALL}))
        linalg.ldl_factor_ex({PIVOTED}.detach())
        linalg.ldl_solve(*linalg.ldl_factor({DEFINITE}.detach()), c(4, 3))
        geqrf(c(2, 5, 3))
        linalg.householder_product(x(2, 5, 3) / 4, u(2, 3))
        ormqr(x(2, 5, 3) / 4, u(2, 3), x(2, 2, 5), left=False)
        [y.abs() for y in linalg.eigh({DEFINITE})]
        [y.abs() for y in linalg.svd({TALL}, full_matrices=False)]
        [y.abs() for y in linalg.svd({TALL}.mT, full_matrices=False)]
        linalg.pinv({DEFINITE}, hermitian=True)
        linalg.eig({PIVOTED})[1].abs().sum(-1)
        linalg.eigvals(c(2, 4, 4)).abs().sum(-1)
        linalg.eigvals(c(4, 4), out=linalg.eigvals(c(4, 4))).abs().sum()
    """),
]  # fmt: skip

MODES = ("bilinear", "nearest", "bicubic")
# PyTorch's bfloat16 kernels for these are missing or coarse, so its float32 ones are the oracle for bfloat16 too.
COARSE = [
    *each(f"A._scaled_dot_product_flash_attention_for_cpu({QKV}$)[0]", ["", ", 0, True", ", attn_mask=c(5, 7)"]),
    *LINEAR_ALGEBRA,
    *crossed(["cdist(x(2, 5, 7), x(4, 7), $)", "pdist(x(5, 7), $)"], "2 1 3 inf"),
    *each("histc(c(99), 7$)", ["", ", -1, 2"]),
    *crossed([f"F.grid_sample(x{IMAGE}, x(2, 4, 5, 2) / 2, '{mode}', $)" for mode in MODES],
             ["'zeros', False", "'border', True", "'reflection', False"]),
    *each(f"F.grid_sample(x{VOLUME}, x(2, 2, 3, 4, 3) / 2, $)",
          ["'bilinear', 'zeros', False", "'bilinear', 'reflection', True", "'nearest', 'border', False"]),
    *crossed(["F.multi_margin_loss(x(9, 5), i(5, 9), reduction=$)",
              "F.multilabel_margin_loss(x(2, 4), T([[3, 0, -1, 1], [1, 2, 0, -1]]), reduction=$)",
              "F.ctc_loss(-pos(9, 3, 5), i(4, 3, 4) + 1, [9, 7, 8], [4, 0, 2], reduction=$)"], REDUCED),
    *lines("""
        F.multi_margin_loss(x(9, 5), i(5, 9), 2, 0.7, pos(5).detach())
        F.ctc_loss(-pos(6, 2, 5), i(4, 7), T([6, 2]), T([3, 4]), 4, 'none', True)
        A._ctc_loss.Tensor(-pos(9, 2, 5), i(4, 2, 3) + 1, T([9, 7]), T([3, 2]))[0]
    """),
]  # fmt: skip

SPARSE = "sparse_coo_tensor(i(5, 2, 19), x(19), (6, 5))"
ROWS = "(x(6, 5) * mask(6, 5)).to_sparse_csr()"
POLYNOMIALS = [
    *crossed(["chebyshev_polynomial_$", "shifted_chebyshev_polynomial_$"], "t u v w"),
    *["hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"],
]
COARSE += [
    *each("special.$(c(63) * 8)", "bessel_j0 bessel_j1 airy_ai spherical_bessel_j0"),
    *each("special.modified_bessel_i$(c(63) * 8)", "0 1"),
    *each("special.$(pos(63).detach() * 8)", "bessel_y0 bessel_y1"),
    *each("special.modified_bessel_k$(pos(63).detach())", "0 1"),
    *each("special.scaled_modified_bessel_k$(pos(63).detach() * 8)", "0 1"),
    *each("special.$(u(35).detach(), i(7, 35))", POLYNOMIALS),
    *each("$(pos(5, 7).detach(), pos(7))", "igamma igammac"),
    *each("segment_reduce(pos(9, 3), $, lengths=T([2, 4, 3]))", "'sum' 'mean' 'prod' 'max' 'min'"),
    *each(f"torch.sparse.mm({ROWS}, x(5, 7), $)", "'sum' 'mean' 'amax' 'amin'"),
    *lines(f"""
        special.zeta(pos(35).detach() + 1, pos(35))
        polygamma(3, pos(35))
        kaiser_window(19, False, 7.5, dtype=dtype)
        torch._standard_gamma_grad(pos(35).detach(), pos(35).detach())
        torch._dirichlet_grad(u(35).detach(), pos(35).detach(), pos(35).detach() + 4)
        segment_reduce(x(2, 9), 'sum', offsets=T([[0, 0, 9], [0, 4, 9]]), axis=1, initial=0.5)
        torch.sparse.mm({SPARSE}, x(5, 7))
        {SPARSE}.coalesce().values()
        torch.sparse.sampled_addmm({ROWS}, x(6, 19), x(19, 5), alpha=0.5).to_dense()
        histogram(c(99), 7, range=(-3.5, 3.5), weight=pos(99).detach(), density=True)
        histogram(q(99).detach(), T([-2, 0, 0.5, 2], dtype=dtype))
        histogramdd(c(99, 2), [3, 4], range=[-4, 4, -2, 2])
        histogramdd(c(99, 2), [T([-2, 0, 3], dtype=dtype)] * 2, density=True)
    """),
]  # fmt: skip

# The draws are not PyTorch's, so these are compared by their distributions.
RANDOM = [
    *each("z(2000).$", ["uniform_(-1, 3)", "normal_(1, 2)", "log_normal_(0.5, 0.7)", "cauchy_(1, 2)",
                        "exponential_(1.7)", "geometric_(0.3)", "random_()", "random_(9)", "random_(-5, 9)",
                        "bernoulli_(0.3)", "bernoulli_(u(2000).detach())"]),
    *each("z(2000).long().random_($)", ["", "-(2**62), 2**62 + 12345", "2**50 + 1", "-(2**63), None"]),
    *each("normal($)", ["c(2000), pos(2000).detach()", "c(2000), 1.7", "0.3, pos(2000).detach()"]),
    *lines("""
        z(40, 50).t().uniform_()
        randperm(200, dtype=dtype)
        bernoulli(u(2000).detach(), out=empty(0, dtype=dtype))
        multinomial(pos(2, 9).detach(), 1000, True)
        multinomial(pos(500, 9).detach(), 4)
        F.dropout(x(40, 50), 0.3)
        native_dropout(x(40, 50).t(), 0.3, True)
        F.rrelu(x(2000), training=True)
        F.scaled_dot_product_attention(x(8, 4, 9, 8), x(8, 4, 9, 8), x(8, 4, 9, 8), dropout_p=0.3)
        second(lambda a: F.scaled_dot_product_attention(a, a, a, dropout_p=0.3), u(8, 4, 9, 4))
        torch._standard_gamma(pos(2000).detach())
        torch._sample_dirichlet(pos(500, 4).detach())
        poisson(pos(2000).detach() ** 3)
        binomial((pos(2000).detach() * 30).round(), u(2000).detach())
    """),
]  # fmt: skip

# By the overload that they need, which older versions of PyTorch lack.
NEWER = {
    "_upsample_lanczos2d_aa": f"A._upsample_lanczos2d_aa(x{IMAGE}, [11, 4], False)",
    "linalg__powsum": "A.linalg__powsum(c(5, 19), 3, [1])",
    "linalg_matrix_sqrth": f"linalg.matrix_sqrth({DEFINITE})",
    "linalg_polar": f"linalg.polar({TALL})",
}

CASES = [
    *ELEMENTWISE, *REDUCTIONS, *PRODUCTS, *CONVOLUTIONS, *POOLS, *RESAMPLING, *NORMS, *LOSSES, *INDEXING,
    *CONVERSIONS, *COMPLEX, *OPTIMIZERS, *COMPOSED, *COARSE, *RANDOM, *NEWER.values(),
]  # fmt: skip
