#!/usr/bin/env python3
"""Writes src/eval/formula/coefficients.rs. Needs mpmath; run rustfmt on the result.

Each polynomial is the shortest whose weighted minimax error is
below the stated share of an ULP.
"""

from collections.abc import Callable
from pathlib import Path
from struct import pack, unpack
from typing import TypeAlias

from mpmath import (
    asin,
    atan,
    atanh,
    cos,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    log,
    lu_solve,
    matrix,
    mp,
    mpf,
    pi,
    polyval,
    sin,
    sqrt,
    workprec,
)

Real: TypeAlias = mpf
Function: TypeAlias = Callable[[Real], Real]
Interval: TypeAlias = tuple[Real, Real]

mp.prec = 256
HEADER = """//! Polynomials, lowest power first, and constants in several parts.
//!
//! Written by `tools/fit_polynomials.py`: edit that, not this file.

#![allow(clippy::approx_constant)]

use super::term::Table;
"""
SINGLE, DOUBLE = 24, 53
SAMPLES = 500


def rounded(value: Real, bits: int) -> Real:
    with workprec(bits):
        return +value


def remez(points: list[tuple[Real, Real, Real]], count: int) -> list[Real]:
    """The coefficients, lowest first, that minimize the largest error at (x, y, weight) points."""
    chosen = [round(i * (len(points) - 1) / count) for i in range(count + 1)]
    for _ in range(12):
        rows = [points[i] for i in chosen]
        system = [[x**k for k in range(count)] + [(-1) ** i / w] for i, (x, _, w) in enumerate(rows)]
        found = list(lu_solve(matrix(system), matrix([y for _, y, _ in rows])))[:count]
        errors = [(polyval(found[::-1], x) - y) * w for x, y, w in points]
        peaks: list[int] = []
        for i, error in enumerate(errors):
            if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
                peaks.append(i)
            elif abs(error) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        while len(peaks) > count + 1:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if len(peaks) <= count or peaks == chosen:
            break
        chosen = peaks
    return found


def fit(function: Function, weight: Function, interval: Interval, bits: int, ulps: float) -> list[Real]:
    low, high = map(mpf, interval)
    nodes = [(low + high) / 2 - (high - low) / 2 * cos(pi * (i + 0.5) / SAMPLES) for i in range(SAMPLES)]
    points = [(x, function(x), weight(x)) for x in nodes]
    limit = ulps * mpf(2) ** (1 - bits)
    for count in range(2 if bits == SINGLE else 5, 30):
        found = remez(points, count)
        if max(abs(polyval(found[::-1], x) - y) * w for x, y, w in points) < limit:
            return [rounded(c, bits) for c in found]
    raise SystemExit("no polynomial is close enough")


def odd_tail(function: Function) -> Function:
    """(f(x) - x) / x^3 as a function of x^2."""
    return lambda z: (function(sqrt(z)) - sqrt(z)) / sqrt(z) ** 3


def scaled_erfc(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * exp(x * x) * erfc(x)


def exp_tail(r: Real) -> Real:
    return (expm1(r) - r) / r**2


HALF_LN2 = log(2) / 2 * 1.001
LOG_RANGE = (3 - 2 * sqrt(2)) ** 2 * 1.001
ANGLE_RANGE = (pi / 4 * 1.02) ** 2

# name, what it approximates, function, weight of its error, interval (or one per format), ULPs allowed
POLYNOMIALS: list[tuple[str, str, Function, Function, Interval | dict[int, Interval], float]] = [
    ("EXP", "`(e^r - 1 - r) / r^2`", exp_tail, lambda r: (r * r + 1e-3) / exp(r), (-HALF_LN2, HALF_LN2), 0.05),
    (
        "EXPM1",
        "The same as [`EXP`], but good relative to `e^r - 1`",
        exp_tail,
        lambda r: abs(r) + 0.02,
        (-HALF_LN2, HALF_LN2),
        0.05,
    ),
    ("EXP2", "`(2^r - 1) / r`", lambda r: (2**r - 1) / r, lambda r: (abs(r) + 0.02) / 2**r, (-0.5, 0.5), 0.05),
    (
        "LOG",
        "`2 (atanh(s) - s) / s^3` in `s^2`",
        lambda z: 2 * odd_tail(atanh)(z),
        lambda z: z / 2,
        (0, LOG_RANGE),
        0.05,
    ),
    (
        "LOG_TAIL",
        "`(2 (atanh(s) - s) / s^3 - 2 / 3) / s^2` in `s^2`",
        lambda z: (2 * odd_tail(atanh)(z) - mpf(2) / 3) / z,
        lambda z: z * z / 2,
        (0, LOG_RANGE),
        1e-4,
    ),
    ("SIN", "`(sin(r) - r) / r^3` in `r^2`", odd_tail(sin), lambda z: z, (0, ANGLE_RANGE), 0.05),
    ("COS", "`(cos(r) - 1) / r^2` in `r^2`", lambda z: (cos(sqrt(z)) - 1) / z, lambda z: z, (0, ANGLE_RANGE), 0.05),
    ("ATAN", "`(atan(x) - x) / x^3` in `x^2`", odd_tail(atan), lambda z: z, (0, 1), 0.15),
    ("ASIN", "`(asin(x) - x) / x^3` in `x^2`", odd_tail(asin), lambda z: z, (0, 0.25), 0.1),
    ("ERF_NEAR", "`erf(x) / x - 1` in `x^2`", lambda z: erf(sqrt(z)) / sqrt(z) - 1, lambda z: 1, (0, 1), 0.05),
    (
        "ERF_FAR",
        "`ln(erfc(x))` in `x - 1`",
        lambda u: log(erfc(u + 1)),
        lambda u: erfc(u + 1) ** 0.9,
        {SINGLE: (0, 3), DOUBLE: (0, 5)},
        0.05,
    ),
    (
        "ERFC",
        "`(1 + 2x) e^(x^2) erfc(x)` in `(x - 3) / (x + 3)`",
        scaled_erfc,
        lambda t: 1,
        {SINGLE: (-1, 0.56), DOUBLE: (-1, 0.81)},
        0.1,
    ),
]


def parts(value: Real, widths: list[int]) -> list[Real]:
    """Numbers of the given precisions whose sum is close to `value`."""
    if not widths:
        return []
    head = rounded(value, widths[0])
    return [head] + parts(value - head, widths[1:])


# name, what it is, value, precisions of the parts in each format
CONSTANTS = [
    ("LN_2", "`ln(2)`; the product of the first part and any exponent is exact", log(2), [15, SINGLE], [40, DOUBLE]),
    ("LOG10_E", "`1 / ln(10)`", 1 / log(10), [SINGLE] * 2, [DOUBLE] * 2),
    ("TWO_THIRDS", "`2 / 3`", mpf(2) / 3, [SINGLE] * 2, [DOUBLE] * 2),
    ("HALF_PI", "`π / 2`", pi / 2, [SINGLE] * 3, [DOUBLE] * 3),
    (
        "HALF_PI_SHORT",
        "`π / 2`, in parts short enough for exact products without a fused multiply-add",
        pi / 2,
        [15, 15, 15, SINGLE],
        [33, 33, 33, DOUBLE],
    ),
]


def literal(value: Real, bits: int) -> str:
    if bits == DOUBLE:
        return repr(float(value))
    shortest = (f"{float(value):.{digits}g}" for digits in range(1, 10))
    return repr(float(next(text for text in shortest if unpack("f", pack("f", float(text)))[0] == value)))


def table(name: str, doc: str, single: list[Real], double: list[Real]) -> str:
    lists = [", ".join(literal(c, bits) for c in values) for values, bits in ((single, SINGLE), (double, DOUBLE))]
    return f"/// {doc}.\npub(super) const {name}: Table = Table {{ single: &[{lists[0]}], double: &[{lists[1]}] }};\n"


def main() -> None:
    items = [HEADER]
    for name, doc, function, weight, interval, ulps in POLYNOMIALS:
        ends = interval if isinstance(interval, dict) else {SINGLE: interval, DOUBLE: interval}
        fits = [fit(function, weight, ends[bits], bits, ulps) for bits in (SINGLE, DOUBLE)]
        items.append(table(name, doc, *fits))
    items += [
        table(name, doc, parts(value, single), parts(value, double)) for name, doc, value, single, double in CONSTANTS
    ]
    with workprec(1400):
        words = ", ".join(f"{int(floor(2 / pi * mpf(2) ** (64 * i))) % 2**64:#018x}" for i in range(20))
    items.append(
        f"/// The bits of `2 / π`; the first word is its integer part.\npub(super) const TWO_OVER_PI: [u64; 20] = [{words}];\n"
    )
    (Path(__file__).parent.parent / "src/eval/formula/coefficients.rs").write_text("\n".join(items))


if __name__ == "__main__":
    main()
