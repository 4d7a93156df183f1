"""The C math library that `samebits run` preloads, against mpmath and against the system's."""

import ctypes
import itertools
import math
import platform
import random

import pytest

from samebits.process import _native

mpmath = pytest.importorskip("mpmath")

SAMPLES = 60  # of each range
OURS, SYSTEM = ctypes.CDLL(_native.MATH, use_errno=True), ctypes.CDLL("libm.so.6", use_errno=True)
ERRORS = 0x0D if platform.machine() == "x86_64" else 0x07  # FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW


class Complex(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


def function(library, name, count=1, kind=ctypes.c_double):
    return ctypes.CFUNCTYPE(kind, *[kind] * count, use_errno=True)((name, library))


def between(low, high):
    return lambda draw: draw.uniform(low, high)


def powers(low, high, signs=(1, -1), around=0):
    return lambda draw: around + draw.choice(signs) * math.ldexp(draw.uniform(1, 2), draw.randint(low, high))


def real(oracle):
    return lambda *arguments: mpmath.re(oracle(*arguments))


ANY, POSITIVE, SMALL = powers(-1074, 1022), powers(-1074, 1022, [1]), powers(-60, -1)
NEAR_ONE, WITHIN_ONE = powers(-52, -2, around=1), [between(-1, 1), SMALL, powers(-52, -2, [-1], 1), powers(-1074, -60)]
ANGLES = [between(-7, 7), powers(-40, 40), ANY, lambda draw: draw.randint(1, 2**20) * (math.pi / 2)]
GROWING = [between(-3, 3), between(-50, 50), between(-709, 709), SMALL, powers(-1074, -60)]
LOGARITHMS = [POSITIVE, between(0, 4), NEAR_ONE]
REAL_CASES = {
    "exp": (mpmath.exp, *GROWING, between(-746, -707)),
    "exp2": (lambda x: 2**x, *GROWING, between(-1076, -1020)),
    "exp10": (lambda x: 10**x, between(-324, 308), SMALL),
    "expm1": (mpmath.expm1, *GROWING),
    "log": (mpmath.log, *LOGARITHMS),
    "log2": (lambda x: mpmath.log(x, 2), *LOGARITHMS),
    "log10": (mpmath.log10, *LOGARITHMS),
    "log1p": (mpmath.log1p, POSITIVE, between(-1, 2), SMALL),
    "cbrt": (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), ANY, between(-9, 9)),
    **{name: (getattr(mpmath, name), *ANGLES) for name in ("sin", "cos", "tan")},
    **{name: (getattr(mpmath, name), *WITHIN_ONE) for name in ("asin", "acos", "atanh")},
    **{name: (getattr(mpmath, name), *GROWING) for name in ("sinh", "cosh", "tanh")},
    **{name: (getattr(mpmath, name), ANY, between(-3, 3), powers(-40, 70)) for name in ("atan", "asinh")},
    "acosh": (mpmath.acosh, powers(-52, 70, [1], 1), powers(0, 1022, [1])),
    "erf": (mpmath.erf, between(-7, 7), SMALL, powers(-1074, -60)),
    "erfc": (mpmath.erfc, between(-7, 7), between(2, 3), between(2, 28), SMALL),
    "tgamma": (mpmath.gamma, between(-180, 171), between(-5, 5), NEAR_ONE, powers(-1000, -1)),
    "lgamma": (real(mpmath.loggamma), between(-200, 200), between(-5, 5), NEAR_ONE, powers(-52, -2, around=2),
               powers(-1074, 1010, [1])),
    "hypot": (mpmath.hypot, (ANY, ANY), (between(-9, 9),) * 2, (powers(-1074, -1020),) * 2, (powers(1000, 1021),) * 2),
    "atan2": (mpmath.atan2, (ANY, ANY), (between(-9, 9),) * 2, (powers(-70, 70),) * 2, (powers(-1074, -1020),) * 2),
    "pow": (mpmath.power, (between(0, 9), between(-200, 200)), (POSITIVE, between(-1, 1)), (between(0.98, 1.02),
            between(-3e4, 3e4)), (between(-9, 9), lambda draw: float(draw.randint(-70, 70)))),
}  # fmt: skip


def error_in_ulps(result, exact):
    return abs(mpmath.mpf(result) - exact) / math.ulp(float(exact))


@pytest.fixture(autouse=True)
def precision():
    with mpmath.workprec(160):
        yield


@pytest.mark.parametrize("name", REAL_CASES)
def test_real_functions_are_within_a_hair_of_correct_rounding(name):
    oracle, *ranges = REAL_CASES[name]
    draw = random.Random(name)
    for sources in (each if isinstance(each, tuple) else (each,) for each in ranges):
        wide, narrow = function(OURS, name, len(sources)), function(OURS, f"{name}f", len(sources), ctypes.c_float)
        for _ in range(SAMPLES):
            arguments = [source(draw) for source in sources]
            assert error_in_ulps(wide(*arguments), oracle(*map(mpmath.mpf, arguments))) <= 0.501, arguments
            arguments = [ctypes.c_float(argument).value for argument in arguments]
            assert repr(narrow(*arguments)) == repr(ctypes.c_float(wide(*arguments)).value), arguments


@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "pow"])
def test_each_part_of_a_complex_result_is_accurate(name):
    count = 2 if name == "pow" else 1
    ours, oracle = function(OURS, f"c{name}", count, Complex), mpmath.power if name == "pow" else getattr(mpmath, name)
    ranges = {"pow": [between(-4, 4)], "log": [between(-1, 1), ANY], "sqrt": [between(-4, 4), ANY]}
    draw = random.Random(name)
    for source in ranges.get(name, [between(-4, 4), between(-60, 60), SMALL]):
        for _ in range(SAMPLES):
            arguments = [(source(draw), source(draw)) for _ in range(count)]
            with mpmath.workprec(400):
                exact = oracle(*(mpmath.mpc(*parts) for parts in arguments))
            result = ours(*(Complex(*parts) for parts in arguments))
            assert max(error_in_ulps(result.real, exact.real), error_in_ulps(result.imag, exact.imag)) < 1, arguments


def test_exact_cases_are_exact():
    names = ("exp2", "log2", "log10", "cbrt", "tgamma", "lgamma")
    exp2, log2, log10, cbrt, tgamma, lgamma = (function(OURS, name) for name in names)
    power, hypot = function(OURS, "pow", 2), function(OURS, "hypot", 2)
    for n in range(-1074, 1024):
        assert exp2(n) == power(2, n) == math.ldexp(1, n) and log2(math.ldexp(1, n)) == n
    for n in range(-300, 300):
        assert power(10, n) == float(f"1e{n}") and log10(float(f"1e{n}")) == n
    for n in range(1, 1000):
        assert cbrt(-(n**3)) == -n and power(n**4, 0.75) == n**3 and hypot(3 * n, 4 * n) == 5 * n
        assert power(-n, 7) == float(-(n**7))
    assert [tgamma(n + 1) for n in range(23)] == [math.factorial(n) for n in range(23)]
    assert repr([lgamma(1), lgamma(2)]) == "[0.0, 0.0]"


EDGES = [sign * x for x in (0.0, 5e-324, 1e-300, 0.5, 1.0, 2.0, 3.0, 800.0, 1.7e308, math.inf) for sign in (1, -1)]


def outcome(function, *arguments):
    """The result's kind and sign, the errors that NumPy would report, and those that Python would."""
    SYSTEM.feclearexcept(ERRORS)
    ctypes.set_errno(0)
    result = function(*arguments)
    raised = SYSTEM.fetestexcept(ERRORS)
    return f"{result:.9g}", raised, ctypes.get_errno() * (not math.isfinite(result))


@pytest.mark.parametrize("name", REAL_CASES)
def test_edges_of_the_domain_are_as_in_the_systems_library(name):
    count = 2 if name in ("pow", "atan2", "hypot") else 1
    ours, theirs = function(OURS, name, count), function(SYSTEM, name, count)
    for arguments in itertools.product([*EDGES, math.nan], repeat=count):
        assert outcome(ours, *arguments) == outcome(theirs, *arguments), arguments


@pytest.mark.parametrize("name", ["cexp", "clog", "csqrt", "csin", "ccos", "ctan", "csinh", "ccosh", "ctanh"])
def test_complex_edges_and_branch_cuts_are_as_in_the_systems_library(name):
    for parts in itertools.product(EDGES, repeat=2):
        ours, theirs = (function(library, name, 1, Complex)(Complex(*parts)) for library in (OURS, SYSTEM))
        for a, b in [(ours.real, theirs.real), (ours.imag, theirs.imag)]:
            is_close = math.isclose(a, b, abs_tol=1e-323) and math.copysign(1, a) == math.copysign(1, b)
            assert is_close or not (math.isfinite(theirs.real + theirs.imag) or all(map(math.isfinite, parts))), parts
