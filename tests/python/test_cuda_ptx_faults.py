"""The reader of PTX finds each kind of fault in what NVRTC really emits, and passes exact code."""

import pytest

from cuda_compiling import compile_to_ptx, faults

EXACT = {"--fmad": "false", "--ftz": "false", "--prec-div": "true", "--prec-sqrt": "true"}


def faults_of(statement, **changes):
    source = f"__global__ void kernel(float* x, double* y, int* n) {{ {statement}; }}"
    options = EXACT | {f"--{name.replace('_', '-')}": value for name, value in changes.items()}
    return faults(compile_to_ptx(source, {}, ["-arch=compute_80", *map("=".join, options.items())]))


def test_exact_code_passes():
    arithmetic = "{0}[0] = sqrt({0}[1] * {0}[2] + {0}[3]) / {0}[4] - fma({0}[5], {0}[6], 1 / {0}[7])"
    assert faults_of(f"{arithmetic.format('x')}; {arithmetic.format('y')}; atomicAdd(n, n[1] * n[2] + x[8])") == {}


@pytest.mark.parametrize(
    ("statement", "changes", "instruction", "fault"),
    [
        ("*x = __expf(*x)", {}, "ex2.approx.f32", "approximate"),
        ("if (*n) *x = rsqrtf(*x)", {}, "rsqrt.approx.f32", "approximate"),
        ("*x = x[1] / x[2]", {"prec_div": "false"}, "div.full.f32", "approximate"),
        ("*x = sqrtf(*x)", {"prec_sqrt": "false"}, "sqrt.approx.f32", "approximate"),
        ("*x = x[1] + x[2]", {"ftz": "true"}, "add.rn.ftz.f32", "flush-to-zero"),
        ("*n = x[1] < x[2]", {"ftz": "true"}, "setp.lt.ftz.f32", "flush-to-zero"),
        ("*x = x[1] + x[2]", {"fmad": "true"}, "add.f32", "contractible"),
        ("*y = y[1] * y[2]", {"fmad": "true"}, "mul.f64", "contractible"),
        (
            'asm("{.reg .pred p; setp.eq.s32 p, 0, 0; @!p sub.f32 %0, %0, %0;}" : "+f"(*x))',
            {},
            "sub.f32",
            "contractible",
        ),
        ("atomicAdd(x, 1.0f)", {}, "atom.global.add.f32", "floating-point atomic"),
        ('asm volatile("red.global.add.f64 [%0], 1.0;" :: "l"(y))', {}, "red.global.add.f64", "floating-point atomic"),
    ],
)
def test_a_planted_fault_is_found(statement, changes, instruction, fault):
    assert faults_of(statement, **changes) == {instruction: fault}
