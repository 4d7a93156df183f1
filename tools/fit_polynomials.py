"""Derives src/samebits/math/coefficients.h. Needs mpmath and clang-format.

    python tools/fit_polynomials.py | clang-format --assume-filename=coefficients.h

Each fit is a weighted minimax approximation, found by Lawson's reweighted least squares. Coefficients are rounded one
at a time, lowest first, and the rest refitted to make up for it. The output is part of the numerics version: this
script records where the numbers come from, and is not a way to change them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

mp.prec = 320
Real = Any  # mpmath's mpf, which has no type stubs
Function = Callable[[Real], Real]

GRID_POINTS = 240
LAWSON_ROUNDS = 20
SIGNIFICAND_BITS = {"float": 24, "double": 53}


@dataclass(frozen=True)
class Fit:
    """A polynomial P close to `target`. An error in P, times `weight`, is the relative error of the final result."""

    name: str
    formula: str
    terms: int
    interval: tuple[Real, Real]
    target: Function
    weight: Function


def odd_series(name: str, function: Function, end: Real, terms: int) -> Fit:
    return Fit(
        name,
        f"{function.__name__.lstrip('_')}(x) = x + x^3 P(x^2) for |x| <= {mp.nstr(end, 4)}",
        terms,
        (0, end**2),
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def fits(ctype: str) -> list[Fit]:
    def pick(single: int, double: int) -> int:
        return single if ctype == "float" else double

    half, third = mp.mpf(1) / 2, mp.mpf(1) / 3
    exp_end = mp.ln2 / 2 * mp.mpf("1.001")
    trig_end = mp.pi / 4 * (mp.mpf("1.015") if ctype == "float" else mp.mpf("1.001"))
    erfc_end = pick(11, 28)

    def scaled_erfc(q: Real) -> Real:
        x = 2 * (1 + q) / (1 - q)
        return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)

    return [
        Fit(
            "kExp",
            "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2)/2",
            pick(5, 10),
            (-exp_end, exp_end),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
        ),
        Fit(
            "kExpm1",
            "the same, accurate relative to exp(r) - 1",
            pick(6, 11),
            (-exp_end, exp_end),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
        ),
        Fit(
            "kExp2",
            "2^r = 1 + r P(r) for |r| <= 1/2",
            pick(6, 11),
            (-half, half),
            lambda r: (2**r - 1) / r,
            lambda r: abs(r) / 2**r,
        ),
        Fit(
            "kLog",
            "log(1 + f) = f + f^2 P(f) for sqrt(1/2) <= 1 + f <= sqrt(2)",
            pick(9, 21),
            (mp.sqrt(half) - 1, mp.sqrt(2) - 1),
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / abs(mp.log1p(f)),
        ),
        Fit(
            "kLogWide",
            "atanh(s) = s + s^3/3 + s^5 P(s^2) for |s| <= 3 - sqrt(8)",
            pick(3, 8),
            (0, (3 - mp.sqrt(8)) ** 2),
            lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - third * z) / z**2,
            lambda z: z**2,
        ),
        odd_series("kSin", mp.sin, trig_end, pick(3, 6)),
        Fit(
            "kCos",
            "cos(x) = 1 - x^2/2 + x^4 P(x^2) on the same interval",
            pick(3, 6),
            (0, trig_end**2),
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
            lambda z: z**2 / mp.cos(mp.sqrt(z)),
        ),
        odd_series("kAsin", mp.asin, half, pick(5, 12)),
        odd_series("kAtan", mp.atan, mp.one, pick(9, 20)),
        odd_series("kSinh", mp.sinh, mp.one, pick(4, 7)),
        odd_series("kTanh", mp.tanh, mp.mpf("0.625"), pick(5, 11)),
        Fit(
            "kErf",
            "erf(x) = x + x P(x^2) for |x| <= 1",
            pick(7, 12),
            (0, 1),
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        ),
        Fit(
            "kErfTail",
            f"erf(1 + u) = 1 - 2^P(u) for 0 <= u <= {pick(3, 5)}",
            pick(7, 17),
            (0, pick(3, 5)),
            lambda u: mp.log(mp.erfc(1 + u), 2),
            # The floor keeps P near its target even where erf is within a rounding of 1.
            lambda u: mp.ln2 * mp.erfc(1 + u) + 2 ** mp.mpf(2 - SIGNIFICAND_BITS[ctype]),
        ),
        Fit(
            "kErfc",
            f"erfc(x) = exp(-x^2) (1 + P(q)) / (1 + 2x) with q = (x - 2)/(x + 2), for 1/2 <= x <= {erfc_end}",
            pick(10, 23),
            (mp.mpf(-3) / 5, mp.mpf(erfc_end - 2) / (erfc_end + 2)),
            lambda q: scaled_erfc(q) - 1,
            lambda q: 1 / scaled_erfc(q),
        ),
    ]


def rounded(value: Real, ctype: str) -> Real:
    with mp.workprec(SIGNIFICAND_BITS[ctype]):
        return +value


def solve(fit: Fit, ctype: str) -> tuple[list[Real], Real]:
    """The rounded coefficients, lowest first, and their largest weighted error on the grid."""
    low, high = (mp.mpf(end) for end in fit.interval)
    grid = [low + (high - low) * (1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID_POINTS))) / 2 for i in range(GRID_POINTS)]
    values = [fit.target(x) for x in grid]
    weights = [fit.weight(x) for x in grid]
    powers = [[x**k for x in grid] for k in range(2 * fit.terms - 1)]

    def least_squares(emphasis: list[Real], fixed: list[Real]) -> list[Real]:
        scale = [e * w * w for e, w in zip(emphasis, weights, strict=True)]
        scaled_values = [s * v for s, v in zip(scale, values, strict=True)]
        moments = [mp.fdot(scale, row) for row in powers]
        free = range(len(fixed), fit.terms)
        gram = mp.matrix([[moments[i + j] for j in free] for i in free])
        right = [mp.fdot(scaled_values, powers[i]) - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
        return [*fixed, *mp.lu_solve(gram, right)]

    def errors(coefficients: list[Real]) -> list[Real]:
        return [abs(w * (mp.polyval(coefficients[::-1], x) - v)) for x, v, w in zip(grid, values, weights, strict=True)]

    emphasis = [mp.one] * GRID_POINTS
    for _ in range(LAWSON_ROUNDS):
        error = errors(least_squares(emphasis, []))
        largest = max(error)
        emphasis = [e * (d / largest + mp.mpf("0.3")) for e, d in zip(emphasis, error, strict=True)]
    fixed: list[Real] = []
    for index in range(fit.terms):
        fixed.append(rounded(least_squares(emphasis, fixed)[index], ctype))
    return fixed, max(errors(fixed))


def array(name: str, values: list[Real], ctype: str) -> str:
    def literal(value: Real) -> str:
        significand, exponent = float(value).hex().split("p")
        return f"{significand.rstrip('0').rstrip('.')}p{exponent}{'F' if ctype == 'float' else ''}"

    return f"static constexpr {ctype} {name}[] = {{{', '.join(map(literal, values))}}};"


def split(value: Real, parts: int, ctype: str) -> list[Real]:
    words: list[Real] = []
    for _ in range(parts):
        words.append(rounded(value - sum(words), ctype))
    return words


def main() -> None:
    print("// Generated by tools/fit_polynomials.py. Polynomials list their lowest coefficient first.")
    print("#pragma once\n\n#include <cstdint>\n\nnamespace samebits::math {\n")
    print("template <class T>\nstruct Coefficients;\n")
    constants = {
        "kLn2": (+mp.ln2, 2),
        "kLog2E": (1 / mp.ln2, 2),
        "kLog10E": (1 / mp.ln10, 2),
        "kThird": (mp.one / 3, 2),
        "kHalfPi": (mp.pi / 2, 3),
        "kTwoOverPi": (2 / mp.pi, 1),
        "kSqrtHalf": (mp.sqrt(2) / 2, 1),
    }
    for ctype in SIGNIFICAND_BITS:
        print(f"template <>\nstruct Coefficients<{ctype}> {{\n// Each constant is the sum of its words.")
        for name, (value, parts) in constants.items():
            print(array(name, split(value, parts, ctype), ctype))
        for fit in fits(ctype):
            coefficients, error = solve(fit, ctype)
            print(f"\n// {fit.formula}; error 2^{float(mp.log(error, 2)):.1f}")
            print(array(fit.name, coefficients, ctype))
        print("};\n")
    count = 40
    with mp.workprec(32 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * (count - 2)))
    words = ", ".join(f"0x{(bits >> 32 * i) & 0xFFFFFFFF:08X}" for i in reversed(range(count)))
    print("// The bits of 2/pi, most significant first, with the binary point after the second word.")
    print(f"inline constexpr std::uint32_t kTwoOverPiBits[] = {{{words}}};\n\n}}  // namespace samebits::math")


if __name__ == "__main__":
    main()
