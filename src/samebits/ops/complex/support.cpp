// The entries that take complex tensors, natively and with their overloads under the bridge.

#include "samebits/ops/table/table.h"

namespace samebits::table {

void declare_complex_support(Table& ops) {
  // Their derivatives read no value, are those of their formulas, or are written with complex numbers in mind.
  ops.accept_complex(OnComplex::AsWritten,
                     "complex polar real_part imaginary_part view_as_real view_as_complex conj sgn complex_abs abs "
                     "angle complex_fft real_fft inverse_real_fft "
                     "zeros ones empty full zeros_like ones_like empty_like full_like to clone "
                     "view reshape contiguous cat stack flip pad extract embed gather scatter scatter_add index_add "
                     "embedding fold where masked_fill eq ne isclose logical_not logical_and logical_or logical_xor "
                     "add sub neg reciprocal lerp addcmul addcdiv "
                     "sum nansum trace mean prod cumsum cumprod var var_mean std std_mean norm "
                     "mm bmm mv dot vdot outer addmm addmv baddbmm addbmm addr cross einsum");
  ops.accept_complex(OnComplex::Holomorphic,
                     "mul div pow pow_scalar square matmul linear sqrt rsqrt exp exp2 expm1 log log2 log10 log1p "
                     "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid sinc");
}

}  // namespace samebits::table
