"""Where the bridge differs from plain PyTorch on the cases of overload_cases.py.

Each is a regular expression for lines of the form `CASE: DTYPE DIRECTION KIND: details`.
"""

import torch

IS_OLDER = torch.__version__ < "2.16"

MEANT = [
    r"^(mode|topk|kthvalue)\(q.* values",  # ties are broken by position, not by PyTorch's unstable selection
    r"^F.max_pool2d\(odd.* values",  # the first NaN of a window is its maximum, not the last
    r"^F.(hard(swish|shrink|tanh)|softshrink|relu6)\(odd.* backward values",  # PyTorch's at NaN depends on the length
    r"^F.gelu\(odd.* forward values: \[inf\], not \[nan\]",  # PyTorch's is NaN at infinity, with AVX-512
    r"^digamma\(odd.* backward values",  # the poles are infinite, not merely large
    r"^special.log_ndtr\(odd.* backward values",  # PyTorch's formula cancels at -41.75
    r"^F.hardsigmoid.* float64 backward values",  # PyTorch's 1/6 is a float32
    r"^(digamma|polygamma).* float64 \w+ values",  # PyTorch's trigamma has nine digits
    r"^special.bessel_[jy].* float64 forward values",  # PyTorch's have seven digits
    r"^torch._(standard_gamma|dirichlet)_grad.* values",  # PyTorch's have three or four. See test_special_functions.py
    r"^F.ctc_loss.*'mean'.* bfloat16 bridged error",  # PyTorch has no such loss, and its code for the mean raises
    r"^(linalg.det|logdet).* bfloat16 bridged error",  # PyTorch's own code above the kernels refuses it
    r"^linalg.eig(vals)?\(.* bfloat16 forward type",  # its results are complex64
    r"^linalg.lstsq.* forward strides",  # PyTorch's solution is part of a larger matrix
]
# What PyTorch 2.10 gives, and 2.16 does not.
OLDER = [
    r"^(fmax|clamp\w*)\(q.* backward values",
    r"1 \+ 2\*\*-11 \+ 2\*\*-30.* forward values",
    r"^special.airy_ai.* float64 forward values",
    r"^angle\(odd.* forward values",
    r"^(F.[sc]?elu|logit)\(odd.* backward values",
    r"^after\(torch._fused_sgd_.* bfloat16 forward values",
]
FAULTS = [
    r"scaled_dot_product.* backward strides",
    r"^second.*scaled_dot_product.* forward strides",
]
# For mixed_overloads.py, whose lines have `DTYPE with DTYPE at POSITION`, and the kinds `accepted` and `refused` too.
OF_MIXTURES = [
    r"^(F.conv.* at 2 accepted|A._convolution.* at 2)",  # whether PyTorch converts a bias depends on its kernel
    r"^torch.lstm.* at 2 (accepted|forward type)",  # and so does what it makes of a cell state
    r"scaled_dot_product.* float64 with float32 at 3 \w+ values",  # PyTorch reads such a mask's bytes as float64
    r"^A._scaled_dot_product_flash.* at 3 accepted",  # the public function checks the mask
    r"^linalg.lstsq.* forward strides",
    r"^linalg.* accepted: .* not implemented for 'BFloat16'",
    r"out=.* refused",  # the bias of `linear.out`, and eigenvalues for an `out` of the other complex dtype
]
DEPARTURES = MEANT + FAULTS + (OLDER if IS_OLDER else [])
