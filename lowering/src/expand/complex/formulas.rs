//! What each `complex` op computes, as arithmetic on the parts. These formulas define the ops on every device.
//!
//! They avoid overflow and cancellation where the result itself is in range. In the comments, `z` is `a + bi` and `w`
//! is `c + di`.

use spirula_dialects::arith::CmpFPredicate::{Oeq, Ogt, Olt, Une};
use spirula_dialects::arith::{ArithBuild, CmpFPredicate};
use spirula_dialects::complex::{self, ComplexBuild, Parts};
use spirula_dialects::math::MathBuild;
use spirula_ir::prelude::*;

/// The result of an op whose operands are all complex.
pub(super) fn apply(b: &mut Builder, kind: OpKind, operands: &[Parts]) -> Value {
    let (z, w) = (operands[0], operands[operands.len() - 1]);
    let parts = match kind {
        complex::Abs::KIND => return abs(b, z),
        complex::Angle::KIND => return b.atan2(z.im, z.re),
        complex::Equal::KIND => {
            let same = pairwise(z, w, |x, y| b.cmpf(Oeq, x, y));
            return b.andi(same.re, same.im);
        }
        complex::NotEqual::KIND => {
            let differs = pairwise(z, w, |x, y| b.cmpf(Une, x, y));
            return b.ori(differs.re, differs.im);
        }
        complex::Add::KIND => add(b, z, w),
        complex::Sub::KIND => pairwise(z, w, |x, y| b.subf(x, y)),
        complex::Mul::KIND => mul(b, z, w),
        complex::Div::KIND => div(b, z, w),
        complex::Neg::KIND => z.map(|part| b.negf(part)),
        complex::Conj::KIND => conj(b, z),
        complex::Sign::KIND => sign(b, z),
        complex::Sqrt::KIND => sqrt(b, z),
        complex::Rsqrt::KIND => rsqrt(b, z),
        complex::Exp::KIND => exp(b, z),
        complex::Expm1::KIND => expm1(b, z),
        complex::Log::KIND => log(b, z),
        complex::Log1p::KIND => log1p(b, z),
        complex::Pow::KIND => pow(b, z, w),
        complex::Sin::KIND => sin(b, z),
        complex::Cos::KIND => cos(b, z),
        complex::Tanh::KIND => tanh(b, z),
        complex::Tan::KIND => {
            let turned = times_i(b, z);
            let turned = tanh(b, turned);
            over_i(b, turned)
        }
        complex::Atan2::KIND => atan2(b, z, w),
        _ => unreachable!("the other ops have an operand that is not complex, or need no formula"),
    };
    b.complex(parts)
}

fn constant(b: &mut Builder, like: Value, value: f64) -> Value {
    b.const_float(b.ty(like), value)
}

/// The number `re + im * i`, of the type of `like`.
fn number(b: &mut Builder, like: Parts, re: f64, im: f64) -> Parts {
    Parts { re: constant(b, like.re, re), im: constant(b, like.re, im) }
}

fn compare(b: &mut Builder, predicate: CmpFPredicate, x: Value, value: f64) -> Value {
    let value = constant(b, x, value);
    b.cmpf(predicate, x, value)
}

fn scaled(b: &mut Builder, x: Value, factor: f64) -> Value {
    let factor = constant(b, x, factor);
    b.mulf(x, factor)
}

fn plus(b: &mut Builder, x: Value, term: f64) -> Value {
    let term = constant(b, x, term);
    b.addf(x, term)
}

fn pairwise(z: Parts, w: Parts, mut combine: impl FnMut(Value, Value) -> Value) -> Parts {
    Parts { re: combine(z.re, w.re), im: combine(z.im, w.im) }
}

fn choose(b: &mut Builder, condition: Value, z: Parts, w: Parts) -> Parts {
    pairwise(z, w, |x, y| b.select(condition, x, y))
}

/// Whether `test` holds for both parts.
fn both(b: &mut Builder, z: Parts, mut test: impl FnMut(&mut Builder, Value) -> Value) -> Value {
    let holds = z.map(|part| test(b, part));
    b.andi(holds.re, holds.im)
}

fn is_zero(b: &mut Builder, z: Parts) -> Value {
    both(b, z, |b, part| compare(b, Oeq, part, 0.0))
}

fn is_infinite(b: &mut Builder, z: Parts) -> Value {
    let holds = z.map(|part| b.isinf(part));
    b.ori(holds.re, holds.im)
}

fn conj(b: &mut Builder, z: Parts) -> Parts {
    Parts { re: z.re, im: b.negf(z.im) }
}

fn times_i(b: &mut Builder, z: Parts) -> Parts {
    Parts { re: b.negf(z.im), im: z.re }
}

fn over_i(b: &mut Builder, z: Parts) -> Parts {
    Parts { re: z.im, im: b.negf(z.re) }
}

fn add(b: &mut Builder, z: Parts, w: Parts) -> Parts {
    pairwise(z, w, |x, y| b.addf(x, y))
}

fn mul(b: &mut Builder, z: Parts, w: Parts) -> Parts {
    let (by_real, by_imaginary) = (z.map(|part| b.mulf(part, w.re)), z.map(|part| b.mulf(part, w.im)));
    Parts { re: b.subf(by_real.re, by_imaginary.im), im: b.addf(by_real.im, by_imaginary.re) }
}

/// `length * (cos(angle) + i * sin(angle))`. An angle of zero gives a real number, even an infinite one.
fn from_polar(b: &mut Builder, length: Value, angle: Value) -> Parts {
    let unit = Parts { re: b.cos(angle), im: b.sin(angle) };
    let (z, is_real) = (unit.map(|part| b.mulf(length, part)), compare(b, Oeq, angle, 0.0));
    Parts { re: z.re, im: b.select(is_real, angle, z.im) }
}

/// The smaller and the larger magnitude of the two parts, and the square of their ratio.
fn magnitudes(b: &mut Builder, z: Parts) -> [Value; 3] {
    let Parts { re, im } = z.map(|part| b.absf(part));
    let (smaller, larger) = (b.minimumf(re, im), b.maximumf(re, im));
    let ratio = b.divf(smaller, larger);
    [smaller, larger, b.mulf(ratio, ratio)]
}

/// `value`, unless it is NaN.
fn unless_nan(b: &mut Builder, value: Value, otherwise: Value) -> Value {
    let is_nan = b.isnan(value);
    b.select(is_nan, otherwise, value)
}

fn abs(b: &mut Builder, z: Parts) -> Value {
    let [smaller, larger, squared_ratio] = magnitudes(b, z);
    let sum = plus(b, squared_ratio, 1.0);
    let root = b.sqrt(sum);
    let length = b.mulf(larger, root);
    // The ratio of two zeros or of two infinities is NaN.
    unless_nan(b, length, smaller)
}

/// Smith's method: it divides by the larger part of `w` first.
fn div(b: &mut Builder, z: Parts, w: Parts) -> Parts {
    let size = w.map(|part| b.absf(part));
    let is_steep = b.cmpf(Olt, size.re, size.im);
    // Dividing both by `i` puts the larger part of `w` in the real place.
    let [turned_z, turned_w] = [z, w].map(|number| {
        let turned = over_i(b, number);
        choose(b, is_steep, turned, number)
    });
    let ratio = b.divf(turned_w.im, turned_w.re);
    let (correction, cross) = (b.mulf(ratio, turned_w.im), turned_z.map(|part| b.mulf(part, ratio)));
    let denominator = b.addf(turned_w.re, correction);
    let numerator = Parts { re: b.addf(turned_z.re, cross.im), im: b.subf(turned_z.im, cross.re) };
    let quotient = numerator.map(|part| b.divf(part, denominator));
    let (is_lost, limit) = (both(b, quotient, |b, part| b.isnan(part)), limit_of_quotient(b, z, w, quotient));
    choose(b, is_lost, limit, quotient)
}

/// As in C: a number over zero, and an infinite one over a finite one, are infinite; a finite one over an infinite
/// one is zero.
fn limit_of_quotient(b: &mut Builder, z: Parts, w: Parts, otherwise: Parts) -> Parts {
    let [zero, one, infinity] = [0.0, 1.0, f64::INFINITY].map(|value| constant(b, z.re, value));
    let [(z_is_infinite, z_is_finite, z_direction), (w_is_infinite, w_is_finite, w_direction)] = [z, w].map(|number| {
        let direction = number.map(|part| {
            let is_infinite = b.isinf(part);
            let size = b.select(is_infinite, one, zero);
            b.copysign(size, part)
        });
        (is_infinite(b, number), both(b, number, |b, part| b.isfinite(part)), direction)
    });
    let mut result = otherwise;
    let (vanishes, grows) = (b.andi(z_is_finite, w_is_infinite), b.andi(z_is_infinite, w_is_finite));
    for (holds, size, z, w) in [(vanishes, zero, z, w_direction), (grows, infinity, z_direction, w)] {
        let mirrored = conj(b, w);
        let limit = mul(b, z, mirrored).map(|part| b.mulf(size, part));
        result = choose(b, holds, limit, result);
    }
    let (by_zero, signed_infinity) = (is_zero(b, w), b.copysign(infinity, w.re));
    let limit = z.map(|part| b.mulf(signed_infinity, part));
    choose(b, by_zero, limit, result)
}

fn sign(b: &mut Builder, z: Parts) -> Parts {
    let (length, is_zero) = (abs(b, z), is_zero(b, z));
    let unit = z.map(|part| b.divf(part, length));
    choose(b, is_zero, z, unit)
}

/// The larger part of the root is `sqrt((|a| + |z|) / 2)`, and the other is `|b|` over twice that.
fn sqrt(b: &mut Builder, z: Parts) -> Parts {
    let (size, length) = (z.map(|part| b.absf(part)), abs(b, z));
    let halves = [size.re, length].map(|term| scaled(b, term, 0.5));
    let mean = b.addf(halves[0], halves[1]);
    let larger = b.sqrt(mean);
    let twice = scaled(b, larger, 2.0);
    let smaller = b.divf(size.im, twice);
    let is_left = compare(b, Olt, z.re, 0.0);
    let root = choose(b, is_left, Parts { re: smaller, im: larger }, Parts { re: larger, im: smaller });
    // The division is of two zeros or two infinities here, and `|b|` is the size of both parts.
    let (is_zero, is_infinite) = (compare(b, Oeq, mean, 0.0), b.isinf(z.im));
    let is_extreme = b.ori(is_zero, is_infinite);
    let root = root.map(|part| b.select(is_extreme, size.im, part));
    Parts { re: root.re, im: b.copysign(root.im, z.im) }
}

fn rsqrt(b: &mut Builder, z: Parts) -> Parts {
    let (one, root) = (number(b, z, 1.0, 0.0), sqrt(b, z));
    div(b, one, root)
}

/// `e^a` is taken in two halves where it would overflow by itself.
fn exp(b: &mut Builder, z: Parts) -> Parts {
    let (whole, half) = (b.exp(z.re), scaled(b, z.re, 0.5));
    let (overflows, root, one) = (b.isinf(whole), b.exp(half), constant(b, z.re, 1.0));
    let (first, second) = (b.select(overflows, root, whole), b.select(overflows, root, one));
    let (power, is_real) = (from_polar(b, first, z.im).map(|part| b.mulf(part, second)), compare(b, Oeq, z.im, 0.0));
    Parts { re: power.re, im: b.select(is_real, z.im, power.im) }
}

/// The real part is `expm1(a) * cos(b) - 2 * sin(b / 2)^2`.
fn expm1(b: &mut Builder, z: Parts) -> Parts {
    let (growth, cosine, half) = (b.expm1(z.re), b.cos(z.im), scaled(b, z.im, 0.5));
    let (first, sine) = (b.mulf(growth, cosine), b.sin(half));
    let square = b.mulf(sine, sine);
    let second = scaled(b, square, 2.0);
    Parts { re: b.subf(first, second), im: exp(b, z).im }
}

fn log(b: &mut Builder, z: Parts) -> Parts {
    let length = abs(b, z);
    Parts { re: b.log(length), im: b.atan2(z.im, z.re) }
}

/// The real part is `log1p(larger - 1) + log1p(ratio^2) / 2`, for the parts of `1 + z`.
fn log1p(b: &mut Builder, z: Parts) -> Parts {
    let shifted = Parts { re: plus(b, z.re, 1.0), im: z.im };
    let ([smaller, larger, squared_ratio], height) = (magnitudes(b, shifted), b.absf(z.im));
    let (is_real_larger, rounded) = (b.cmpf(Ogt, shifted.re, height), plus(b, larger, -1.0));
    let excess = b.select(is_real_larger, z.re, rounded);
    let (first, second) = (b.log1p(excess), b.log1p(squared_ratio));
    let second = scaled(b, second, 0.5);
    let (sum, extreme) = (b.addf(first, second), b.log(smaller));
    Parts { re: unless_nan(b, sum, extreme), im: b.atan2(z.im, shifted.re) }
}

/// `|z|^c * e^(-d * angle)` at the angle `c * angle + d * log|z|`.
pub(super) fn pow(b: &mut Builder, z: Parts, w: Parts) -> Parts {
    let (length, angle) = (abs(b, z), b.atan2(z.im, z.re));
    let (power, damping, logarithm) = (b.powf(length, w.re), b.mulf(w.im, angle), b.log(length));
    let damping = b.negf(damping);
    let damping = b.exp(damping);
    let (length, turn, spiral) = (b.mulf(power, damping), b.mulf(w.re, angle), b.mulf(w.im, logarithm));
    // A real exponent adds no angle, even where the logarithm is infinite.
    let is_real = compare(b, Oeq, w.im, 0.0);
    let spiral = b.select(is_real, w.im, spiral);
    let angle = b.addf(turn, spiral);
    let (power, is_empty_product, one) = (from_polar(b, length, angle), is_zero(b, w), number(b, z, 1.0, 0.0));
    choose(b, is_empty_product, one, power)
}

/// `x * cosh(b) + y * sinh(b) * i`
fn hyperbolic_mix(b: &mut Builder, x: Value, y: Value, z: Parts) -> Parts {
    let factors = Parts { re: b.cosh(z.im), im: b.sinh(z.im) };
    pairwise(Parts { re: x, im: y }, factors, |x, y| b.mulf(x, y))
}

fn sin(b: &mut Builder, z: Parts) -> Parts {
    let (sine, cosine) = (b.sin(z.re), b.cos(z.re));
    hyperbolic_mix(b, sine, cosine, z)
}

fn cos(b: &mut Builder, z: Parts) -> Parts {
    let (sine, cosine) = (b.sin(z.re), b.cos(z.re));
    let negated = b.negf(sine);
    hyperbolic_mix(b, cosine, negated, z)
}

/// With `T = tanh(a)` and `t = tan(b)`, it is `(T * (1 + t^2) + i * t / cosh(a)^2) / (1 + (T * t)^2)`.
fn tanh(b: &mut Builder, z: Parts) -> Parts {
    let (hyperbolic, circular, cosh) = (b.tanh(z.re), b.tan(z.im), b.cosh(z.re));
    let product = b.mulf(hyperbolic, circular);
    let [stretch, denominator] = [circular, product].map(|root| {
        let square = b.mulf(root, root);
        plus(b, square, 1.0)
    });
    let once = b.divf(circular, cosh);
    Parts { re: b.mulf(hyperbolic, stretch), im: b.divf(once, cosh) }.map(|part| b.divf(part, denominator))
}

fn atan2(b: &mut Builder, y: Parts, x: Parts) -> Parts {
    let (turned, squares) = (times_i(b, y), [x, y].map(|number| mul(b, number, number)));
    let (point, sum) = (add(b, x, turned), add(b, squares[0], squares[1]));
    let length = sqrt(b, sum);
    let unit = div(b, point, length);
    let logarithm = log(b, unit);
    over_i(b, logarithm)
}
